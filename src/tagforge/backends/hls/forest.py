"""Forest nodes, written by conifer from their integer thresholds and leaves."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tagforge.backends.hls.spelling import integer_type, union
from tagforge.ir.fixed import Range
from tagforge.ir.ops import LEAF, Forest, Tree, Wire
from tagforge.system.files import scratch_folder

_CONIFER_LEAF = -2
_NO_CHILD = -1
# conifer compares through a function pointer, which the HLS tools' manuals rule out.
_NOTICE = "// Changed by tagforge: the trees compare directly, not through a function pointer.\n"
_WITHOUT_FUNCTION_POINTER = (
    ("BDT.h", r"\A", _NOTICE),
    (
        "BDT.h",
        r"<typename T, typename U>(\s+score_t decision_function)\(.*\)",
        r"<typename T>\1(T x[n_features])",
    ),
    ("BDT.h", r"split_fn\(&accumulation, &threshold\[i\]\)", "accumulation < threshold[i]"),
    ("BDT.cpp", r"bool \(\*split_fn\).*\n", _NOTICE),
    ("BDT.cpp", r"\(x, split_fn\)", "(x)"),
)
# conifer multiplies all features by a one-hot weight, which is nearly all the time of a long simulation.
_WITHOUT_WEIGHTS = (
    ("BDT.h", r"\A", "// Changed by tagforge: a node reads its feature by index.\n"),
    ("BDT.h", r"(?s)// Multiply input x by weight.*?\}", "accumulation = x[feature[i]];"),
)


@dataclass(frozen=True)
class ScoreForest:
    """The trees of one score. Apart, scores need no padding trees and each gets its own narrow types."""

    operands: tuple[Wire, ...]
    features: tuple[int, ...]
    trees: tuple[Tree, ...]
    base: int


def split_by_score(node: Forest) -> list[ScoreForest]:
    forests = []
    for score, base in enumerate(node.base):
        own = [tree for tree in node.trees if tree.output == score]
        trees = tuple(tree for tree in own if tree.feature[0] != LEAF)
        base += sum(tree.value[0] for tree in own if tree.feature[0] == LEAF)
        features = tuple(sorted({feature for tree in trees for feature in tree.feature} - {LEAF}))
        forests.append(ScoreForest(tuple(node.operands[k] for k in features), features, trees, base))
    return forests


def conifer_tree(tree: Tree, features: Sequence[int]) -> dict[str, list[Any]]:
    """conifer's arrays for a tree that reads an array of `features`. `x < threshold` goes left."""
    position = {feature: k for k, feature in enumerate(features)}
    rows = []
    order = [0]
    for node in order:
        if tree.feature[node] == LEAF:
            rows.append((_CONIFER_LEAF, 0, tree.value[node], _NO_CHILD, _NO_CHILD))
        else:
            rows.append((position[tree.feature[node]], tree.threshold[node], 0, len(order), len(order) + 1))
            order += [tree.left[node], tree.right[node]]
    keys = ("feature", "threshold", "value", "children_left", "children_right")
    arrays = {key: list(column) for key, column in zip(keys, zip(*rows, strict=True), strict=True)}
    one_hot = [[int(k == feature) for k in range(len(features))] for feature in arrays["feature"]]
    return {**arrays, "weight": one_hot}


def forest_types(forest: ScoreForest, ranges: Sequence[Range]) -> tuple[str, str]:
    """The types of its inputs and thresholds, and of its score."""
    # conifer's leaves have the threshold 0.
    thresholds = [
        0 if feature == LEAF else threshold
        for tree in forest.trees
        for feature, threshold in zip(tree.feature, tree.threshold, strict=True)
    ]
    compared = union(*(ranges[wire] for wire in forest.operands), Range(min(thresholds), max(thresholds)))
    leaves = [tree.leaf_range for tree in forest.trees]
    total = Range(*(forest.base + sum(ends) for ends in zip(*leaves, strict=True)))
    # The score type also holds the normalisation, 1. Partial sums may wrap; the total cannot.
    score = union(total, Range(forest.base, forest.base), Range(0, 1), *leaves)
    return integer_type(compared), integer_type(score)


def write_forest(forest: ScoreForest, ranges: Sequence[Range], is_piece: bool) -> dict[str, str]:
    """conifer's files, by their names inside its `firmware` folder."""
    from conifer.backends.xilinxhls.writer import XilinxHLSModel

    trees = [conifer_tree(tree, forest.features) for tree in forest.trees]
    compared, score = forest_types(forest, ranges)
    description = {
        "n_classes": 2,
        "n_features": len(forest.features),
        "n_trees": len(trees),
        "max_depth": max(tree.depth for tree in forest.trees),
        "init_predict": [forest.base],
        "norm": 1,
        "library": "tagforge",
        "splitting_convention": "<",
        "trees": [[tree] for tree in trees],
    }
    with scratch_folder() as folder:
        config = {
            **{"backend": "xilinxhls", "output_dir": str(folder), "project_name": "forest", "unroll": True},
            **{"xilinx_part": "unused", "clock_period": "unused"},
            "input_precision": compared,
            "threshold_precision": compared,
            # One weight per node and feature: as `ap_uint<1>` their constructors take g++ minutes.
            "weight_precision": "bool",
            "score_precision": score,
        }
        firmware = folder / "firmware"
        firmware.mkdir()
        # Without metadata conifer asks for the user's name, which a container may lack.
        model = XilinxHLSModel(description, config, metadata="tagforge")
        model.write_bdt_h()
        model.write_parameters_h()
        files = {path.name: path.read_text(encoding="utf-8") for path in sorted(firmware.iterdir())}
    for name, pattern, replacement in (*_WITHOUT_FUNCTION_POINTER, *_WITHOUT_WEIGHTS * is_piece):
        files[name], found = re.subn(pattern, replacement, files[name])
        assert found, pattern
    return files
