"""Sends random integer models through the emulator, the C++ and the Verilog, and counts differences.

Models stand side by side in batches, so that one compilation serves many. A stopped run resumes.
"""

import argparse
import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks.folders import WORK
from benchmarks.measuring import Journal, cpu_seconds
from benchmarks.results import store
from tagforge.backends.hls import hls_project
from tagforge.backends.verilog import verilog_project
from tagforge.ir.emulator import Emulator
from tagforge.target import Target
from tagforge.tools.csim import hls_simulator
from tagforge.tools.rtl_sim import simulate_rtl
from tests.support.random_models import (
    random_forest,
    random_graph,
    random_network,
    random_words,
    side_by_side,
)

BATCH = 50
VECTORS = 400
FIRST_SEED = 10_000  # beyond those of the tests
KINDS = (random_graph, random_forest, random_graph, random_network, random_graph)
CLOCKS_MHZ = (360, 200, 550, 360, 1000)
# The flat form is the slowest to compile, and shares its lowering with the Verilog.
FLAT_EVERY = 10


def run_batch(number):
    started = cpu_seconds()
    seeds = range(FIRST_SEED + number * BATCH, FIRST_SEED + (number + 1) * BATCH)
    models = [KINDS[seed % len(KINDS)](seed) for seed in seeds]
    words = [random_words(model, VECTORS, seed) for model, seed in zip(models, seeds, strict=True)]
    expected = np.hstack([model.evaluate(own) for model, own in zip(models, words, strict=True)])
    got = {"emulator": np.hstack([Emulator(m).run(own) for m, own in zip(models, words, strict=True)])}
    batch, all_words = side_by_side(models), np.hstack(words)
    target = Target(clock_mhz=CLOCKS_MHZ[number % len(CLOCKS_MHZ)])
    for form in ("library", "flat") if number % FLAT_EVERY == 0 else ("library",):
        with tempfile.TemporaryDirectory() as name:
            hls_project(batch, target, all_words, expected, form).write(Path(name))
            with hls_simulator(Path(name), batch) as simulator:
                got[f"hls_{form}"] = simulator.run(all_words)
    with tempfile.TemporaryDirectory() as name:
        verilog_project(batch, target).write(Path(name))
        got["verilog"] = simulate_rtl(Path(name), batch, all_words).words
    return {
        "nodes": Counter(type(node).__name__.lower() for model in models for node in model.nodes),
        "models": dict.fromkeys(got, len(models)),
        "words": dict.fromkeys(got, expected.size),
        "differing_words": {side: int(np.count_nonzero(own != expected)) for side, own in got.items()},
        "cpu_s": round(cpu_seconds() - started, 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=1000, help=f"in batches of {BATCH}")
    journal = Journal(WORK / "bit_exact.jsonl")
    batches = [journal.once(k, run_batch, k) for k in range(-(-parser.parse_args().models // BATCH))]
    results = {"vectors_per_model": VECTORS, "cpu_s": round(sum(batch["cpu_s"] for batch in batches))}
    for figure in ("models", "words", "differing_words", "nodes"):
        results[figure] = Counter()
        for batch in batches:
            results[figure].update(batch[figure])
    print(json.dumps(results, indent=1))
    store("compiler/bit_exact", "random_models", results, "simulation")
    journal.close()
    return int(any(results["differing_words"].values()))


if __name__ == "__main__":
    sys.exit(main())
