"""Compiles a quantized Deep Sets network with alkaid, and counts it by the rules that hold for our cores."""

from unittest.mock import patch

import numpy as np
from alkaid.converter import trace_model
from alkaid.trace import FVariable, trace
from alkaid.types import CombLogic

from benchmarks.constituents.deep_sets.inputs import Fields, wires
from benchmarks.constituents.deep_sets.network import signals, size_wires
from benchmarks.constituents.deep_sets.trials import Shape

_CALIBRATION_ROWS = 16_384
_quantize = FVariable.quantize


def _rounding_before_relu(wire, k, i, f, overflow_mode="WRAP", round_mode="TRN"):
    """The same result as alkaid's, with the half step where it joins the bias and needs no adder."""
    if wire.opr == "relu" and round_mode == "RND" and wire.step < 2.0**-f and k + i + f > 0:
        (sums,) = wire._from
        scaled = sums * (wire._factor / abs(sums._factor))
        wire, round_mode = (scaled + 2.0 ** (-f - 1)).relu(), "TRN"
    return _quantize(wire, k, i, f, overflow_mode, round_mode)


def to_logic(shape: Shape, model, lesson: Fields) -> CombLogic:
    """Sizes the model's wires by some of the training rows. They wrap beyond."""
    size_wires(model, signals(shape, lesson, slice(_CALIBRATION_ROWS)))
    ports, named, computed = wires()
    with patch.object(FVariable, "quantize", _rounding_before_relu):
        _, score = trace_model(model, inputs=tuple(signals(shape, named | computed)))
    return trace(ports, score)


def emulate(logic: CombLogic, words: np.ndarray) -> np.ndarray:
    return logic.predict(np.float64(words), n_threads=1)[:, 0]
