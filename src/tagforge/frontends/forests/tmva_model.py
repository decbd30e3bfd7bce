"""The XML weight file of a TMVA BDT. It tests `value >= cut` in single precision."""

import re
from collections.abc import Callable
from functools import cache
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.frontends.forests.trees import Split, Trees, before_scaling, class_note
from tagforge.taggers.floats import FloatForest

_REGRESSION_TREES = "1"


def looks_like_tmva(data: bytes) -> bool:
    return re.match(rb"(\xef\xbb\xbf)?\s*<", data) is not None and b"<MethodSetup" in data[:4096]


def read_tmva(data: bytes) -> FloatForest:
    try:
        # From the root element on: some writers indent the declaration, and no entity is ever defined.
        setup = ElementTree.fromstring(data[data.index(b"<MethodSetup") :].decode(errors="replace"))
    except ElementTree.ParseError as error:
        raise ValueError(str(error)) from None
    options = {each.attrib["name"]: (each.text or "").strip() for each in setup.iterfind("Options/Option")}
    task = next((each.get("value") for each in setup.iterfind("*/Info[@name='AnalysisType']")), None)
    boosting = options.get("BoostType", "AdaBoostR2" if task == "Regression" else "AdaBoost")
    _require_supported(setup, boosting)
    variables = sorted(setup.iterfind("Variables/Variable"), key=lambda each: int(each.attrib["VarIndex"]))
    features = checks.feature_names(
        [each.get("Label") or each.attrib["Expression"] for each in variables], len(variables)
    )
    (weights,) = setup.findall("Weights")
    saved = weights.findall("BinaryTree")
    if not 0 < len(saved) == int(weights.attrib["NTrees"]):
        raise ValueError("it does not hold the trees that it states")
    boost_weights = np.array([float(tree.attrib["boostWeight"]) for tree in saved])
    classes = [each.attrib["Name"] for each in setup.iterfind("Classes/Class")]
    base = np.zeros(checks.count(len(classes), "classes", checks.MAX_SCORES) if task == "Multiclass" else 1)
    notes = [class_note(classes, len(base))] if task == "Multiclass" else []
    if boosting == "Grad":
        scales = np.ones(len(saved))
        if task == "Regression":
            base += boost_weights[0]
        elif task != "Multiclass":
            notes.append("The score x is the sum of the trees. TMVA's response is tanh(x).")
    else:
        scales = boost_weights if _is_on(options, "UseWeightedTrees") else np.ones(len(saved))
        scales = scales / scales.sum()
    if weights.get("AnalysisType", weights.get("TreeType")) == _REGRESSION_TREES:
        leaf = "res"
    else:
        leaf = "nType" if _is_on(options, "UseYesNoLeaf") and boosting != "RealAdaBoost" else "purity"
    trees, unscaled = Trees(len(features)), _unscaling(setup)

    def read(node: Element) -> Split | float:
        if int(node.attrib["nType"]):
            return float(np.float32(node.attrib[leaf])) * scale
        sides = {child.attrib["pos"]: child for child in node}
        feature, order = int(node.attrib["IVar"]), "lr" if int(node.attrib["cType"]) else "rl"
        return Split(
            feature,
            [unscaled(feature, float(np.float32(node.attrib["Cut"])))],
            *(sides[side] for side in order),
        )

    for k, tree in enumerate(saved):
        scale = scales[k]
        trees.add(tree[0], read, k % len(base))
    return FloatForest(
        features,
        tuple(trees.trees),
        checks.finite(base, "the weights"),
        task != "Regression",
        notes=tuple(notes),
    )


def _is_on(options: dict[str, str], name: str) -> bool:
    return options.get(name, "True").lower() in ("true", "t", "1", "ktrue")


def _require_supported(setup: Element, boosting: str) -> None:
    method = setup.attrib["Method"].partition("::")[0]
    if method != "BDT":
        raise InputError(f"this is TMVA's method {method:.40}. Give the weight file of a BDT.")
    names = [each.attrib["Name"] for each in setup.iterfind("Transformations/Transform")]
    preselects = any(
        re.fullmatch(r"Preselection(Low|High)(Bkg|Sig)Var\d+", name) and value != "0"
        for weights in setup.iterfind("Weights")
        for name, value in weights.items()
    )
    causes = {
        f"the transformations {', '.join(names):.80} (use VarTransform=None or N)": names
        not in ([], ["Normalize"]),
        "cuts on sums of variables (use !UseFisherCuts)": any(
            node.get("NCoef", "0") != "0" for node in setup.iter("Node")
        ),
        "cuts before its trees (use !DoPreselection)": preselects,
        "a median over its trees (use BoostType=Grad)": boosting == "AdaBoostR2",
        "a normalised target (use VarTransform=None)": setup.find("Transformations//Input[@Type='Target']")
        is not None,
    }
    if found := [cause for cause, applies in causes.items() if applies]:
        raise InputError(f"this TMVA BDT has {' and '.join(found)}. Train it again as shown.")


def _unscaling(setup: Element) -> Callable[[int, float], float]:
    """`Normalize` takes each variable's range, over all classes, to [-1, 1]. The cuts can undo that."""
    transform = setup.find("Transformations/Transform")
    if transform is None:
        return lambda _, cut: cut
    labels = [each.attrib["Label"] for each in setup.iterfind("Variables/Variable")]
    chosen = [each.attrib["Label"] for each in transform.iterfind("Selection/Input/Input")] or labels
    ranges = dict(zip(chosen, transform.findall("Class")[-1].iterfind("Ranges/Range"), strict=True))

    @cache
    def unscaled(feature: int, cut: float) -> float:
        if labels[feature] not in ranges:
            return cut
        low, high = (np.float32(ranges[labels[feature]].attrib[end]) for end in ("Min", "Max"))
        scale = np.float32(1 / float(high - low))
        return before_scaling(cut, lambda value: (value - low) * scale * 2 - 1)

    return unscaled
