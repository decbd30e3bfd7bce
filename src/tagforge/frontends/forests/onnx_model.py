"""ONNX's tree ensembles. Each node names its comparison, made in the precision of the input."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.frontends.forests.trees import (
    PROBABILITY_NOTE,
    Split,
    Trees,
    above,
    before_scaling,
    class_note,
    members,
)
from tagforge.taggers.floats import FloatForest

# In the order of their numbers in the operator TreeEnsemble.
_MODES = tuple(f"BRANCH_{mode}" for mode in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER"))
_AGGREGATES = ("AVERAGE", "SUM", "MIN", "MAX")
_FLOAT, _DOUBLE = 1, 11
# These only present the scores, or make probabilities and labels of them.
_PRESENTING = ("Identity", "Cast", "ZipMap", "Reshape", "Flatten", "Softmax", "Sigmoid", "ArgMax", "Exp")
_SCALING = {"Add": np.add, "Sub": np.subtract, "Mul": np.multiply, "Div": np.divide}
Attributes = dict[str, Any]
# Steps on all features, each with one number or with one for each feature.
Scaling = list[tuple[np.ufunc, NDArray]]
Test = Callable[[int, str, Sequence[float], Any, Any], Split]


def is_onnx_forest(model: Any) -> bool:
    return any(node.op_type.startswith("TreeEnsemble") for node in model.graph.node)


def read_onnx_forest(model: Any) -> FloatForest:
    """`model` is an `onnx.ModelProto`. The scores are those before `post_transform`."""
    graph = model.graph
    node = next(node for node in graph.node if node.op_type.startswith("TreeEnsemble"))
    saved = _attributes(node)
    inputs, scaler, used = _inputs(graph, node.input[0])
    aggregate = saved.get("aggregate_function", "SUM")
    aggregate = _AGGREGATES[aggregate] if isinstance(aggregate, int) else aggregate
    others = [each for each in graph.node if each is not node and each not in used]
    causes = [
        f"the operator {name}"
        for name in dict.fromkeys(each.op_type for each in others if not _presents(each, graph, node))
    ]
    if causes := causes + [f"the {aggregate} of its trees"] * (aggregate not in ("SUM", "AVERAGE")):
        raise InputError(
            f"this ONNX forest has {', '.join(causes):.200}. Export one sum or mean of trees by itself, "
            "with the features as its input."
        )
    widths = [
        dims[-1].dim_value if len(dims := each.type.tensor_type.shape.dim) > 1 else 1 for each in inputs
    ]
    named = len(inputs) > 1 and set(widths) == {1}
    n_features = sum(widths) if all(widths) else max(saved["nodes_featureids"]) + 1
    features = checks.feature_names([each.name for each in inputs] if named else None, n_features)
    is_double = all(each.type.tensor_type.elem_type == _DOUBLE for each in inputs)
    is_double &= (
        not any(each.op_type == "Cast" and _attributes(each)["to"] == _FLOAT for each in used) and not scaler
    )
    precision = np.float64 if is_double else np.float32
    trees, test = Trees(len(features)), _tests(precision, scaler)
    classes = saved.get("classlabels_int64s") or saved.get("classlabels_strings") or []
    add = _add_by_index if node.op_type == "TreeEnsemble" else _add_by_id
    base = checks.finite(add(trees, saved, test, aggregate == "AVERAGE", len(classes)), "the base values")
    factor = math.prod(_factor(each, graph) or 1.0 for each in others)
    notes = [class_note(classes, len(base))] if classes else []
    if (
        classes
        and saved.get("post_transform", "NONE") == "NONE"
        and all(tree.value.min() >= 0 for tree in trees.trees)
    ):
        notes.append(PROBABILITY_NOTE)
    if any(each.op_type == "Exp" for each in others):
        notes.append("The core gives the logarithm of the prediction: the model's final Exp is left out.")
    is_classifier = bool(classes) or saved.get("post_transform", 0) not in (0, "NONE")
    return FloatForest(
        features,
        tuple(replace(tree, value=factor * tree.value) for tree in trees.trees),
        factor * base,
        is_classifier,
        named=named,
        notes=tuple(notes),
        precision=precision,
    )


def _attributes(node: Any) -> Attributes:
    from onnx import TensorProto, helper

    def plain(value: Any) -> Any:
        if isinstance(value, TensorProto):
            return _numbers(value).ravel().tolist()
        if isinstance(value, list):
            return [*map(plain, value)]
        return value.decode(errors="replace") if isinstance(value, bytes) else value

    return {
        each.name.removesuffix("_as_tensor"): plain(helper.get_attribute_value(each))
        for each in node.attribute
    }


def _numbers(tensor: Any) -> NDArray:
    from onnx import numpy_helper

    if tensor.external_data:
        raise InputError("this ONNX forest keeps numbers in another file. Save it without external data.")
    return numpy_helper.to_array(tensor)


def _inputs(graph: Any, name: str) -> tuple[list[Any], Scaling, list[Any]]:
    """The graph's inputs that reach the trees side by side, a scaling of them all, and the nodes between."""
    makers = {output: node for node in graph.node for output in node.output}
    given, inputs, waiting = {each.name: each for each in graph.input}, [], [name]
    scaler: Scaling = []
    used: list[Any] = []
    while waiting and len(used) <= len(makers):
        node = makers.get(name := waiting.pop())
        if node is None:
            inputs.append(given[name])
            continue
        settings = _attributes(node)
        if not (inputs or waiting) and (steps := _rising_steps(node, settings, graph)):
            scaler, waiting = steps + scaler, [node.input[0]]
            used.append(node)
            continue
        if not (
            node.op_type == "Identity"
            or (node.op_type == "Cast" and settings["to"] in (_FLOAT, _DOUBLE))
            or (node.op_type == "Concat" and settings["axis"] in (1, -1))
        ):
            continue
        used.append(node)
        waiting += reversed(node.input)
    if waiting:
        raise ValueError("its graph loops")
    return inputs, scaler, used


