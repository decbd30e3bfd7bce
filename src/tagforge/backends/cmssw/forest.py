"""A forest as the JSON that conifer.h loads, with its thresholds on the ports."""

from dataclasses import replace
from typing import Any

import numpy as np

from tagforge.backends.hls.forest import conifer_tree
from tagforge.backends.hls.spelling import fixed_type, union
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import Overflow, Range, common_type
from tagforge.ir.model import Model
from tagforge.ir.ops import LEAF, Forest, Tree, Wire, Words

_MOST_PORT_BITS_TO_SCAN = 20
_WORDS_AT_ONCE = 1 << 16


def conifer_forest(model: Model) -> dict[str, Any] | None:
    """None unless the scores are those of one forest, each of whose inputs rises with one port.

    It compares with `<=` and normalises by 1, so that every release of conifer.h reads it alike.
    """
    outputs = model.outputs[: model.n_scores]
    wanted = [output.wire for output in outputs]
    forests = [node for node, wires in model.steps() if isinstance(node, Forest) and list(wires) == wanted]
    if not forests or len({output.frac for output in outputs}) > 1:
        return None
    trees = _on_ports(model, forests[0])
    if trees is None:
        return None

    frac, base = outputs[0].frac, list(forests[0].base)
    # To conifer two classes mean one score, so two scores need an empty third.
    base += [0] * (len(base) == 2)
    by_score = [[tree for tree in trees if tree.output == score] for score in range(len(base))]
    rounds = max(map(len, by_score))
    empty = Tree(0, (LEAF,), (0,), (0,), (0,), (0,))
    columns = [[_real(model, tree, frac) for tree in own + [empty] * (rounds - len(own))] for own in by_score]
    compared = fixed_type(
        *common_type([(Range(p.type.range.low - 1, p.type.range.high), p.type.frac) for p in model.inputs])
    )
    return {
        "n_classes": max(2, len(base)),
        "n_features": len(model.inputs),
        "n_trees": rounds,
        "max_depth": max(tree.depth for tree in trees),
        "init_predict": [value * 2.0**-frac for value in base],
        "norm": 1,
        "library": "tagforge",
        "splitting_convention": "<=",
        "feature_map": {name: k for k, name in enumerate(model.features)},
        "config": {
            **{"backend": "cpp", "output_dir": "conifer", "project_name": "forest"},
            **{"input_precision": compared, "threshold_precision": compared},
            "weight_precision": "ap_ufixed<1,1>",
            "score_precision": _score_type(base, by_score, frac),
        },
        "trees": list(map(list, zip(*columns, strict=True))),
    }


def _on_ports(model: Model, forest: Forest) -> list[Tree] | None:
    """The same trees, asking about ports instead of the forest's operands."""
    read = {feature for tree in forest.trees for feature in tree.feature} - {LEAF}
    curves = {}
    for feature in read:
        if (curve := _rising_curve(model, forest.operands[feature])) is None:
            return None
        curves[feature] = curve

    def moved(feature: int, threshold: int) -> tuple[int, int]:
        if feature == LEAF:
            return LEAF, 0
        port, values = curves[feature]
        low, high = model.ranges[port]
        if values is None:
            return port, min(max(threshold, low), high + 1)
        return port, low + int(np.searchsorted(values, threshold))

    trees = []
    for tree in forest.trees:
        features, thresholds = zip(*map(moved, tree.feature, tree.threshold), strict=True)
        trees.append(replace(tree, feature=features, threshold=thresholds))
    return trees


def _rising_curve(model: Model, wire: Wire) -> tuple[int, Words | None] | None:
    """The wire's one port, and its value for each word there (None for the port itself)."""
    if wire < len(model.inputs):
        return wire, None
    builder = Builder(model.inputs)
    copied = builder.include(replace(model, outputs=tuple(scores([wire], 0))), builder.inputs)
    cone = builder.finish("cone", scores(copied, 0))
    ports = {operand for node in cone.nodes for operand in node.operands if operand < len(model.inputs)}
    if len(ports) != 1 or model.inputs[min(ports)].type.bits > _MOST_PORT_BITS_TO_SCAN:
        return None
    (port,) = ports
    low, high = model.ranges[port]
    blocks = []
    for start in range(low, high + 1, _WORDS_AT_ONCE):
        words = np.zeros(
            (min(_WORDS_AT_ONCE, high + 1 - start), len(model.inputs)), dtype=np.int64, order="F"
        )
        words[:, port] = start + np.arange(len(words))
        blocks.append(cone.evaluate(words)[:, 0])
    values = np.concatenate(blocks)
    return (port, values) if np.all(np.diff(values) >= 0) else None


def _real(model: Model, tree: Tree, frac: int) -> dict[str, list[Any]]:
    arrays = conifer_tree(tree, range(len(model.inputs)))
    splits = zip(arrays["feature"], arrays["threshold"], strict=True)
    return {
        **arrays,
        "threshold": [(word - 1) * model.inputs[port].type.step if port >= 0 else 0 for port, word in splits],
        "value": [word * 2.0**-frac for word in arrays["value"]],
    }


def _score_type(base: list[int], by_score: list[list[Tree]], frac: int) -> str:
    """Holds 1, and any sum of a score's terms in any order."""
    frac, scale = max(frac, 0), 1 << max(-frac, 0)
    sums = [Range(0, 1 << frac)]
    for start, trees in zip(base, by_score, strict=True):
        terms = [Range(start, start), *(tree.leaf_range for tree in trees)]
        low, high = sum(min(0, term.low) for term in terms), sum(max(0, term.high) for term in terms)
        sums.append(Range(low * scale, high * scale))
    bounds = union(*sums)
    return fixed_type(bounds.signed, bounds.bits, frac, overflow=Overflow.WRAP)
