"""Changes some tables of a circuit, while others make up for it.

Near a circuit the loss is a quadratic in its tables' entries, whose terms are histograms of the rows. So the
entries of several tables are set free together, and rounded one table at a time with the rest following.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.circuit import Readers, Table
from tagforge.compression.distil.entries import (
    MOST_BITS,
    USUAL_LUTS,
    best_entries,
    best_floor,
    nearest_entries,
    ramp_entries,
)
from tagforge.compression.distil.index import Index
from tagforge.compression.distil.rounding import Rounded
from tagforge.compression.distil.student import follow, times_rise
from tagforge.compression.prices import LUTS_PER_TERM_BIT, Array, best_step
from tagforge.compression.training_set import TrainingSet
from tagforge.ir.ops import Words
from tagforge.system.jit import jit
from tagforge.training.examples import Floats

Rows = NDArray[np.uint16]

# Neighbouring entries are held together as if by this many rows. That also fills those that no row reaches.
_SMOOTHING_ROWS = 16
_FIRST_SWEEPS, _LATER_SWEEPS, _OVERRELAXATION = 20, 4, 1.5
_LEAST_GAIN = 2e-5  # in LUTs
_MOST_KEPT_INDICES = 400
_CURVATURE_ROWS = 12_288


class Format(NamedTuple):
    exponent: int
    bits: int


class Change(NamedTuple):
    """A table to be rounded, in the best format unless it is given one. It may be `left_free` instead."""

    table: Table
    format: Format | None = None
    left_free: bool = False
    is_ramp: bool = False

    @property
    def bounds(self) -> tuple[float, float]:
        """A table that keeps its format keeps its range too."""
        if (own := self.table.entries) and self.format == (own.exponent, own.bits):
            return own.floor - 0.3 * 2.0**own.exponent, own.floor + (2**own.bits - 0.7) * 2.0**own.exponent
        return -1e30, 1e30


class Evaluator:
    """A circuit's sums on the training set. While `is_smooth`, the units keep the student's curves."""

    def __init__(self, whole: Rounded, rows: TrainingSet, words: dict[int, Words], is_smooth: bool) -> None:
        student = whole.student
        self.rows, self.words, self.n_units = rows, words, student.n_units
        self.is_smooth = is_smooth and self.n_units > 0
        self.n_sums = len(student.biases)
        self._units = whole.sum_units.astype(np.float32)[:, None]
        self._knots = student.knots[student.n_inputs :].astype(np.float32)
        self._outputs = student.weights[self.n_units :, student.n_inputs :].astype(np.float32)
        self._cells: dict[Index, Rows] = {}
        self._addresses: dict[object, Rows] = {}

    def cells(self, index: Index) -> Rows:
        """The cell that each row reads."""
        if index not in self._cells:
            if len(self._cells) > _MOST_KEPT_INDICES:
                self._cells, self._addresses = {}, {}
            cells = np.zeros(len(self.rows), np.uint16)
            for field, part in zip(index.fields, index.parts, strict=True):
                if (key := (field.source, field.address)) not in self._addresses:
                    self._addresses[key] = field.address.of(self.words[field.source]).astype(np.uint16)
                _append_field(cells, len(part.roughness), part.of_address, self._addresses[key])
            self._cells[index] = cells
        return self._cells[index]

    def state(self, tables: Sequence[Table]) -> "State":
        return State(self, (), np.zeros((self.n_sums, len(self.rows)), np.float32)).changed((), tables)

    def curves(self, sums: Floats) -> Floats:
        values = np.empty((self.n_units, sums.shape[1]), np.float32)
        follow(sums[: self.n_units] * self._units[: self.n_units], self._knots, values)
        return values

    def margins(self, sums: Floats) -> Floats:
        margins = sums[self.n_units :] * self._units[self.n_units :]
        return margins + np.dot(self._outputs, self.curves(sums)) if self.is_smooth else margins

    def rises(self, sums: Floats) -> Floats:
        """Of the units' curves, for each step of their sums."""
        rises = np.repeat(self._units[: self.n_units], sums.shape[1], axis=1)
        times_rise(sums[: self.n_units] * self._units[: self.n_units], self._knots, rises)
        return rises

    def slopes(self, state: "State") -> Floats:
        """Of the loss, in each sum."""
        slopes, at_margins = np.zeros_like(state.sums), self.rows.derivatives(state.margins)[0]
        slopes[self.n_units :] = at_margins * self._units[self.n_units :]
        if self.is_smooth:
            slopes[: self.n_units] = np.dot(self._outputs.T, at_margins) * self.rises(state.sums)
        return slopes

    def direction(self, readers: Readers, rises: Floats) -> Floats:
        """How the margins move with a table's entry."""
        weights = np.zeros(self.n_sums, np.float32)
        for total, weight in readers:
            weights[total] += weight
        direct = weights[self.n_units :, None] * self._units[self.n_units :]
        if not (self.is_smooth and weights[: self.n_units].any()):
            return direct
        return direct + np.dot(self._outputs * weights[: self.n_units], rises)


