"""Time and peak memory of `tagforge features`, as a whole process, by number of jets.

python -m benchmarks.jets.features
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.folders import ROOT
from benchmarks.measuring import TAGFORGE, measure
from benchmarks.results import store
from tagforge.jets.readers import read_jets
from tagforge.jets.table import Jets, parquet_writer

GROUP_JETS = 10_000
# Jets, the hardest constituents kept of each, workers. Short jets keep the largest file quick.
RUNS = ((100, None, 1), (500_000, None, 1), (500_000, None, 2), (1_000_000, 8, 1), (10_000_000, 8, 1))


def write_jets(path, count, hardest):
    """The few simulated jets of the tests, over and over, as QCD and as signal."""
    (stored,) = read_jets(ROOT / "tests/jets/fastjet_contrib.parquet")
    jets = stored.constituents
    if hardest:
        jets = jets.where(np.arange(len(jets.momenta)) - jets.offsets[jets.groups] < hardest)
    rng, size = np.random.default_rng(0), min(count, GROUP_JETS)
    jets = jets.take(rng.integers(len(jets), size=size))
    group = Jets(jets, {"label": rng.choice([0, 2], size)}).to_arrow()
    with parquet_writer(path, group.schema) as writer:
        for _ in range(count // size):
            writer.write_table(group)
    return round(float(jets.counts.mean()), 1)


def time_features(folder, count, hardest, workers):
    constituents = write_jets(folder / "jets.parquet", count, hardest)
    figures = measure(
        [*TAGFORGE, "features", "jets.parquet", "-o", "table.parquet", "--workers", workers], folder
    )
    if pq.read_metadata(folder / "table.parquet").num_rows != count:
        sys.exit("tagforge features lost rows")
    return {
        "jets": count,
        "constituents": constituents,
        "workers": workers,
        **figures,
    }


def main():
    results = []
    with tempfile.TemporaryDirectory() as name:
        time_features(Path(name), *RUNS[0])  # fills Numba's cache
        for run in RUNS:
            results.append(time_features(Path(name), *run))
            print(results[-1], flush=True)
    store("jets/features", "command", {"runs": results}, "CPU time")


if __name__ == "__main__":
    main()
