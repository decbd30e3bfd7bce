"""conifer's JSON, with the arithmetic of its C++ at the precisions that the file states."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import FixedType, Overflow, Range, word_range
from tagforge.ir.ops import Tree, Wire
from tagforge.taggers.as_is.forest import append_trees, integer_tree, reachable_part
from tagforge.taggers.floats import FloatForest
from tagforge.taggers.quantized import QuantizedTagger, Scores
from tagforge.taggers.trees import FloatTree

_T = TypeVar("_T")
_CONIFER_LEAF = -2
_INVERTED = "As in conifer, this random forest's score is the probability of its first class."


def read_conifer(document: dict[str, Any]) -> FloatForest | QuantizedTagger:
    n_classes = checks.count(document["n_classes"], "classes", checks.MAX_SCORES)
    n_scores = 1 if n_classes == 2 else n_classes
    names = _names(document.get("feature_map") or {})
    features = checks.feature_names(names, document["n_features"])
    if len(document["trees"]) != document["n_trees"]:
        raise ValueError(f"it does not hold the {document['n_trees']} trees that it states")
    if document.get("library") == "sklearn" and any(len(row) < n_scores for row in document["trees"]):
        raise InputError(
            f"conifer's file of a random forest holds the leaves of only one of its {n_classes} "
            "classes. Give the scikit-learn model to tagforge.build, or export it with skl2onnx."
        )
    trees = [_tree(row[k], k, len(features)) for row in document["trees"] for k in range(n_scores)]
    base = checks.finite([float(document["init_predict"][k]) for k in range(n_scores)], "init_predict")
    norm = float(checks.finite(document.get("norm", 1), "norm"))
    comparison = document.get("splitting_convention", "<=")
    if comparison not in ("<", "<="):
        raise ValueError(f"its splitting_convention is {comparison!r}")

    def as_float(tree: FloatTree) -> FloatTree:
        threshold = tree.threshold.astype(np.float32)
        if comparison == "<=":
            threshold = np.nextafter(threshold, np.float32(np.inf))
        return replace(tree, threshold=threshold.astype(np.float64), value=tree.value * norm)

    forest = FloatForest(features, tuple(map(as_float, trees)), base * norm, n_classes > 1, named=bool(names))
    # conifer gives a random forest a base for each of two classes, and the leaves of the first.
    is_inverted = document.get("library") == "sklearn" and n_classes == len(document["init_predict"]) == 2
    forest = replace(forest, notes=(_INVERTED,) * is_inverted)
    config = document.get("config") or document.get("Config") or {}
    config = {key.lower().replace("_", ""): value for key, value in config.items() if value is not None}
    types = _precisions(config)
    if types is None:
        return replace(
            forest,
            notes=(*forest.notes, "The conifer file states no fixed-point types, so it is a float model."),
        )
    input_type, threshold_type, weight_type, score_type = types
    has_weights = any("weight" in tree for row in document["trees"] for tree in row)
    if has_weights and weight_type.to_values(weight_type.to_words(1.0)) != 1:
        raise InputError(
            f"conifer multiplies each input by a weight of 1, which {weight_type} cannot hold. "
            "Set weight_precision to a type such as ap_fixed<2,2>."
        )

    def in_words(tree: FloatTree) -> FloatTree:
        cut = threshold_type.to_values(threshold_type.to_words(tree.threshold))
        cut = np.ldexp(cut, input_type.frac)
        threshold = np.floor(cut) + 1 if comparison == "<=" else np.ceil(cut)
        return replace(tree, threshold=threshold, value=score_type.to_words(tree.value).astype(np.float64))

    fixed = _FixedForest(
        tuple(map(in_words, trees)),
        score_type.to_words(base).tolist(),
        int(score_type.to_words(norm)),
        input_type,
        score_type,
        str(config.get("backend", "cpp")).lower(),
    )
    notes = [*forest.notes, f"conifer's arithmetic is kept: inputs {input_type}, scores {score_type}."]
    if abs(score_type.to_values(fixed.norm) - norm) > 0.02 * abs(norm):
        notes.append(
            f"As in conifer, the score type turns norm {norm:g} into {score_type.to_values(fixed.norm):g}."
        )
    return QuantizedTagger(
        features,
        forest,
        (input_type,) * len(features),
        fixed.margins,
        fixed.append,
        bool(names),
        tuple(notes),
        {},
        score_type,
    )


def _names(feature_map: dict[str, int]) -> list[str]:
    names = sorted(feature_map, key=feature_map.__getitem__)
    if [feature_map[name] for name in names] != list(range(len(names))):
        raise ValueError("its feature_map does not number the features from 0")
    return [] if all(name in (f"f{k}", f"feat_{k}") for k, name in enumerate(names)) else names


def _precisions(config: dict[str, Any]) -> list[FixedType] | None:
    """The types of inputs, thresholds, weights and scores, or None if they are floating-point."""
    common = config.get("precision", "float")
    inputs = config.get("inputprecision", common)
    thresholds = config.get("thresholdprecision", inputs)
    spellings = [
        inputs,
        thresholds,
        config.get("weightprecision", thresholds),
        config.get("scoreprecision", common),
    ]
    floats = [spelling.strip() in ("float", "double") for spelling in spellings]
    if floats[0] and floats[1] and floats[3]:
        return None
    if floats[0] or floats[1] or floats[3]:
        raise InputError("its precisions mix floating and fixed point. Use one kind for inputs and scores.")
    spellings[2] = "ap_int<2>" if floats[2] else spellings[2]
    return [FixedType.parse(spelling, Overflow.WRAP) for spelling in spellings]


def _tree(saved: dict[str, Any], output: int, n_features: int) -> FloatTree:
    feature = checks.integers(saved["feature"])
    left = checks.integers(saved["children_left"])
    if ((feature != _CONIFER_LEAF) & (left == -1)).any():
        raise ValueError("a split has no children")
    left = np.where(feature == _CONIFER_LEAF, -1, left)
    nodes = checks.reachable_nodes(left, checks.integers(saved["children_right"]))
    splits = nodes[left[nodes] != -1]
    if "weight" in saved and len(splits):
        # From 1.8 on, conifer takes a split's feature from its weights.
        weights = np.array([saved["weight"][node] for node in splits], dtype=np.float64)
        if not (((weights != 0).sum(axis=1) == 1) & (weights.sum(axis=1) == 1)).all():
            raise InputError(
                "the model has oblique splits, which test a sum of features. Train with axis-aligned splits."
            )
        feature[splits] = weights.argmax(axis=1)
    return checks.ordered_tree(output, nodes, left, feature, saved["threshold"], saved["value"], n_features)


@dataclass(frozen=True)
class _FixedForest:
    """Thresholds are input words, with `<` going left; leaves, `base` and `norm` are score words."""

    trees: tuple[FloatTree, ...]
    base: list[int]
    norm: int
    input_type: FixedType
    score_type: FixedType
    backend: str

    def margins(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        score = self.score_type
        columns = np.ascontiguousarray(self.input_type.to_words(values).T)

        def cast(real: NDArray[np.float64]) -> NDArray[np.float64]:
            return score.to_values(score.to_words(real))

        margins = []
        for k, base in enumerate(self.base):
            leaves = [
                score.to_values(tree.value[tree.leaves(columns)]) for tree in self.trees if tree.output == k
            ]
            start = np.full(len(values), score.to_values(base))
            total = self._in_order(start, leaves, lambda a, b: cast(a + b))
            margins.append(cast(total * score.to_values(self.norm)))
        return np.stack(margins, axis=1)

    def _in_order(self, base: _T, terms: Sequence[_T], add: Callable[[_T, _T], _T]) -> _T:
        """The C++ emulator adds tree by tree, and the firmware in a balanced tree."""

        def balanced(part: Sequence[_T]) -> _T:
            half = 1 << (len(part) - 1).bit_length() >> 1
            return part[0] if len(part) == 1 else add(balanced(part[:half]), balanced(part[half:]))

        return reduce(add, terms, base) if self.backend == "cpp" or not terms else add(base, balanced(terms))

    def append(self, builder: Builder, dataset: Dataset | None) -> Scores:
        score = self.score_type
        with builder.part("inputs"):
            inputs = [
                _cast(builder, wire, port.type.frac, self.input_type)
                for wire, port in zip(builder.inputs, builder.ports, strict=True)
            ]
        ranges = [builder.ranges[wire] for wire in inputs]
        reached = (reachable_part(tree, tree.threshold, ranges) for tree in self.trees)
        trees = [integer_tree(tree, tree.value) for tree in reached]
        plans = [
            self._in_order(
                _Sum(Range(base, base), base, ()),
                [_Sum(tree.leaf_range, 0, (tree,)) for tree in trees if tree.output == k],
                self._add,
            )
            for k, base in enumerate(self.base)
        ]
        groups = [group for plan in plans for group in plan.groups()]
        grouped = [replace(tree, output=k) for k, group in enumerate(groups) for tree in group.trees]
        wires = iter(append_trees(builder, inputs, grouped, [group.base for group in groups]))

        def total(plan: _Sum) -> Wire:
            wire = total(plan.parts[0]) if plan.parts else next(wires)
            for part in plan.parts[1:]:
                wire = _cast(builder, builder.add(wire, total(part)), score.frac, score)
            return _cast(builder, wire, score.frac, score)

        with builder.part("forest"):
            sums = [total(plan) for plan in plans]
            if self.norm != 2.0**score.frac:
                norm = builder.constant(self.norm)
                sums = [_cast(builder, builder.multiply(wire, norm), 2 * score.frac, score) for wire in sums]
        return Scores(sums, score.frac, self._overflow_notes(plans))

    def _add(self, a: "_Sum", b: "_Sum") -> "_Sum":
        """One exact sum while no word can saturate. Wrapping once at the end equals wrapping at each step."""
        word = word_range(self.score_type.signed, self.score_type.bits, self.score_type.overflow)
        bounds = Range(a.bounds.low + b.bounds.low, a.bounds.high + b.bounds.high)
        if not (a.parts or b.parts) and (self.score_type.overflow is Overflow.WRAP or word.covers(bounds)):
            return _Sum(bounds, a.base + b.base, a.trees + b.trees)
        if self.backend not in ("cpp", "xilinxhls"):
            raise InputError(
                f"The forest's score can saturate, and the order in which conifer's {self.backend} back end "
                "adds is not supported. Widen score_precision."
            )
        return _Sum(word, 0, (), (*(a.parts or (a,)), b))

    def _overflow_notes(self, plans: Sequence["_Sum"]) -> tuple[str, ...]:
        if any(plan.parts for plan in plans):
            order = "one by one" if self.backend == "cpp" else "in a balanced tree"
            return (
                f"The score can saturate, so the trees are added {order}, as in conifer's {self.backend} "
                "back end. A wider score_precision gives a smaller and faster core.",
            )
        if not all(self.score_type.range.covers(plan.bounds) for plan in plans):
            return (
                f"The leaves can add up to more than {self.score_type}; such a sum wraps, as in conifer.",
            )
        return ()


@dataclass(frozen=True)
class _Sum:
    """Either `base` plus `trees` exactly, or `parts` added in turn in the score type."""

    bounds: Range
    base: int
    trees: tuple[Tree, ...]
    parts: tuple["_Sum", ...] = ()

    def groups(self) -> list["_Sum"]:
        return [group for part in self.parts for group in part.groups()] or [self]


def _cast(builder: Builder, wire: Wire, frac: int, to: FixedType) -> Wire:
    if frac == to.frac and word_range(to.signed, to.bits, to.overflow).covers(builder.ranges[wire]):
        return wire
    return builder.requantize(wire, frac - to.frac, to.signed, to.bits, to.rounding, to.overflow)
