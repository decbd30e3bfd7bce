"""scikit-learn's pipelines of scalers before any library's forest, whose thresholds take the scaling in."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.ir.ops import LEAF
from tagforge.taggers.floats import FloatForest
from tagforge.taggers.quantized import Tagger

# Each of these rises with its own feature and reads no other.
_SCALERS = ("StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler")
_HIGHEST_RANK = int(np.float64(1e30).view(np.int64))


def from_pipeline(pipeline: Any, load: Callable[[Any], Tagger]) -> FloatForest:
    *scalers, last = (step for _, step in pipeline.steps if step not in (None, "passthrough"))
    forest = load(last)
    with checks.reading("Pipeline"):
        others = [type(step).__name__ for step in scalers if type(step).__name__ not in _SCALERS]
        if others or not isinstance(forest, FloatForest):
            raise InputError(
                f"of its steps, {', '.join(others or [type(last).__name__])} cannot be kept. Use only "
                f"{', '.join(_SCALERS)}, or give the last step alone, with a table of its own inputs."
            )
        if not scalers:
            return forest
        names = [*getattr(pipeline, "feature_names_in_", ())]

        def seen(rows: NDArray) -> NDArray:
            import pandas as pd

            for scaler in scalers:
                rows = scaler.transform(
                    pd.DataFrame(rows, columns=getattr(scaler, "feature_names_in_", None))
                )
            return np.asarray(rows).astype(forest.precision)

        features = checks.feature_names(names, len(forest.features))
        return replace(_before(forest, seen), features=features, named=bool(names))


def _before(forest: FloatForest, seen: Callable[[NDArray], NDArray]) -> FloatForest:
    """Each threshold becomes the least double that is `seen` at or above it, found by bisection."""
    feature, threshold = (
        np.concatenate([getattr(tree, key) for tree in forest.trees]) for key in ("feature", "threshold")
    )
    cuts = [np.unique(threshold[feature == k]) for k in range(len(forest.features))]
    wanted = np.column_stack([np.resize(own, max(1, *map(len, cuts))) for own in cuts])
    low, high = np.full(wanted.shape, -_HIGHEST_RANK), np.full(wanted.shape, _HIGHEST_RANK)
    while (low + 1 < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        passes = seen(_numbers(middle)) >= wanted
        low, high = np.where(passes, low, middle), np.where(passes, middle, high)
    found = _numbers(high)
    for k, own in enumerate(cuts):
        threshold[feature == k] = found[np.searchsorted(own, threshold[feature == k]), k]
    parts = np.split(
        np.where(feature == LEAF, 0.0, threshold), np.cumsum([len(tree.feature) for tree in forest.trees])
    )
    trees = tuple(replace(tree, threshold=own) for tree, own in zip(forest.trees, parts, strict=False))
    return replace(forest, trees=trees, precision=np.float64)


def _numbers(ranks: NDArray[np.int64]) -> NDArray[np.float64]:
    return np.copysign(np.abs(ranks).view(np.float64), ranks)
