"""τ and both groomers against the C++ fastjet-contrib: their values and their speed.

    micromamba create -p FOLDER -c conda-forge fastjet-contrib-devel fastjet-cxx-devel
    python -m benchmarks.jets.substructure FOLDER [--jets JET_TABLE]

Exits with 1 if any value differs by more than 1e-4 of itself.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

import tagforge
from benchmarks.folders import ROOT
from benchmarks.results import store
from tagforge.dataset import TAU_FEATURES
from tagforge.jets.events import Particles, azimuth, invariant_mass, offsets_of, transverse_momentum
from tagforge.jets.readers import read_jets
from tagforge.jets.substructure import RecursiveSoftDrop, Trimming, groom, subjettiness
from tagforge.jets.table import Jets

TOLERANCE = 1e-4
TAUS = (*TAU_FEATURES, "tau9_b1p5")
GROOMERS = {"trim": Trimming(), "rsd": RecursiveSoftDrop(), "rsd_endless": RecursiveSoftDrop(-1, 0.1, 0.5)}
# A lone particle's mass is rounding noise, which FastJet may give as negative.
MASS_FLOOR_GEV = 0.1
MOST_JETS = 3000
REPEATS = 5
TEST_JETS = 36


def load(path):
    chunks, total = [], 0
    for jets in read_jets(path):
        chunks.append(jets.constituents)
        if (total := total + len(jets)) >= MOST_JETS:
            break
    counts = np.concatenate([chunk.counts for chunk in chunks])
    jets = Particles(offsets_of(counts), np.concatenate([chunk.momenta for chunk in chunks]))
    return jets.take(np.random.default_rng(0).permutation(total)[:MOST_JETS])


def onto_the_seam(jets):
    """Turns every third jet to φ = ±π, and rounds as a jet table does."""
    turn = np.where(np.arange(len(jets)) % 3, 0, np.pi - azimuth(jets.sums()))[jets.groups]
    turned = (jets.momenta[:, 0] + 1j * jets.momenta[:, 1]) * np.exp(1j * turn)
    momenta = np.column_stack([turned.real, turned.imag, jets.momenta[:, 2:]])
    return Particles(jets.offsets, momenta.astype(np.float32).astype(np.float64))


class Contrib:
    def __init__(self, prefix, folder, jets):
        self.folder, self.count = folder, len(jets)
        libraries = ["-lfastjetcontribfragile", "-lfastjettools", "-lfastjet"]
        paths = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
        source = Path(__file__).with_suffix(".cpp")
        subprocess.run(
            ["g++", "-O3", "-std=c++17", source, "-o", folder / "peer", *paths, *libraries], check=True
        )
        np.insert(jets.momenta.ravel(), 4 * jets.offsets[:-1], jets.counts).tofile(folder / "jets")

    def __call__(self, mode):
        """The values, and the CPU seconds that they took."""
        subprocess.run(["./peer", mode, "jets", "values"], cwd=self.folder, check=True)
        values = np.fromfile(self.folder / "values")
        return values[:-1].reshape(self.count, -1), values[-1]


def groomed_values(jets, groomer):
    groomed = groom(jets, groomer)
    sums = groomed.sums()
    return np.column_stack([groomed.counts, invariant_mass(sums), transverse_momentum(sums)])


def agreement(ours, theirs, floor):
    errors = (np.abs(ours - np.maximum(theirs, 0)) / np.maximum(theirs, floor)).max(axis=1)
    return {
        "largest_relative_difference": errors.max(),
        "jets_beyond_tolerance": int((~(errors <= TOLERANCE)).sum()),
    }


def seconds(work, clock=time.process_time):
    start = clock()
    work()
    return clock() - start


def speeds(jets, ours, contrib, mode, repeats=REPEATS):
    """The best of alternating runs."""
    pairs = [(seconds(ours), contrib(mode)[1]) for _ in range(repeats)]
    own, peer = len(jets) / np.min(pairs, axis=0)
    return {"jets_per_s": round(own), "peer_jets_per_s": round(peer), "ratio": round(own / peer, 1)}


def scaling(jets):
    many = jets.take(np.tile(np.arange(len(jets)), 10))
    cores = len(os.sched_getaffinity(0))
    rates = {}
    for threads in sorted({1, cores, *(2**k for k in range(cores.bit_length()))}):
        work = partial(subjettiness, many, threads=threads)
        rates[threads] = round(len(many) / min(seconds(work, time.perf_counter) for _ in range(3)))
    return rates


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("prefix", type=Path, help="where FastJet and fastjet-contrib are installed")
    parser.add_argument("--jets", type=Path, help="default: 2,000 events of `tagforge simulate xgent`")
    parser.add_argument("--test-values", action="store_true", help="renew tests/jets/fastjet_contrib.parquet")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if args.jets is None:
            args.jets = folder / "simulated.parquet"
            tagforge.simulate("xgent", args.jets, events=2000, shard_events=1000)
        jets = onto_the_seam(load(args.jets))
        contrib = Contrib(args.prefix.resolve(), folder, jets)
        expected = {mode: contrib(mode)[0] for mode in ("each", *GROOMERS)}
        results = {"jets": len(jets), "mean_constituents": round(jets.counts.mean(), 1)}
        results["tau"] = agreement(subjettiness(jets, TAUS), expected["each"], 1e-12)
        results["tau"] |= speeds(jets, partial(subjettiness, jets), contrib, "shared", 2)
        results["tau_against_plain_sums"] = speeds(jets, partial(subjettiness, jets), contrib, "plain")
        for mode, groomer in GROOMERS.items():
            results[mode] = agreement(groomed_values(jets, groomer), expected[mode], MASS_FLOOR_GEV)
            results[mode] |= speeds(jets, partial(groom, jets, groomer), contrib, mode, 2)
    results["tau_jets_per_wall_s_by_threads"] = scaling(jets)
    if args.test_values:
        columns = {"taus": expected.pop("each"), **expected}
        values = Jets(
            jets.take(np.arange(TEST_JETS)), {k: v[:TEST_JETS].tolist() for k, v in columns.items()}
        )
        pq.write_table(values.to_arrow(), ROOT / "tests/jets/fastjet_contrib.parquet", compression="zstd")
    store("jets/substructure", "fastjet_contrib", results, "CPU time")
    print(json.dumps(results, indent=1))
    return int(any(results[name]["jets_beyond_tolerance"] for name in ("tau", *GROOMERS)))


if __name__ == "__main__":
    sys.exit(main())
