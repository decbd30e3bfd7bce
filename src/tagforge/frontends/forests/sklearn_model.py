"""scikit-learn's trees, in memory. They test `value <= threshold` on a value in single precision."""

import json
from collections.abc import Callable
from functools import partial
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.frontends.forests.trees import (
    ISOLATION_NOTE,
    PROBABILITY_NOTE,
    Split,
    Trees,
    above,
    class_note,
    members,
    path_length,
)
from tagforge.taggers.floats import FloatForest

_AVERAGING = ("RandomForest", "ExtraTrees", "DecisionTree", "ExtraTree", "Bagging")
_READ = (
    "a decision tree, a random or isolation forest, extra trees, gradient boosting, bagged trees "
    "or an AdaBoost classifier of trees"
)


def from_sklearn(model: Any) -> FloatForest:
    """The scores are `decision_function` where there is one, else `predict_proba` or `predict`."""
    with checks.reading(type(model).__name__):
        kind = type(model).__name__.removesuffix("Classifier").removesuffix("Regressor")
        is_read = kind in (*_AVERAGING, "GradientBoosting", "HistGradientBoosting", "IsolationForest")
        if kind == "MLP":
            raise InputError("export it with skl2onnx, and give that model.")
        if not (is_read or (type(model).__name__ == "AdaBoostClassifier")):
            raise InputError(f"of scikit-learn's estimators, give {_READ}.")
        if not hasattr(model, "n_features_in_"):
            raise InputError("it has no trees yet. Fit it first.")
        classes = getattr(model, "classes_", ())
        if len(classes) and getattr(model, "n_outputs_", 1) > 1:
            raise InputError("it predicts several labels for each row. Fit a classifier for each.")
        names = [*getattr(model, "feature_names_in_", ())]
        features = checks.feature_names(names, model.n_features_in_)
        trees = Trees(len(features))
        add = {
            "GradientBoosting": _add_boosted,
            "HistGradientBoosting": _add_binned,
            "AdaBoost": _add_votes,
            "IsolationForest": _add_depths,
        }
        base = checks.finite(add.get(kind, _add_averaged)(trees, model), "the first prediction")
        notes = (
            [class_note(classes, len(base)), *[PROBABILITY_NOTE] * (kind in _AVERAGING)]
            if len(classes)
            else [ISOLATION_NOTE] * (kind == "IsolationForest")
        )
        precision = np.float64 if kind == "HistGradientBoosting" else np.float32
        return FloatForest(
            features,
            tuple(trees.trees),
            base,
            len(classes) > 0,
            named=bool(names),
            notes=tuple(notes),
            precision=precision,
        )


def _reader(estimator: Any, leaves: NDArray, columns: Any = None) -> Callable[[int], Split | NDArray]:
    """`columns` are those of the forest's features that this tree was given."""
    tree = estimator.tree_
    tested = tree.feature if columns is None else columns[tree.feature.clip(0)]
    feature, threshold, left, right = (
        each.tolist() for each in (tested, tree.threshold, tree.children_left, tree.children_right)
    )
    return lambda k: (
        leaves[k] if left[k] < 0 else Split(feature[k], [above(threshold[k], np.float32)], left[k], right[k])
    )


def _add_averaged(trees: Trees, model: Any) -> NDArray:
    estimators = getattr(model, "estimators_", [model])
    if not hasattr(estimators[0], "tree_"):
        raise InputError("it bags other estimators than trees. Bag decision trees.")
    for estimator, columns in zip(
        estimators, getattr(model, "estimators_features_", repeat(None)), strict=False
    ):
        leaves = estimator.tree_.value.reshape(estimator.tree_.node_count, -1)
        if hasattr(model, "classes_"):
            if leaves.shape[1] < len(model.classes_):
                # Its sample lacked a class.
                leaves = leaves @ np.eye(len(model.classes_))[estimator.classes_.astype(int)]
            leaves = (leaves / leaves.sum(axis=1, keepdims=True))[:, int(leaves.shape[1] == 2) :]
        trees.add(0, _reader(estimator, leaves / len(estimators), columns))
    return np.zeros(leaves.shape[1])


def _add_depths(trees: Trees, model: Any) -> NDArray:
    scale = -1 / (len(model.estimators_) * path_length(model.max_samples_))
    for estimator, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        depths = estimator.tree_.compute_node_depths() - 1 + path_length(estimator.tree_.n_node_samples)
        trees.add(0, _reader(estimator, scale * depths, columns if len(columns) < trees.n_features else None))
    return np.zeros(1)


def _add_votes(trees: Trees, model: Any) -> NDArray:
    """Each tree adds its weight to the class that it predicts, and takes as much from the others."""
    if not hasattr(model.estimators_[0], "tree_") or getattr(model, "algorithm", "") == "SAMME.R":
        raise InputError(
            "it boosts other estimators than trees, or by SAMME.R. Boost decision trees by SAMME."
        )
    count, weights = model.n_classes_, model.estimator_weights_ / model.estimator_weights_.sum()
    for estimator, weight in zip(model.estimators_, weights, strict=False):
        predicted = estimator.classes_[estimator.tree_.value[:, 0].argmax(axis=1)]
        votes = np.where(predicted[:, None] == model.classes_, weight, -weight / (count - 1))
        trees.add(0, _reader(estimator, np.diff(votes) if count == 2 else votes))
    return np.zeros(1 if count == 2 else count)


def _add_boosted(trees: Trees, model: Any) -> NDArray:
    if model.init not in (None, "zero"):
        raise InputError("it starts from another estimator's prediction. Fit it without init.")
    for stage in model.estimators_:
        for k, estimator in enumerate(stage):
            trees.add(0, _reader(estimator, model.learning_rate * estimator.tree_.value[:, 0]), k)
    # The first prediction is not public, but it is what any prediction has beside the trees.
    row = np.zeros((1, model.n_features_in_))
    summed = sum(np.array([each.predict(row)[0] for each in stage]) for stage in model.estimators_)
    if hasattr(model, "feature_names_in_"):
        import pandas as pd

        row = pd.DataFrame(row, columns=model.feature_names_in_)
    return getattr(model, "decision_function", model.predict)(row).ravel() - model.learning_rate * summed


def _add_binned(trees: Trees, model: Any) -> NDArray:
    """HistGradientBoosting keeps its trees private, and treelite follows it from release to release."""
    import treelite

    try:
        saved = json.loads(treelite.sklearn.import_model(model).dump_as_json(pretty_print=False))
    except (treelite.TreeliteError, NotImplementedError) as error:
        raise InputError(f"treelite cannot read it ({error!s:.100}). Number any categories.") from error

    def read(nodes: list[dict], k: int) -> Split | float:
        node = nodes[k]
        if "leaf_value" in node:
            return node["leaf_value"]
        feature, left, right = node["split_feature_id"], node["left_child"], node["right_child"]
        if "threshold" in node:
            return Split(feature, [above(node["threshold"], np.float64)], left, right)
        return Split(
            feature,
            members(node["category_list"]),
            *((left, right) if node["category_list_right_child"] else (right, left)),
        )

    for tree, output in zip(saved["trees"], saved["class_id"], strict=True):
        trees.add(0, partial(read, tree["nodes"]), output)
    return np.array(saved["base_scores"])
