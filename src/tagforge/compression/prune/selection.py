"""Takes pruned trees from the stock, always the one that lowers the loss most per LUT."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tagforge.compression.prune import kernels
from tagforge.compression.prune.fit import Fit
from tagforge.compression.prune.stock import Stock, leaves_reached, pruned
from tagforge.ir.ops import Words

# A tree of up to six comparisons is one LUT per leaf bit, and about as many again in the sum.
_TABLE_SPLITS = 6
_TABLE_LUTS = 7.0
_TRIED_PER_STEP = 32
_REFIT_GROWTH = 1.08
_LEAST_GAIN_PER_ROW = 1e-6


@dataclass(frozen=True)
class Progress:
    """`luts` is a rough count, and `lut_worth` what the latest LUTs took off the loss."""

    luts: float
    lut_worth: float


def select(
    fit: Fit, stock: Stock, words: Words, most_splits: int, rng: np.random.Generator
) -> Iterator[Progress]:
    """Add trees to `fit` and yield after each, until none gains."""
    sizes = np.arange(most_splits + 1)
    tree_luts = _TABLE_LUTS * np.where(sizes <= _TABLE_SPLITS, 0.4 + 0.1 * sizes, 0.25 * sizes)
    unpaid = stock.comparator_luts.copy()
    promise = np.full(len(stock.trees), np.inf)
    luts = lut_worth = refitted_at = 0.0
    while stock.trees:
        # Gains change slowly: try the trees that did best when last tried, and as many at random.
        hopeful = np.argsort(-promise, kind="stable")[: _TRIED_PER_STEP // 2]
        tried = np.union1d(hopeful, rng.integers(len(promise), size=_TRIED_PER_STEP // 2))
        offers = {}
        for t in tried.tolist():
            tree = stock.trees[t]
            sums, prices = fit.totals(tree, stock.reached[t]), unpaid[stock.comparators[t]]
            offers[t] = gain, price, _ = kernels.best_pruning(sums, tree.right, prices, tree_luts, lut_worth)
            promise[t] = gain / price
        best = int(tried[promise[tried].argmax()])
        gain, price, splits = offers[best]
        if gain < _LEAST_GAIN_PER_ROW * len(words):
            if promise.max() < np.inf:
                return
            continue
        tree = pruned(stock.trees[best], splits)
        fit.add(tree, leaves_reached(tree, words))
        unpaid[stock.comparators[best][splits]] = 0
        luts += price
        lut_worth = min(gain / price, 0.7 * lut_worth + 0.3 * gain / price) if lut_worth else gain / price
        if luts > refitted_at * _REFIT_GROWTH:
            fit.refit()
            refitted_at = luts
        yield Progress(luts, lut_worth)