@dataclass(frozen=True, eq=False)
class State:
    evaluator: Evaluator
    tables: tuple[Table, ...]
    sums: Floats

    def changed(self, old: Sequence[Table], new: Sequence[Table]) -> "State":
        sums, moves = self.sums.copy(), dict[tuple[Index, int], Array]()
        for sign, tables in ((-1, old), (1, new)):
            for table in tables:
                for total, shares in table.shares.items():
                    moves[table.index, total] = moves.get((table.index, total), 0) + sign * shares
        for (index, total), move in moves.items():
            _add_entries(sums[total], move.astype(np.float32), self.evaluator.cells(index))
        return State(self.evaluator, (*(table for table in self.tables if table not in old), *new), sums)

    @cached_property
    def margins(self) -> Floats:
        return self.evaluator.margins(self.sums)

    @cached_property
    def loss(self) -> float:
        return self.evaluator.rows.loss(self.margins)

    @cached_property
    def _slopes(self) -> tuple[Floats, dict[tuple[Index, Readers], Floats]]:
        return self.evaluator.slopes(self), {}

    def slopes(self, index: Index, readers: Readers) -> Floats:
        """Of the loss, in the entries of a table."""
        at_sums, known = self._slopes
        if (index, readers) not in known:
            (total, weight), *others = readers
            own = at_sums[total]
            for other, factor in others:
                own = own + np.float32(factor / weight) * at_sums[other]
            known[index, readers] = np.float32(weight) * _histogram(
                self.evaluator.cells(index), index.size, own
            )
        return known[index, readers]


