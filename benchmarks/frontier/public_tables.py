"""Fetches the two public tables into benchmarks/work/. README.md credits their makers.

They come from the UCI repository by way of the R package mlbench, as Debian ships it.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import rdata

from benchmarks.folders import TABLES

# Each table's name in mlbench, its column of classes, and its makers' own number of training rows.
_SOURCES = {"landsat": ("Satellite", "classes", 4435), "letters": ("LetterRecognition", "lettr", 16_000)}
_CLASSES = 6  # all of Landsat's, and the letters A to F


def fetch() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["apt-get", "download", "r-cran-mlbench"], cwd=scratch, check=True)
        subprocess.run(["dpkg-deb", "-x", next(Path(scratch).glob("*.deb")), scratch], check=True)
        for name, (source, classes, training_rows) in _SOURCES.items():
            frame = rdata.read_rda(next(Path(scratch).rglob(f"{source}.rda")), default_encoding="ascii")[
                source
            ]
            labels = frame.pop(classes).cat.codes.to_numpy(np.int64)
            columns = {str(column).replace(".", ""): frame[column].to_numpy(np.float32) for column in frame}
            table = pa.table(columns | {"label": labels})
            TABLES[name].mkdir(parents=True, exist_ok=True)
            for part, rows in (("train", slice(training_rows)), ("test", slice(training_rows, None))):
                pq.write_table(table[rows].filter(labels[rows] < _CLASSES), TABLES[name] / f"{part}.parquet")


if __name__ == "__main__":
    fetch()