def _rising_steps(node: Any, settings: Attributes, graph: Any) -> Scaling:
    """No steps, unless the node scales or shifts each feature by constants, and keeps their order."""
    steps: list[tuple[np.ufunc, Any]] = []
    if node.op_type == "Scaler":
        steps = [(np.subtract, settings["offset"]), (np.multiply, settings["scale"])]
    elif node.op_type in _SCALING and (constant := _constant(graph, node.input[1])) is not None:
        steps = [(_SCALING[node.op_type], constant)]
    rises = all(step in (np.add, np.subtract) or np.min(numbers) > 0 for step, numbers in steps)
    return [(step, np.ravel(numbers).astype(np.float32)) for step, numbers in steps] if rises else []


def _constant(graph: Any, name: str) -> NDArray | None:
    return next((_numbers(each) for each in graph.initializer if each.name == name), None)


def _factor(node: Any, graph: Any) -> float | None:
    """By which a node behind the trees multiplies all scores."""
    if node.op_type not in ("Mul", "Div") or (constant := _constant(graph, node.input[1])) is None:
        return None
    return float(_SCALING[node.op_type](1, constant.flat[0])) if np.ptp(constant) == 0 else None


def _presents(node: Any, graph: Any, forest: Any) -> bool:
    behind = set(forest.output)
    for each in graph.node:
        behind |= set(each.output) if behind & set(each.input) else set()
    if node.op_type in ("Mul", "Div") and node.input[0] in behind:
        is_mean = forest.op_type == "TreeEnsembleRegressor" and node.input[0] in forest.output
        return (factor := _factor(node, graph)) == 1 or (is_mean and factor is not None)
    return node.op_type in _PRESENTING and node.input[0] in behind


