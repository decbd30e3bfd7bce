"""The student in integers, exactly as the core computes it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.codes import Code
from tagforge.compression.job import CompressionJob
from tagforge.compression.training_set import TrainingSet
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model
from tagforge.ir.ops import Wire

Integers = NDArray[np.int32]


@dataclass(frozen=True)
class Term:
    """A source shifted left by `place`, or right if that is negative."""

    source: int
    sign: int
    place: int

    def of(self, values: Integers) -> Integers:
        return self.sign * (values << self.place if self.place >= 0 else values >> -self.place)


@dataclass(frozen=True)
class Lookup:
    """`entries[(sum + offset >> drop) - start]`, with the end entries beyond the ends."""

    offset: int
    drop: int
    start: int
    entries: Integers

    def index(self, sums: Integers) -> Integers:
        return np.clip((sums + self.offset >> self.drop) - self.start, 0, len(self.entries) - 1)

    def of(self, sums: Integers) -> Integers:
        return self.entries.take(self.index(sums))


@dataclass(frozen=True)
class Circuit:
    """Sources and rows are numbered as in `Student`. A score is its sum times 2**-frac, plus its bias."""

    codes: list[Code]
    ports: list[int]
    rows: list[list[Term]]
    lookups: list[Lookup]
    biases: NDArray[np.floating]
    frac: int

    def to_model(self, job: CompressionJob, training: TrainingSet) -> Model:
        builder = Builder(job.ports)
        with builder.part("logarithms"):
            sources = [code.build(builder, port) for code, port in zip(self.codes, self.ports, strict=True)]
        with builder.part("projections"):
            rows = self.rows[: len(self.lookups)]
            sums = _dense(builder, sources, rows, [lookup.offset for lookup in self.lookups])
            indices = [
                builder.shift(total, -lookup.drop) for total, lookup in zip(sums, self.lookups, strict=True)
            ]
        with builder.part("tables"):
            for index, lookup in zip(indices, self.lookups, strict=True):
                sources.append(builder.table(index, lookup.entries, lookup.start))
        with builder.part("score"):
            biases = np.round(self.biases * 2.0**self.frac).astype(int).tolist()
            totals = _dense(builder, sources, self.rows[len(self.lookups) :], biases)
        return training.to_model(job, builder, totals, self.frac)


def total(terms: list[Term], sources: list[Integers]) -> Integers:
    return sum((term.of(sources[term.source]) for term in terms), np.zeros_like(sources[0]))


def _dense(builder: Builder, sources: list[Wire], rows: list[list[Term]], biases: list[int]) -> list[Wire]:
    columns: dict[Wire, list[int]] = {}
    for k, terms in enumerate(rows):
        for term in terms:
            operand = builder.shift(sources[term.source], min(term.place, 0))
            columns.setdefault(operand, [0] * len(rows))[k] += term.sign << max(term.place, 0)
    if not columns:
        return [builder.constant(bias) for bias in biases]
    return builder.dense(list(columns), zip(*columns.values(), strict=True), biases)
