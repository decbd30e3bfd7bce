"""A tagger whose file already fixes its arithmetic."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Model, Port
from tagforge.ir.ops import Wire
from tagforge.taggers.floats import FloatModel


@dataclass(frozen=True)
class Scores:
    """Wires whose words, times 2**-frac, are a tagger's margins. `notes` say where that is inexact."""

    wires: list[Wire]
    frac: int
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class QuantizedTagger:
    """`margins` is what the source library computes; `append` builds that on a builder's ports.

    `source` is the same model as a float tagger, which compression imitates. `input_types` are those that
    the model gives its own inputs, where it has one, and `score_type` the one for its scores.
    """

    features: tuple[str, ...]
    source: FloatModel
    input_types: tuple[FixedType | None, ...]
    margins: Callable[[NDArray[np.floating]], NDArray[np.float64]]
    append: Callable[[Builder, Dataset | None], Scores]
    named: bool = True
    notes: tuple[str, ...] = ()
    jet_definition: Mapping[str, str] = field(default_factory=dict)
    score_type: FixedType | None = None

    @property
    def n_scores(self) -> int:
        return self.source.n_scores

    @property
    def is_classifier(self) -> bool:
        return self.source.is_classifier

    @property
    def float_model(self) -> FloatModel:
        return replace(self.source, features=self.features, named=self.named)

    def convert(
        self, ports: tuple[Port, ...], name: str, dataset: Dataset | None = None
    ) -> tuple[Model, tuple[str, ...]]:
        """The integer model, and notes on whatever in it is not bit for bit."""
        builder = Builder(ports)
        built = self.append(builder, dataset)
        return builder.finish(name, scores(built.wires, built.frac), self.jet_definition), built.notes


Tagger = FloatModel | QuantizedTagger


def teacher_of(tagger: Tagger) -> FloatModel:
    return tagger.float_model if isinstance(tagger, QuantizedTagger) else tagger
