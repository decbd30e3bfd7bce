"""Float taggers as plain arrays, whichever library trained them.

A tagger saved without feature names is not `named`, and its features are f0, f1, … `notes` tell the
user how its file was read. One trained from a recipe keeps the `selection` of rows that it is meant for
and, if it decides the number of prongs, its `p_min`.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from tagforge.ir.ops import find_leaves
from tagforge.taggers.pca.transform import BinnedMap
from tagforge.taggers.selection import Selection

_BLOCK_VALUES = 1 << 21
_BLOCK_ROWS = 8192


@dataclass(frozen=True)
class FloatTree:
    """Laid out as `ir.ops.Tree`. `value` is also set on inner nodes where the source has it, else 0."""

    output: int
    feature: NDArray[np.int32]
    threshold: NDArray[np.float64]
    left: NDArray[np.int32]
    right: NDArray[np.int32]
    value: NDArray[np.float64]

    def leaves(self, columns: NDArray) -> NDArray[np.intp]:
        return find_leaves(columns, self.feature, self.threshold, self.left, self.right)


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
        from tagforge.taggers.tree_walk import add_leaves

        rows = np.ascontiguousarray(values, dtype=self.precision)
        margins = np.repeat(self.base[:, None].astype(np.float64), len(rows), axis=1)
        for start in range(0, len(rows), _BLOCK_ROWS):
            block = slice(start, start + _BLOCK_ROWS)
            for tree in self.trees:
                splits = tree.feature, tree.threshold, tree.left, tree.right
                add_leaves(rows[block], *splits, tree.value, margins[tree.output, block])
        return np.ascontiguousarray(margins.T)


@dataclass(frozen=True)
class FloatLayer:
    """`inputs @ weights + biases`, then a ReLU if `relu`, which stops rising at `ceiling`."""

    weights: NDArray[np.float64]
    biases: NDArray[np.float64]
    relu: bool
    ceiling: float = np.inf

    def apply(self, inputs: NDArray[np.float64]) -> NDArray[np.float64]:
        sums = inputs @ self.weights + self.biases
        return np.clip(sums, 0, self.ceiling) if self.relu else sums


@dataclass(frozen=True)
class FloatNetwork:
    """A chain of layers, with scaling and batch normalisation folded in.

    A feature in `log_floors` enters as log2(max(value, floor)). With a `decorrelation`, the last two
    features are mass and pT, and only choose its bin.
    """

    features: tuple[str, ...]
    layers: tuple[FloatLayer, ...]
    log_floors: Mapping[str, float] = field(default_factory=dict)
    is_classifier: bool = True
    jet_definition: Mapping[str, str] = field(default_factory=dict)
    named: bool = True
    notes: tuple[str, ...] = ()
    selection: Selection = field(default_factory=Selection)
    p_min: float | None = None
    decorrelation: BinnedMap | None = None

    @property
    def n_scores(self) -> int:
        return len(self.layers[-1].biases)

    def first_layer_inputs(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        if self.decorrelation:
            return self.decorrelation.of(values)
        inputs = np.array(values, dtype=np.float64)
        for name, floor in self.log_floors.items():
            k = self.features.index(name)
            inputs[:, k] = np.log2(np.maximum(inputs[:, k], floor))
        return inputs

    def margins(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        widest = max(len(layer.biases) for layer in self.layers)
        blocks = np.array_split(values, 1 + len(values) * widest // _BLOCK_VALUES)
        return np.concatenate([self._block_margins(block) for block in blocks])

    def _block_margins(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        signals = self.first_layer_inputs(values)
        for layer in self.layers:
            signals = layer.apply(signals)
        return signals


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
