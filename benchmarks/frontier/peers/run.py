"""Trains and measures the peers, and writes results/peers.json. Run it again to resume."""

import argparse
import os
import subprocess
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager

from alkaid.types import CombLogic

from benchmarks.folders import TABLES
from benchmarks.frontier import landsat
from benchmarks.frontier.peers import fronts, problem, records, synthesis
from benchmarks.frontier.peers.sweeps import SWEEPS, TARGETS, Sweep, groups
from benchmarks.results import save_json
from tagforge.ir import storage

Design = tuple[Sweep, dict]
_RUNNERS_UP = 2
_ESTIMATE_ERROR = 0.1


class Run:
    """A step that fails is reported, and the others go on."""

    def __init__(self, tagforge_python: str) -> None:
        self.tagforge_python = tagforge_python
        self.failed: set[str] = set()

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        print(f"[{sum(os.times()[:4]) / 60:5.1f} CPU-minutes] {title}", flush=True)
        try:
            yield
        except Exception:
            traceback.print_exc()
            self.failed.add(title)

    def train(self, sweep: Sweep) -> None:
        if records.front(sweep):
            return
        with self.step(f"Training {sweep.name}"):
            if not (TABLES[sweep.table] / "test.parquet").exists() and sweep.table == "landsat":
                landsat.fetch()
            if sweep.variant == "usual":
                script = f"{__package__}.usual_route"
                environment = os.environ | {"KERAS_BACKEND": "tensorflow"}
                subprocess.run([self.tagforge_python, "-m", script, sweep.name], env=environment, check=True)
            else:
                fronts.train(sweep)

    def measure(self, sweep: Sweep, design: dict, adder_inputs: int = 2) -> None:
        path = records.points_folder(sweep) / f"{design['name']}-{adder_inputs}.json"
        title = f"Measuring {sweep.name} {path.stem}"
        if path.exists() or title in self.failed:
            return
        with self.step(title):
            table = problem.load(sweep.table)
            point = {"design": f"{sweep.name}/{design['name']}", "settings": design["settings"]}
            if sweep.variant == "usual":
                figures = synthesis.measure_model(
                    storage.load(sweep.folder / f"{design['name']}.json"), table
                )
            else:
                logic = CombLogic.load(sweep.folder / f"{design['name']}.json.gz")
                if adder_inputs == 3:
                    logic = synthesis.with_three_input_adders(logic)
                figures = synthesis.Core(logic, table, sweep.log_bits).measure()
                point["settings"] = design["settings"] | {"adder_inputs": adder_inputs}
            aucs = {key: design[key] for key in ("validation_auc", "test_auc")}
            save_json(path, point | aucs | figures)
            print(f"    estimated {design['estimated_lut']} LUTs:", aucs | figures, flush=True)

    def measure_favourites(self, sweeps: list[Sweep]) -> None:
        for sweep in sweeps:
            self.train(sweep)
        for _, designs in _contenders(sweeps):
            self.measure(*designs[0])
            self.measure(*min(designs, key=lambda design: design[1].get("estimated_stages", 0)))

    def measure_runners_up(self, sweeps: list[Sweep]) -> None:
        """Those that the estimates cannot rule out, then the winner with three-input adders."""
        for target, designs in _contenders(sweeps):
            if fastest := records.best(records.points(sweeps), target)["shortest_latency"]:
                by_stages = sorted(designs, key=lambda design: design[1]["estimated_stages"])
                for sweep, design in by_stages[1 : 1 + _RUNNERS_UP]:
                    if design["estimated_stages"] + 1 < fastest["latency_cycles"]:
                        self.measure(sweep, design)
            limit = designs[0][1]["estimated_lut"] * (1 + _ESTIMATE_ERROR)
            for sweep, design in designs[1 : 1 + _RUNNERS_UP]:
                if design["estimated_lut"] <= limit:
                    self.measure(sweep, design)
            winner = records.best(records.points(sweeps), target)["fewest_luts"]
            for sweep, design in designs:
                if winner and winner["design"] == f"{sweep.name}/{design['name']}":
                    self.measure(sweep, design, adder_inputs=3)


def _contenders(sweeps: list[Sweep]) -> Iterator[tuple[float, list[Design]]]:
    """Per target that any design reaches, those that do, the smallest estimate first."""
    designs = [
        (sweep, design) for sweep in sweeps if (kept := records.front(sweep)) for design in kept["designs"]
    ]
    designs.sort(key=lambda design: design[1]["estimated_lut"])
    for target in TARGETS[sweeps[0].table]:
        if enough := [design for design in designs if design[1]["test_auc"] >= target]:
            yield target, enough


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--tagforge-python",
        default="python",
        help="a Python that has tagforge[networks], for the usual route (default: the one on PATH)",
    )
    parser.add_argument(
        "--only", default="", help="only sweeps whose names hold this, such as jets-hgq2-plain"
    )
    arguments = parser.parse_args()
    chosen = groups([sweep for sweep in SWEEPS if arguments.only in sweep.name])
    if not chosen:
        parser.error(f"no sweep's name holds {arguments.only!r}. They are named TABLE-PEER-VARIANT.")
    run = Run(arguments.tagforge_python)
    peers = [sweeps for sweeps in chosen if sweeps[0].variant != "usual"]
    for sweeps in peers:
        run.measure_favourites(sweeps)
    for sweeps in peers:
        run.measure_runners_up(sweeps)
    for sweeps in chosen:
        if sweeps not in peers:
            run.measure_favourites(sweeps)
    for sweeps in chosen:
        records.write_results(sweeps)
    print("\n".join(f"Failed: {title}" for title in sorted(run.failed)) or "Done.")
    return bool(run.failed)


if __name__ == "__main__":
    sys.exit(main())
