"""The models on which the emulators are timed, and the jets that they are given."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import xgboost as xgb

from benchmarks.folders import BENCHMARKS, TABLES, WORK
from tagforge.dataset import JET_FEATURES
from tagforge.frontends import load_tagger
from tagforge.ir import storage
from tagforge.ir.builder import Builder, scores
from tagforge.ir.model import Model, Port
from tagforge.tables import read_table
from tagforge.taggers.as_is import convert
from tagforge.taggers.ports import DEFAULT_TYPES

CORE = BENCHMARKS / "speed/distilled_core.json"
FOLDER = WORK / "emulator"
PORTS = tuple(Port(name, DEFAULT_TYPES[name]) for name in JET_FEATURES)
NETWORK_WIDTHS, ACTIVATION_BITS, WEIGHT_FRAC = (64, 32, 1), 8, 5


@dataclass(frozen=True)
class Case:
    name: str
    model: Model
    booster_file: Path | None = None


def on_the_grid(values, ports=PORTS):
    """So that tools without ports see the same numbers."""
    columns = [port.type.to_values(port.type.to_words(values[:, k])) for k, port in enumerate(ports)]
    return np.stack(columns, axis=1).astype(np.float32)


def jets(rows):
    values = on_the_grid(read_table(TABLES["jets"] / "test.parquet", JET_FEATURES).values)
    return values[np.arange(rows) % len(values)]


def booster_file(name):
    rounds, depth, by_prongs = {"small_forest": (40, 4, False), "paper_forest": (500, 7, True)}[name]
    path = FOLDER / f"{name}.json"
    if not path.exists():
        table = read_table(TABLES["jets"] / "train.parquet", JET_FEATURES).split(0.2, seed=0)[1]
        labels = np.maximum(table.labels - 1, 0) if by_prongs else table.labels > 0
        goal = (
            {"objective": "multi:softprob", "num_class": 4} if by_prongs else {"objective": "binary:logistic"}
        )
        rows = xgb.DMatrix(on_the_grid(table.values), labels, feature_names=list(JET_FEATURES))
        FOLDER.mkdir(parents=True, exist_ok=True)
        xgb.train({"max_depth": depth, "eta": 0.1, "nthread": 1, **goal}, rows, rounds).save_model(path)
    return path


def _forest(name):
    path = booster_file(name)
    return Case(name, convert(load_tagger(path), PORTS, name), path)


def small_forest():
    return _forest("small_forest")


def paper_forest():
    return _forest("paper_forest")


def network():
    """Random 6-bit weights, of which half are 0. Speed depends on nothing else about them."""
    rng, builder = np.random.default_rng(0), Builder(PORTS)
    wires = [builder.requantize(k, port.type.bits - 8, False, 8) for k, port in enumerate(PORTS)]
    for width in NETWORK_WIDTHS:
        shape = (width, len(wires))
        sums = builder.dense(wires, rng.integers(-31, 32, shape) * (rng.random(shape) < 0.5), [0] * width)
        wires = [builder.requantize(wire, WEIGHT_FRAC, False, ACTIVATION_BITS) for wire in sums]
    return Case("network", builder.finish("network", scores(sums, WEIGHT_FRAC)))


def distilled_core():
    return Case("distilled_core", storage.load(CORE))


CASES = {make.__name__: make for make in (distilled_core, small_forest, network, paper_forest)}
