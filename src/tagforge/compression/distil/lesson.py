"""What the student learns from: port words and soft targets.

A student fitted to probabilities needs far fewer rows than one fitted to labels. They come from the
teacher, blended with networks trained on the labels, which find the ratios that a forest's cuts miss.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.codes import Column, suits_logarithm
from tagforge.compression.distil.ensemble import train_ensemble
from tagforge.compression.distil.loss import Floats, Targets, probabilities
from tagforge.compression.distil.more_prongs import with_more_prongs
from tagforge.compression.job import CompressionJob
from tagforge.dataset import Dataset
from tagforge.ir.model import values_on, words_on
from tagforge.ir.ops import Words
from tagforge.metrics import class_indices

SEARCH_ROWS = 16_384
_MOST_ROWS = 65_536
_MOST_LABELLED_ROWS = 1_000_000
_MOST_INPUTS = 40
_JITTER = 0.3
_UNSEEN_SHARE = 0.04
# The teacher may have been trained on the validation rows, and would then seem better than it is.
_TEACHER_SHARES = np.linspace(0, 0.6, 7)
_ENSEMBLE_SHARES = np.linspace(0.2, 1.2, 11)


@dataclass(frozen=True)
class Lesson:
    columns: list[Column]
    useful_ports: list[int]
    targets: Targets
    search_targets: Targets  # the leading rows
    is_real: NDArray[np.bool_]  # false for the jets of more prongs


def prepare(job: CompressionJob, rng: np.random.Generator) -> Lesson:
    train = job.train.rows(rng.permutation(len(job.train))[:_MOST_LABELLED_ROWS])
    validation = job.validation.rows(slice(_MOST_ROWS))
    n_scores = job.teacher.n_scores
    train_words = _words(job, train)
    scaling = _Scaling.fitted(job, train_words)
    signals = scaling.signals(train_words)
    labels = _label_targets(train, n_scores)
    ensemble = train_ensemble(signals, labels, rng)

    def both_margins(words: Words) -> NDArray[np.float32]:
        values = np.ascontiguousarray(values_on(job.ports, words.T))
        return np.array([job.teacher.margins(values).T, ensemble.margins(scaling.signals(words))], np.float32)

    held_out, held_out_labels = both_margins(_words(job, validation)), _label_targets(validation, n_scores)
    shares = min(
        np.array(list(product(_TEACHER_SHARES, _ENSEMBLE_SHARES)), np.float32),
        key=lambda shares: held_out_labels.loss(np.tensordot(shares, held_out, 1)),
    )

    words, weights = train_words[:, :_MOST_ROWS], train.weights[:_MOST_ROWS]
    if len(train) < SEARCH_ROWS:
        rows = rng.integers(len(train), size=2 * SEARCH_ROWS - len(train))
        jittered = scaling.words(_jittered(signals, rows, class_indices(_labels(train), n_scores), rng))
        words, weights = np.hstack([words, jittered]), np.append(weights, weights[rows])
    n_real = len(weights)
    if n_scores == 1 and (unseen := with_more_prongs(train, round(_UNSEEN_SHARE * len(weights)), rng)):
        words, weights = (
            np.hstack([words, _words(job, unseen)]),
            np.append(weights, [weights.mean()] * len(unseen)),
        )
    order = rng.permutation(len(weights))
    words, weights = words[:, order], weights[order] / weights.sum()
    targets = Targets(probabilities(np.tensordot(shares, both_margins(words), 1)), weights.astype(np.float32))

    influence = ensemble.influence(signals[:, :SEARCH_ROWS])
    useful = [port for port in np.argsort(-influence).tolist() if np.ptp(words[port]) > 0][:_MOST_INPUTS]
    columns = [Column(port.type, row) for port, row in zip(job.ports, words, strict=True)]
    return Lesson(columns, sorted(useful), targets, targets.head(SEARCH_ROWS), order < n_real)


def _words(job: CompressionJob, table: Dataset) -> Words:
    return np.ascontiguousarray(words_on(job.ports, table.values).T)


def _labels(table: Dataset) -> NDArray[np.int64]:
    assert table.labels is not None
    return table.labels


def _label_targets(table: Dataset, n_scores: int) -> Targets:
    members = class_indices(_labels(table), n_scores) == (np.arange(n_scores)[:, None] + (n_scores == 1))
    return Targets(members.astype(np.float32), (table.weights / table.weights.sum()).astype(np.float32))


def _jittered(signals: Floats, rows: NDArray, classes: NDArray, rng: np.random.Generator) -> Floats:
    """Those rows, each moved by a part of the difference between two others of its class."""
    moved = signals[:, rows]
    for label in np.unique(classes):
        chosen = classes[rows] == label
        first, second = rng.choice(np.flatnonzero(classes == label), (2, chosen.sum()))
        moved[:, chosen] += _JITTER * (signals[:, first] - signals[:, second])
    return moved


@dataclass(frozen=True)
class _Scaling:
    """Between port words and standardised signals, both ports × rows."""

    is_logarithmic: NDArray[np.bool_]
    limits: NDArray[np.int64]
    means: NDArray[np.float64]
    spreads: NDArray[np.float64]

    @staticmethod
    def fitted(job: CompressionJob, words: Words) -> "_Scaling":
        is_logarithmic = np.array(
            [suits_logarithm(port.type, row) for port, row in zip(job.ports, words, strict=True)]
        )
        limits = np.array([words.min(axis=1), words.max(axis=1)])[..., None]
        raw = _Scaling(is_logarithmic, limits, np.zeros(1), np.ones(1)).signals(words[:, :_MOST_ROWS])
        means, spreads = raw.mean(axis=1, dtype=np.float64), raw.std(axis=1, dtype=np.float64)
        return _Scaling(is_logarithmic, limits, means[:, None], np.where(spreads > 0, spreads, 1)[:, None])

    def signals(self, words: Words) -> Floats:
        values = words.astype(np.float64)
        values[self.is_logarithmic] = np.log1p(values[self.is_logarithmic])
        return ((values - self.means) / self.spreads).astype(np.float32)

    def words(self, signals: Floats) -> Words:
        values = signals * self.spreads + self.means
        values[self.is_logarithmic] = np.expm1(values[self.is_logarithmic])
        return np.clip(np.round(values), *self.limits).astype(np.int64)
