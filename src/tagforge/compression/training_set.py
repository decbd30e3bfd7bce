"""What a student learns from: rows of port words, the teacher's margins on them, and the loss."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq

from tagforge.compression.generated_rows import jittered, recombined, with_more_prongs
from tagforge.compression.job import CompressionJob
from tagforge.ir.builder import Builder, scores
from tagforge.ir.model import Model, words_on
from tagforge.ir.ops import Wire, Words
from tagforge.metrics import KEPT_TAIL_EFFICIENCY, TAIL_RATES, class_log_odds, soft_roc
from tagforge.training.examples import Floats, log_partition, probabilities

# The squared error bends about as much as the cross-entropy does, so that one set of prices serves both.
SQUARED_CURVATURE = 0.2
# Weights that balance a table are 0 where it has no signal, and the core must follow the teacher there too.
_EVEN_SHARE = 0.1
_MORE_PRONGS_SHARE = 0.04
_RARE, _COMMON = 0.2, 0.6
# The cross-entropy hardly sees the tail, where triggers cut, so it is taken again about a higher margin,
# with the background weighted up to match.
_CUTS, _TAIL_SHARE = np.array([[0], [4]], np.float32), 0.6
# A smaller core cannot follow the tail, and would only lose AUC by trying.
_LUTS_FOR_THE_TAIL = 800
# The cross-entropy does not see the scores of unlikely classes, so a little squared error holds those
# near the teacher's.
_ANCHOR = 0.001
_LOG_ODDS_SPREADS = (0.5, 16)
_MOST_LIFT = 1e4
_MATCHED_RATES, _MATCHING_WEIGHTS = np.array([0.5, 0.1, 0.01, 0.001]), np.array([1.0, 1, 2, 1])
_GAINS = (0.8, 1.6)
_JUDGED_ROWS, _ROWS_FOR_THE_FAR_TAIL = 65_536, 30_000
_REGRESSION_ERROR = 0.02


@dataclass(frozen=True)
class TrainingSet:
    """Margins are scores × rows, in the student's units: the teacher's are 2**exponent × (those + centre).

    Rows are in random order and `weights` sum to 1. The loss is the cross-entropy with the teacher's
    probabilities or, if `is_squared`, the squared error. `is_real` is false for generated rows.
    """

    words: Words
    margins: Floats
    weights: Floats
    is_real: NDArray[np.bool_]
    is_squared: bool
    centre: NDArray[np.float64]
    exponent: int
    weighs_tail: bool

    @staticmethod
    def of(job: CompressionJob, fewest: int, most: int, rng: np.random.Generator) -> "TrainingSet":
        """At most `most` rows of the table, with generated ones to make up `fewest`."""
        chosen = rng.permutation(len(job.values))[:most]
        values, weights = job.values[chosen], np.abs(job.weights[chosen]) / np.abs(job.weights).mean()
        margins, is_squared = job.teacher.margins(values), job.faithful or job.is_regression
        centre, exponent = _units(margins, is_squared)
        if len(centre) == 1 and not is_squared:
            shift, weights = _balanced(np.ldexp(margins[:, 0] - centre, -exponent), weights)
            centre += np.ldexp(shift, exponent)
        weights = (1 - _EVEN_SHARE) * weights + _EVEN_SHARE
        # Rank among the teacher's scores: the share of rows that lie higher.
        above = (np.argsort(np.argsort(-margins[:, 0])) + 1) / len(values)
        if job.faithful:
            weights = (weights + 1) * (above + 1e-3) ** (-0.5 if len(centre) == 1 else 0)

        count = max(fewest - len(values), len(values) // 2 if job.faithful else 0)
        parents = rng.choice(len(values), count, p=weights / weights.sum())
        groups = margins.argmax(axis=1) if len(centre) > 1 else np.digitize(above, (0.1, 0.5))
        parts = [jittered(values, parents, groups, rng)] if count else []
        if job.faithful:
            parts.append(recombined(values, parents[: count // 4], rng))
        if len(centre) == 1 and not is_squared:
            signal = weights * _sigmoid(np.ldexp(margins[:, 0] - centre, -exponent)) + 1e-30
            invented = round(_MORE_PRONGS_SHARE * (len(values) + count))
            parts.append(with_more_prongs(job.teacher.features, values, signal, invented, rng))
        generated = np.concatenate([values[:0], *parts])
        if len(generated):
            margins = np.concatenate([margins, job.teacher.margins(generated)])
        weights = np.append(weights, np.full(len(generated), weights.mean()))
        order = rng.permutation(len(weights))
        return TrainingSet(
            words_on(job.ports, np.concatenate([values, generated])[order]),
            np.ascontiguousarray(np.ldexp(margins - centre, -exponent)[order].T, np.float32),
            (weights[order] / weights.sum()).astype(np.float32),
            order < len(values),
            is_squared,
            np.ldexp(centre, -exponent),
            exponent,
            (job.max_luts or math.inf) - job.upstream_luts(range(len(job.ports))) >= _LUTS_FOR_THE_TAIL,
        )

    def __len__(self) -> int:
        return len(self.weights)

    def rows(self, chosen: slice | NDArray) -> "TrainingSet":
        weights, margins = self.weights[chosen], np.ascontiguousarray(self.margins[:, chosen])
        return replace(
            self,
            words=self.words[chosen],
            margins=margins,
            weights=weights / weights.sum(),
            is_real=self.is_real[chosen],
        )

    def sharpened(self, gain: float) -> "TrainingSet":
        return replace(self, margins=np.float32(gain) * self.margins)

    @cached_property
    def targets(self) -> Floats:
        return self.margins if self.is_squared else probabilities(self.margins.T).T

    def row_losses(self, margins: NDArray) -> NDArray:
        if self.is_squared:
            return self.weights * (SQUARED_CURVATURE / 2) * np.square(margins - self.margins).sum(axis=0)
        if len(margins) > 1:
            entropy = log_partition(margins.T)[:, 0] - (self.targets * margins).sum(axis=0)
            return self.weights * (entropy + _ANCHOR / 2 * np.square(self._strays(margins)).sum(axis=0))
        cut = self._about_cuts(margins)
        entropies = np.maximum(cut, 0) + np.log1p(np.exp(-np.abs(cut))) - self._passing * cut
        return self.weights * (self._cut_shares * entropies).sum(axis=0)

    def _strays(self, margins: NDArray) -> NDArray:
        errors = margins - self.margins
        return errors - errors.mean(axis=0)

    @cached_property
    def _cut_shares(self) -> Floats:
        signal = _sigmoid(self.margins[0])
        tail = _TAIL_SHARE * (signal + (1 - signal) * np.exp(_CUTS[1]))
        return np.array([np.ones_like(tail), tail][: 1 + self.weighs_tail], np.float32)

    def _about_cuts(self, margins: NDArray) -> NDArray:
        return margins - _CUTS[: 1 + self.weighs_tail]

    @cached_property
    def _passing(self) -> Floats:
        return _sigmoid(self._about_cuts(self.margins))

    def loss(self, margins: NDArray) -> float:
        return float(self.row_losses(margins).sum(dtype=np.float64))

    def derivatives(self, margins: NDArray) -> tuple[NDArray, NDArray]:
        """The loss's first and second derivatives in each margin."""
        if self.is_squared:
            curvature = np.tile(SQUARED_CURVATURE * self.weights, (len(margins), 1))
            return curvature * (margins - self.margins), curvature
        if len(margins) == 1:
            shares = _sigmoid(self._about_cuts(margins))
            slopes = (self._cut_shares * (shares - self._passing)).sum(axis=0)
            curvature = (self._cut_shares * shares * (1 - shares)).sum(axis=0)
            return self.weights * slopes[None], self.weights * curvature[None]
        shares = probabilities(margins.T).T
        slopes = shares - self.targets + _ANCHOR * self._strays(margins)
        return self.weights * slopes, self.weights * (shares * (1 - shares) + _ANCHOR)

    def curvature_roots(self, margins: NDArray) -> Floats:
        """For the leading rows, vectors whose outer products sum to the loss's Hessian in the margins.

        That is exact for one score. For several it holds on average, with one vector per row.
        """
        weights = self.weights[: margins.shape[1]]
        signs = self._signs[:, : len(weights)]
        if self.is_squared:
            roots = SQUARED_CURVATURE**0.5 * signs
        elif len(margins) == 1:
            shares = _sigmoid(self._about_cuts(margins))
            roots = np.sqrt((self._cut_shares[:, : len(weights)] * shares * (1 - shares)).sum(axis=0))[None]
        else:
            shares = probabilities(margins.T).T
            roots = np.sqrt(shares) * signs
            roots -= shares * roots.sum(axis=0)
            others = signs[:, ::-1]
            roots += _ANCHOR**0.5 * (others - others.mean(axis=0))
        return np.ascontiguousarray(roots * np.sqrt(weights / weights.sum()), np.float32)

    @cached_property
    def _signs(self) -> Floats:
        return np.random.default_rng(0).choice(np.array([-1, 1], np.float32), self.margins.shape)

    def gain(self, margins: NDArray) -> float:
        """The factor that gives a student's tails, which averaging has shortened, the teacher's length."""
        if self.is_squared or len(margins) > 1 or not np.ptp(own := self._thresholds(margins[0])):
            return 1.0
        slope = np.polyfit(own, self._thresholds(self.margins[0]), 1, w=_MATCHING_WEIGHTS**0.5)[0]
        return float(np.clip(slope, *_GAINS))

    def offsets(self, margins: NDArray) -> NDArray[np.float64]:
        """What to add to a student's margins, so that the teacher's thresholds pass the teacher's rates."""
        errors = ((self.margins - margins) @ self.weights).astype(np.float64)
        if self.is_squared:
            return errors
        if len(margins) > 1:
            return np.full(len(errors), errors.mean())
        errors = self._thresholds(self.margins[0]) - self._thresholds(margins[0])
        return np.array([np.average(errors, weights=_MATCHING_WEIGHTS)])

    def _thresholds(self, margins: NDArray) -> NDArray[np.float64]:
        """Each row counts as background as far as the teacher takes it for that."""
        order = np.argsort(-margins)
        background = (self.weights * self.is_real * _sigmoid(-self.margins[0]))[order].astype(np.float64)
        return np.interp(_MATCHED_RATES * background.sum(), np.cumsum(background), margins[order])

    def shortfall(self, margins: NDArray, max_auc_loss: float) -> float:
        """What a student would lose if the teacher's probabilities were true, as a share of what it may."""
        if self.is_squared:
            error, spread = (self.loss(other) for other in (margins, 0 * margins))
            return (error / (spread or 1)) ** 0.5 / _REGRESSION_ERROR
        (area, *tails), (whole_area, *whole_tails) = self.power(margins), self._teachers_power
        tail_loss = 1 - min(np.divide(tails, whole_tails))
        return max((whole_area - area) / max(max_auc_loss, 1e-9), tail_loss / (1 - KEPT_TAIL_EFFICIENCY))

    def power(self, margins: NDArray) -> list[float]:
        """The AUC and the signal efficiencies in the tail, with the teacher's probabilities for labels."""
        rows, curves = np.flatnonzero(self.is_real)[:_JUDGED_ROWS], []
        for k, chances in enumerate(probabilities(self.margins.T[rows]).T):
            ranked = margins[0, rows] if len(margins) == 1 else class_log_odds(margins.T[rows], k)
            curves.append(soft_roc(ranked, chances, self.weights[rows]))
        rates = TAIL_RATES if len(rows) >= _ROWS_FOR_THE_FAR_TAIL else TAIL_RATES[:1]
        return np.mean([(curve.auc, *map(curve.signal_at, rates)) for curve in curves], axis=0).tolist()

    @cached_property
    def _teachers_power(self) -> list[float]:
        return self.power(self.margins)

    def margins_of(self, model: Model) -> NDArray[np.float64]:
        return (np.ldexp(model.to_values(model.evaluate(self.words)), -self.exponent) - self.centre).T

    def to_model(self, job: CompressionJob, builder: Builder, wires: list[Wire], frac: int) -> Model:
        """Ends a student whose margins are the words on `wires` times 2**-frac, on the teacher's scale."""
        with builder.part("score"):
            offsets = (builder.constant(round(centre * 2.0**frac)) for centre in self.centre.tolist())
            wires = list(map(builder.add, wires, offsets))
        return builder.finish(job.name, scores(wires, frac - self.exponent), job.teacher.jet_definition)


