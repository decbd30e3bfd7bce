"""XGBoost models of releases 1.0 to 3.x, from their parsed JSON or UBJSON."""

import json
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.frontends.forests import ubjson
from tagforge.frontends.forests.trees import Split, Trees, members
from tagforge.taggers.floats import FloatForest

# `base_score` is saved as a prediction, and each objective's link turns it into a margin.
_LOGIT_LINK = {"binary:logistic", "reg:logistic"}
_LOG_LINK = {"count:poisson", "reg:gamma", "reg:tweedie", "survival:aft", "survival:cox"}
_NO_LINK = {
    *("binary:hinge", "binary:logitraw", "multi:softmax", "multi:softprob"),
    *("rank:map", "rank:ndcg", "rank:pairwise"),
    *("reg:absoluteerror", "reg:linear", "reg:pseudohubererror", "reg:quantileerror"),
    *("reg:squarederror", "reg:squaredlogerror"),
}
_SMALLEST_PROBABILITY = 1e-6


def from_xgboost(model: Any) -> FloatForest:
    """A fitted `Booster`, `XGBClassifier` or `XGBRegressor`."""
    with checks.reading(type(model).__name__):
        is_estimator = hasattr(model, "get_booster")
        if is_estimator and not model.__sklearn_is_fitted__():
            raise InputError("it has no trees yet. Fit it first.")
        booster = model.get_booster() if is_estimator else model
        return read_xgboost(ubjson.loads(bytes(booster.save_raw("ubj"))), getattr(model, "missing", None))


def read_xgboost(document: dict[str, Any], missing: float | None = None) -> FloatForest:
    learner, version = document["learner"], tuple(int(part) for part in document["version"])
    booster = learner["gradient_booster"]
    if booster["name"] == "gblinear":
        raise InputError("a gblinear booster is a linear model with no trees. Train with booster='gbtree'.")
    if "learner_train_param" in learner:
        raise InputError("this is the output of save_config, which has no trees. Use save_model.")
    if booster["name"] not in ("gbtree", "dart") or version[0] > 3:
        raise InputError(
            f"the {booster['name']!r} booster of XGBoost {version[0]} is not supported. "
            "Save a gbtree or dart booster with XGBoost 1 to 3."
        )
    model = booster.get("gbtree", booster)["model"]
    parameters = learner["learner_model_param"]
    names = learner.get("feature_names")
    features = checks.feature_names(names, parameters["num_feature"])
    n_scores = max(int(parameters["num_class"]), int(parameters.get("num_target", 1)))
    n_scores = checks.count(n_scores, "outputs", checks.MAX_SCORES)
    objective = learner["objective"]["name"]
    base = _base_margins(parameters["base_score"], objective, version, n_scores)

    outputs = checks.integers(model["tree_info"])
    # Threads may save trees in any order; XGBoost places them by `id`.
    saved = sorted(model["trees"], key=lambda tree: tree["id"])
    stated = int(model["gbtree_model_param"]["num_trees"])
    if len(outputs) != stated or [tree["id"] for tree in saved] != list(range(len(outputs))):
        raise ValueError(f"it does not hold the {stated} trees that it states")
    if ((outputs < 0) | (outputs >= n_scores)).any():
        raise ValueError("a tree belongs to a class that the model lacks")
    scales = np.ones(len(saved))
    drop_weights = np.asarray(booster.get("weight_drop", model.get("weight_drop", [])), dtype=np.float32)
    if len(drop_weights) not in (0, len(saved)):
        raise ValueError("it does not have one DART weight for each tree")
    scales[: len(drop_weights)] = drop_weights

    attributes = learner.get("attributes", {})
    estimator = json.loads(attributes.get("scikit_learn", "{}"))
    used, notes = _trees_in_use(model, outputs, n_scores, {**estimator, **attributes})
    missing = estimator.get("missing") if missing is None else missing
    trees, encodings = Trees(len(features)), model.get("cats", {}).get("enc", [])
    for k in range(used):
        _add_tree(trees, saved[k], int(outputs[k]), scales[k], n_scores, missing, encodings)
    notes += tuple(
        f"Feature {name!r} takes the codes of its categories."
        for name, encoding in zip(features, encodings, strict=False)
        if len(encoding.get("offsets", ()))
    )
    is_classifier = objective.startswith(("binary:", "multi:"))
    is_classifier |= estimator.get("_estimator_type") == "classifier"
    if objective in _LOG_LINK:
        notes += (f"With {objective}, the core gives the logarithm of XGBoost's prediction.",)
    return FloatForest(features, tuple(trees.trees), base, is_classifier, named=bool(names), notes=notes)


def _base_margins(text: str, objective: str, version: tuple[int, ...], n_scores: int) -> NDArray[np.float64]:
    base = np.array(text.strip("[]").split(","), dtype=np.float32).astype(np.float64)
    if len(base) not in (1, n_scores):
        raise ValueError(f"it has {len(base)} base scores for {n_scores} outputs")
    if objective in _LOGIT_LINK or (objective == "binary:logitraw" and version < (1, 3, 1)):
        if version >= (3, 2) and ((base >= 0) & (base <= 1)).all():
            base = np.clip(base, _SMALLEST_PROBABILITY, 1 - _SMALLEST_PROBABILITY)
        # In single precision, as in XGBoost: near 1 the difference shows in the margin.
        base = -np.log(1 / base.astype(np.float32) - 1)
    elif objective in _LOG_LINK:
        base = np.log(base)
    elif objective not in _NO_LINK:
        raise InputError(
            f"the objective {objective!r} is not supported. "
            "Train with one such as binary:logistic, multi:softprob or reg:squarederror."
        )
    return checks.finite(np.broadcast_to(base, n_scores), "the margin of base_score").copy()


