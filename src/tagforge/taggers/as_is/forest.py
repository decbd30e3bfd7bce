"""Float forests as integer forests, with a bound on the error that holds for any port words."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import MAX_BITS, Range
from tagforge.ir.ops import LEAF, Tree
from tagforge.taggers.floats import FloatForest
from tagforge.taggers.quantized import Scores
from tagforge.taggers.trees import FloatTree

# The rest of the tolerance is left for XGBoost's own sums, which are in single precision.
_SHARE = 0.95
_FEWEST_STEPS = 256


def append_forest(builder: Builder, forest: FloatForest, tolerance: float) -> Scores:
    fracs = np.array([port.type.frac for port in builder.ports])
    ranges = [port.type.range for port in builder.ports]
    trees = [
        reachable_part(tree, threshold_words(tree.threshold, fracs[tree.feature], forest.precision), ranges)
        for tree in forest.trees
    ]
    leaves = [tree.value[tree.feature == LEAF] for tree in trees]
    outputs = np.array([tree.output for tree in trees], dtype=np.intp)

    def per_score(per_tree: Sequence[float] | NDArray) -> NDArray[np.float64]:
        return np.bincount(outputs, per_tree, forest.n_scores).astype(np.float64)

    largest = np.abs(forest.base) + per_score([np.abs(values).max() for values in leaves])
    span = per_score([np.ptp(values) for values in leaves]).max()
    # A model whose margins are all tiny would otherwise be "within tolerance" as a constant.
    allowed = min(tolerance * _SHARE, max(span / _FEWEST_STEPS, 2.0**-60) if span else tolerance)
    frac = math.floor(-math.log2(allowed)) - 2
    while True:
        if largest.max() * 2.0**frac >= 2.0 ** (MAX_BITS - 2):
            raise InputError(
                f"The forest's margins reach {largest.max():.3g}, too large to keep within {tolerance}. "
                "Rescale the target and train again."
            )
        offsets, spreads = np.reshape([_best_offset(np.ldexp(values, frac)) for values in leaves], (-1, 2)).T
        centre = np.ldexp(forest.base, frac) + per_score(offsets)
        slack = allowed * 2.0**frac - per_score(spreads) / 2
        if (np.abs(np.round(centre) - centre) <= slack).all():
            break
        frac += 1

    # What is left of the tolerance pays for a shorter output.
    drop = max(0, math.floor(math.log2(max(2 * slack.min(), 1))))
    base = np.round(centre + (2**drop - 1) / 2).astype(np.int64)
    words = [
        np.round(np.ldexp(tree.value, frac) - offset) for tree, offset in zip(trees, offsets, strict=True)
    ]
    sums = append_trees(builder, builder.inputs, list(map(integer_tree, trees, words)), base.tolist())
    with builder.part("forest"):
        return Scores([builder.shift(wire, -drop) for wire in sums], frac - drop)


def threshold_words(
    thresholds: NDArray[np.float64], fracs: NDArray[np.integer], precision: type[np.floating] = np.float32
) -> NDArray[np.float64]:
    """The first port word whose value, rounded to `precision`, is not below each threshold."""
    largest = float(np.finfo(np.float32).max)
    thresholds = np.clip(thresholds, -largest / 2, largest / 2)
    if precision is np.float64:
        return np.ceil(np.ldexp(thresholds, fracs))
    single = thresholds.astype(np.float32)
    single = np.where(single < thresholds, np.nextafter(single, np.float32(np.inf)), single)
    midpoint = (np.nextafter(single, np.float32(-np.inf)).astype(np.float64) + single) / 2
    words = np.ceil(np.ldexp(midpoint, fracs))
    return words + (np.ldexp(words, -fracs).astype(np.float32) < single)


def reachable_part(tree: FloatTree, thresholds: NDArray[np.float64], ranges: Sequence[Range]) -> FloatTree:
    """The tree with `thresholds` in port words, without the branches that no words within `ranges` take."""
    feature, threshold = tree.feature.tolist(), thresholds.tolist()
    left, right = tree.left.tolist(), tree.right.tolist()
    lows, highs = [bounds.low for bounds in ranges], [bounds.high for bounds in ranges]
    kept: list[int] = []
    right_child: dict[int, int] = {}

    def visit(node: int) -> None:
        while (k := feature[node]) != LEAF and not lows[k] < threshold[node] <= highs[k]:
            node = left[node] if highs[k] < threshold[node] else right[node]
        at = len(kept)
        kept.append(node)
        if k != LEAF:
            low, high = lows[k], highs[k]
            highs[k] = int(threshold[node]) - 1
            visit(left[node])
            lows[k], highs[k], right_child[at] = int(threshold[node]), high, len(kept)
            visit(right[node])
            lows[k] = low

    visit(0)
    splits = tree.feature[kept] != LEAF
    return FloatTree(
        tree.output,
        tree.feature[kept],
        np.where(splits, thresholds[kept], 0.0),
        np.where(splits, np.arange(1, len(kept) + 1), LEAF).astype(np.int32),
        np.array([right_child.get(at, LEAF) for at in range(len(kept))], dtype=np.int32),
        np.where(splits, 0.0, tree.value[kept]),
    )


def integer_tree(tree: FloatTree, leaf_words: NDArray) -> Tree:
    """`tree`, whose thresholds are words, with `leaf_words` and without the splits that change nothing."""
    feature, left, right = tree.feature.tolist(), tree.left.tolist(), tree.right.tolist()
    value = np.where(tree.feature == LEAF, leaf_words, 0).astype(np.int64).tolist()
    kept = np.ones(len(feature), dtype=bool)
    for node in np.flatnonzero(tree.feature != LEAF)[::-1].tolist():
        a, b = left[node], right[node]
        if feature[a] == feature[b] == LEAF and value[a] == value[b]:
            feature[node], value[node] = LEAF, value[a]
            kept[a] = kept[b] = False
    splits, renumbered = np.array(feature) != LEAF, np.cumsum(kept) - 1
    lists = (
        np.array(feature),
        np.where(splits, tree.threshold, 0).astype(np.int64),
        np.where(splits, renumbered[tree.left], LEAF),
        np.where(splits, renumbered[tree.right], LEAF),
        np.array(value),
    )
    return Tree(int(tree.output), *(tuple(values[kept].tolist()) for values in lists))


def append_trees(
    builder: Builder, inputs: Sequence[int], trees: Sequence[Tree], base: list[int]
) -> list[int]:
    """A forest node, with the trees that have no split added to its base."""
    base = list(base)
    for tree in trees:
        if len(tree.feature) == 1:
            base[tree.output] += tree.value[0]
    with builder.part("forest"):
        return builder.forest(inputs, [tree for tree in trees if len(tree.feature) > 1], base)


def _best_offset(leaves: NDArray[np.float64]) -> tuple[float, float]:
    """The offset that brings a tree's leaves closest to integers, and the spread of what is left."""
    parts = np.sort(leaves % 1)
    gaps = np.diff(parts, append=parts[0] + 1)
    widest = gaps.argmax()
    return parts[widest] + gaps[widest] / 2 - 0.5, 1 - gaps[widest]
