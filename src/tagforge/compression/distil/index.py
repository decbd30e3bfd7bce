"""What a table reads: a few bits of the addresses of one word or of several."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.addresses import Address
from tagforge.ir.builder import Builder
from tagforge.ir.ops import Wire, Words
from tagforge.training.examples import Floats


@dataclass(frozen=True)
class Field:
    """The `top` and the `low` bits of a source's address. `classes` may merge neighbours among the former.

    Low bits need all the bits above them that the address clamps.
    """

    source: int
    address: Address
    top: int
    low: int = 0
    classes: tuple[int, ...] = ()

    @staticmethod
    def whole(source: int, address: Address) -> "Field":
        return Field(source, address, address.width)

    @cached_property
    def width(self) -> int:
        return max(self.classes).bit_length() if self.classes else self.top + self.low

    @property
    def is_whole(self) -> bool:
        return self.top == self.address.width and not self.classes

    @property
    def levels(self) -> int:
        return self.address.levels + bool(self.classes)

    def of(self, addresses: Words) -> Words:
        top = addresses >> self.address.width - self.top
        return np.array(self.classes)[top] if self.classes else top << self.low | addresses % (1 << self.low)

    def in_classes(self, words: Words, width: int, power: float) -> "Field":
        """Its values in runs of about equal mass: the counts of those words, to that power."""
        address, firsts = self.address, self.address.first_words
        values = list(dict.fromkeys(self.of(address.tied[np.argsort(firsts)]).tolist()))
        masses = np.bincount(self.of(address.of(words)), None, 1 << self.top)[values] ** power + 1e-3
        classes = np.zeros(1 << self.top, int)
        classes[values] = (np.cumsum(masses) - masses / 2) / masses.sum() * (1 << width)
        # The values of a clamped block follow its first.
        classes[self.of(np.arange(len(firsts)))] = classes[self.of(address.tied)]
        return replace(self, classes=tuple(classes.tolist()))

    def circuits(self) -> dict[object, float]:
        """The LUTs before the table, under names that are equal where tables share them."""
        own: dict[object, float] = {(self.source, self.address.clamp): self.address.luts}
        return (
            own
            | {(self.source, self.address.clamp, self.address.raw, self.classes): math.ceil(self.width / 2)}
            if self.classes
            else own
        )

    def build(self, builder: Builder, wire: Wire) -> Wire:
        address = self.address.build(builder, wire)
        if self.is_whole:
            return address
        top = builder.bit_field(address, self.address.width - self.top, self.top)
        if self.classes:
            return builder.table(top, self.classes)
        return builder.concatenate([(top, self.top), (address, self.low)])


@dataclass(frozen=True, eq=False)
class Cells:
    """A field's distinct values, numbered from 0. The values within a clamped block are one cell."""

    of_address: NDArray[np.uint16]
    of_value: Words  # a value that no word gives has some cell too
    values: Words  # for each cell, one that a word gives
    roughness: Floats  # the Laplacian of the cells that neighbouring words reach

    @staticmethod
    @lru_cache(maxsize=1 << 12)
    def of(field: Field) -> "Cells":
        address, firsts = field.address, field.address.first_words
        values, of_address = np.unique(field.of(address.tied), return_inverse=True)
        of_value = np.full(1 << field.width, len(values) - 1)
        of_value[field.of(np.arange(len(firsts)))] = of_address
        path, links = of_address[np.argsort(firsts)], np.zeros((len(values),) * 2, np.float32)
        links[path[1:], path[:-1]] = links[path[:-1], path[1:]] = 1
        return Cells(of_address.astype(np.uint16), of_value, values, np.diag(links.sum(axis=0)) - links)


@dataclass(frozen=True, eq=False)
class Index:
    """Fields side by side, the first on top. Without any, its table is a constant."""

    fields: tuple[Field, ...]

    @staticmethod
    @lru_cache(maxsize=1 << 12)
    def of(*fields: Field) -> "Index":
        """Equal ones are one object, which is quick to look up."""
        return Index(fields)

    @cached_property
    def width(self) -> int:
        return sum(field.width for field in self.fields)

    @cached_property
    def sources(self) -> tuple[int, ...]:
        return tuple(field.source for field in self.fields)

    @cached_property
    def circuits(self) -> dict[object, float]:
        return {name: luts for field in self.fields for name, luts in field.circuits().items()}

    @cached_property
    def parts(self) -> list[Cells]:
        return [Cells.of(field) for field in self.fields]

    @cached_property
    def size(self) -> int:
        return math.prod(len(part.roughness) for part in self.parts)

    @cached_property
    def cell_of_value(self) -> Words:
        cells = np.zeros(1, np.int64)
        for part in self.parts:
            cells = np.add.outer(cells * len(part.roughness), part.of_value).ravel()
        return cells

    @cached_property
    def value_of_cell(self) -> Words:
        values = np.zeros(1, np.int64)
        for field, part in zip(self.fields, self.parts, strict=True):
            values = np.add.outer(values << field.width, part.values).ravel()
        return values

    @cached_property
    def steps(self) -> Words | None:
        """For each value, how many steps its words lie above the first, if those steps are all equal."""
        field, *others = self.fields
        if others or not field.is_whole or field.address.finer:
            return None
        firsts = field.address.first_words
        firsts = firsts[field.address.tied]
        return firsts - firsts.min() >> field.address.drop

    @cached_property
    def roughness(self) -> Floats:
        def joined(outer: Floats, inner: Floats) -> Floats:
            same, alike = (np.eye(len(each), dtype=np.float32) for each in (outer, inner))
            return np.kron(outer, alike) + np.kron(same, inner)

        return reduce(joined, [part.roughness for part in self.parts] or [np.zeros((1, 1), np.float32)])

    def build(self, builder: Builder, wires: dict[int, Wire]) -> Wire:
        fields = [(field.build(builder, wires[field.source]), field.width) for field in self.fields]
        return builder.concatenate(fields) if len(fields) > 1 else fields[0][0]