class Refitter:
    """It keeps the curvature of the state that it was made for, and measures in LUTs at a `price`."""

    def __init__(self, state: State, price: float, is_rough: bool, rng: np.random.Generator) -> None:
        evaluator = self._evaluator = state.evaluator
        self.price, self.is_rough, self._rng = price, is_rough, rng
        rows = evaluator.rows.rows(slice(_CURVATURE_ROWS))
        self._rises = evaluator.rises(np.ascontiguousarray(state.sums[:, : len(rows)]))
        self._roots_along = rows.roots_along(state.margins[:, : len(rows)])
        self._roots: dict[Readers, Floats] = {}
        self._gains: dict[Readers, float] = {}
        self._blocks: dict[tuple[Index, Readers, Index, Readers], Floats] = {}
        self._terms: dict[tuple[Readers, Format], tuple[float, tuple[int, ...]]] = {}
        self.gains = [self._gain(((total, 1.0),)) for total in range(evaluator.n_sums)]

    def _root(self, readers: Readers) -> Floats:
        if readers not in self._roots:
            direction = self._evaluator.direction(readers, self._rises)
            self._roots[readers] = self._roots_along(direction / np.float32(self.price**0.5))
        return self._roots[readers]

    def _gain(self, readers: Readers) -> float:
        if readers not in self._gains:
            self._gains[readers] = float(np.vdot(self._root(readers), self._root(readers))) + 1e-9
        return self._gains[readers]

    def _block(self, first: Table, second: Table) -> Floats:
        key = first.index, first.readers, second.index, second.readers
        if (block := self._blocks.get(key)) is None:
            block = np.zeros((first.index.size, second.index.size), np.float32)
            cells = map(self._evaluator.cells, (first.index, second.index))
            _count_pairs(block, *cells, self._root(first.readers), self._root(second.readers))
            self._blocks[key], self._blocks[(*key[2:], *key[:2])] = block, block.T
        return block

    def masses(self, table: Table) -> Floats:
        """The loss's curvature in each entry."""
        return np.diagonal(self._block(table, table))

    def promise(self, state: State, table: Table) -> float:
        """What a new table would save if no other changed."""
        masses = self.masses(table)
        slopes = state.slopes(table.index, table.readers) / self.price
        return float((slopes**2 / (masses + masses.sum() * 1e-3 + 1e-9)).sum() / 2)

    def refitted(
        self, state: State, gone: Sequence[Table], changes: Sequence[Change], most_loss: float = math.inf
    ) -> tuple[float, list[Table]] | None:
        """The change in the loss, and the tables that take the place of those `gone` and those changed.

        They are rounded in their order, and one that the state lacks starts from 0. None, as soon as the
        loss is seen to rise by more than `most_loss`.
        """
        tables = [change.table for change in changes]
        spans = [slice(*ends) for ends in pairwise(accumulate((t.index.size for t in tables), initial=0))]
        curvature = np.empty((spans[-1].stop,) * 2, np.float32)
        for (first, rows), (second, columns) in product(zip(tables, spans, strict=True), repeat=2):
            curvature[rows, columns] = self._block(first, second)

        def slopes_without_gone(table: Table, share: float = 1.0) -> Array:
            taken = sum(self._block(table, other) @ other.values for other in gone)
            return state.slopes(table.index, table.readers) / self.price - share * taken

        without_gone = -sum(float(slopes_without_gone(table, 0.5) @ table.values) for table in gone)
        start = np.concatenate([table.values for table in tables], dtype=np.float32)
        slopes = np.concatenate([slopes_without_gone(table) for table in tables], dtype=np.float32)
        pulls, values, bounds, smoothing = (
            slopes.copy(),
            start.copy(),
            np.empty((2, len(start)), np.float32),
            [],
        )
        for change, span in zip(changes, spans, strict=True):
            stiffness = (self._gain(change.table.readers) * _SMOOTHING_ROWS) / len(self._evaluator.rows)
            smoothing.append(np.float32(stiffness) * change.table.index.roughness)
            curvature[span, span] += smoothing[-1]
            pulls[span] += smoothing[-1] @ start[span]
            bounds[0, span], bounds[1, span] = change.bounds

        def relax(first: int, end: int, sweeps: int) -> None:
            _relax(curvature, pulls, values, bounds, first, end, sweeps)

        def loss() -> float:
            smoothed = np.concatenate(
                [own @ values[span] for own, span in zip(smoothing, spans, strict=True)]
            )
            return without_gone + float((slopes + pulls - smoothed) @ (values - start)) / 2

        for table, span in zip(tables[::-1], spans[::-1], strict=True):
            if table not in state.tables:
                relax(span.start, span.stop, 1)
        relax(0, len(values), _FIRST_SWEEPS)
        made = []
        for change, span in zip(changes, spans, strict=True):
            if change.left_free:
                made.append(Table(change.table.index, change.table.readers, values[span].astype(float)))
                continue
            # The tables that are yet to be rounded will bring back about the error that they had.
            if len(made) < 2 and loss() + sum(t.error for t in tables[len(made) :]) > most_loss:
                return None
            made.append(self._rounded(change, values[span], np.diagonal(curvature)[span]))
            pulls += (made[-1].values.astype(np.float32) - values[span]) @ curvature[span]
            values[span] = made[-1].values
            relax(span.stop, len(values), _LATER_SWEEPS * (1 + (len(made) == 1)))
        return loss(), made

    def _rounded(self, change: Change, values: Floats, masses: Floats) -> Table:
        index, readers, phase = change.table.index, change.table.readers, self._rng.random()
        cells = index.cell_of_value
        wanted, worth = values.astype(float)[cells], (masses / (2 * np.bincount(cells)))[cells]
        if change.is_ramp and index.steps is not None:
            options = [ramp_entries(wanted, worth, index.steps, phase)]
        else:
            formats = (
                [change.format] if change.format else self._likely_formats(readers, wanted, worth, phase)
            )
            entries_of = nearest_entries if self.is_rough else best_entries
            options = [entries_of(wanted, worth, *own, phase) for own in formats[: 2 - self.is_rough]]
        terms = [self._terms_of(readers, Format(own.exponent, own.bits)) for own in options]
        entries, (_, drops) = min(zip(options, terms, strict=True), key=lambda own: own[0].cost + own[1][0])
        return Table.of(index, readers, entries, drops, masses)

    def _likely_formats(self, readers: Readers, wanted: Array, worth: Array, phase: float) -> list[Format]:
        span, width, found = float(np.ptp(wanted)) + 1e-9, len(wanted).bit_length() - 1, []
        usual = np.log2(best_step(np.array(2 * worth.sum()), 1.0))
        finest = int(np.ceil(max(min(usual - 0.5, np.log2(span) - 1), np.log2(span) - MOST_BITS - 0.5)))
        for exponent in range(finest, finest + 3):
            step = 2.0**exponent
            natural, curve, mass = (
                min(int(span / step + 1).bit_length(), MOST_BITS),
                wanted / step,
                worth * step**2,
            )
            for bits in range(max(natural - 2, 1), natural + 1):
                luts = USUAL_LUTS[width, bits] + self._terms_of(readers, Format(exponent, bits))[0]
                found.append((best_floor(curve, mass, bits, phase)[1] + luts, Format(exponent, bits)))
        return [own for _, own in sorted(found)[:2]]

    def _terms_of(self, readers: Readers, own: Format) -> tuple[float, tuple[int, ...]]:
        """Their cost and their drops. The strongest reader takes all bits, the others those worth adding."""
        if (readers, own) not in self._terms:
            noises = [self.gains[total] * weight**2 * 4.0**own.exponent / 24 for total, weight in readers]
            best = [
                min(
                    (
                        noise * (4**drop - 1) + LUTS_PER_TERM_BIT * (own.bits - drop),
                        drop,
                    )
                    for drop in range(own.bits + 1 if noise < max(noises) else 1)
                )
                for noise in noises
            ]
            self._terms[readers, own] = sum(cost for cost, _ in best), tuple(drop for _, drop in best)
        return self._terms[readers, own]


