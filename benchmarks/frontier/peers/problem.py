"""A benchmark table as the peers see it: port words, split three ways, and the help that we can give."""

import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.folders import TABLES, WORK
from benchmarks.frontier.peers import front_end
from benchmarks.frontier.peers.teacher import Examples, taught
from tagforge import metrics
from tagforge.dataset import Dataset

FOLDER = WORK / "peers"
PARTS = ("train", "validation", "test")
# The fractional bits of each port.
_FRACTIONS = {"jets": [16] * 17 + [2, 2], "landsat": 0, "letters": 0, "segments": 0}


@dataclass(frozen=True)
class Problem:
    name: str
    parts: dict[str, Dataset]
    n_scores: int

    @cached_property
    def words(self) -> dict[str, np.ndarray]:
        scales = 2.0 ** np.array(_FRACTIONS[self.name])
        return {part: np.floor(table.values * scales).astype(np.int64) for part, table in self.parts.items()}

    def signals(self, words: np.ndarray, log_bits: int) -> np.ndarray:
        """The integers that enter the peer's logic: port words or, with `log_bits`, their logarithms."""
        return front_end.codes(words, front_end.shapes(self.words["train"], log_bits)) if log_bits else words

    def standardisation(self, log_bits: int) -> tuple[np.ndarray, np.ndarray]:
        """Shifts and whole centres, so that standardising costs the core nothing."""
        signals = self.signals(self.words["train"], log_bits)
        shifts = np.round(np.log2(signals.std(axis=0)))
        if log_bits:
            shifts[:] = log_bits
        return shifts.astype(int), np.round(signals.mean(axis=0) / 2**shifts)

    def examples(self, teacher: bool) -> Examples:
        train = self.parts["train"]
        classes = metrics.class_indices(train.labels, self.n_scores)
        members = np.eye(max(self.n_scores, 2), dtype=np.float32)[classes, -self.n_scores :]
        labelled = Examples(self.words["train"], members, train.weights / train.weights.mean())
        path = FOLDER / f"{self.name}-soft-labels.npz"
        if teacher and not path.exists():
            save_arrays(path, taught(labelled)._asdict())
        return Examples(**np.load(path)) if teacher else labelled

    def auc(self, part: str, margins: np.ndarray) -> float:
        return metrics.auc(margins, self.parts[part].labels, self.parts[part].weights)


def save_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(".part")
    with unfinished.open("wb") as file:
        np.savez_compressed(file, **arrays)
    os.replace(unfinished, path)


def _read(path: Path) -> Dataset:
    columns = pq.read_table(path).to_pydict()
    labels = np.array(columns.pop("label"), dtype=np.int64)
    weights = np.array(columns.pop("weight", np.ones(len(labels))))
    return Dataset(tuple(columns), np.array(list(columns.values()), dtype=np.float64).T, labels, weights)


@cache
def load(name: str) -> Problem:
    whole = _read(TABLES[name] / "train.parquet")
    parts = dict(zip(PARTS, (*whole.split(0.2, seed=0), _read(TABLES[name] / "test.parquet")), strict=True))
    return Problem(name, parts, 1 if name == "jets" else len(np.unique(whole.labels)))
