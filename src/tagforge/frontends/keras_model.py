"""Keras models as float networks, and QKeras models as quantized taggers."""

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tagforge.dataset import Dataset
from tagforge.frontends import checks
from tagforge.frontends.neural import files
from tagforge.frontends.neural.layers import LayerReader
from tagforge.frontends.neural.stages import Stage, apply_stages, unrounded_layers
from tagforge.frontends.neural.wiring import append_stages
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import FixedType, Overflow, Range, Rounding
from tagforge.ir.ops import Wire
from tagforge.taggers.as_is.signals import Signal, port_signals
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.quantized import QuantizedTagger, Scores

_ZIP, _HDF5 = b"PK\x03\x04", b"\x89HDF"
_CLASS_LOSS = re.compile(r"crossentropy|hinge|focal", re.I)
_REGRESSION_LOSS = re.compile(r"squared_?(error|log)|absolute|\bms?l?[sa]p?e\b|huber|log_?cosh|poisson", re.I)


def looks_like_keras(data: bytes) -> bool:
    return data.startswith((_ZIP, _HDF5))


def read_keras(data: bytes) -> FloatNetwork | QuantizedTagger:
    return _tagger(files.read_archive(data) if data.startswith(_ZIP) else files.read_hdf5(data))


def from_keras(model: Any) -> FloatNetwork | QuantizedTagger:
    """A Keras or QKeras model in memory."""
    with checks.reading(f"Keras model {model.name!r}"):
        return _tagger(files.read_object(model))


def append_qkeras(
    builder: Builder,
    model: Any,
    wires: Sequence[Wire],
    fracs: int | Sequence[int],
    dataset: Dataset | None = None,
) -> Scores:
    """Build a QKeras model in memory whose input k is the word on wires[k] times 2**-fracs[k].

    `dataset` holds values of the builder's ports. It sets the word lengths of layers with float weights.
    """
    with checks.reading(f"Keras model {model.name!r}"):
        reader = LayerReader(files.read_object(model).layers)
    if len(wires) != reader.n_features:
        raise ValueError(f"the model takes {reader.n_features} inputs, not {len(wires)}")
    inputs = list(map(Signal, wires, np.broadcast_to(fracs, len(wires)).tolist()))
    built = append_stages(builder, dataset, reader.chain.stages, inputs)
    return Scores(built.wires, built.frac, (*reader.notes, *built.notes))


def _tagger(model: files.KerasModel) -> FloatNetwork | QuantizedTagger:
    reader = LayerReader(model.layers)
    stages, features = reader.chain.stages, checks.feature_names(None, reader.n_features)
    notes = tuple(reader.notes)
    if reader.final:
        notes += (f"The core gives the logits: the model's final {reader.final} is left out.",)
    # A sigmoid also bounds a regressor's output. With no sign of either, the scores' scale is kept.
    is_classifier = bool(reader.final or _CLASS_LOSS.search(model.loss))
    is_classifier &= not _REGRESSION_LOSS.search(model.loss)
    network = FloatNetwork(features, unrounded_layers(stages), {}, is_classifier, named=False, notes=notes)
    if not reader.is_quantized:
        return network

    def append(builder: Builder, dataset: Dataset | None) -> Scores:
        return append_stages(builder, dataset, stages, port_signals(builder))

    margins = partial(apply_stages, stages)
    return QuantizedTagger(features, network, _input_type(stages[0]), margins, append, False, notes)


def _input_type(first: Stage) -> FixedType | None:
    if first.grid is None or not first.only_quantizes:
        return None
    words = Range(first.grid.low, first.grid.high)
    overflow = Overflow.SAT_SYM if words.low == -words.high else Overflow.SAT
    return FixedType(words.signed, words.bits, first.grid.frac, Rounding.RND_CONV, overflow)
