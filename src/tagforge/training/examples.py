"""Labelled rows in the form that every fit takes."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.metrics import class_indices

Floats = NDArray[np.float32]
Margins = Callable[[NDArray], NDArray]


# A class that weighs this many times less than its rows warrant is lifted.
_FAINT = 3


@dataclass(frozen=True)
class Examples:
    """`weights` average 1, so that no setting depends on the unit of the table's weights.

    A class with many rows but tiny weights, as cross sections give, would drown in the regularisation.
    Its weights are lifted, and adding `offsets` to the fitted margins makes up for that.
    """

    values: NDArray[np.floating]
    classes: NDArray[np.int64]
    weights: Floats
    n_scores: int
    lifts: NDArray[np.float64] = field(default_factory=lambda: np.ones(2))

    @staticmethod
    def of(table: Dataset, n_scores: int, balance: bool = False, lifts: NDArray | None = None) -> "Examples":
        assert table.labels is not None
        classes, weights = class_indices(table.labels, n_scores), table.with_positive_weights().weights
        if balance:
            weights = weights / np.bincount(classes, weights)[classes]
        if lifts is None:
            totals, counts = np.bincount(classes, weights), np.bincount(classes, weights > 0)
            lifts = np.minimum(counts / counts[totals.argmax()], 1) * totals.max() / totals
            lifts = np.where(lifts > _FAINT, lifts, 1.0)
        weights = weights * lifts[classes]
        return Examples(table.values, classes, (weights / weights.mean()).astype(np.float32), n_scores, lifts)

    @property
    def offsets(self) -> NDArray[np.float64]:
        return -np.log(self.lifts) if self.n_scores > 1 else -np.diff(np.log(self.lifts))

    def __len__(self) -> int:
        return len(self.values)

    def at_most(self, count: int, rng: np.random.Generator) -> "Examples":
        if len(self) <= count:
            return self
        rows = np.sort(rng.choice(len(self), count, replace=False))
        return replace(self, values=self.values[rows], classes=self.classes[rows], weights=self.weights[rows])

    def resampled(self, rng: np.random.Generator) -> "Examples":
        """As many rows, drawn with replacement. A row drawn twice stands once, with twice its weight."""
        rows, counts = np.unique(rng.integers(len(self), size=len(self)), return_counts=True)
        weights = (self.weights[rows] * counts).astype(np.float32)
        return replace(self, values=self.values[rows], classes=self.classes[rows], weights=weights)

    def members(self) -> Floats:
        """Rows × scores: 1 where the row is of the score's class."""
        scored = np.arange(self.n_scores) if self.n_scores > 1 else np.ones(1)
        return (self.classes[:, None] == scored).astype(np.float32)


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
