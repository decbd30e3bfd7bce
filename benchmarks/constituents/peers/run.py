"""Trains and counts the peers of the seed, and stores them in results/peers.json.

    python -m benchmarks.constituents.peers.run TRAIN.parquet TEST.parquet

Run it again to resume. To start afresh, as other jets need, delete benchmarks/work/constituent_peers.
"""

import argparse
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path

import numpy as np
from alkaid.types import CombLogic

from benchmarks.constituents.data import auc, power
from benchmarks.constituents.peers import network as networks
from benchmarks.constituents.peers.inputs import LOGARITHMS, Jets, port_words
from benchmarks.constituents.peers.logic import emulate, to_logic
from benchmarks.constituents.peers.sweeps import SWEEPS, Sweep
from benchmarks.folders import WORK
from benchmarks.frontier.choice import front, reaches
from benchmarks.frontier.peers.problem import save_arrays
from benchmarks.frontier.peers.synthesis import estimated_lut, measure
from benchmarks.measuring import Journal, timed
from benchmarks.results import store
from tagforge.taggers.recipes import load_recipe

FOLDER = WORK / "constituent_peers"
BUDGET = load_recipe("xgent_l1").build_options["max_luts"]
# Wires are sized by so many training rows, and wrap beyond.
_CALIBRATION_ROWS = 16_384
# Near that size, a checkpoint's rough count exceeds alkaid's by less than this factor.
_MOST_OVERCOUNT = {"hgq_lut": 1.2, "deep_sets": 1.8, "jedi_linear": 1.8}
# What the seed reaches on the same jets.
AUCS = [0.790]
_model = cache(networks.network)


def trained(sweep: Sweep, jets: Jets) -> dict:
    """Every checkpoint, with its size and its AUCs as Keras gives them."""

    def points() -> Iterator[dict]:
        model = _model(sweep)
        scores = networks.scorer(sweep, model)
        for k, _ in enumerate(networks.checkpoints(sweep, model, jets.lesson)):
            weights = {f"weight{at}": weight for at, weight in enumerate(model.get_weights())}
            save_arrays(FOLDER / f"{sweep.name}-{k}.npz", weights)
            aucs = {
                f"{part}_auc": round(auc(scores(fields), jets.tables[part]), 4)
                for part, fields in jets.held_out.items()
            }
            yield {"design": f"{sweep.name}-{k}", "lut": networks.rough_luts(sweep, model)} | aucs

    checkpoints, cpu_s = timed(list, points())
    return {"cpu_s": round(cpu_s), "checkpoints": checkpoints}


def compiled(sweep: Sweep, design: str, jets: Jets) -> dict:
    """The AUCs are those of alkaid's emulator."""
    model = _model(sweep)
    model.set_weights(list(np.load(FOLDER / f"{design}.npz").values()))
    networks.size_wires(model, networks.signals(sweep, jets.lesson, slice(_CALIBRATION_ROWS)))
    logic = to_logic(sweep, model)
    logic.save(FOLDER / f"{design}.json.gz")
    validation, test = jets.tables["validation"], jets.tables["test"]
    tested = power(emulate(logic, port_words(test)), test)
    return {
        "design": design,
        "lut": estimated_lut(logic),
        "lut_with_free_logarithms": estimated_lut(to_logic(sweep, model, LOGARITHMS)),
        "validation_auc": round(auc(emulate(logic, port_words(validation)), validation), 4),
        "test_auc": tested["auc"],
        "rejection_at_50": tested["rejection_at_50"],
    }


def mapped(design: str, jets: Jets) -> dict:
    return measure(CombLogic.load(FOLDER / f"{design}.json.gz"), port_words(jets.tables["test"]))


def entry(sweeps: list[Sweep], aucs: list[float], jets: Jets, journal: Journal, largest: int) -> dict:
    """The best design `within` our seed's LUTs, the smallest `reaching` each AUC, and the `best` of all."""
    runs = {sweep: journal.once(sweep.name, trained, sweep, jets) for sweep in sweeps}
    sweep_of = {point["design"]: sweep for sweep, run in runs.items() for point in run["checkpoints"]}
    points = front(point for run in runs.values() for point in run["checkpoints"])

    def first(points: Iterable[dict], serves: Callable[[dict], bool]) -> dict | None:
        names = (point["design"] for point in points)
        design = next(filter(serves, (journal.once(n, compiled, sweep_of[n], n, jets) for n in names)), None)
        if not design or (design["lut"] > largest and f"{design['design']} mapped" not in journal.done):
            return design
        figures = journal.once(f"{design['design']} mapped", mapped, design["design"], jets)
        return design | figures | {"lut": min(design["lut"], figures["yosys_lut"])}

    def reaching(wanted: float) -> dict:
        serves = partial(reaches, test_auc=wanted)
        return {"auc": wanted, "design": first(filter(serves, points), serves)}

    small = [point for point in reversed(points) if point["lut"] <= _MOST_OVERCOUNT[sweeps[0].peer] * BUDGET]
    return {
        "budget": BUDGET,
        "within": first(small, lambda design: design["lut"] <= BUDGET),
        "reaching": [*map(reaching, aucs)],
        "best": first(points[-1:], bool),
        "sweeps": [{"name": sweep.name} | asdict(sweep) | run for sweep, run in runs.items()],
        "jets": {part: len(table) for part, table in jets.tables.items()},
        "versions": {name: version(name) for name in ("hgq2", "alkaid", "keras", "jax", "pyosys")},
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs=2, type=Path, metavar="JETS")
    slow = "Yosys, which gives the cycles, takes minutes on each design"
    parser.add_argument("--map-up-to", type=int, default=12_000, metavar="LUTS", help=slow)
    arguments = parser.parse_args()
    jets, journal = Jets(*arguments.paths, FOLDER), Journal(FOLDER / "journal.jsonl")
    for peer in dict.fromkeys(sweep.peer for sweep in SWEEPS):
        figures = entry(
            [sweep for sweep in SWEEPS if sweep.peer == peer], AUCS, jets, journal, arguments.map_up_to
        )
        origin = "the lower of alkaid's estimate and Yosys, timed by tagforge's delay model"
        store("constituents/peers", peer, figures, origin)


if __name__ == "__main__":
    main()
