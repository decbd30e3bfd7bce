"""Leaf values fitted to class probabilities, one tree at a time against all the others."""

import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.prune import kernels
from tagforge.ir.ops import LEAF
from tagforge.taggers.floats import FloatTree
from tagforge.training.examples import Floats, cross_entropy, probabilities

# Newton's step overshoots where a leaf's rows are confidently wrong.
_LONGEST_STEP = 2.0
_OFFSETS = np.arange(8)[:, None] / 8


class Fit:
    """`margins`, `pull` (the loss's slope, negated) and `curvature` are scores × rows."""

    def __init__(self, targets: Floats, weights: Floats) -> None:
        self._targets, self._weights = np.asfortranarray(targets), weights
        shares = np.clip(np.average(targets, axis=0, weights=weights), 1e-6, 1 - 1e-6).astype(np.float64)
        self.base = np.log(shares / (1 - shares) if len(shares) == 1 else shares)
        self.trees: list[FloatTree] = []
        self._reached: list[NDArray] = []
        self.margins = np.repeat(self.base[:, None], len(weights), axis=1).astype(np.float32)
        self._linearise()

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
        """Summed over the rows, as gains are."""
        return cross_entropy(self.margins.T, self._targets, self._weights) * float(self._weights.sum())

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

    def _linearise(self) -> None:
        chances = probabilities(self.margins.T)
        self.pull = np.ascontiguousarray((self._targets - chances).T * self._weights)
        self.curvature = np.ascontiguousarray((chances * (1 - chances)).T * self._weights)

    def _refit_tree(self, k: int, step: float | None) -> None:
        tree, score = self.trees[k], self.trees[k].output
        is_leaf = tree.feature == LEAF
        pull, curvature = self.totals(tree, self._reached[k]).T
        change = (pull - kernels.RIDGE * tree.value) / (curvature + kernels.RIDGE)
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
