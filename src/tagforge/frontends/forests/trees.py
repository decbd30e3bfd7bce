"""Trees with any kind of test on one feature, as trees that only ask `value < threshold`."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.ir.ops import LEAF
from tagforge.taggers.trees import FloatTree

MAX_NODES = 1 << 20
PROBABILITY_NOTE = "The forest averages its trees, so the scores are its probabilities, not logits."
ISOLATION_NOTE = "The score is log2 of the isolation forest's anomaly score, and so highest for outliers."


@dataclass(frozen=True)
class Split:
    """Values below `cuts[0]` go to the node `first`. At each cut, which rise, the branch changes."""

    feature: int
    cuts: Sequence[float]
    first: Any
    second: Any


def above(threshold: float, precision: type[np.floating]) -> float:
    """The cut for `value <= threshold`: the least number of this precision that fails it."""
    rounded = precision(threshold)
    return float(rounded if float(rounded) > threshold else np.nextafter(rounded, precision(np.inf)))


def members(values: Iterable[float], end: Callable[[float], float] = lambda code: code + 1) -> list[float]:
    """The cuts around a set of values, each of which reaches up to its `end`. The set is `second`."""
    starts = set(values)
    return sorted(starts ^ {end(value) for value in starts})


def before_scaling(cut: float, scaled: Callable[[np.float32], np.float32]) -> float:
    """The least single-precision value that a rising function takes to `cut` or above."""

    def number(rank: int) -> np.float32:
        return np.copysign(np.uint32(abs(rank)).view(np.float32), np.float32(rank))

    ranks = range(-0x7F800000, 0x7F800001)
    return float(
        number(ranks[bisect_left(ranks, cut, hi=len(ranks) - 1, key=lambda k: float(scaled(number(k))))])
    )


class Trees:
    """Collects a forest. A test of a set becomes several thresholds, each with a copy of the nodes below."""

    def __init__(self, n_features: int) -> None:
        self.n_features = n_features
        self.trees: list[FloatTree] = []
        self._nodes = 0

    def add(self, root: Any, read: Callable[[Any], Split | ArrayLike], output: int = 0) -> None:
        """`read` gives a node's split, or its leaf: a number for `output`, or one for each score."""
        rows: list[tuple[int, float, int]] = []
        leaves: dict[int, Any] = {}
        queue: list[tuple[Any, dict[int, tuple[float, float]], int]] = [(read(root), {}, 0)]
        for node, bounds, depth in queue:
            while isinstance(node, Split):
                if not 0 <= node.feature < self.n_features or any(map(math.isnan, node.cuts)):
                    raise ValueError("a split has no valid feature or threshold")
                self._count(depth := depth + 1)
                # Only the cuts that the splits above leave open.
                low, high = bounds.get(node.feature, (-math.inf, math.inf))
                start, stop = bisect_right(node.cuts, low), bisect_left(node.cuts, high)
                if start < stop:
                    cut = node.cuts[(start + stop) // 2]
                    rows.append((node.feature, cut, len(queue)))
                    queue += [
                        (node, bounds | {node.feature: ends}, depth - 1) for ends in ((low, cut), (cut, high))
                    ]
                    break
                node = read(node.second if start % 2 else node.first)
            else:
                leaves[len(rows)] = node
                rows.append((LEAF, 0.0, -1))
        feature, threshold, left = map(np.array, zip(*rows, strict=True))
        order = checks.reachable_nodes(left, left + 1)
        found = np.array(list(leaves.values()), dtype=np.float64).reshape(len(leaves), -1)
        for k, column in enumerate(found.T):
            if found.shape[1] == 1 or column.any():
                value = np.bincount(list(leaves), column, len(rows))
                self.trees.append(
                    checks.ordered_tree(output + k, order, left, feature, threshold, value, self.n_features)
                )

    def _count(self, depth: int) -> None:
        self._nodes += 1
        if depth > checks.MAX_DEPTH:
            raise InputError(
                f"a tree loops, or is deeper than {checks.MAX_DEPTH} levels. Train a shallower one."
            )
        if self._nodes > 2 * MAX_NODES:
            raise InputError(
                f"the forest takes over {MAX_NODES:,} nodes as thresholds. "
                "Train fewer or shallower trees, or use fewer categories."
            )


def path_length(count: Any) -> Any:
    """The mean depth at which a tree would isolate one of `count` rows."""
    many = np.maximum(count, 2)
    return np.where(count > 2, 2 * (np.log(many - 1) + np.euler_gamma) - 2 * (many - 1) / many, count == 2)


def class_note(names: Sequence[object], n_scores: int) -> str:
    shown = [repr(str(name)[:40]) for name in names[:10]]
    if n_scores == 1:
        return f"High scores mean the model's class {shown[-1]}."
    return f"The scores are those of the model's classes {', '.join(shown)}{', …' * (len(names) > 10)}."
