"""The emulator beside its peers, on the same models, jets and threads. Run it in the peers' environment:

python -m benchmarks.speed.emulator [--models paper_forest] [--threads 1]

conifer needs nlohmann's JSON headers. The peers take many minutes to compile paper_forest, so it runs only
when named. Each model's results replace its own in results/emulator.json.
"""

import argparse
import time

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.results import store
from benchmarks.speed.emulator_cases import CASES, jets
from benchmarks.speed.emulator_peers import PEERS
from tagforge.dataset import JET_FEATURES
from tagforge.ir.emulator import Emulator

MANY = 1_000_000
SECONDS_PER_CALL = 1.0
CHECKED_ROWS = 500
# Two run the float forest. conifer's converter keeps the trees, but not their exact margins.
# On one jet in a hundred, tl2cgen departs from XGBoost's own margins of the paper's forest.
ALLOWED_DIFFERENCE = {"xgboost": 0.01, "tl2cgen": 0.2, "conifer": np.inf}


def best_seconds(call, rows, clock, calls=1):
    times = []
    for _ in range(3):
        started = clock()
        for _ in range(calls):
            call(rows)
        times.append((clock() - started) / calls)
    return min(times)


def measure(call, rows, threads):
    """One thread is timed in CPU time. A tool that needs over a second for all jets gets fewer."""
    clock = time.process_time if threads == 1 else time.perf_counter
    calls = int(0.1 / best_seconds(call, rows[:1], clock, 3)) + 1
    one_jet = best_seconds(call, rows[:1], clock, calls)
    count = 1000
    while count < len(rows) and 10 * (seconds := best_seconds(call, rows[:count], clock)) < SECONDS_PER_CALL:
        count *= 10
    seconds = best_seconds(call, rows[:count], clock) if count == len(rows) else seconds
    return {
        "one_jet_us": round(one_jet * 1e6, 2),
        "ns_per_jet": round(seconds / count * 1e9, 1),
        "jets": count,
    }


def tagforge(case):
    return lambda threads: Emulator(case.model, threads).predict


def compare(case, rows, thread_counts, skipped):
    assert case.model.features == JET_FEATURES
    sample = rows[:CHECKED_ROWS]
    expected = case.model.predict(sample)
    ours = {}
    for tool in (tagforge, *(peer for peer in PEERS[case.name] if peer.__name__ not in skipped)):
        with_threads = tool(case)
        for threads in thread_counts:
            # OMP_NUM_THREADS would hold the peers back.
            threadpool_limits(threads, "openmp")
            if (call := with_threads(threads)) is None:
                continue
            error = float(np.abs(np.reshape(call(sample), expected.shape) - expected).max())
            assert error <= ALLOWED_DIFFERENCE.get(tool.__name__, 0), f"{tool.__name__} differs by {error}"
            row = {"model": case.name, "tool": tool.__name__, "threads": threads, "max_difference": error}
            row |= measure(call, rows, threads)
            own = ours.setdefault(threads, row)
            row["one_jet_ratio"] = round(row["one_jet_us"] / own["one_jet_us"], 1)
            row["many_jets_ratio"] = round(row["ns_per_jet"] / own["ns_per_jet"], 1)
            yield row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--models", nargs="+", choices=CASES, default=[n for n in CASES if n != "paper_forest"]
    )
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--skip", nargs="+", default=[], metavar="PEER")
    args = parser.parse_args()
    rows = jets(MANY)
    for name in args.models:
        measured = []
        for row in compare(CASES[name](), rows, args.threads, args.skip):
            measured.append(row)
            print(
                "{model:<15}{tool:<9}{threads} threads "
                "{one_jet_us:>10,.1f} us ({one_jet_ratio:>6}x) for one jet "
                "{ns_per_jet:>12,.1f} ns each ({many_jets_ratio:>6}x) of {jets:>9,}, "
                "differs by {max_difference:.2g}".format(**row),
                flush=True,
            )
            store("speed/emulator", name, {"timings": measured}, "CPU time, or wall time on several threads")


if __name__ == "__main__":
    main()
