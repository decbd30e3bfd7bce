"""Faithful forests: all the teacher's trees, without the splits and bits that change its margins least."""

from collections.abc import Iterator

import numpy as np

from tagforge.compression.job import CompressionJob
from tagforge.compression.prune.fit import Fit
from tagforge.compression.prune.pool import TreePool
from tagforge.compression.prune.rounding import rounded_model
from tagforge.compression.training_set import TrainingSet
from tagforge.ir.model import Model
from tagforge.taggers.floats import FloatForest

# The errors aimed at, in units of the margins' spread.
_ERRORS = np.geomspace(0.08, 0.012, 7)
_LOOSENESS_PER_SQUARED_ERROR = 0.2
_LUTS_PER_SPLIT = 2.0
_SWEEPS = 2


def ladder(job: CompressionJob, forest: FloatForest, rows: TrainingSet) -> Iterator[Model]:
    spread = float(rows.margins.std(axis=1).max()) or 1.0
    for error in _ERRORS:
        pool = TreePool.of(forest, job.ports, rows.words, _LOOSENESS_PER_SQUARED_ERROR * error**2, None)
        fit = Fit.of_forest(rows, pool.trees, pool.reached)
        # At this price, rounding the leaves adds half of the squared error.
        trees = max(len(fit.trees) / forest.n_scores, 1)
        price = 0.1 * float(fit.curvature[0].sum()) * (error * spread) ** 2 / trees
        for _ in range(_SWEEPS):
            fit.prune(price * _LUTS_PER_SPLIT)
        yield rounded_model(fit, price, job)
