"""Values that lie on a forest's thresholds.

A threshold between two words of a port cuts through the values that round to one word, and they must
all take one branch. Normally that is the branch of the word's own value. But a forest takes its
thresholds from the data, so where values repeat, as imputed or rounded ones do, the rows in question
are those on the threshold. Then the word follows them.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.ir.ops import LEAF
from tagforge.taggers.as_is.forest import threshold_words
from tagforge.taggers.floats import FloatEnsemble, FloatForest

Array = NDArray[np.float64]
_T = TypeVar("_T")
# Above the share of rows that meet a threshold by chance in single precision.
_TIED_SHARE = 0.001


def keep_ties(tagger: _T, ports: Sequence[Port], rows: Dataset | None) -> _T:
    """The tagger for the values of port words: on those, `rows` that lay on a threshold keep their branch."""
    if isinstance(tagger, FloatEnsemble):
        return replace(tagger, members=tuple(keep_ties(member, ports, rows) for member in tagger.members))
    if not isinstance(tagger, FloatForest) or not rows:
        return tagger
    moved: dict[tuple[int, float], float] = {}
    for k, (port, cuts) in enumerate(zip(ports, thresholds_by_feature(tagger), strict=False)):
        if len(cuts):
            words = _first_words(port.type, cuts, rows.columns([port.name])[:, 0], tagger.precision)
            differs = words != threshold_words(cuts, np.array(port.type.frac), tagger.precision)
            places = port.type.to_values(words[differs])
            moved |= {(k, cut): place for cut, place in zip(cuts[differs].tolist(), places, strict=True)}
    if not moved:
        return tagger
    trees = []
    for tree in tagger.trees:
        splits = zip(tree.feature.tolist(), tree.threshold.tolist(), strict=True)
        trees.append(replace(tree, threshold=np.array([moved.get(split, split[1]) for split in splits])))
    return replace(tagger, trees=tuple(trees))


def thresholds_by_feature(forest: FloatForest) -> list[Array]:
    """Each feature's distinct thresholds, in rising order."""
    features = np.concatenate([[LEAF], *(tree.feature for tree in forest.trees)])
    thresholds = np.concatenate([[0.0], *(tree.threshold for tree in forest.trees)])
    order = np.argsort(features)
    starts = np.searchsorted(features[order], np.arange(len(forest.features)))
    return [np.unique(part) for part in np.split(thresholds[order], starts)[1:]]


def keeps_branches(
    port: FixedType, thresholds: Array, values: NDArray[np.floating], precision: type[np.floating]
) -> bool:
    """Whether the port leaves each of `values` on its side of every threshold."""
    behind_port = np.searchsorted(
        _first_words(port, thresholds, values, precision), port.to_words(values), "right"
    )
    return np.array_equal(behind_port, np.searchsorted(thresholds, values.astype(precision), "right"))


def _first_words(
    port: FixedType, thresholds: Array, values: NDArray[np.floating], precision: type[np.floating]
) -> Array:
    """For each threshold, the first word that goes right."""
    usual = threshold_words(thresholds, np.array(port.frac), precision)
    values = np.sort(values)
    words, single = port.to_words(values), values.astype(np.float32)
    if np.array_equal(port.to_values(words), values):
        return usual
    # A forest that tests `<=` has its thresholds just above the tied values.
    above = np.nextafter(single, np.float32(np.inf))
    near_cuts = thresholds if precision is np.float32 else thresholds.astype(np.float32)
    on, just_below = (
        np.maximum(np.searchsorted(near, near_cuts, "right") - np.searchsorted(near, near_cuts) - 1, 0).sum()
        for near in (single, above)
    )
    if on + just_below <= _TIED_SHARE * len(values):
        return usual
    cut_word, cut_rank = port.to_words(thresholds), np.searchsorted(values.astype(precision), thresholds)
    left = cut_rank - np.searchsorted(words, cut_word)
    right = np.searchsorted(words, cut_word, "right") - cut_rank
    goes_left = np.where(left == right, just_below > on, left > right)
    is_on_port = np.abs(port.to_values(cut_word) - thresholds) < port.step
    return np.maximum.accumulate(np.where(is_on_port, cut_word + goes_left, usual))
