"""Weighted tagging power. Tied scores are one point of the ROC curve, joined to the next by a line."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset

# Triggers cut in the tail, which the AUC barely sees: at these background efficiencies, a compressed
# tagger must keep this share of the float one's signal efficiency.
TAIL_RATES, KEPT_TAIL_EFFICIENCY = (0.01, 0.001), 0.95


@dataclass(frozen=True)
class Roc:
    """Efficiencies of the cuts `score >= threshold`, from the tightest to the loosest."""

    thresholds: NDArray[np.float64]
    signal: NDArray[np.float64]
    background: NDArray[np.float64]

    @property
    def auc(self) -> float:
        return float(np.trapezoid(self.signal, self.background))

    def background_at(self, signal_efficiency: float) -> float:
        return float(np.interp(signal_efficiency, _rising(self.signal), self.background).clip(0, 1))

    def signal_at(self, background_efficiency: float) -> float:
        return float(np.interp(background_efficiency, _rising(self.background), self.signal).clip(0, 1))


def _rising(efficiencies: NDArray[np.float64]) -> NDArray[np.float64]:
    """With negative weights, a looser cut may pass less."""
    return np.maximum.accumulate(efficiencies)


def roc(scores: NDArray, is_signal: NDArray[np.bool_], weights: NDArray) -> Roc:
    order = np.argsort(scores)[::-1]
    ranked = scores[order]
    last_of_tie = np.append(ranked[1:] != ranked[:-1], True)

    def efficiency(members: NDArray[np.bool_]) -> NDArray[np.float64]:
        passed = np.cumsum((weights * members)[order], dtype=np.float64)[last_of_tie]
        return np.append(0.0, passed / passed[-1])

    return Roc(np.append(np.inf, ranked[last_of_tie]), efficiency(is_signal), efficiency(~is_signal))


def soft_roc(scores: NDArray, chances: NDArray, weights: NDArray) -> Roc:
    """Each row counts as signal by its chance of being that, and for the rest as background."""
    chances, is_signal = np.clip(chances, 1e-6, 1 - 1e-6), np.arange(2 * len(scores)) < len(scores)
    return roc(np.tile(scores, 2), is_signal, np.append(chances, 1 - chances) * np.tile(weights, 2))


def class_indices(labels: NDArray[np.int64], n_scores: int) -> NDArray[np.int64]:
    """Number the labels as a model with `n_scores` outputs does.

    One score tells the lowest label (0, QCD) from all others. Several follow the labels in rising order.
    """
    indices = np.unique(labels, return_inverse=True)[1]
    return np.minimum(indices, 1) if n_scores == 1 else indices


def _one_against_rest(margins: NDArray, labels: NDArray[np.int64]) -> Iterator[tuple[NDArray, NDArray]]:
    """The scores, and which rows are signal: of the one score, or of each class by its softmax odds."""
    n_scores = margins.shape[1]
    classes = class_indices(labels, n_scores)
    if n_scores == 1:
        yield margins[:, 0], classes == 1
    else:
        yield from ((class_log_odds(margins, k), classes == k) for k in range(n_scores))


def class_rocs(margins: NDArray, labels: NDArray[np.int64], weights: NDArray) -> list[Roc]:
    return [roc(scores, is_signal, weights) for scores, is_signal in _one_against_rest(margins, labels)]


def class_log_odds(margins: NDArray, k: int) -> NDArray[np.float64]:
    others = np.delete(margins, k, axis=1) - margins[:, k : k + 1]
    return -np.logaddexp.reduce(others.astype(np.float64), axis=1)


def threshold_for(scores: NDArray, weights: NDArray, efficiency: float) -> float:
    """The lowest cut `score > threshold` that passes at most this share. Tied scores pass together."""
    levels, which = np.unique(scores, return_inverse=True)
    passing = np.cumsum(np.bincount(which, weights)[::-1])
    return float(levels[::-1][np.argmax(passing > efficiency * passing[-1] * (1 + 1e-12))])


def effective_rows(weights: NDArray) -> float:
    """The number of equal rows that would measure a share as precisely."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def efficiency(passes: NDArray[np.bool_], weights: NDArray) -> tuple[float, float]:
    """The weighted share that passes and its standard error: one row's share, where none or all do."""
    share = float(np.average(passes, weights=weights))
    error = float(np.linalg.norm(weights * (passes - share)) / weights.sum())
    return share, error or 1 / effective_rows(weights)


