"""Which rows of a table a tagger is trained and judged on, and with what weights."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.jets.balance import BINS, balancing_weights

KINEMATICS = ("mass", "pt")
BALANCES = ("none", "labels", *BINS)
ANY = (0.0, math.inf)
_MOST_LISTED = 20


@dataclass(frozen=True)
class Selection:
    """Windows are in GeV and hold their lower end. `signal_labels` of None takes every label.

    `learnt_from` holds the fingerprints of a few rows that trained the tagger, by which a build knows them.
    """

    signal_labels: tuple[int, ...] | None = None
    mass: tuple[float, float] = ANY
    pt: tuple[float, float] = ANY
    balance: str = "none"
    learnt_from: tuple[int, ...] = ()

    @property
    def _windows(self) -> dict[str, tuple[float, float]]:
        return {name: getattr(self, name) for name in KINEMATICS if getattr(self, name) != ANY}

    def columns(self, features: Sequence[str]) -> tuple[str, ...]:
        """`features`, then the other columns that selecting reads."""
        return tuple(dict.fromkeys((*features, *(KINEMATICS if self.balance in BINS else self._windows))))

    def __str__(self) -> str:
        return " and ".join(
            f"{name} from {low:g}" + (f" to {high:g} GeV" if high < math.inf else " GeV up")
            for name, (low, high) in self._windows.items()
        )

    def of(self, table: Dataset, owner: str, remedy: str = "") -> Dataset:
        """`owner` begins an error's message, and `remedy` ends it."""
        chosen = np.ones(len(table), bool)
        for name, (low, high) in self._windows.items():
            values = table.values[:, table.features.index(name)]
            chosen &= (low <= values) & (values < high)
        if table.labels is not None:
            chosen &= self._has_wanted_label(table.labels, owner, remedy)
        if self._windows and (lacking := self._lacking(table, chosen)):
            raise InputError(
                f"{owner} takes jets with {self}, and the table has no {lacking} there. "
                + (remedy or "Give a table with such jets, in GeV.")
            )
        table = table if chosen.all() else table.rows(chosen)
        if self.balance == "none" or table.labels is None or len(np.unique(table.labels)) < 2:
            return table
        table = replace(table, weights=self._balanced(table, table.labels))
        if not table.weights.any():
            raise InputError(
                f"{owner} balances signal and background, which share no bin of mass and pT in the table. "
                + (remedy or "Give both at like mass and pT, in GeV.")
            )
        return table if table.weights.all() else table.rows(table.weights != 0)

    def _has_wanted_label(self, labels: NDArray[np.int64], owner: str, remedy: str) -> NDArray[np.bool_]:
        if self.signal_labels is None:
            return np.ones(len(labels), bool)
        present = np.unique(labels)
        if absent := [label for label in self.signal_labels if label not in present[1:]]:
            raise InputError(
                f"{owner} takes label {absent[0]} as signal, and the table's signal labels are "
                f"{', '.join(map(str, present[1:_MOST_LISTED])) or 'none'}. "
                + (remedy or "Change signal_labels or the table.")
            )
        return np.isin(labels, (present[0], *self.signal_labels))

    def _lacking(self, table: Dataset, chosen: NDArray[np.bool_]) -> str | None:
        if table.labels is None or not chosen.any():
            return None if chosen.any() else "jets"
        background, present = table.labels.min(), np.unique(table.labels[chosen & (table.weights > 0)])
        if background not in present:
            return "background"
        if absent := [label for label in self.signal_labels or () if label not in present]:
            return f"signal of label {absent[0]}"
        return "signal" if len(present) < 2 and table.labels.max() > background else None

    def _balanced(self, table: Dataset, labels: NDArray[np.int64]) -> NDArray[np.float64]:
        """The signal labels weigh the same, and together as much as the background."""
        classes = np.searchsorted(np.unique(labels), labels)
        totals = np.bincount(classes, table.weights)
        shares = np.where(totals > 0, totals[1:].sum() / max(np.count_nonzero(totals[1:]), 1), 0)
        shares[0] = totals[0] if self.balance in BINS else totals[1:].sum()
        weights = table.weights * (shares / np.where(totals > 0, totals, 1))[classes]
        if self.balance not in BINS:
            return weights
        mass, pt = table.columns(KINEMATICS).T
        return balancing_weights(mass, pt, classes, BINS[self.balance], weights)


def with_columns(table: Dataset, features: Sequence[str]) -> Dataset:
    return replace(table, features=tuple(features), values=table.columns(features))