def _sigmoid(margins: NDArray) -> NDArray:
    """Several times quicker than SciPy's."""
    return 0.5 + 0.5 * np.tanh(0.5 * margins)


def _units(margins: NDArray, is_squared: bool) -> tuple[NDArray[np.float64], int]:
    """The centre and exponent that give margins a spread of 1 to 2, unless they look like log odds."""
    spread = margins.std(axis=0).max() or 1
    exponent = int(np.floor(np.log2(spread)))
    if is_squared:
        return margins.mean(axis=0), exponent
    if _LOG_ODDS_SPREADS[0] <= spread <= _LOG_ODDS_SPREADS[1]:
        return np.zeros(margins.shape[1]), 0
    return np.full(margins.shape[1], margins.mean()), exponent


def _balanced(margins: NDArray, weights: NDArray) -> tuple[float, NDArray]:
    """The margin at which signal and background weigh alike, and the rows' weights for that."""
    share = float(np.average(_sigmoid(margins), weights=weights + 1e-30))
    if share > _COMMON:
        # Such margins come from a class weight, not from a table of signal alone.
        low, high = margins.min() - 1, margins.max() + 1
        return brentq(lambda shift: (_sigmoid(margins - shift) - 0.5) @ (weights + 1e-30), low, high), weights
    if share > _RARE:
        return 0.0, weights
    lift = min((1 - share) / max(share, 1e-30), _MOST_LIFT)
    weights = weights * (_sigmoid(-margins) + lift * _sigmoid(margins))
    return -np.log(lift), weights / weights.mean()
