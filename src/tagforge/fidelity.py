"""How closely other scores follow a float model's, row by row, at the model's own thresholds."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.metrics import class_indices, class_log_odds, effective_rows

Margins = NDArray[np.float64]
Scorer = Callable[[Dataset], Margins]

BACKGROUND_SHARES = (0.5, 0.1, 0.01, 0.001, 0.0001)
MOST_RATE_CHANGE, LEAST_OVERLAP, LEAST_CLASS_AGREEMENT, MOST_RELATIVE_ERROR = 0.1, 0.9, 0.98, 0.02

# So many passing rows resolve a threshold: they measure an overlap of 90% to 4%.
_RESOLVING_ROWS = 50
FEWEST_JUDGED_ROWS = 10
_SEED_ROWS, _GENERATED_ROWS, _MOST_SCORES_WITH_GENERATED_ROWS = 200, 4000, 16
# A generated row lies this share of the seeds' own scatter from its seed.
_STEP = 0.25
_MOST_RANKED_ROWS = 50_000


@dataclass(frozen=True)
class Passing:
    """The rows of one kind at one threshold.

    `rate` is the weight that the other scores pass over the model's, and `overlap` the share of the model's
    that they pass too.
    """

    rate: float
    rate_error: float
    overlap: float
    overlap_error: float


@dataclass(frozen=True)
class WorkingPoint:
    """A threshold at which the float model passes `background_share`. Unlabelled rows are background."""

    score: int
    background_share: float
    threshold: float
    on_generated_rows: bool
    background: Passing
    signal: Passing | None


@dataclass(frozen=True)
class Agreement:
    """`relative_error` is the RMS error over the spread. It and `correlation` are the worst score's."""

    working_points: tuple[WorkingPoint, ...]
    relative_error: float
    relative_error_uncertainty: float
    correlation: float
    is_classifier: bool
    same_class: float | None = None
    same_class_error: float = 0.0

    def faults(self, sigmas: float) -> list[str]:
        """What is unfaithful by more than `sigmas` standard errors. Below 0, chance counts against."""
        return list(self._faults(sigmas))

    def _faults(self, sigmas: float) -> Iterator[str]:
        least_error = self.relative_error - sigmas * self.relative_error_uncertainty
        if not self.is_classifier and least_error > MOST_RELATIVE_ERROR:
            yield f"the error is {self.relative_error:.1%} of the spread, over {MOST_RELATIVE_ERROR:.0%}"
        same = self.same_class
        if same is not None and same + sigmas * self.same_class_error < LEAST_CLASS_AGREEMENT:
            yield f"the likeliest class agrees on {same:.1%} of rows, under {LEAST_CLASS_AGREEMENT:.0%}"
        for point in self.working_points:
            where = f"where score_{point.score} passes {point.background_share * 100:g}% of the background"
            for kind, passing in (("background", point.background), ("signal", point.signal)):
                if passing and abs(passing.rate - 1) - sigmas * passing.rate_error > MOST_RATE_CHANGE:
                    yield f"{where}, the rate of {kind} is {passing.rate:.2f} times the model's"
                elif passing and passing.overlap + sigmas * passing.overlap_error < LEAST_OVERLAP:
                    yield f"{where}, {passing.overlap:.0%} of the model's {kind} rows still pass"


@dataclass(frozen=True)
class _Sample:
    """Rows with the model's discriminant. Generated rows tell no more than `most_rows` real ones."""

    rows: Dataset
    discriminant: NDArray[np.float64]
    most_rows: float = math.inf


@dataclass(frozen=True)
class _Cut:
    score: int
    share: float
    threshold: float
    background: _Sample
    signal: _Sample | None


