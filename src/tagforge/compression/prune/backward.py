"""Faithful forests: all the teacher's trees, without the splits and bits that change its margins least."""

from collections.abc import Iterator

import numpy as np

from tagforge.compression.job import CompressionJob
from tagforge.compression.prune.fit import Fit
from tagforge.compression.prune.rounding import rounded_model
from tagforge.compression.prune.stock import Stock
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
        stock = Stock.of(forest, job.ports, rows.words, _LOOSENESS_PER_SQUARED_ERROR * error**2, None)
        fit = Fit.of_forest(rows, stock.trees, stock.reached)
        # At this worth, rounding the leaves adds half of the squared error.
        trees = max(len(fit.trees) / forest.n_scores, 1)
        lut_worth = 0.1 * float(fit.curvature[0].sum()) * (error * spread) ** 2 / trees
        for _ in range(_SWEEPS):
            fit.prune(lut_worth * _LUTS_PER_SPLIT)
        yield rounded_model(fit, lut_worth, job)