_kernel = jit(fastmath=True, error_model="numpy")


@_kernel
def _append_field(cells: Rows, size: int, cell_of_address: Rows, addresses: Rows) -> None:
    for row in range(len(cells)):
        cells[row] = cells[row] * size + cell_of_address[addresses[row]]


@_kernel
def _add_entries(total: Floats, entries: Floats, cells: Rows) -> None:
    for row in range(len(total)):
        total[row] += entries[cells[row]]


@_kernel
def _histogram(cells: Rows, size: int, weights: Floats) -> Floats:
    counts = np.zeros(size, np.float32)
    for row in range(len(cells)):
        counts[cells[row]] += weights[row]
    return counts


@_kernel
def _count_pairs(
    counts: Floats, first: Rows, second: Rows, first_roots: Floats, second_roots: Floats
) -> None:
    weights = np.zeros(first_roots.shape[1], np.float32)
    for score in range(len(first_roots)):
        for row in range(len(weights)):
            weights[row] += first_roots[score, row] * second_roots[score, row]
    for row in range(len(weights)):
        counts[first[row], second[row]] += weights[row]


@_kernel
def _relax(
    curvature: Floats, pulls: Floats, values: Floats, bounds: Floats, first: int, end: int, sweeps: int
) -> None:
    """Successive over-relaxation of the values from `first` to `end`. The last sweep does not overshoot."""
    for sweep in range(sweeps):
        share = np.float32(_OVERRELAXATION if sweep < sweeps - 1 else 1.0)
        for k in range(first, end):
            row = curvature[k]
            step = -share * pulls[k] / (row[k] + np.float32(1e-6))
            step = min(max(values[k] + step, bounds[0, k]), bounds[1, k]) - values[k]
            if abs(step * pulls[k]) > _LEAST_GAIN:
                values[k] += step
                for other in range(len(pulls)):
                    pulls[other] += step * row[other]
