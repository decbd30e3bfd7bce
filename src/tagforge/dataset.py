"""A feature table in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

TAU_FEATURES = (
    *(f"tau{n}_b{beta}" for n in range(1, 6) for beta in ("05", "1", "2")),
    "tau6_b1",
    "tau6_b2",
)
JET_FEATURES = (*TAU_FEATURES, "mass", "pt")
_SMALLEST_CELL = 64


@dataclass(frozen=True)
class Dataset:
    """`values` has one row per jet and one column per feature.

    `jet_definition` holds what the table states of its jets. A weight may be negative.
    `class_names` names the labels 0, 1, … where the table gave them as text.
    """

    features: tuple[str, ...]
    values: NDArray[np.floating]
    labels: NDArray[np.int64] | None
    weights: NDArray[np.float64]
    jet_definition: Mapping[str, str] = field(default_factory=dict)
    class_names: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.values)

    @property
    def is_background(self) -> NDArray[np.bool_]:
        """The rows of the lowest label. Without labels, all are background."""
        if self.labels is None or not len(self):
            return np.ones(len(self), bool)
        return self.labels == self.labels.min()

    def background(self) -> "Dataset":
        return self.rows(self.is_background)

    def rows(self, chosen: NDArray | slice) -> "Dataset":
        labels = None if self.labels is None else self.labels[chosen]
        return replace(self, values=self.values[chosen], labels=labels, weights=self.weights[chosen])

    def joined(self, other: "Dataset") -> "Dataset":
        """The rows of both, in the columns that they share and without labels. Their weights become alike."""
        features, parts = tuple(name for name in self.features if name in other.features), (self, other)
        weights = [rows.weights / (np.abs(rows.weights).mean() or 1) for rows in parts if len(rows)]
        values = np.concatenate([rows.columns(features) for rows in parts])
        return Dataset(features, values, None, np.concatenate([[], *weights]), self.jet_definition)

    def columns(self, features: Sequence[str]) -> NDArray[np.floating]:
        if tuple(features) == self.features:
            return self.values
        return self.values[:, [self.features.index(name) for name in features]]

    def with_positive_weights(self) -> "Dataset":
        """For fits, which cannot take negative weights: each cancels among like rows of its own class.

        The rows are halved, by the feature that best parts the signs, for as long as neither half has a
        negative sum. Each cell then keeps its sum, shared out by the sizes of its weights.
        """
        if self.weights.min(initial=0) >= 0:
            return self
        sizes, labels = np.abs(self.weights), np.zeros(len(self)) if self.labels is None else self.labels
        weights, cells = sizes.copy(), [np.flatnonzero(labels == label) for label in np.unique(labels)]
        for cell in cells:
            own, values = self.weights[cell], self.values[cell]
            if own.min() >= 0:
                continue
            is_low = values <= np.median(values, axis=0)
            sums, totals = (np.array([each @ is_low, each @ ~is_low]) for each in (own, sizes[cell]))
            is_possible = ((sums >= 0) & (totals > 0)).all(axis=0)
            if len(cell) > _SMALLEST_CELL and is_possible.any():
                best = np.argmax(
                    is_possible * (1 + (sums**2 / np.maximum(totals, 1e-300)).sum(axis=0) / totals.sum())
                )
                cells += [cell[is_low[:, best]], cell[~is_low[:, best]]]
            else:
                weights[cell] *= max(own.sum(), 0) / sizes[cell].sum()
        return replace(self, weights=weights)

    def split(self, fraction: float, seed: int) -> tuple["Dataset", "Dataset"]:
        """Shuffle, and return the rest and a held-out `fraction`."""
        order = np.random.default_rng(seed).permutation(len(self))
        held_out = round(len(self) * fraction)
        return self.rows(order[held_out:]), self.rows(order[:held_out])
