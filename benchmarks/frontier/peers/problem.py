"""A benchmark table as the peers see it: port words, split three ways, and the help that we can give."""

import os
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow.parquet as pq

from benchmarks.folders import TABLES, WORK
from benchmarks.frontier.peers import front_end
from tagforge import metrics
from tagforge.compression.job import CompressionJob
from tagforge.dataset import Dataset
from tagforge.ir.model import Port, words_on
from tagforge.taggers.floats import FloatLayer, FloatNetwork
from tagforge.taggers.ports import choose_ports
from tagforge.target import Target

FOLDER = WORK / "peers"
PARTS = ("train", "validation", "test")


class Lesson(NamedTuple):
    words: np.ndarray
    probabilities: np.ndarray  # rows × scores
    weights: np.ndarray


@dataclass(frozen=True)
class Problem:
    name: str
    parts: dict[str, Dataset]
    ports: tuple[Port, ...]
    n_scores: int

    @cached_property
    def words(self) -> dict[str, np.ndarray]:
        return {part: words_on(self.ports, table.values) for part, table in self.parts.items()}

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

    def lesson(self, teacher: bool) -> Lesson:
        if not teacher:
            train = self.parts["train"]
            classes = metrics.class_indices(train.labels, self.n_scores)
            members = np.eye(max(self.n_scores, 2), dtype=np.float32)[classes, -self.n_scores :]
            return Lesson(self.words["train"], members, train.weights / train.weights.mean())
        path = FOLDER / f"{self.name}-lesson.npz"
        if not path.exists():
            save_arrays(path, self._our_lesson()._asdict())
        return Lesson(**np.load(path))

    def _our_lesson(self) -> Lesson:
        """The rows and soft labels that our own students get, from our ensemble of networks."""
        from tagforge.compression.distil.lesson import prepare

        train = self.parts["train"]
        silent = FloatLayer(np.zeros((len(self.ports), self.n_scores)), np.zeros(self.n_scores), relu=False)
        teacher = FloatNetwork(train.features, (silent,))
        job = CompressionJob(
            name=self.name,
            teacher=teacher,
            train=train,
            validation=self.parts["validation"],
            ports=self.ports,
            max_luts=None,
            max_auc_loss=0.0,
            max_cycles=Target().budget_cycles,
            seed=0,
        )
        ours = prepare(job, np.random.default_rng(0))
        words = np.stack([column.words for column in ours.columns], axis=1)
        return Lesson(words, ours.targets.probabilities.T, ours.targets.weights / ours.targets.weights.mean())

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
    n_scores = 1 if name == "jets" else len(np.unique(whole.labels))
    return Problem(name, parts, choose_ports(whole.features, whole), n_scores)
