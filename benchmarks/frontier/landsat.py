"""Fetches the Statlog Landsat Satellite table into benchmarks/work/landsat/{train,test}.parquet.

6,435 patches of 3 × 3 pixels in four spectral bands, in six classes of soil and crop. Ashwin Srinivasan
(University of Strathclyde) prepared it, with classes from site visits by Karen Hall and John A. Richards
(University of New South Wales). It comes from the UCI repository by way of the R package mlbench, by
Friedrich Leisch and Evgenia Dimitriadou, as Debian ships it.
"""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import rdata

from benchmarks.folders import TABLES

TRAINING_ROWS = 4435  # Statlog's own split


def fetch() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["apt-get", "download", "r-cran-mlbench"], cwd=scratch, check=True)
        subprocess.run(["dpkg-deb", "-x", next(Path(scratch).glob("*.deb")), scratch], check=True)
        frame = rdata.read_rda(next(Path(scratch).rglob("Satellite.rda")), default_encoding="ascii")
    pixels = frame["Satellite"]
    labels = pixels.pop("classes").cat.codes.to_numpy(np.int64)
    columns = {str(name).replace(".", ""): pixels[name].to_numpy(np.float32) for name in pixels}
    table = pa.table(columns | {"label": labels})
    TABLES["landsat"].mkdir(parents=True, exist_ok=True)
    pq.write_table(table[:TRAINING_ROWS], TABLES["landsat"] / "train.parquet")
    pq.write_table(table[TRAINING_ROWS:], TABLES["landsat"] / "test.parquet")


if __name__ == "__main__":
    fetch()
