"""YDF's forests, through its own library. They test `value >= threshold` in single precision."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.frontends.forests.trees import (
    ISOLATION_NOTE,
    PROBABILITY_NOTE,
    Split,
    Trees,
    class_note,
    members,
    path_length,
)
from tagforge.system.extras import require_extra
from tagforge.taggers.floats import FloatForest

_TASKS = ("CLASSIFICATION", "REGRESSION", "RANKING")


def is_ydf_folder(path: Path) -> bool:
    return (path / "data_spec.pb").is_file() and (path / "header.pb").is_file()


def read_ydf(folder: Path) -> FloatForest:
    require_extra("ydf", f"Reading {folder}")
    import ydf

    with checks.reading(folder):
        return _forest(ydf.load_model(str(folder)))


def from_ydf(model: Any) -> FloatForest:
    with checks.reading(type(model).__name__):
        return _forest(model)


def _forest(model: Any) -> FloatForest:
    is_boosted, task = model.name() == "GRADIENT_BOOSTED_TREES", model.task().name
    isolates = model.name() == "ISOLATION_FOREST"
    is_read = (is_boosted or model.name() == "RANDOM_FOREST") and task in _TASKS
    if not (is_read or isolates):
        raise InputError(
            f"this YDF model is a {model.name()} for {task}. "
            "Give an isolation forest, or boosted trees or a random forest that classifies or regresses."
        )
    inputs, columns = model.input_features(), model.data_spec().columns
    features = checks.feature_names([each.name for each in inputs], len(inputs))
    places = {each.column_idx: k for k, each in enumerate(inputs)}
    classes = model.label_classes() if task == "CLASSIFICATION" else []
    base = np.array(
        model.initial_predictions() if is_boosted else [0.0] * (len(classes) if len(classes) > 2 else 1)
    )
    scale = 1 if is_boosted else 1 / model.num_trees()

    def read(place: tuple[Any, int]) -> Split | ArrayLike:
        node, depth = place
        if not node.is_leaf:
            column = node.condition.attribute if hasattr(node.condition, "attribute") else None
            cuts, holds_below = _cuts(node.condition, None if column is None else columns[column])
            branches = (node.pos_child, node.neg_child) if holds_below else (node.neg_child, node.pos_child)
            return Split(places[column], cuts, (branches[0], depth + 1), (branches[1], depth + 1))
        if isolates:
            length = depth + path_length(node.value.num_examples_without_weight)
            return -scale * length / path_length(model.num_examples_per_tree())
        if is_boosted or not classes:
            return node.value.value * scale
        shares = np.array(node.value.probability)
        votes = np.arange(len(shares)) == shares.argmax()
        return scale * (votes if model.winner_takes_all() else shares)[-len(base) :]

    trees = Trees(len(features))
    for k, tree in enumerate(model.iter_trees()):
        trees.add((tree.root, 0), read, k % len(base) if is_boosted else 0)
    notes = (
        [class_note(classes, len(base)), *[PROBABILITY_NOTE] * (not is_boosted)]
        if classes
        else [ISOLATION_NOTE] * isolates
    )
    return FloatForest(
        features,
        tuple(trees.trees),
        checks.finite(base, "the first prediction"),
        bool(classes),
        notes=tuple(notes),
    )


def _cuts(condition: Any, column: Any) -> tuple[list[float], bool]:
    """Also whether the condition holds below the first cut."""
    match type(condition).__name__:
        case "NumericalHigherThanCondition":
            return [condition.threshold], False
        case "DiscretizedNumericalHigherThanCondition":
            return [column.discretized_numerical.boundaries[condition.threshold_idx - 1]], False
        case "IsTrueCondition":
            return [0.5], False
        case "IsMissingInCondition":
            return [], False
        case "CategoricalIsInCondition":
            # Entry 0 stands for every value that the training did not see.
            known = {item.index: name for name, item in column.categorical.items.items() if item.index}
            if known and all(re.fullmatch(r"-?\d+", name) for name in known.values()):
                others_pass = 0 in condition.mask
                return members(
                    int(known[k]) for k in known if (k in condition.mask) != others_pass
                ), others_pass
            raise InputError(
                f"feature {column.name!r} has categories that are no numbers. Number them and train again."
            )
    raise InputError(
        f"this YDF model has a {type(condition).__name__}. Train with axis-aligned splits on numbers."
    )