def jensen_shannon(first: NDArray, second: NDArray) -> float:
    """The divergence of two histograms' shapes, in bits: 0 if they are equal, 1 if they do not overlap."""
    shapes = np.array([first / np.sum(first), second / np.sum(second)])
    filled = shapes > 0
    mixture = np.broadcast_to(shapes.mean(axis=0), shapes.shape)
    return float(shapes[filled] @ np.log2(shapes[filled] / mixture[filled]) / 2)


def auc(margins: NDArray, labels: NDArray[np.int64], weights: NDArray) -> float:
    """The weighted AUC of margins (rows × scores), averaged one against the rest for several scores."""
    return float(np.mean([curve.auc for curve in class_rocs(margins, labels, weights)]))


@dataclass(frozen=True)
class Power:
    """The tagging power of margins on a labelled table, averaged over the classes if there are several."""

    margins: NDArray[np.float64]
    table: Dataset

    @cached_property
    def classes(self) -> list[tuple[NDArray, NDArray]]:
        """For each curve: the scores, and which rows are signal."""
        assert self.table.labels is not None
        return list(_one_against_rest(self.margins, self.table.labels))

    @cached_property
    def curves(self) -> list[Roc]:
        return [roc(scores, is_signal, self.table.weights) for scores, is_signal in self.classes]

    @cached_property
    def auc(self) -> float:
        return float(np.mean([curve.auc for curve in self.curves]))

    def signal_at(self, background_efficiency: float) -> tuple[float, float]:
        """With its standard error, which includes that of the cut."""
        counts = zip(self.curves, self._counts, strict=True)
        return _mean([_read_off(roc.signal_at, background_efficiency, *count) for roc, count in counts])

    def background_at(self, signal_efficiency: float) -> tuple[float, float]:
        counts = zip(self.curves, self._counts, strict=True)
        return _mean([_read_off(roc.background_at, signal_efficiency, *count[::-1]) for roc, count in counts])

    @cached_property
    def _counts(self) -> list[tuple[float, float]]:
        """The effective rows of background and of signal, for each curve."""
        weights = self.table.weights
        return [
            (effective_rows(weights[~signal]), effective_rows(weights[signal])) for _, signal in self.classes
        ]

    @cached_property
    def influence(self) -> NDArray[np.float64]:
        """Each row's share in the error of the AUC: DeLong's placement values, weighted."""
        weights = self.table.weights
        total = np.zeros(len(weights))
        for (scores, is_signal), curve in zip(self.classes, self.curves, strict=True):
            at = np.searchsorted(-curve.thresholds, -scores)
            beats = 1 - (curve.background[at] + curve.background[at - 1]) / 2
            is_beaten = (curve.signal[at] + curve.signal[at - 1]) / 2
            share = weights / np.where(is_signal, weights[is_signal].sum(), weights[~is_signal].sum())
            total += share * (np.where(is_signal, beats, is_beaten) - curve.auc)
        return total / len(self.curves)

    @property
    def auc_error(self) -> float:
        return float(np.linalg.norm(self.influence))

    def loss_from(self, reference: "Power") -> tuple[float, float]:
        """The AUC lost, and the standard error of that paired difference."""
        return reference.auc - self.auc, float(np.linalg.norm(reference.influence - self.influence))


def _read_off(
    curve: Callable[[float], float], at: float, cut_rows: float, rows: float
) -> tuple[float, float]:
    value, shift = curve(at), math.sqrt(at * (1 - at) / cut_rows)
    counting = math.sqrt(max(value * (1 - value), 1 / rows) / rows)
    return value, math.hypot(counting, (curve(at + shift) - curve(at - shift)) / 2)


def _mean(measured: list[tuple[float, float]]) -> tuple[float, float]:
    values, errors = np.transpose(measured)
    return float(values.mean()), float(np.linalg.norm(errors) / len(errors))
