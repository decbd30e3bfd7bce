"""Taggers and a table that are small enough to build in seconds."""

import numpy as np
import pandas as pd

from tagforge.frontends import save_float_model
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.graph.chain import Chain, FloatLayer

FEATURES = ("tau1_b1", "tau2_b1", "mass")


def small_table(rows=3000, seed=0):
    rng = np.random.default_rng(seed)
    label = 2 * rng.integers(2, size=rows)
    tau1 = rng.uniform(0.05, 0.6, rows)
    ratio = np.clip(rng.normal(0.7 - 0.15 * label, 0.15), 0.02, 1)
    mass = np.abs(rng.normal(80 + 10 * label, 30)) + 1
    columns = dict(zip(FEATURES, (tau1, tau1 * ratio, mass), strict=True))
    return pd.DataFrame({**columns, "label": label, "weight": rng.uniform(0.5, 1.5, rows)})


def small_booster(table, rounds=4, depth=3):
    import xgboost

    rows = xgboost.DMatrix(table[list(FEATURES)], table["label"] > 0, nthread=1)
    return xgboost.train({"objective": "binary:logistic", "max_depth": depth, "nthread": 1}, rows, rounds)


def write_small_taggers(folder):
    """jets.parquet, forest.json and network.json."""
    table = small_table()
    table.to_parquet(folder / "jets.parquet")
    small_booster(table).save_model(folder / "forest.json")
    hidden = FloatLayer(np.array([[5.0, -2.5], [-9.0, 4.5], [0.0, -1 / 128]]), np.array([0.3, 0.9]), True)
    last = FloatLayer(np.array([[1.5], [-1.25]]), np.array([-0.4]), False)
    save_float_model(FloatNetwork.of(Chain(FEATURES, (hidden, last))), folder / "network.json")
