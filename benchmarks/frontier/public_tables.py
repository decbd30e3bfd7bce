"""Fetches the public tables into benchmarks/work/. README.md credits their makers.

They come from the UCI repository by way of the R package mlbench and of Weka, as Debian ships those.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import rdata
from scipy.io import arff

from benchmarks.folders import TABLES

# Each table's name in mlbench, its column of classes, and its makers' own number of training rows.
_MLBENCH = {"landsat": ("Satellite", "classes", 4435), "letters": ("LetterRecognition", "lettr", 16_000)}
_CLASSES = 6  # all of Landsat's, and the letters A to F
_SEGMENT_BITS = 12


def _from_mlbench(files: Path, source: str, classes: str, training_rows: int) -> tuple[pa.Table, pa.Table]:
    frame = rdata.read_rda(next(files.rglob(f"{source}.rda")), default_encoding="ascii")[source]
    labels = frame.pop(classes).cat.codes.to_numpy(np.int64)
    columns = {str(column).replace(".", ""): frame[column].to_numpy(np.float32) for column in frame}
    table = pa.table(columns | {"label": labels})
    parts = slice(training_rows), slice(training_rows, None)
    return tuple(table[rows].filter(labels[rows] < _CLASSES) for rows in parts)


def _segments(files: Path) -> tuple[pa.Table, pa.Table]:
    """The peers take unsigned words, so every tool gets each column that varies as one."""
    train, test = (
        arff.loadarff(next(files.rglob(f"segment-{part}.arff")))[0] for part in ("challenge", "test")
    )
    names = [name for name in train.dtype.names[:-1] if np.ptp(train[name])]

    def table(rows: np.ndarray) -> pa.Table:
        columns = {}
        for name in names:
            words = np.ldexp(rows[name] - train[name].min(), _SEGMENT_BITS - np.frexp(np.ptp(train[name]))[1])
            columns[name.replace("-", "_")] = np.floor(words).clip(0, 2**_SEGMENT_BITS - 1).astype(np.float32)
        return pa.table(columns | {"label": np.searchsorted(np.unique(train["class"]), rows["class"])})

    return table(train), table(test)


def fetch() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        files = Path(scratch)
        subprocess.run(["apt-get", "download", "r-cran-mlbench", "weka"], cwd=files, check=True)
        for package in list(files.glob("*.deb")):
            subprocess.run(["dpkg-deb", "-x", package, files], check=True)
        tables = {name: _from_mlbench(files, *source) for name, source in _MLBENCH.items()}
        for name, parts in (tables | {"segments": _segments(files)}).items():
            TABLES[name].mkdir(parents=True, exist_ok=True)
            for part, table in zip(("train", "test"), parts, strict=True):
                pq.write_table(table, TABLES[name] / f"{part}.parquet")


if __name__ == "__main__":
    fetch()
