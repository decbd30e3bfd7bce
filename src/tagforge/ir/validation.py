"""What the schema cannot say about a model: wire order, shapes and widths."""

from collections.abc import Sequence

import numpy as np

from tagforge.ir import ops
from tagforge.ir.fixed import MAX_BITS, Range
from tagforge.ir.model import Model
from tagforge.ir.schema import MAX_WIRES, Invalid

MAX_TREE_DEPTH = 256


def check_model(model: Model, first_wires: Sequence[int]) -> None:
    """`first_wires` is the wire that each node says it defines."""
    for group, names in (("inputs", model.features), ("outputs", [out.name for out in model.outputs])):
        if len(set(names)) < len(names):
            raise Invalid(f"two {group} have the same name")
    ranges = [port.type.range for port in model.inputs]
    for index, ((node, wires), stated) in enumerate(zip(model.steps(), first_wires, strict=True)):
        place = f"model.nodes[{index}]"
        if stated != wires.start:
            raise Invalid(f"{place} says it defines wire {stated}, but the next wire is {wires.start}")
        if wires.stop > MAX_WIRES:
            raise Invalid(f"the model has over {MAX_WIRES} wires")
        if max(node.operands, default=-1) >= wires.start:
            raise Invalid(f"{place} reads wire {max(node.operands)}, which is not defined before it")
        _check_shape(node, place)
        results = node.ranges(*(ranges[wire] for wire in node.operands))
        _check_widths(results, place)
        ranges += results
    for output in model.outputs:
        if output.wire >= len(ranges):
            raise Invalid(f"output {output.name!r} reads wire {output.wire}, which does not exist")
        if (kind := output.type) and not (
            kind.frac == output.frac and kind.range.covers(ranges[output.wire])
        ):
            raise Invalid(f"the type of output {output.name!r} does not hold its wire")
    if [output.name for output in model.outputs[: model.n_scores]] != [
        f"score_{k}" for k in range(model.n_scores)
    ]:
        raise Invalid("the outputs score_0, score_1, … must come first and in order")


def _check_widths(results: list[Range], place: str) -> None:
    widest = max(result.bits for result in results)
    if widest > MAX_BITS:
        raise Invalid(f"{place} needs a wire of {widest} bits and the limit is {MAX_BITS}")


def _check_shape(node: ops.Node, place: str) -> None:
    if isinstance(node, ops.Concatenate) and len(node.widths) != len(node.operands):
        raise Invalid(f"{place} needs one width per operand")
    if isinstance(node, ops.Dense) and (
        len(node.weights) != len(node.biases) or any(len(row) != len(node.operands) for row in node.weights)
    ):
        raise Invalid(f"{place} needs a row of weights per bias, with a weight per operand")
    if isinstance(node, ops.Forest):
        for index, tree in enumerate(node.trees):
            _check_lists(tree, node, f"{place}.trees[{index}]")
        _check_branches(node, place)


def _check_lists(tree: ops.Tree, forest: ops.Forest, place: str) -> None:
    if any(
        len(column) != len(tree.feature) for column in (tree.threshold, tree.left, tree.right, tree.value)
    ):
        raise Invalid(f"{place} has lists of different lengths")
    if tree.output >= len(forest.base):
        raise Invalid(f"{place} adds to score {tree.output}, which the forest does not have")
    if max(tree.feature) >= len(forest.operands):
        raise Invalid(f"{place} splits on feature {max(tree.feature)}, which the forest does not have")


def _check_branches(forest: ops.Forest, place: str) -> None:
    roots, feature, _, left, right, _ = forest.nodes
    owners = np.repeat(np.arange(len(forest.trees)), np.diff(roots))
    splits = np.flatnonzero(feature != ops.LEAF)
    children = np.array([left[splits], right[splits]])
    is_within = (splits < children) & (children < roots[owners[splits] + 1])
    parents = np.bincount(np.r_[roots[:-1], children[is_within]], minlength=len(feature))
    if len(faulty := np.r_[splits[~is_within.all(axis=0)], np.flatnonzero(parents != 1)]):
        raise Invalid(
            f"{place}.trees[{owners[faulty.min()]}] is not a tree: "
            "each node but the first needs one parent, listed before it"
        )
    for index in np.flatnonzero(np.diff(roots) > 2 * MAX_TREE_DEPTH).tolist():
        if (depth := forest.trees[index].depth) > MAX_TREE_DEPTH:
            raise Invalid(f"{place}.trees[{index}] is {depth} levels deep and the limit is {MAX_TREE_DEPTH}")
