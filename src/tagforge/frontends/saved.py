"""tagforge's own file for a trained float tagger: JSON, with every number exact."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from tagforge.errors import InputError
from tagforge.frontends import checks
from tagforge.frontends.saved_graph import (
    graph_document,
    read_decorrelation,
    read_graph,
    read_trees,
    trees_document,
)
from tagforge.system.files import atomic_output
from tagforge.taggers.floats import FloatEnsemble, FloatForest, FloatModel, FloatNetwork
from tagforge.taggers.graph.chain import Chain, FloatLayer
from tagforge.taggers.selection import BALANCES, KINEMATICS, Selection
from tagforge.taggers.stages import behind

FORMAT_KEY = "tagforge_float_model"
# Format 1 held a network as a chain of layers. Format 2 named a stage by its settings, under this key of the
# jet definition.
FORMAT, _STAGE_SETTINGS = 3, "constituents"


def save_float_model(model: FloatModel, path: Path) -> None:
    with atomic_output(Path(path), is_saved_float_model) as scratch:
        scratch.write_text(float_model_text(model), encoding="utf-8")


def float_model_text(model: FloatModel) -> str:
    return json.dumps(_document(model), separators=(",", ":")) + "\n"


def _document(model: FloatModel) -> dict[str, Any]:
    document: dict[str, Any] = {
        FORMAT_KEY: FORMAT,
        "features": model.features,
        "named": model.named,
        "is_classifier": model.is_classifier,
        "jet_definition": dict(model.jet_definition),
    }
    if model.selection != Selection():
        ends = {name: getattr(model.selection, name) for name in KINEMATICS}
        document["selection"] = asdict(model.selection) | {
            name: [low, None if high == np.inf else high] for name, (low, high) in ends.items()
        }
    if model.p_min is not None:
        document["p_min"] = model.p_min
    if isinstance(model, FloatEnsemble):
        document["shares"], document["members"] = model.shares, list(map(_document, model.members))
    elif isinstance(model, FloatForest):
        if model.precision is np.float64:
            document["double_precision"] = True
        document["base"] = model.base.tolist()
        document["trees"] = trees_document(model.trees)
    else:
        document["graph"] = graph_document(model.graph)
    return document


def is_saved_float_model(path: Path) -> bool:
    with path.open("rb") as file:
        return f'"{FORMAT_KEY}"'.encode() in file.read(64)


def read_saved(document: dict[str, Any]) -> FloatModel:
    if document[FORMAT_KEY] not in range(1, FORMAT + 1):
        raise InputError(f"it has format {document[FORMAT_KEY]!r}, not {FORMAT}. Upgrade tagforge.")
    model = _model(document)
    return _behind_named_stage(model) if _STAGE_SETTINGS in model.jet_definition else model


def _behind_named_stage(model: FloatModel) -> FloatModel:
    from tagforge.circuits.constituents.features import feature_extractor
    from tagforge.circuits.constituents.settings import ConstituentSettings
    from tagforge.system.options import validated

    definition = dict(model.jet_definition)
    settings = validated(ConstituentSettings, json.loads(definition.pop(_STAGE_SETTINGS)), _STAGE_SETTINGS)
    stage = feature_extractor(settings)
    if not {output.name for output in stage.outputs}.issuperset(model.features):
        raise ValueError("it reads a feature that its stage does not compute")
    return behind(stage, replace(model, jet_definition=definition))


def _model(document: dict[str, Any]) -> FloatModel:
    features = checks.feature_names(document["features"], len(document["features"]))
    common: dict[str, Any] = {
        "is_classifier": bool(document["is_classifier"]),
        "jet_definition": {key: str(value) for key, value in document["jet_definition"].items()},
        "named": bool(document["named"]),
        "selection": _selection(document["selection"]) if "selection" in document else Selection(),
        "p_min": float(document["p_min"]) if "p_min" in document else None,
    }
    if "members" in document:
        shares = tuple(checks.finite(document["shares"], "the shares").ravel().tolist())
        members = tuple(_member(member, features) for member in document["members"])
        if len(shares) != len(members) or len({member.n_scores for member in members}) != 1:
            raise ValueError("its members do not fit each other")
        return _deciding(FloatEnsemble(features, members, shares, **common))
    if "trees" in document:
        base = checks.finite(document["base"], "the base scores").ravel()
        checks.count(len(base), "outputs", checks.MAX_SCORES)
        trees = read_trees(document["trees"], len(features), len(base))
        common["precision"] = np.float64 if document.get("double_precision") else np.float32
        return _deciding(FloatForest(features, trees, base, **common))
    graph = _chain(document, features).graph() if document[FORMAT_KEY] == 1 else read_graph(document["graph"])
    if graph.n_inputs != len(features):
        raise ValueError("its graph does not fit its features")
    return _deciding(FloatNetwork(features, graph, **common))


def _chain(document: dict[str, Any], features: tuple[str, ...]) -> Chain:
    floors = {name: float(floor) for name, floor in document["log_floors"].items()}
    if not all(name in features and 0 < floor < np.inf for name, floor in floors.items()):
        raise ValueError("a logarithm has no feature or no positive floor")
    layers, width, binned = [], len(features), None
    if "decorrelation" in document:
        if floors or features[-2:] != KINEMATICS:
            raise ValueError("a decorrelation takes no logarithms, and mass and pt as the last features")
        width -= len(KINEMATICS)
        binned = read_decorrelation(document["decorrelation"])
        if binned.means.shape[1] != width:
            raise ValueError("its decorrelation does not fit its bins and features")
    for layer in document["layers"]:
        weights, biases = (checks.finite(layer[key], f"the {key}") for key in ("weights", "biases"))
        ceiling = np.inf if layer["ceiling"] is None else float(layer["ceiling"])
        if biases.ndim != 1 or not len(biases) or weights.shape != (width, len(biases)) or not ceiling >= 0:
            raise ValueError("its layers do not fit each other")
        layers.append(FloatLayer(weights, biases, bool(layer["relu"]), ceiling))
        width = len(biases)
    if not layers:
        raise ValueError("it has no layers")
    return Chain(features, tuple(layers), floors, binned)


def _member(document: dict[str, Any], features: tuple[str, ...]) -> FloatForest | FloatNetwork:
    member = None if "members" in document else _model(document)
    if not isinstance(member, FloatForest | FloatNetwork) or member.features != features:
        raise ValueError("a member is an ensemble itself, or has other features")
    return member


def _deciding(model: FloatModel) -> FloatModel:
    if model.p_min is not None and not (0 <= model.p_min < 1 and model.n_scores == 4):
        raise ValueError("its p_min is no probability, or it has not four scores")
    return model


def _selection(saved: dict[str, Any]) -> Selection:
    labels = saved["signal_labels"]
    mass, pt = (
        (float(low), np.inf if high is None else float(high)) for low, high in (saved["mass"], saved["pt"])
    )
    if saved["balance"] not in BALANCES or not (mass[0] < mass[1] and pt[0] < pt[1]):
        raise ValueError("its selection has an unknown balance or an empty window")
    labels = None if labels is None else tuple(map(int, labels))
    learnt_from = tuple(checks.integers(saved.get("learnt_from", [])).tolist())
    return Selection(labels, mass, pt, saved["balance"], learnt_from)
