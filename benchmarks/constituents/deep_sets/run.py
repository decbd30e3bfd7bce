"""The peer of the constituent cores: Deep Sets networks, quantized by HGQ2 and compiled by alkaid.

In the peers' environment (benchmarks/README.md):

    python -m benchmarks.constituents.deep_sets.run TRAIN.parquet TEST.parquet

They are helped by logarithms of pT and ΔR whose LUTs are not counted, soft labels from networks that see
the exact τ, jets turned about their axis, a float start, and weights and word lengths of their own in each
slot. Most also get our distances to the hardest constituents, whose LUTs are counted.

Run it again to resume. To start afresh, as other jets need, delete benchmarks/work/deep_sets.
"""

import argparse
import json
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np
from alkaid.types import CombLogic

from benchmarks.constituents.data import auc, power
from benchmarks.constituents.deep_sets import network as networks
from benchmarks.constituents.deep_sets.inputs import HELPS, Jets, fields_of, port_words
from benchmarks.constituents.deep_sets.logic import emulate, to_logic
from benchmarks.constituents.deep_sets.trials import FRONT, SHAPES, SWEEPS, Shape, Sweep
from benchmarks.folders import WORK
from benchmarks.frontier.peers.synthesis import measure
from benchmarks.measuring import cpu_seconds
from benchmarks.results import save_json, store

FOLDER = WORK / "deep_sets"


def once(name: str, job: Callable[[], dict]) -> dict:
    """The job's figures and CPU time, from an earlier run if one finished it."""
    path = FOLDER / f"{name}.json"
    if not path.exists():
        start = cpu_seconds()
        save_json(path, job() | {"cpu_s": round(cpu_seconds() - start)})
        print(name, json.dumps(json.loads(path.read_text())), flush=True)
    return json.loads(path.read_text())


def weights_path(name: str) -> Path:
    return FOLDER / f"{name}.weights.h5"


def float_trial(shape: Shape, jets: Jets) -> dict:
    def job():
        model = networks.train_float(shape, jets.lesson)
        model.save_weights(weights_path(shape.name))
        scores = networks.scorer(shape, model)(jets.validation)
        return {"settings": asdict(shape), "validation_auc": round(auc(scores, jets.tables["validation"]), 4)}

    return {"name": shape.name} | once(shape.name, job)


def float_network(shape: Shape):
    model = networks.network(shape)
    model.load_weights(weights_path(shape.name))
    return model


def sweep_trial(sweep: Sweep, jets: Jets) -> dict:
    def job():
        checkpoints, scores = [], None
        start = float_network(sweep.shape) if sweep.shape.steps else None
        for k, model in enumerate(networks.train_quantized(sweep, start, jets.lesson)):
            model.save_weights(weights_path(f"{sweep.name}-{k}"))
            scores = scores or networks.scorer(sweep.shape, model)
            area = auc(scores(jets.validation), jets.tables["validation"])
            checkpoints.append({"ebops": networks.ebops(model), "validation_auc": round(area, 4)})
        return {"settings": asdict(sweep) | {"shape": sweep.shape.name}, "checkpoints": checkpoints}

    float_auc = float_trial(sweep.shape, jets)["validation_auc"] if sweep.shape.steps else None
    return {"name": sweep.name, "shape": asdict(sweep.shape), "float_validation_auc": float_auc} | once(
        sweep.name, job
    )


def float_test(shape: Shape, jets: Jets) -> dict:
    def job():
        test = jets.tables["test"]
        return power(networks.scorer(shape, float_network(shape))(fields_of(port_words(test))), test)

    validation_auc = float_trial(shape, jets)["validation_auc"]
    return {"shape": shape.name, "validation_auc": validation_auc} | once(f"{shape.name}-test", job)


def core(sweep: Sweep, checkpoint: int, mapped: bool, jets: Jets) -> dict:
    """The AUCs are those of alkaid's emulator."""
    name = f"{sweep.name}-{checkpoint}"
    path = FOLDER / f"{name}.json.gz"

    def compile_():
        model = networks.network(sweep.quantized_shape, sweep)
        model.load_weights(weights_path(name))
        logic = to_logic(sweep.shape, model, jets.lesson)
        logic.save(path)
        validation, test = jets.tables["validation"], jets.tables["test"]
        scores = emulate(logic, port_words(validation))
        in_keras = networks.scorer(sweep.shape, model)(jets.validation)
        figures = {
            "validation_auc": round(auc(scores, validation), 4),
            "share_equal_to_keras": round(float(np.mean(scores == in_keras)), 4),
            "alkaid_estimate_lut": round(logic.cost),
        }
        return figures | power(emulate(logic, port_words(test)), test)

    point = {"sweep": sweep.name, "checkpoint": checkpoint, "all_logic_counted": not sweep.shape.reads_helps}
    point |= once(name, compile_)
    if not mapped:
        return point | {"origin": "estimate", "yosys_lut": None, "rtl_sim": "not run"}
    figures = once(f"{name}-yosys", lambda: measure(CombLogic.load(path), port_words(jets.tables["test"])))
    return (
        point
        | {"origin": "yosys", "rtl_sim": "passed"}
        | figures
        | {"cpu_s": point["cpu_s"] + figures["cpu_s"]}
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs=2, type=Path, metavar="JETS")
    jets = Jets(*parser.parse_args().paths, FOLDER)
    lesson = once("lesson", lambda: {"rows": len(jets.lesson["targets"])})
    shapes = [float_trial(shape, jets) for shape in SHAPES]
    sweeps = [sweep_trial(sweep, jets) for sweep in SWEEPS]
    best = max(SHAPES, key=lambda shape: float_trial(shape, jets)["validation_auc"])
    front = [core(*point, jets) for point in FRONT]
    steps = {"lesson": [lesson], "shapes": shapes, "sweeps": sweeps, "front": front}
    results = {
        "deep_sets_uncounted_ports": HELPS,
        "deep_sets_versions": {name: version(name) for name in ("hgq2", "alkaid", "keras", "jax", "pyosys")},
        "deep_sets_cpu_s": {name: sum(each["cpu_s"] for each in done) for name, done in steps.items()},
        "deep_sets_float": float_test(best, jets),
        "deep_sets_front": front,
        "deep_sets_shapes": shapes,
        "deep_sets_sweeps": sweeps,
    }
    store("constituents/deep_sets", "sweep", results, "yosys and alkaid")


if __name__ == "__main__":
    main()
