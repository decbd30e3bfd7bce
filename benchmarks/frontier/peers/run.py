"""Trains and counts the peers, and stores them in results/peers.json. Run it again to resume."""

import argparse

from benchmarks.folders import TABLES
from benchmarks.frontier import public_tables
from benchmarks.frontier.peers import designs, fronts
from benchmarks.frontier.peers.sweeps import SWEEPS, groups
from benchmarks.results import store


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a table, a peer or both, such as jets-hgq_lut")
    parser.add_argument("--no-training", action="store_true", help="count only the sweeps that have finished")
    arguments = parser.parse_args()
    chosen = groups(sweep for sweep in SWEEPS if arguments.only in "-".join(sweep.group))
    if not chosen:
        parser.error(f"no table or peer is named {arguments.only!r}")
    for sweeps in chosen:
        if sweeps[0].table != "jets" and not (TABLES[sweeps[0].table] / "test.parquet").exists():
            public_tables.fetch()
        for sweep in sweeps:
            if not (fronts.trained(sweep) or arguments.no_training):
                print(f"Training {sweep.name}", flush=True)
                fronts.train(sweep)
        if finished := list(filter(fronts.trained, sweeps)):
            figures = designs.entry(finished) | {"sweeps_not_run": len(sweeps) - len(finished)}
            origin = "the lower of alkaid's estimate and Yosys, timed by tagforge's delay model"
            store("frontier/peers", "-".join(sweeps[0].group), figures, origin)


if __name__ == "__main__":
    main()
