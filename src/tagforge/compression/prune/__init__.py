"""Forests made small by keeping the trees and branches that gain most per LUT, and refitting their leaves."""

from collections.abc import Iterator

import numpy as np

from tagforge.compression.job import CompressionJob
from tagforge.compression.prune.backward import ladder
from tagforge.compression.prune.fit import Fit
from tagforge.compression.prune.forward import select
from tagforge.compression.prune.pool import TreePool
from tagforge.compression.prune.rounding import rounded_model
from tagforge.compression.training_set import TrainingSet
from tagforge.dataset import Dataset
from tagforge.ir.model import Model
from tagforge.system.progress import progress
from tagforge.taggers.as_is.ties import keep_ties
from tagforge.taggers.floats import FloatForest, members_of

_ROWS = (30_000, 120_000)
# Each tree keeps the leaf of each row.
_MOST_ROWS_TIMES_TREES = 100_000_000
# How far thresholds may move, and the most splits to a tree. A row is tried if the one before falls short.
_STYLES = ((0.02, 6), (0.002, 24))
_MOST_TREES = 1000
_WIDE_STEP, _EVEN_STEP, _CLOSE_STEP = 1.6, 1.25, 1.08
# In shares of the allowed loss: where candidates become dense, and where one is safely within it.
_NEAR, _SAFE = 4.0, 0.5
# Four times the price takes about one bit off each leaf.
_SHORTER_LEAVES = (4, 16, 64)


def models(job: CompressionJob) -> list[Model]:
    table = Dataset(job.teacher.features, job.values, None, job.weights)
    forest = keep_ties(members_of(job.teacher)[0], job.ports, table)
    assert isinstance(forest, FloatForest)
    rng = np.random.default_rng(job.seed)
    if job.faithful:
        most = min(_ROWS[1], _MOST_ROWS_TIMES_TREES // (len(forest.trees) + 1))
        rows = TrainingSet.of(job, most // 2, most // 2, rng)
        return list(progress("Pruning the forest", ladder(job, forest, rows)))
    rows, found = TrainingSet.of(job, *_ROWS, rng), []
    with progress("Pruning the forest") as bar:
        for looseness, most_splits in _STYLES:
            pool = TreePool.of(forest, job.ports, rows.words, looseness)
            for model, is_enough in _series(job, Fit(rows), pool, most_splits, rng):
                found.append(model)
                bar.update()
                if is_enough:
                    return found
    return found


def _series(
    job: CompressionJob, fit: Fit, pool: TreePool, most_splits: int, rng: np.random.Generator
) -> Iterator[tuple[Model, bool]]:
    """Ever larger models, each with whether the job needs no larger one."""
    due, price, shown = 0.0, 1.0, -1
    for state in select(fit, pool, fit.rows.words, most_splits, rng):
        price = state.price
        if len(fit.trees) == _MOST_TREES:
            break
        if state.luts < due:
            continue
        model, before, shown = rounded_model(fit, price, job), shown, len(fit.trees)
        if job.max_luts:
            room = job.max_luts / max(job.cost_of(model).lut, 1)
            if room < 1:
                yield from ((between, False) for between in _bisect(job, fit, price, max(before, 0)))
            yield model, room < 1
            due = state.luts * min(max(room**0.7, _CLOSE_STEP), _WIDE_STEP)
        else:
            shortfall = fit.rows.shortfall(fit.margins, job.max_auc_loss)
            yield model, shortfall <= _SAFE
            due = state.luts * (_WIDE_STEP if shortfall > _NEAR else _EVEN_STEP)
    if shown < len(fit.trees):
        yield rounded_model(fit, price, job), False


def _bisect(job: CompressionJob, fit: Fit, price: float, fitting: int) -> Iterator[Model]:
    """Models that close in on the LUT limit, which `fitting` trees meet and the whole of `fit` exceeds."""
    assert job.max_luts
    exceeding = len(fit.trees)
    while exceeding - fitting > 1 + fitting // 50:
        count = (fitting + exceeding) // 2
        yield (model := rounded_model(fit.first(count), price, job))
        fits = job.cost_of(model).lut <= job.max_luts
        fitting, exceeding = (count, exceeding) if fits else (fitting, count)
    # One tree is a wide step for a small forest. Shorter leaves are the other way to come within the limit.
    fit = fit.first(exceeding)
    for factor in _SHORTER_LEAVES:
        yield (model := rounded_model(fit, factor * price, job))
        if job.cost_of(model).lut <= job.max_luts:
            return
