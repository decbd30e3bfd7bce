"""Tensor graphs and trees as JSON, within tagforge's file for a float tagger."""

import json
from collections.abc import Sequence
from dataclasses import asdict, fields
from typing import Any, get_args

import numpy as np
from numpy.typing import NDArray

from tagforge.frontends import checks
from tagforge.ir import storage
from tagforge.ir.fixed import Rounding
from tagforge.ir.model import Model
from tagforge.taggers.graph import Arithmetic, Graph
from tagforge.taggers.graph.builder import require_size
from tagforge.taggers.graph.nodes import Node
from tagforge.taggers.pca.transform import BinnedMap
from tagforge.taggers.trees import FloatTree

_NODES = {kind.__name__.lower(): kind for kind in get_args(Node)}
_WHOLE_NUMBERS = ("operands", "fracs")
_TREE_LISTS = ("feature", "threshold", "left", "right", "value")


def graph_document(graph: Graph) -> dict[str, Any]:
    nodes = [
        {"op": type(node).__name__.lower()}
        | {field.name: _written(field.name, getattr(node, field.name)) for field in fields(node)}
        for node in graph.nodes
    ]
    inputs = list(graph.inputs.items())
    return {
        "inputs": inputs,
        "nodes": nodes,
        "outputs": graph.outputs.tolist(),
        "arithmetic": graph.arithmetic,
    }


def read_graph(document: dict[str, Any]) -> Graph:
    inputs = {
        str(name): checks.count(size, "inputs", checks.MAX_FEATURES) for name, size in document["inputs"]
    }
    nodes, count = [], sum(inputs.values())
    for saved in document["nodes"]:
        given = {key: _read(key, value) for key, value in saved.items() if key != "op"}
        if "trees" in given:
            given["trees"] = read_trees(given["trees"], len(given["operands"]), len(given["base"]))
        node = _NODES[saved["op"]](**given)
        if not (node.operands.min() >= 0 and node.operands.max() < count):
            raise ValueError("a node reads a value that is not yet defined")
        nodes.append(node)
        require_size(count := count + node.size)
    outputs = checks.integers(document["outputs"])
    checks.count(len(outputs), "outputs", checks.MAX_SCORES)
    graph = Graph(inputs, tuple(nodes), outputs, Arithmetic(document["arithmetic"]))
    # Running it shows that its arrays fit each other.
    checks.finite(graph.evaluate(np.zeros((1, graph.n_inputs))), "its outputs")
    return graph


def trees_document(trees: Sequence[FloatTree]) -> list[dict[str, Any]]:
    return [
        {"output": int(tree.output)} | {key: getattr(tree, key).tolist() for key in _TREE_LISTS}
        for tree in trees
    ]


def read_trees(saved: list[dict[str, Any]], n_features: int, n_scores: int) -> tuple[FloatTree, ...]:
    return tuple(_tree(tree, n_features, n_scores) for tree in saved)


def _tree(saved: dict[str, Any], n_features: int, n_scores: int) -> FloatTree:
    if saved["output"] not in range(n_scores):
        raise ValueError("a tree belongs to a class that the model lacks")
    left = np.where(checks.integers(saved["feature"]) < 0, -1, checks.integers(saved["left"]))
    nodes = checks.reachable_nodes(left, checks.integers(saved["right"]))
    return checks.ordered_tree(
        int(saved["output"]), nodes, left, saved["feature"], saved["threshold"], saved["value"], n_features
    )


def read_decorrelation(saved: dict[str, Any]) -> BinnedMap:
    pt_edges, *mass_edges = all_edges = [
        tuple(checks.finite(edges, "the bin edges").ravel().tolist())
        for edges in (saved["pt_edges"], *saved["mass_edges"])
    ]
    means, matrices = (checks.finite(saved[key], f"the {key}") for key in ("means", "matrices"))
    shape = (sum(len(edges) + 1 for edges in mass_edges), means.shape[-1])
    is_rising = all((np.diff(edges) > 0).all() for edges in all_edges)
    if not is_rising or len(mass_edges) != len(pt_edges) + 1:
        raise ValueError("its bins of mass and pT are out of order")
    if means.shape != shape or matrices.shape != (*shape, shape[1]):
        raise ValueError("its decorrelation does not fit its bins and features")
    return BinnedMap(pt_edges, tuple(mass_edges), means, matrices)


def _written(key: str, value: Any) -> Any:
    """An array of equal numbers has one. JSON has no infinity, so that is text."""
    if key == "trees":
        return trees_document(value)
    if isinstance(value, Model):
        return json.loads(storage.dumps(value))
    if isinstance(value, BinnedMap):
        return asdict(value) | {"means": value.means.tolist(), "matrices": value.matrices.tolist()}
    if not isinstance(value, np.ndarray):
        return value
    flat = value.ravel()
    numbers = (flat[:1] if (flat == flat[:1]).all() else flat).tolist()
    return {"shape": value.shape, "values": [str(x) if abs(x) == np.inf else x for x in numbers]}


def _read(key: str, value: Any) -> Any:
    if key == "binned":
        return read_decorrelation(value)
    if key == "model":
        return storage.loads(json.dumps(value), "its stage")
    if key == "results":
        return tuple(value)
    if key == "rounding":
        return Rounding(value)
    if not isinstance(value, dict):
        return value
    require_size(*value["shape"])
    numbers: NDArray = (
        checks.integers(value["values"]) if key in _WHOLE_NUMBERS else np.array(value["values"], float)
    )
    return np.full(value["shape"], numbers[0]) if len(numbers) == 1 else numbers.reshape(value["shape"])
