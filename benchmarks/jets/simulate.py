"""The event rate of `tagforge simulate` beside bare Pythia's, and its memory against the number of jets.

Rates are per CPU second, on one core, start-up included and imports not. The sides take turns.
"""

import argparse
import json
import resource
import tempfile
from functools import partial
from pathlib import Path

import loky
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pythia8mc

import tagforge
from benchmarks.measuring import timed
from benchmarks.results import store
from tagforge.jets.shards import write_sharded

EVENTS = 2000
REPLAYED_JETS = (1_000_000, 10_000_000)
REPLAYED_CONSTITUENTS = 3
REPLAYED_SHARD_JETS = 4000
# What `simulate qcd` asks of Pythia: dijets with a nearly even pT spectrum.
BARE_COMMANDS = (
    "Print:quiet = on",
    "Beams:eCM = 13000",
    "HardQCD:all = on",
    "PhaseSpace:pTHatMin = 160",
    "PhaseSpace:pTHatMax = 2310",
    "PhaseSpace:bias2Selection = on",
    "PhaseSpace:bias2SelectionPow = 6",
)


def bare_pythia(seed):
    pythia = pythia8mc.Pythia("", False)
    for command in (*BARE_COMMANDS, "Random:setSeed = on", f"Random:seed = {seed}"):
        assert pythia.readString(command)
    assert pythia.init()
    for _ in range(EVENTS):
        pythia.next()


def rates(folder, repeats):
    def simulate(sample, seed, events=EVENTS):
        return tagforge.simulate(sample, folder / f"{sample}.parquet", events=events, seed=seed, workers=1)

    simulate("qcd", 0, events=10)
    sides = {"bare Pythia": bare_pythia} | {name: partial(simulate, name) for name in ("qcd", "xgent")}
    seconds = dict.fromkeys(sides, 0.0)
    for seed in range(1, repeats + 1):
        for name, side in sides.items():
            seconds[name] += timed(side, seed)[1]
    return {name: round(repeats * EVENTS / spent, 1) for name, spent in seconds.items()}


def peak_mb():
    # Linux carries ru_maxrss over from the parent process; this figure starts anew.
    status = Path("/proc/self/status")
    if not status.exists():
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 20
    return int(status.read_text().split("VmHWM:")[1].split()[0]) >> 10


def replayed_peak(folder, jets):
    """Ten million jets take core-hours, so one shard of real, shortened jets is written again and again."""
    table = pq.read_table(folder / "xgent.parquet")
    for place, field in enumerate(table.schema):
        if pa.types.is_list(field.type):
            table = table.set_column(place, field.name, pc.list_slice(table[place], 0, REPLAYED_CONSTITUENTS))
    shard = table.take([row % len(table) for row in range(REPLAYED_SHARD_JETS)])
    output, count = folder / "replayed.parquet", jets // len(shard)
    rows = write_sharded(
        output, lambda _: shard, count, definition={}, provenance={"command": "x"}, workers=1
    )
    assert rows == jets
    output.unlink()
    return peak_mb()


def simulated_peak(folder, events):
    tagforge.simulate("xgent", folder / "peak.parquet", events=events, shard_events=200, workers=1)
    return peak_mb()


def in_new_process(measure, *arguments):
    with loky.ProcessPoolExecutor(1) as pool:
        return pool.submit(measure, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=1, help=f"turns of {EVENTS} events for each side")
    repeats = parser.parse_args().repeats
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rate = rates(folder, repeats)
        print(f"Events per CPU second: {rate}", flush=True)
        results = {
            "events": repeats * EVENTS,
            "events_per_cpu_s": rate,
            "qcd_over_bare": round(rate["qcd"] / rate["bare Pythia"], 3),
            "peak_mb_by_simulated_events": {
                n: in_new_process(simulated_peak, folder, n) for n in (200, 2000)
            },
            "peak_mb_by_replayed_jets": {n: in_new_process(replayed_peak, folder, n) for n in REPLAYED_JETS},
        }
    print(json.dumps(results, indent=1))
    store("jets/simulate", "rates", results, "CPU time")


if __name__ == "__main__":
    main()
