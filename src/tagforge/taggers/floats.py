"""Float taggers as plain arrays, whichever library trained them.

A tagger saved without feature names is not `named`, and its features are f0, f1, … `notes` tell the
user how its file was read. One trained from a recipe keeps the `selection` of rows that it is meant for
and, if it decides the number of prongs, its `p_min`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.taggers.graph import Graph
from tagforge.taggers.graph.chain import Chain, chain_of
from tagforge.taggers.selection import Selection
from tagforge.taggers.trees import FloatTree, summed_leaves


@dataclass(frozen=True)
class FloatForest:
    """A value is rounded to `precision` before it is compared, as in the library that trained the forest."""

    features: tuple[str, ...]
    trees: tuple[FloatTree, ...]
    base: NDArray[np.float64]
    is_classifier: bool = True
    jet_definition: Mapping[str, str] = field(default_factory=dict)
    named: bool = True
    notes: tuple[str, ...] = ()
    selection: Selection = field(default_factory=Selection)
    p_min: float | None = None
    precision: type[np.floating] = np.float32

    @property
    def n_scores(self) -> int:
        return len(self.base)

    def margins(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        return summed_leaves(self.trees, self.base, np.ascontiguousarray(values, dtype=self.precision))


@dataclass(frozen=True)
class FloatNetwork:
    features: tuple[str, ...]
    graph: Graph
    is_classifier: bool = True
    jet_definition: Mapping[str, str] = field(default_factory=dict)
    named: bool = True
    notes: tuple[str, ...] = ()
    selection: Selection = field(default_factory=Selection)
    p_min: float | None = None

    @staticmethod
    def of(chain: Chain, **fields: Any) -> "FloatNetwork":
        return FloatNetwork(chain.features, chain.graph(), **fields)

    @property
    def n_scores(self) -> int:
        return len(self.graph.outputs)

    def margins(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        return self.graph.evaluate(values)


@dataclass(frozen=True)
class FloatEnsemble:
    """The sum of its members' margins, each times its share. All read the same columns."""

    features: tuple[str, ...]
    members: tuple[FloatForest | FloatNetwork, ...]
    shares: tuple[float, ...]
    is_classifier: bool = True
    jet_definition: Mapping[str, str] = field(default_factory=dict)
    named: bool = True
    notes: tuple[str, ...] = ()
    selection: Selection = field(default_factory=Selection)
    p_min: float | None = None

    @property
    def n_scores(self) -> int:
        return self.members[0].n_scores

    def margins(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        margins = np.zeros((len(values), self.n_scores))
        for member, share in zip(self.members, self.shares, strict=True):
            margins += share * member.margins(values)
        return margins


FloatModel = FloatForest | FloatNetwork | FloatEnsemble


def members_of(model: FloatModel) -> tuple[FloatForest | FloatNetwork, ...]:
    return model.members if isinstance(model, FloatEnsemble) else (model,)


def chain_view(model: FloatModel) -> Chain | None:
    """A network, or the first member of an ensemble, as dense layers and ReLUs, if it can be written so."""
    first = members_of(model)[0]
    return chain_of(first.graph, first.features) if isinstance(first, FloatNetwork) else None
