"""Takes pruned trees from the pool, always the one that lowers the loss most per LUT."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tagforge.compression.prune import kernels
from tagforge.compression.prune.fit import Fit
from tagforge.compression.prune.pool import TreePool, leaves_reached, pruned
from tagforge.ir.ops import Words

# A tree of up to six comparisons is one LUT per leaf bit, and about as many again in the sum.
_TABLE_SPLITS = 6
_TABLE_LUTS = 7.0
_TRIED_PER_STEP = 32
_REFIT_GROWTH = 1.08
_LEAST_GAIN_PER_ROW = 1e-6


@dataclass(frozen=True)
class Step:
    """`luts` is a rough count, and `price` what the latest LUTs took off the loss."""

    luts: float
    price: float


def select(
    fit: Fit, pool: TreePool, words: Words, most_splits: int, rng: np.random.Generator
) -> Iterator[Step]:
    """Add trees to `fit` and yield after each, until none gains."""
    sizes = np.arange(most_splits + 1)
    tree_luts = _TABLE_LUTS * np.where(sizes <= _TABLE_SPLITS, 0.4 + 0.1 * sizes, 0.25 * sizes)
    unpaid = pool.comparator_luts.copy()
    promise = np.full(len(pool.trees), np.inf)
    luts = price = refitted_at = 0.0
    while pool.trees:
        # Gains change slowly: try the trees that did best when last tried, and as many at random.
        hopeful = np.argsort(-promise, kind="stable")[: _TRIED_PER_STEP // 2]
        tried = np.union1d(hopeful, rng.integers(len(promise), size=_TRIED_PER_STEP // 2))
        offers = {}
        for t in tried.tolist():
            tree = pool.trees[t]
            sums, costs = fit.totals(tree, pool.reached[t]), unpaid[pool.comparators[t]]
            offers[t] = gain, cost, _ = kernels.best_pruning(sums, tree.right, costs, tree_luts, price)
            promise[t] = gain / cost
        best = int(tried[promise[tried].argmax()])
        gain, cost, splits = offers[best]
        if gain < _LEAST_GAIN_PER_ROW * len(words):
            if promise.max() < np.inf:
                return
            continue
        tree = pruned(pool.trees[best], splits)
        fit.add(tree, leaves_reached(tree, words))
        unpaid[pool.comparators[best][splits]] = 0
        luts += cost
        price = min(gain / cost, 0.7 * price + 0.3 * gain / cost) if price else gain / cost
        if luts > refitted_at * _REFIT_GROWTH:
            fit.refit()
            refitted_at = luts
        yield Step(luts, price)
