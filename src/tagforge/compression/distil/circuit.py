"""The student in integers: tables, and sums of their shifted entries. It has the smooth student's sums."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tagforge.compression.distil.entries import Entries
from tagforge.compression.distil.index import Field, Index
from tagforge.compression.prices import Array
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import Range
from tagforge.ir.ops import Wire, Words
from tagforge.training.examples import Floats

# The sums that read a table, each with a signed power of two. A sum may stand twice.
Readers = tuple[tuple[int, float], ...]


class Term(NamedTuple):
    """A table's entries without their lowest `drop` bits. One step of that adds `value` to a sum."""

    sum: int
    drop: int
    value: float
    bits: int

    @property
    def columns(self) -> range:
        lowest = math.frexp(self.value)[1]
        return range(lowest, lowest + self.bits)


@dataclass(frozen=True, eq=False)
class Table:
    """`values` has one for each cell of the index. They are free until the table has `entries`.

    `drops` says how many low bits of the entries each reader does without, and `masses` how much each cell
    matters.
    """

    index: Index
    readers: Readers
    values: Array
    entries: Entries | None = None
    drops: tuple[int, ...] = ()
    masses: Floats | None = None

    @staticmethod
    def of(
        index: Index, readers: Readers, entries: Entries, drops: tuple[int, ...], masses: Floats
    ) -> "Table":
        values = entries.floor + 2.0**entries.exponent * entries.words[index.value_of_cell]
        return Table(index, readers, values, entries, drops, masses + 1e-9)

    @staticmethod
    def blank(readers: Readers, *fields: Field) -> "Table":
        index = Index.of(*fields)
        return Table(index, readers, np.zeros(index.size))

    @property
    def bits(self) -> int:
        return self.entries.bits if self.entries else 0

    @property
    def is_ramp(self) -> bool:
        return self.entries is not None and self.entries.is_ramp

    @cached_property
    def sums(self) -> frozenset[int]:
        return frozenset(total for total, _ in self.readers)

    @cached_property
    def terms(self) -> list[Term]:
        if self.entries is None:
            return []
        exponent, bits = self.entries.exponent, self.entries.bits
        pairs = zip(self.readers, self.drops, strict=True)
        return [
            Term(total, drop, weight * 2.0 ** (exponent + drop), bits - drop)
            for (total, weight), drop in pairs
            if drop < bits
        ]

    @property
    def error(self) -> float:
        """Of its rounding, in LUTs at the price of that time."""
        return self.entries.cost - self.entries.luts if self.entries else 0.0

    @cached_property
    def cell_words(self) -> Words:
        assert self.entries is not None
        return self.entries.words[self.index.value_of_cell]

    @cached_property
    def shares(self) -> dict[int, Array]:
        """What each cell adds to each sum. Dropped bits count as their mean."""
        shares = {total: np.zeros(len(self.values)) for total in self.sums}
        for (total, weight), drop in zip(self.readers, self.drops or [0] * len(self.readers), strict=True):
            shares[total] += weight * self.values
            if drop and self.entries:
                lost = self.cell_words % (1 << drop)
                shares[total] -= (
                    weight * 2.0**self.entries.exponent * (lost - np.average(lost, weights=self.masses))
                )
        return shares


class Sum(NamedTuple):
    """The terms of one sum, as an integer that counts in `step`."""

    terms: list[tuple[Table, Term]]
    step: float

    @staticmethod
    def of(tables: Iterable[Table], total: int, coarsest: float = math.inf) -> "Sum":
        terms = [(table, term) for table in tables for term in table.terms if term.sum == total]
        return Sum(terms, min(coarsest, min((abs(term.value) for _, term in terms), default=1.0)))

    @property
    def factors(self) -> list[int]:
        return [round(term.value / self.step) for _, term in self.terms]

    @property
    def free_bias(self) -> int:
        """The one that takes no logic: a negative term is added with its bits inverted."""
        pairs = zip(self.factors, self.terms, strict=True)
        return sum(-factor * ((1 << term.bits) - 1) for factor, (_, term) in pairs if factor < 0)

    @property
    def cell_shares(self) -> list[Words]:
        pairs = zip(self.factors, self.terms, strict=True)
        return [factor * (table.cell_words >> term.drop) for factor, (table, term) in pairs]

    @property
    def range(self) -> Range:
        """With the free bias."""
        shares = self.cell_shares
        return Range(*(self.free_bias + sum(int(end(each)) for each in shares) for end in (np.min, np.max)))


def build(
    builder: Builder, tables: Sequence[Table], ports: Sequence[int], scores: list[Sum], biases: Sequence[int]
) -> list[Wire]:
    """The scores' wires. The first sources are those `ports`, and the others the units."""
    words, entries = dict(enumerate(ports)), dict[Table, Wire]()

    def looked_up(table: Table) -> Wire:
        assert table.entries is not None
        if table not in entries:
            units = [source for source in table.index.sources if source >= len(ports)]
            with builder.part("unit sums"):
                for source in set(units) - set(words):
                    unit = Sum.of(tables, source - len(ports))
                    words[source] = added(unit, unit.free_bias)
            with builder.part("unit tables" if units else "input tables"):
                wire = builder.table(table.index.build(builder, words), table.entries.words)
                # These very bits are cheap. The compiler would otherwise take the least entry off them all.
                entries[table] = builder.bit_field(wire, 0, table.entries.bits)
        return entries[table]

    def added(total: Sum, bias: int) -> Wire:
        wires = [builder.shift(looked_up(table), -term.drop) for table, term in total.terms]
        return builder.dense(wires, [total.factors], [bias])[0] if wires else builder.constant(bias)

    with builder.part("score"):
        return [added(total, bias) for total, bias in zip(scores, biases, strict=True)]