def _trees_in_use(
    model: dict[str, Any], outputs: NDArray[np.int64], n_scores: int, attributes: dict[str, Any]
) -> tuple[int, tuple[str, ...]]:
    """Early stopping saves the rounds after the best one too."""
    total = len(outputs)
    if attributes.get("best_iteration") is None or total == 0:
        return total, ()
    rounds = int(attributes["best_iteration"]) + 1
    if rounds < 1:
        raise ValueError("its best_iteration is negative")
    parallel = model["gbtree_model_param"].get("num_parallel_tree")
    if "iteration_indptr" in model:
        starts = checks.integers(model["iteration_indptr"])
        if starts[0] != 0 or starts[-1] != total or (np.diff(starts) < 0).any():
            raise ValueError("its rounds do not add up to its trees")
        used = int(starts[min(rounds, len(starts) - 1)])
    elif n_scores > 1:
        used = rounds * n_scores * int(np.argmax(outputs != 0))
    elif "best_ntree_limit" in attributes:
        used = int(attributes["best_ntree_limit"])
    elif parallel is not None:
        used = rounds * int(parallel)
    else:
        return total, (
            f"The file marks round {rounds} as the best but not the trees in a round, "
            f"so all {total} trees count, as in Booster.predict.",
        )
    if used < 1:
        raise ValueError("its best round has no trees")
    if used >= total:
        return total, ()
    return used, (
        f"Early stopping marked round {rounds} as the best, so {used} of the {total} saved trees count, "
        "as in XGBClassifier.predict. Booster.predict sums them all unless given iteration_range.",
    )


def _add_tree(
    trees: Trees,
    saved: dict[str, Any],
    output: int,
    scale: float,
    n_scores: int,
    missing: float | None,
    encodings: Sequence[dict[str, Any]],
) -> None:
    """One tree, or one per score where the leaves are vectors."""
    left, right = checks.integers(saved["left_children"]), checks.integers(saved["right_children"])
    nodes = checks.reachable_nodes(left, right)
    splits = nodes[left[nodes] != -1]
    feature = checks.integers(saved["split_indices"])
    conditions = np.asarray(saved["split_conditions"], dtype=np.float32)
    sets = _category_cuts(saved, feature, encodings)
    if missing is not None and math.isfinite(missing):
        goes_left = checks.integers(saved["default_left"])[splits] != 0
        as_number = [
            sum(cut <= np.float32(missing) for cut in sets.get(k, [conditions[k]])) % 2 == 0
            for k in splits.tolist()
        ]
        if (goes_left != as_number).any():
            raise InputError(
                f"the model reads {missing:g} as a missing value, which a port cannot carry. "
                "Train with the default missing=nan, so that it is a number like any other."
            )
    if int(saved["tree_param"].get("size_leaf_vector", 1)) <= 1:
        values = {output: conditions}
    elif "leaf_weights" in saved:
        # From 3.2 on, a leaf's right child is its row in `leaf_weights`.
        vectors = np.asarray(saved["leaf_weights"], dtype=np.float32).reshape(-1, n_scores)
        if (right[nodes[left[nodes] == -1]] < 0).any():
            raise ValueError("a leaf has no weights")
        values = dict(enumerate(vectors[np.where(left == -1, right, 0)].T))
    else:
        vectors = np.asarray(saved["base_weights"], dtype=np.float32).reshape(len(left), n_scores)
        values = dict(enumerate(vectors.T))

    def read(value: NDArray, k: int) -> Split | float:
        return (
            value[k]
            if left[k] == -1
            else Split(feature[k], sets.get(k, [float(conditions[k])]), left[k], right[k])
        )

    for score, single in values.items():
        value = single.astype(float) * scale
        if sets:
            trees.add(0, partial(read, value), score)
        else:
            trees.trees.append(
                checks.ordered_tree(score, nodes, left, feature, conditions, value, trees.n_features)
            )


def _category_cuts(
    saved: dict[str, Any], feature: NDArray, encodings: Sequence[dict[str, Any]]
) -> dict[int, list[float]]:
    """By node. The listed categories go right. From 3.1 on, the file also has the value behind each code."""
    cuts = {}
    lists = (saved.get(f"categories_{key}", []) for key in ("nodes", "segments", "sizes"))
    for node, start, size in zip(*lists, strict=True):
        codes = checks.integers(saved["categories"][start : start + size])
        encoding = encodings[feature[node]] if encodings else {}
        cuts[int(node)] = members(
            (checks.integers(encoding["values"])[codes] if "type" in encoding else codes).tolist()
        )
    if np.count_nonzero(saved.get("split_type", [])) != len(cuts):
        raise ValueError("a categorical split has no categories")
    return cuts
