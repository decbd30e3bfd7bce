"""The jets that the benchmarks of the constituent cores share, split as `tagforge build` splits them."""

import json
from dataclasses import replace

import numpy as np

from benchmarks.folders import WORK
from benchmarks.results import store
from tagforge.circuits.slots import Slots
from tagforge.dataset import JET_FEATURES
from tagforge.flow.build.unseen import HELD_OUT
from tagforge.jets.feature_set import FeatureSet
from tagforge.jets.readers import read_jets
from tagforge.jets.slot_tables import read_slots
from tagforge.metrics import roc
from tagforge.training import ensemble
from tagforge.training.examples import Examples

FOLDER = WORK / "constituents"
_RESAMPLINGS = 100


def split(table):
    """Training and validation rows."""
    return table.split(HELD_OUT, 0)


def exact_features(path):
    """τ on exclusive kT axes, mass and pT, from all constituents, with the weights that a build gives."""
    chunks = [FeatureSet().compute(jets.constituents) for jets in read_jets(path)]
    values = np.column_stack([np.concatenate([chunk[name] for chunk in chunks]) for name in JET_FEATURES])
    return replace(read_slots(path, Slots(2)), features=JET_FEATURES, values=values)


def fit_networks(signals, train):
    """The networks of a recipe's ensemble, as a function of signals (rows × features)."""
    names = tuple(map(str, range(signals.shape[1])))
    rows = Examples.of(replace(train, values=signals), 1)
    networks = ensemble.fit_networks(names, 4, rows, np.random.default_rng(0))
    return lambda rows: np.mean([network.margins(rows)[:, 0] for network in networks], axis=0)


def auc(scores, table, counts=1):
    return roc(scores, table.labels > 0, table.weights * counts).auc


def power(scores, table):
    """Errors come from resampling the jets."""
    curve = roc(scores, table.labels > 0, table.weights)
    draws = np.random.default_rng(0).poisson(1, (_RESAMPLINGS, len(table)))
    aucs = np.array([auc(scores, table, counts) for counts in draws])
    figures = {
        "auc": curve.auc,
        "auc_error": aucs.std(),
        "rejection_at_50": 1 / curve.background_at(0.5),
        "signal_at_1_percent": curve.signal_at(0.01),
    }
    return {name: round(float(value), 4) for name, value in figures.items()}


def record(section, content, origin="test jets"):
    store("constituents/cores", section, content, origin)
    print(section, json.dumps(content), flush=True)
