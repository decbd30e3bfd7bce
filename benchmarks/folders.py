"""Where the benchmarks find their tables and keep their unfinished work."""

from pathlib import Path

BENCHMARKS = Path(__file__).resolve().parent
ROOT = BENCHMARKS.parent
WORK = BENCHMARKS / "work"
# Each holds train.parquet and test.parquet.
TABLES = {
    "jets": ROOT.parent / "shared/data/benchmark",
    "landsat": WORK / "landsat",
    "letters": WORK / "letters",
    "segments": WORK / "segments",
}
