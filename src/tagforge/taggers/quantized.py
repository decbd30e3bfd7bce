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

    `unquantized` has the same weights without the rounding of signals. `input_type` is the type that
    the model gives its own inputs, if it has one, and `score_type` the one for its scores.
    """

    features: tuple[str, ...]
    unquantized: FloatModel
    input_type: FixedType | None
    margins: Callable[[NDArray[np.floating]], NDArray[np.float64]]
    append: Callable[[Builder, Dataset | None], Scores]
    named: bool = True
    notes: tuple[str, ...] = ()
    jet_definition: Mapping[str, str] = field(default_factory=dict)
    score_type: FixedType | None = None

    @property
    def n_scores(self) -> int:
        return self.unquantized.n_scores

    @property
    def is_classifier(self) -> bool:
        return self.unquantized.is_classifier

    @property
    def float_model(self) -> FloatModel:
        return replace(self.unquantized, features=self.features, named=self.named)

    def convert(
        self, ports: tuple[Port, ...], name: str, dataset: Dataset | None = None
    ) -> tuple[Model, tuple[str, ...]]:
        """The integer model, and notes on whatever in it is not bit for bit."""
        builder = Builder(ports)
        built = self.append(builder, dataset)
        return builder.finish(name, scores(built.wires, built.frac), self.jet_definition), built.notes


Tagger = FloatModel | QuantizedTagger
