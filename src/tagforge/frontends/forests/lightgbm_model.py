"""LightGBM's text format. It tests `value <= threshold` in double precision."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.frontends.forests.trees import Split, Trees, above, members
from tagforge.taggers.floats import FloatForest

_IS_CATEGORICAL, _DEFAULT_IS_LEFT, _MISSING_KIND, _ZERO_IS_MISSING = 1, 2, 12, 4
_ZERO = float(np.float32(1e-35))
_LOG_LINK = ("poisson", "gamma", "tweedie")
Fields = dict[str, str]


def looks_like_lightgbm(data: bytes) -> bool:
    return re.match(rb"(\xef\xbb\xbf)?\s*tree\s+version=v", data) is not None


def from_lightgbm(model: Any) -> FloatForest:
    """A `Booster` or a fitted estimator, up to its best iteration."""
    with checks.reading(type(model).__name__):
        return read_lightgbm(getattr(model, "booster_", model).model_to_string())


def read_lightgbm(text: str) -> FloatForest:
    body, end, rest = text.partition("\nend of trees")
    if not end:
        raise ValueError("it ends among its trees")
    header, *saved = map(_fields, body.split("\nTree="))
    if "tree_sizes" in header and len(header["tree_sizes"].split()) != len(saved):
        raise ValueError("it does not hold the trees that it states")
    if any(tree.get("is_linear") == "1" and tree["leaf_features"].strip() for tree in saved):
        raise InputError("this LightGBM model has linear models in its leaves. Train without linear_tree.")
    names = header["feature_names"].split(" ")
    named = names != [f"Column_{k}" for k in range(len(names))]
    features = checks.feature_names(names if named else None, int(header["max_feature_idx"]) + 1)
    n_scores = checks.count(header["num_tree_per_iteration"], "outputs", checks.MAX_SCORES)
    categories, notes = _categories(header, rest, features)
    scale = n_scores / len(saved) if "average_output" in header else 1.0
    trees = Trees(len(features))
    for k, tree in enumerate(saved):
        trees.add(0 if int(tree["num_leaves"]) > 1 else ~0, _reader(tree, scale, categories), k % n_scores)
    objective = header.get("objective", "custom")
    if objective.startswith(_LOG_LINK) or objective.endswith("sqrt"):
        notes.append(f"With the objective {objective}, the core gives LightGBM's raw score.")
    is_classifier = objective.startswith(("binary", "multiclass"))
    return FloatForest(
        features,
        tuple(trees.trees),
        np.zeros(n_scores),
        is_classifier,
        named=named,
        notes=tuple(notes),
        precision=np.float64,
    )


def _fields(block: str) -> Fields:
    return {key: value for key, _, value in (line.strip().partition("=") for line in block.splitlines())}


def _categories(header: Fields, rest: str, features: Sequence[str]) -> tuple[dict[int, list], list[str]]:
    """LightGBM learns on the codes of pandas' categories, and a table holds their values."""
    stated = re.search(r"^pandas_categorical:(.*)", rest, re.M)
    lists = json.loads(stated[1]) or [] if stated else []
    if all(values == list(range(len(values))) for values in lists):
        return {}, []
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]", rest, re.M)
    places = sorted(map(int, declared[1].split(","))) if declared else []
    if len(places) != len(lists):
        raise InputError(
            "this LightGBM model does not say which of its features were pandas categories. "
            "Train on numbers, and name those features in categorical_feature."
        )
    whole = {
        k: values for k, values in zip(places, lists, strict=True) if all(type(x) is int for x in values)
    }
    return whole, [
        f"Feature {features[k]!r} takes the codes of its categories." for k in places if k not in whole
    ]


def _reader(tree: Fields, scale: float, categories: dict[int, list]) -> Callable[[int], Split | float]:
    feature, kind, left, right, starts, masks = (
        [int(word) for word in tree.get(key, "").split()]
        for key in (
            "split_feature",
            "decision_type",
            "left_child",
            "right_child",
            "cat_boundaries",
            "cat_threshold",
        )
    )
    threshold = [float(word) for word in tree.get("threshold", "").split()]
    leaves = [
        float(word) for word in tree["leaf_const" if tree.get("is_linear") == "1" else "leaf_value"].split()
    ]

    def read(node: int) -> Split | float:
        if node < 0:
            return leaves[~node] * scale
        if kind[node] & _IS_CATEGORICAL:
            words = masks[starts[int(threshold[node])] : starts[int(threshold[node]) + 1]]
            codes = [32 * k + bit for k, word in enumerate(words) for bit in range(32) if word >> bit & 1]
            if feature[node] in categories:
                cuts = members(categories[feature[node]][code] for code in codes)
            else:
                # A value is cut off towards 0 to give its category.
                cuts = [cut or above(-1, np.float64) for cut in members(codes)]
            return Split(feature[node], cuts, right[node], left[node])
        cuts = [above(threshold[node], np.float64)]
        if kind[node] & _MISSING_KIND == _ZERO_IS_MISSING:
            cuts = _with_zero(cuts[0], bool(kind[node] & _DEFAULT_IS_LEFT))
        elif abs(threshold[node]) <= _ZERO:
            cuts = [above(_ZERO, np.float64) if threshold[node] >= 0 else -_ZERO]
        return Split(feature[node], cuts, left[node], right[node])

    return read


def _with_zero(cut: float, zero_goes_left: bool) -> list[float]:
    low, high = -_ZERO, above(_ZERO, np.float64)
    if low <= cut <= high:
        return [high if zero_goes_left else low]
    return [cut] if zero_goes_left == (cut > 0) else sorted([low, high, cut])