class Reference:
    """A float model on a table, against which any number of cores are compared.

    With `into_the_tail`, a threshold that the table cannot resolve is set on rows generated around its
    highest-scoring background rows, and the next one around the highest of those, as in subset simulation.
    A threshold is resolved if `resolving_rows` pass it.
    """

    def __init__(
        self,
        model: Scorer,
        rows: Dataset,
        is_classifier: bool,
        into_the_tail: bool = True,
        resolving_rows: int = _RESOLVING_ROWS,
    ) -> None:
        self._resolving_rows = resolving_rows
        self.rows = rows if rows.weights.all() else rows.rows(rows.weights != 0)
        self.margins, self._model, self._is_classifier = model(self.rows), model, is_classifier
        generates = into_the_tail and self.margins.shape[1] <= _MOST_SCORES_WITH_GENERATED_ROWS
        self._neighbours = _Neighbours(self.rows) if generates and len(self.rows) else None
        self._cuts = [cut for score in range(self.margins.shape[1]) for cut in self._cuts_of(score)]

    def agreement(self, other: Scorer, tolerance: float = 0.0) -> Agreement:
        """A margin within `tolerance` of the model's counts as equal, if that is small beside its spread."""
        near = np.minimum(tolerance, MOST_RELATIVE_ERROR * self.margins.std(axis=0))

        def margins_on(rows: Dataset) -> Margins:
            margins = other(rows)
            if not tolerance:
                return margins
            exact = self.margins if rows is self.rows else self._model(rows)
            return np.where(np.abs(margins - exact) <= near, exact, margins)

        margins, weights = margins_on(self.rows), np.abs(self.rows.weights)

        def passing(sample: _Sample | None, cut: _Cut) -> Passing | None:
            if sample is None:
                return None
            own = margins if sample.most_rows == math.inf else margins_on(sample.rows)
            return _passing(sample, self.discriminant(own, cut.score) >= cut.threshold, cut.threshold)

        points = tuple(
            WorkingPoint(
                cut.score,
                cut.share,
                cut.threshold,
                cut.background.most_rows < math.inf,
                background,
                passing(cut.signal, cut),
            )
            for cut in self._cuts
            if (background := passing(cut.background, cut))
        )
        if not self._is_classifier or margins.shape[1] == 1:
            return Agreement(points, *_closeness(self.margins, margins, weights), self._is_classifier)
        # What all of a row's scores share changes no probability.
        exact, centred = (each - each.mean(axis=1, keepdims=True) for each in (self.margins, margins))
        closeness = _closeness(exact, centred, weights)
        same = np.average(margins.argmax(axis=1) == self.margins.argmax(axis=1), weights=weights)
        error = _binomial_error(float(same), effective_rows(weights))
        return Agreement(points, *closeness, True, float(same), error)

    def holds_near_thresholds(self, other: Scorer) -> bool:
        """Whether the rates also agree wherever other rows could put a threshold.

        A large block of equal scores may cross it there, though none crosses the table's own.
        """
        margins, weights = other(self.rows), np.abs(self.rows.weights)
        for score in range(margins.shape[1]):
            exact, own = (self.discriminant(each, score) for each in (self.margins, margins))
            is_background = self.is_background(score)
            thresholds = _likely_thresholds(exact, weights * is_background)
            for kind in (is_background, ~is_background):
                by_model, by_other = (
                    kind.sum() - np.searchsorted(np.sort(each[kind]), thresholds) for each in (exact, own)
                )
                allowed = MOST_RATE_CHANGE * by_model + (by_model < 2 * _RESOLVING_ROWS) * np.sqrt(by_model)
                if ((np.abs(by_other - by_model) > allowed) & (by_model >= FEWEST_JUDGED_ROWS)).any():
                    return False
        return True

    def discriminant(self, margins: Margins, score: int) -> NDArray[np.float64]:
        is_softmax = self._is_classifier and margins.shape[1] > 1
        return class_log_odds(margins, score) if is_softmax else margins[:, score]

    def is_background(self, score: int) -> NDArray[np.bool_]:
        labels, n_scores = self.rows.labels, self.margins.shape[1]
        if labels is None:
            return np.ones(len(self.rows), bool)
        return class_indices(labels, n_scores) != (1 if n_scores == 1 else score)

    def _cuts_of(self, score: int) -> Iterator[_Cut]:
        rows, discriminant = self.rows, self.discriminant(self.margins, score)
        is_signal = ~self.is_background(score)
        background, signal = (
            _Sample(replace(rows, weights=np.abs(rows.weights) * members), discriminant)
            for members in (~is_signal, is_signal)
        )
        total = background.rows.weights.sum()
        for share in BACKGROUND_SHARES if total else ():
            threshold = _threshold(background, share * total)
            passed = background.rows.weights[background.discriminant >= threshold]
            if effective_rows(passed) < self._resolving_rows:
                if self._neighbours is None:
                    return
                background = self._generated(background, score, share * total)
                threshold = _threshold(background, share * total)
            yield _Cut(score, share, threshold, background, signal if is_signal.any() else None)

    def _generated(self, sample: _Sample, score: int, passing_weight: float) -> _Sample:
        """Around the highest rows, which hold well over the weight that is to pass."""
        assert self._neighbours is not None
        order = np.argsort(-sample.discriminant, kind="stable")
        order = order[sample.rows.weights[order] > 0]
        enough = np.searchsorted(np.cumsum(sample.rows.weights[order]), 10 * passing_weight) + 1
        seeds = sample.rows.rows(order[: max(enough, min(_SEED_ROWS, len(order) // 10))])
        rows = self._neighbours.around(seeds, max(_GENERATED_ROWS // self.margins.shape[1], 1000))
        return _Sample(rows, self.discriminant(self._model(rows), score), _SEED_ROWS)


class _Neighbours:
    """New rows near given ones. They keep the columns' correlations, and take only the table's values."""

    def __init__(self, rows: Dataset) -> None:
        self._sorted = np.sort(rows.values[:: -(-len(rows) // _MOST_RANKED_ROWS)], axis=0)
        self._rng = np.random.default_rng(0)

    def around(self, seeds: Dataset, count: int) -> Dataset:
        """Together they weigh as much as the seeds, which are among them."""
        last = len(self._sorted) - 1
        ranks = np.column_stack(
            [
                (np.searchsorted(column, values, "left") + np.searchsorted(column, values, "right")) / 2
                for column, values in zip(self._sorted.T, seeds.values.T, strict=True)
            ]
        )
        logits = np.log((ranks + 0.5) / (last + 1.5 - ranks))
        parent, first, second = self._rng.choice(
            len(seeds), (3, count), p=seeds.weights / seeds.weights.sum()
        )
        moved = logits[parent] + _STEP * (logits[first] - logits[second]) / math.sqrt(2)
        places = np.clip(((last + 2) / (1 + np.exp(-moved)) - 0.5).astype(np.intp), 0, last)
        values = np.take_along_axis(self._sorted, places, axis=0)
        is_first_child = np.isin(np.arange(count), np.unique(parent, return_index=True)[1])
        values[is_first_child] = seeds.values[parent[is_first_child]]
        return Dataset(seeds.features, values, None, np.full(count, seeds.weights.sum() / count))


def _threshold(sample: _Sample, passing_weight: float) -> float:
    """Halfway between two scores, so that no tie sits on it."""
    filled = sample.rows.weights > 0
    levels, which = np.unique(sample.discriminant[filled], return_inverse=True)
    passing = np.cumsum(np.bincount(which, sample.rows.weights[filled])[::-1])[::-1]
    if len(levels) == 1:
        return float(levels[0] - 1)
    lowest = 1 + int(np.argmin(np.abs(np.log(passing[1:] / passing_weight))))
    return float(levels[lowest - 1] + levels[lowest]) / 2


def _likely_thresholds(
    discriminant: NDArray[np.float64], weights: NDArray[np.float64]
) -> NDArray[np.float64]:
    """Those on either side of each score that may, within chance, be a quantile of the weighted rows."""
    levels, which = np.unique(discriminant, return_inverse=True)
    if not weights.any():
        return levels[:0]
    own = np.bincount(which, weights)[:, None] / weights.sum()
    above, shares, count = 1 - np.cumsum(own, axis=0), np.array(BACKGROUND_SHARES), effective_rows(weights)
    chance = 2 * np.sqrt(shares * (1 - shares) / count) + 1 / count
    is_likely = ((above <= shares + chance) & (above + own >= shares - chance)).any(axis=1)
    return ((levels[:-1] + levels[1:]) / 2)[is_likely[:-1] | is_likely[1:]]


def _passing(sample: _Sample, passes: NDArray[np.bool_], threshold: float) -> Passing | None:
    """None where the model passes too few rows to judge by."""
    weights, by_model = sample.rows.weights, sample.discriminant >= threshold
    count = effective_rows(weights[by_model])
    if count < FEWEST_JUDGED_ROWS:
        return None
    total, counted = weights[by_model].sum(), min(count, sample.most_rows)
    overlap = float(weights[by_model & passes].sum() / total)
    rate_error = float(np.linalg.norm(weights[by_model != passes]) / total) * math.sqrt(count / counted)
    return Passing(
        float(weights[passes].sum() / total), rate_error, overlap, _binomial_error(overlap, counted)
    )


def _binomial_error(share: float, count: float) -> float:
    """One row of each kind is added, so that a share of 0 or 1 has an error too."""
    share = (share * count + 1) / (count + 2)
    return math.sqrt(share * (1 - share) / (count + 2))


def varies(spread: NDArray[np.float64], margins: Margins) -> NDArray[np.bool_]:
    """For each score, whether its spread is more than the noise of single precision."""
    return spread > np.finfo(np.float32).eps * np.abs(margins).max(axis=0)


def _closeness(model: Margins, other: Margins, weights: NDArray[np.float64]) -> tuple[float, float, float]:
    def mean(values: Margins) -> NDArray[np.float64]:
        return np.average(values, axis=0, weights=weights)

    centred, other_centred = model - mean(model), other - mean(other)
    spread, other_spread = np.sqrt(mean(centred**2)), np.sqrt(mean(other_centred**2))
    if not (judged := varies(spread, model)).any():
        return 0.0, 0.0, 1.0
    squares = ((other - model)[:, judged] / spread[judged]) ** 2
    worst = squares[:, mean(squares).argmax()]
    square = float(mean(worst))
    uncertainty = float(np.linalg.norm(weights * (worst - square)) / weights.sum())
    correlation = mean(centred * other_centred)[judged] / np.maximum(spread * other_spread, 1e-300)[judged]
    return math.sqrt(square), math.sqrt(square + uncertainty) - math.sqrt(square), float(correlation.min())
