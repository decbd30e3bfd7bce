"""Scores the cores of the jet benchmark, ours and the peers', on jets from a separate simulation.

Run it in the peers' environment, after run.py and ../builds.py. It writes results/fresh_sample.json.
"""

from alkaid.types import CombLogic

from benchmarks.folders import WORK
from benchmarks.frontier.peers import problem, records
from benchmarks.frontier.peers.sweeps import SWEEPS, TARGETS, groups
from benchmarks.results import store, stored
from tagforge import metrics
from tagforge.flow.build import SAMPLE
from tagforge.ir import storage
from tagforge.ir.model import words_on
from tagforge.tables import read_table


def peers(table, words):
    """Each peer's smallest design at each target."""
    for sweeps in groups(sweep for sweep in SWEEPS if sweep.table == "jets" and sweep.variant != "usual"):
        for target in TARGETS["jets"]:
            if point := records.best(records.points(sweeps), target)["fewest_luts"]:
                sweep = next(sweep for sweep in sweeps if point["design"].startswith(sweep.name))
                logic = CombLogic.load(problem.FOLDER / f"{point['design']}.json.gz")
                margins = logic.predict(table.signals(words, sweep.log_bits).astype(float), n_threads=1)
                yield point["design"], point, margins


def ours(words):
    for name, build in stored("frontier/builds").items():
        if build["table"] == "jets":
            model = storage.load(WORK / "frontier" / name / "model.json")
            yield name, build, model.to_values(model.evaluate(words))


def main():
    table = problem.load("jets")
    fresh = read_table(SAMPLE, [port.name for port in table.ports])
    words = words_on(table.ports, fresh.values)
    cores = {
        name: {key: core[key] for key in ("lut", "latency_cycles", "test_auc")}
        | {"fresh_auc": metrics.auc(margins, fresh.labels, fresh.weights)}
        for name, core, margins in (*ours(words), *peers(table, words))
    }
    store("frontier/fresh_sample", "bundled_sample", {"rows": len(fresh), "cores": cores}, "emulators")


if __name__ == "__main__":
    main()
