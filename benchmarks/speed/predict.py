"""Time and peak memory of `tagforge predict`, from the start of the process to its end.

python -m benchmarks.speed.predict
"""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from benchmarks.folders import TABLES
from benchmarks.measuring import TAGFORGE, cpu_seconds, measure
from benchmarks.results import store
from benchmarks.speed import emulator_cases as cases
from tagforge.ir import storage

CORE = cases.CORE
ROWS = {"100.parquet": 100, "100.csv": 100, "1e5.parquet": 10**5, "1e6.csv": 10**6}
ROWS |= {"1e6.parquet": 10**6, "1e7.parquet": 10**7}


def write_rows(path, source, rows):
    """The rows of `source`, over and over."""
    block = source.take(np.arange(min(rows, 500_000)) % len(source))
    is_csv = path.suffix == ".csv"
    options = {} if is_csv else {"use_dictionary": False}
    with (arrow_csv.CSVWriter if is_csv else pq.ParquetWriter)(path, block.schema, **options) as file:
        for start in range(0, rows, len(block)):
            file.write_table(block.slice(0, rows - start))


def prepare(folder):
    """Returns the CPU seconds that importing the paper's forest takes."""
    source = pq.read_table(TABLES["jets"] / "test.parquet", columns=list(cases.JET_FEATURES))
    for name, rows in ROWS.items():
        write_rows(folder / name, source, rows)
    cases.booster_file("paper_forest")
    started = cpu_seconds()
    (folder / "paper_forest.json").write_text(storage.dumps(cases.paper_forest().model))
    return round(cpu_seconds() - started, 2)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder, runs = Path(scratch), []
        import_s = prepare(folder)
        print(f"Importing the paper's forest and saving its integer model: {import_s} CPU s", flush=True)
        jobs = [(CORE, name) for name in ("100.parquet", "100.csv", "1e7.parquet", "1e6.parquet")]
        jobs += [(CORE, "1e7.parquet"), (CORE, "1e6.csv")]
        jobs += [(folder / "paper_forest.json", name) for name in ("100.parquet", "1e5.parquet")]
        for model, table in jobs:
            is_cached = any(folder.glob("cache/*/*.nbi"))
            runs.append({"model": model.stem, "table": table, "numba_cache": is_cached})
            command = [*TAGFORGE, "predict", model, table, "-o", "out.csv"]
            runs[-1] |= measure(command, folder, NUMBA_CACHE_DIR=folder / "cache")
            print(runs[-1], flush=True)
    store("speed/predict", "command", {"paper_import_cpu_s": import_s, "runs": runs}, "CPU time")


if __name__ == "__main__":
    main()
