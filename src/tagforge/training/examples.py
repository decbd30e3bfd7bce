"""Labelled rows in the form that every fit takes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.ir.model import Port, words_on
from tagforge.ir.ops import Words
from tagforge.metrics import class_indices
from tagforge.taggers.floats import FloatModel

Floats = NDArray[np.float32]
Margins = Callable[[NDArray], NDArray]


@dataclass(frozen=True)
class Examples:
    """`weights` average 1, so that no setting depends on the unit of the table's weights."""

    values: NDArray[np.floating]
    classes: NDArray[np.int64]
    weights: Floats
    n_scores: int

    @staticmethod
    def of(table: Dataset, n_scores: int, balance: bool = False) -> "Examples":
        assert table.labels is not None
        classes, weights = class_indices(table.labels, n_scores), table.weights
        if balance:
            weights = weights / np.bincount(classes, weights)[classes]
        return Examples(table.values, classes, (weights / weights.mean()).astype(np.float32), n_scores)

    def __len__(self) -> int:
        return len(self.values)

    def at_most(self, count: int, rng: np.random.Generator) -> "Examples":
        if len(self) <= count:
            return self
        rows = np.sort(rng.choice(len(self), count, replace=False))
        return Examples(self.values[rows], self.classes[rows], self.weights[rows], self.n_scores)

    def resampled(self, rng: np.random.Generator) -> "Examples":
        """As many rows, drawn with replacement. A row drawn twice stands once, with twice its weight."""
        rows, counts = np.unique(rng.integers(len(self), size=len(self)), return_counts=True)
        weights = (self.weights[rows] * counts).astype(np.float32)
        return Examples(self.values[rows], self.classes[rows], weights, self.n_scores)

    def words(self, ports: Sequence[Port]) -> Words:
        return words_on(ports, self.values)

    def members(self) -> Floats:
        """Rows × scores: 1 where the row is of the score's class."""
        scored = np.arange(self.n_scores) if self.n_scores > 1 else np.ones(1)
        return (self.classes[:, None] == scored).astype(np.float32)

    def taught_by(self, teacher: FloatModel, label_share: float = 0.0) -> Floats:
        """Class probabilities between the teacher's and the labels."""
        taught = probabilities(teacher.margins(self.values))
        return (label_share * self.members() + (1 - label_share) * taught).astype(np.float32)


def log_partition(margins: NDArray) -> NDArray:
    """Per row of rows × scores. One score is a logit against an implied second class at 0."""
    if margins.shape[1] == 1:
        return np.maximum(margins, 0) + np.log1p(np.exp(-np.abs(margins)))
    top = margins.max(axis=1, keepdims=True)
    return top + np.log(np.exp(margins - top).sum(axis=1, keepdims=True))


def probabilities(margins: NDArray) -> NDArray:
    return np.exp(margins - log_partition(margins))


def cross_entropy(margins: NDArray, targets: NDArray, weights: NDArray) -> float:
    losses = log_partition(margins)[:, 0] - (targets * margins).sum(axis=1)
    return float(np.average(losses, weights=weights))
