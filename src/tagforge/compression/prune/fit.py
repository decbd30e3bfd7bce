"""Leaf values fitted to the teacher, one tree at a time against all the others."""

import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.prune import kernels
from tagforge.compression.prune.pool import pruned
from tagforge.compression.training_set import TrainingSet
from tagforge.ir.ops import LEAF
from tagforge.taggers.trees import FloatTree

# Newton's step overshoots where a leaf's rows are confidently wrong.
_LONGEST_STEP = 2.0
_OFFSETS = np.arange(8)[:, None] / 8


class Fit:
    """`margins`, `pull` (the loss's slope, negated) and `curvature` are scores × rows.

    They are summed over the rows, whose weights average 1. Leaves are drawn towards 0 if it `shrinks`.
    """

    def __init__(self, rows: TrainingSet, shrinks: bool = True) -> None:
        self.rows, self._shrinks = rows, shrinks
        self.base = (rows.margins @ rows.weights).astype(np.float64)
        self.trees: list[FloatTree] = []
        self._reached: list[NDArray] = []
        self.margins = np.repeat(self.base[:, None], len(rows), axis=1).astype(np.float32)
        self._linearise()

    @staticmethod
    def of_forest(rows: TrainingSet, trees: list[FloatTree], reached: list[NDArray]) -> "Fit":
        """It starts from the teacher's own leaves."""
        fit = Fit(rows, shrinks=False)
        fit.trees = [replace(tree, value=np.ldexp(tree.value, -rows.exponent)) for tree in trees]
        fit._reached = list(reached)
        for tree, leaves in zip(fit.trees, reached, strict=True):
            fit.margins[tree.output] += tree.value.astype(np.float32)[leaves]
        offsets = rows.offsets(fit.margins)
        fit.base += offsets
        fit.margins += offsets[:, None]
        fit._linearise()
        return fit

    def copy(self) -> "Fit":
        other = copy.copy(self)
        other.base, other.margins = self.base.copy(), self.margins.copy()
        other.trees, other._reached = list(self.trees), list(self._reached)
        other._linearise()
        return other

    def first(self, count: int) -> "Fit":
        """The fit of the first `count` trees alone."""
        other = self.copy()
        while len(other.trees) > count:
            tree, reached = other.trees.pop(), other._reached.pop()
            other.margins[tree.output] -= tree.value[reached]
        other._linearise()
        other.refit()
        return other

    def loss(self) -> float:
        return self.rows.loss(self.margins) * len(self.rows)

    def totals(self, tree: FloatTree, reached: NDArray) -> NDArray[np.float64]:
        return kernels.totals(reached, self.pull[tree.output], self.curvature[tree.output], len(tree.feature))

    def add(self, tree: FloatTree, reached: NDArray) -> None:
        self.trees.append(tree)
        self._reached.append(reached)
        self._refit_tree(len(self.trees) - 1, None)
        self._linearise()

    def refit(self, step: float | None = None) -> None:
        """With a `step`, leaves become its multiples, and each tree makes up for the rounding before it."""
        for score in range(len(self.base)):
            for k, tree in enumerate(self.trees):
                if tree.output == score:
                    self._refit_tree(k, step)
            self._linearise()

    def prune(self, split_price: float) -> None:
        """Tree by tree, merge the leaves whose differences are worth less than their splits."""
        for k, (tree, reached) in enumerate(zip(self.trees, self._reached, strict=True)):
            pull, curvature = self.totals(tree, reached).T
            # A leaf that no row reaches still holds what the teacher learnt elsewhere.
            curvature = curvature + kernels.RIDGE
            sums = np.column_stack([pull + curvature * tree.value, curvature])
            splits, merged_into = kernels.worthwhile_splits(sums, tree.right, split_price)
            values = sums[:, 0] / sums[:, 1]
            change = (values[merged_into] - tree.value).astype(np.float32)
            score, kept = tree.output, np.unique(merged_into)
            kernels.move(reached, change, self.margins[score], self.pull[score], self.curvature[score])
            self.trees[k] = replace(pruned(tree, splits), value=(values * ~splits)[kept])
            self._reached[k] = np.searchsorted(kept, merged_into).astype(reached.dtype)[reached]

    def _linearise(self) -> None:
        slopes, curvature = self.rows.derivatives(self.margins)
        self.pull = np.ascontiguousarray(-len(self.rows) * slopes, np.float32)
        self.curvature = np.ascontiguousarray(len(self.rows) * curvature, np.float32)

    def _refit_tree(self, k: int, step: float | None) -> None:
        tree, score = self.trees[k], self.trees[k].output
        is_leaf = tree.feature == LEAF
        pull, curvature = self.totals(tree, self._reached[k]).T
        change = (pull - self._shrinks * kernels.RIDGE * tree.value) / (curvature + kernels.RIDGE)
        wanted = tree.value + np.clip(change, -_LONGEST_STEP, _LONGEST_STEP)
        # What all leaves have in common goes into the base, where it costs nothing.
        if step is None:
            common = np.average(wanted, weights=curvature + is_leaf)
            values = (wanted - common) * is_leaf
        else:
            errors = wanted / step - _OFFSETS - np.round(wanted / step - _OFFSETS)
            best = np.argmin(errors**2 @ curvature)
            values = np.round(wanted / step - _OFFSETS[best]) * step * is_leaf
            common = np.average(wanted - values, weights=curvature + is_leaf)
        self.base[score] += common
        kernels.move(
            self._reached[k],
            (values + common - tree.value).astype(np.float32),
            self.margins[score],
            self.pull[score],
            self.curvature[score],
        )
        self.trees[k] = replace(tree, value=values)