def _tests(precision: type[np.floating], scaler: Scaling) -> Test:
    just_above = partial(above, precision=precision)

    @cache
    def unscaled(feature: int, cut: float) -> float:
        def scaled(value: np.float32) -> np.float32:
            for step, numbers in scaler:
                value = step(value, numbers[feature % len(numbers)])
            return value

        return before_scaling(cut, scaled)

    def test(feature: int, mode: str, values: Sequence[float], if_true: Any, if_false: Any) -> Split:
        mode = mode.removeprefix("BRANCH_")
        values = [float(precision(value)) for value in values]
        if mode in ("EQ", "NEQ", "MEMBER"):
            cuts = members(values, just_above)
        else:
            cuts = [{"LT": float, "GTE": float, "LEQ": just_above, "GT": just_above}[mode](values[0])]  # type: ignore[operator]
        branches = (if_true, if_false) if mode in ("LT", "LEQ", "NEQ") else (if_false, if_true)
        return Split(feature, [unscaled(feature, cut) for cut in cuts] if scaler else cuts, *branches)

    return test


def _add_by_id(trees: Trees, saved: Attributes, test: Test, averages: bool, n_classes: int) -> NDArray:
    """TreeEnsembleClassifier and TreeEnsembleRegressor. Returns the base scores."""
    prefix = "class" if n_classes else "target"
    places = {
        key: k for k, key in enumerate(zip(saved["nodes_treeids"], saved["nodes_nodeids"], strict=True))
    }
    roots = {tree: k for (tree, _), k in reversed(places.items())}
    n_scores = checks.count(n_classes or saved["n_targets"], "outputs", checks.MAX_SCORES)
    base = np.array(saved.get("base_values") or [0.0])
    # The leaves of a binary classifier are those of its second class, under whichever number.
    is_binary = n_classes == 2 and len(set(saved["class_ids"])) == 1
    if is_binary:
        n_scores, base = 1, base[[saved["class_ids"][0] % len(base)]]
    leaves: dict[int, NDArray] = defaultdict(lambda: np.zeros(n_scores))
    entries = (saved[f"{prefix}_{key}"] for key in ("treeids", "nodeids", "ids", "weights"))
    for tree, node, score, weight in zip(*entries, strict=True):
        leaves[places[tree, node]][0 if is_binary else score] += weight / (len(roots) if averages else 1)

    def read(k: int) -> Split | NDArray:
        if saved["nodes_modes"][k] == "LEAF":
            return leaves[k]
        branches = (
            places[saved["nodes_treeids"][k], saved[f"nodes_{side}nodeids"][k]] for side in ("true", "false")
        )
        return test(
            saved["nodes_featureids"][k], saved["nodes_modes"][k], [saved["nodes_values"][k]], *branches
        )

    for root in sorted(roots.values()):
        trees.add(root, read)
    return np.broadcast_to(base, n_scores).copy()


def _add_by_index(trees: Trees, saved: Attributes, test: Test, averages: bool, n_classes: int) -> NDArray:
    """TreeEnsemble, which lists its leaves apart. Returns the base scores."""
    scores = np.eye(checks.count(saved["n_targets"], "outputs", checks.MAX_SCORES))
    scale = 1 / len(saved["tree_roots"]) if averages else 1
    modes = [_MODES[mode] for mode in saved["nodes_modes"]]
    listed = np.array(saved.get("membership_values", []))
    sets = (each[~np.isnan(each)] for each in np.split(listed, np.flatnonzero(np.isnan(listed)) + 1))
    values = [
        next(sets, []) if mode == _MODES[-1] else [cut]
        for mode, cut in zip(modes, saved["nodes_splits"], strict=True)
    ]

    def read(node: tuple[int, bool]) -> Split | NDArray:
        k, is_leaf = node
        if is_leaf:
            return scores[saved["leaf_targetids"][k]] * saved["leaf_weights"][k] * scale
        branches = (
            (saved[f"nodes_{side}nodeids"][k], saved[f"nodes_{side}leafs"][k]) for side in ("true", "false")
        )
        return test(saved["nodes_featureids"][k], modes[k], list(values[k]), *branches)

    for root in saved["tree_roots"]:
        trees.add((root, False), read)
    return np.zeros(len(scores))
