"""Forests made small by keeping the trees and branches that gain most per LUT, and refitting their leaves."""

from collections.abc import Iterator

import numpy as np

from tagforge.compression.aim import Aim
from tagforge.compression.job import Candidate, CompressionJob
from tagforge.compression.prune.fit import Fit
from tagforge.compression.prune.rounding import rounded_model
from tagforge.compression.prune.selection import select
from tagforge.compression.prune.stock import Stock
from tagforge.ir.model import Model
from tagforge.ir.ops import Words
from tagforge.system.progress import progress
from tagforge.taggers.floats import FloatForest
from tagforge.training.examples import Examples

_MOST_ROWS = 120_000
# How far thresholds may move, and the most splits to a tree. A row is tried if the one before falls short.
_STYLES = ((0.02, 6), (0.002, 24))
_MOST_TREES = 1000
_WIDE_STEP, _CLOSE_STEP = 1.6, 1.08
# In shares of the allowed loss: where candidates become dense, and where one is safely within it.
_NEAR, _SAFE = 1.3, 0.6


def candidates(job: CompressionJob) -> list[Candidate]:
    assert isinstance(job.teacher, FloatForest)
    rng = np.random.default_rng(job.seed)
    rows = Examples.of(job.train, job.teacher.n_scores).at_most(_MOST_ROWS, rng)
    words, targets = rows.words(job.ports), rows.taught_by(job.teacher)
    found = []
    with progress("Pruning the forest") as bar:
        for looseness, most_splits in _STYLES:
            stock, fit = Stock.of(job.teacher, job.ports, words, looseness), Fit(targets, rows.weights)
            for model, is_enough in _series(job, fit, stock, words, most_splits, rng):
                found.append(Candidate("prune", model))
                bar.update()
                if is_enough:
                    return found
    return found


def _series(
    job: CompressionJob, fit: Fit, stock: Stock, words: Words, most_splits: int, rng: np.random.Generator
) -> Iterator[tuple[Model, bool]]:
    """Ever larger models, each with whether the job needs no larger one."""
    aim = Aim(job)
    due, lut_worth, shown = 0.0, 1.0, -1
    for state in select(fit, stock, words, most_splits, rng):
        lut_worth = state.lut_worth
        if len(fit.trees) == _MOST_TREES:
            break
        if state.luts < due:
            continue
        model, before, shown = rounded_model(fit, lut_worth, job), shown, len(fit.trees)
        if job.max_luts:
            room = job.max_luts / max(job.cost_of(model).lut, 1)
            if room < 1:
                yield from ((between, False) for between in _bisect(job, fit, lut_worth, max(before, 0)))
                # Shorter leaves are the other way to come within the limit.
                yield rounded_model(fit, 4 * lut_worth, job), False
            yield model, room < 1
            due = state.luts * min(max(room**0.7, _CLOSE_STEP), _WIDE_STEP)
        else:
            shortfall = aim.shortfall(model.predict(job.validation.values))
            yield model, shortfall <= _SAFE
            due = state.luts * min(max(shortfall / _NEAR, _CLOSE_STEP), _WIDE_STEP)
    if shown < len(fit.trees):
        yield rounded_model(fit, lut_worth, job), False


def _bisect(job: CompressionJob, fit: Fit, lut_worth: float, fitting: int) -> Iterator[Model]:
    """Models that close in on the LUT limit, which `fitting` trees meet and the whole of `fit` exceeds."""
    assert job.max_luts
    exceeding = len(fit.trees)
    while exceeding - fitting > 1 + fitting // 50:
        count = (fitting + exceeding) // 2
        yield (model := rounded_model(fit.first(count), lut_worth, job))
        fits = job.cost_of(model).lut <= job.max_luts
        fitting, exceeding = (count, exceeding) if fits else (fitting, count)
