"""Turns a rounded student's curves into tables, and builds the integer model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.addresses import Address, Addresses
from tagforge.compression.distil.fitting import Gains
from tagforge.compression.distil.rounding import Rounded
from tagforge.compression.distil.student import KNOTS, Input
from tagforge.compression.distil.tables import Entries, best_entries
from tagforge.compression.job import CompressionJob
from tagforge.compression.prices import Array, best_step
from tagforge.compression.training_set import TrainingSet
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model
from tagforge.ir.ops import Wire, Words

_SWEEPS = 2
# An entry stays on its curve as if this many rows held it there.
_PRIOR_ROWS = 40
_LONGEST_MOVE = 0.1
_UNIT_WIDTHS = range(4, 9)
_ADDRESSED_ROWS = 8192
_LEAST_SCORE_FRAC = 3


class _Word(NamedTuple):
    """What a table reads: a wire, its value in each row, and where its values lie on the table's curve."""

    wire: Wire
    rows: Words
    addresses: Callable[[], Addresses]
    position_of: Callable[[Words], NDArray]


class _Term(NamedTuple):
    """A table's entries without their lowest `drop` bits. One step of that adds `value` to the sum."""

    source: int
    drop: int
    value: float


class Table(NamedTuple):
    address: Address
    entries: Entries


@dataclass(frozen=True)
class Plan:
    """Per source, the prices at which its entries and its address are chosen, unless its table is `kept`."""

    rounded: Rounded
    prices: Array
    address_prices: Array
    haste: float
    kept: Mapping[int, Table]


class Circuit:
    """Tables are chosen one at a time, each against all the others."""

    def __init__(self, plan: Plan, inputs: list[Input], rows: TrainingSet) -> None:
        rounded, prices = plan.rounded, plan.prices
        self._plan, self._rounded, self._inputs, self._rows = plan, rounded, inputs, rows
        self._student = replace(rounded.student, positions=np.array([column.positions for column in inputs]))
        self._trace = self._student.forward()
        self._gains = Gains.of(self._student, self._trace, rows)
        self._digits = rounded.digits
        # Per digit: how far one unit of its source moves its sum, in that sum's best steps.
        self._reach = np.abs(self._digits * rounded.sum_units[:, None]) / best_step(
            self._gains.sums[:, None], prices
        )
        n = self._student.n_inputs
        # A unit's table goes with its sum, so it is chosen again with any table that the sum reads.
        self.tables = {
            k: table
            for k, table in plan.kept.items()
            if k < n or plan.kept.keys() >= set(np.flatnonzero(self._student.weights[k - n]).tolist())
        }
        self._wires: dict[int, Wire] = {}
        self._words: dict[int, Words] = {}

    def to_model(self, job: CompressionJob) -> tuple[Model, float]:
        """With its loss, before it is matched to the teacher's rates."""
        student, builder, rows = self._student, Builder(job.ports), self._rows
        read = np.flatnonzero(student.is_read)
        with builder.part("input tables"):
            self._add_tables(builder, {k: self._port(k) for k in read[read < student.n_inputs].tolist()})
        with builder.part("unit sums"):
            sums = {k: self._unit_sum(builder, k) for k in read[read >= student.n_inputs].tolist()}
        with builder.part("unit tables"):
            self._add_tables(builder, sums)

        scores = [self._terms(row) for row in range(student.n_units, len(student.biases))]
        step = min([2.0**-_LEAST_SCORE_FRAC, *(abs(term.value) for terms in scores for term in terms)])
        margins = np.array([step * self._total(terms, step) for terms in scores], np.float32)
        unit = self._rounded.sum_units[-1]
        biases = (self._trace.margins / unit - margins) @ rows.weights
        margins += biases[:, None]
        biases = np.round((biases + rows.offsets(margins)) / step).astype(int).tolist()
        with builder.part("score"):
            outputs = [
                self._sum(builder, terms, step, bias) for terms, bias in zip(scores, biases, strict=True)
            ]
        return rows.to_model(job, builder, outputs, -round(np.log2(step))), rows.loss(unit * margins)

    def _port(self, source: int) -> _Word:
        column = self._inputs[source]
        return _Word(column.port, column.words, lambda: column.addresses, column.position_of)

    def _unit_sum(self, builder: Builder, source: int) -> _Word:
        unit = source - self._student.n_inputs
        terms = self._terms(unit)
        step = min((abs(term.value) for term in terms), default=1.0)
        wire, words = self._sum(builder, terms, step, 0), self._total(terms, step)
        scale = step * self._rounded.sum_units[unit]
        origin = self._trace.positions[source].mean() - scale * words.mean()
        addresses = partial(Addresses, builder.ranges[wire], words[:_ADDRESSED_ROWS], _UNIT_WIDTHS)
        return _Word(wire, words, addresses, lambda words: origin + scale * words)

    def _derivatives(self, source: int) -> tuple[NDArray, NDArray]:
        """The loss's slope and curvature in each row's value of a source."""
        margins, weights = self._trace.margins, self._student.weights[:, source].astype(np.float32)
        units = self._student.n_units
        at_margins = self._rows.derivatives(margins)[0], self._rows.curvature_roots(margins)
        if weights[:units].any():
            slopes, roots = (np.dot(weights, self._student.at_sums(self._trace, at)) for at in at_margins)
        else:
            slopes, roots = (np.dot(weights[units:], at) for at in at_margins)
        return slopes, roots**2

    def _add_tables(self, builder: Builder, words: dict[int, _Word]) -> None:
        addresses, cells, curves, plan = {}, {}, {}, self._plan
        bits = self._gains.entry_bits(plan.prices)
        order = sorted((k for k in words if k not in self.tables), key=lambda k: bits[k])
        self._enter({k: self.tables[k].address.of(words[k].rows) for k in words if k in self.tables})
        for k in order:
            signal, gains = self._trace.sources[k], self._derivatives(k)[1] / plan.address_prices[k]
            addresses[k] = words[k].addresses().best(signal, gains, bits[k], plan.haste)
            cells[k] = addresses[k].of(words[k].rows)
            # An address that no row reaches takes the smooth curve's value.
            positions = words[k].position_of(addresses[k].first_words())
            counts, totals = (np.bincount(cells[k], weights, len(positions)) for weights in (None, signal))
            unreached = np.interp(positions, np.arange(KNOTS), self._student.knots[k])
            curves[k] = np.where(counts > 0, totals / np.maximum(counts, 1), unreached)
        for k in order * (_SWEEPS if len(order) > 1 else 1):
            self._choose_entries(k, addresses[k], cells[k], curves[k])
        for k, word in words.items():
            address, entries = self.tables[k]
            self._wires[k] = builder.table(address.build(builder, word.wire), entries.words)

    def _enter(self, cells: dict[int, Words]) -> None:
        """The tables of these sources take the place of their curves."""
        self._words |= {k: self.tables[k].entries.words[own] for k, own in cells.items()}
        values = {k: self.tables[k].entries.values.astype(np.float32)[own] for k, own in cells.items()}
        self._trace = self._student.with_sources(self._trace, values)

    def _choose_entries(self, source: int, address: Address, cells: Words, curve: Array) -> None:
        """Each entry takes a Newton step from the curve, and is then rounded."""
        (slopes, gains), trace = self._derivatives(source), self._trace
        mass, row_mass = np.bincount(cells, gains, len(curve)), float(gains.mean()) + 1e-30
        pull = np.bincount(cells, gains * (trace.sources[source] - curve[cells]) - slopes, len(curve))
        limit = _LONGEST_MOVE * self._gains.ranges[source]
        wanted = curve + np.clip(pull / (mass + _PRIOR_ROWS * row_mass), -limit, limit)
        # The addresses of a constant block share the rows of its first.
        tied = address.of(address.first_words())
        worth = (mass + row_mass)[tied] / np.bincount(tied)[tied] / (2 * self._plan.prices[source])
        reach = self._reach[..., source]
        step = self._rounded.source_units[source] * 2.0 ** np.round(-np.log2(reach.max()))
        terms = int(np.sum(reach > reach.max() / 2))
        entries = best_entries(wanted[tied], worth, step, terms, address.raw)
        self.tables[source] = Table(address, entries)
        self._enter({source: cells})

    def _terms(self, row: int) -> list[_Term]:
        """A source's strongest reader takes all its bits, and the others those that are worth adding."""
        terms = []
        for digit, source in zip(*np.nonzero(self._digits[:, row]), strict=True):
            entries = self.tables[source].entries
            step = entries.step / self._rounded.source_units[source]
            reach = self._reach[digit, row, source]
            drop = 0 if reach == self._reach[..., source].max() else max(round(-np.log2(reach * step)), 0)
            if entries.words.max() >> drop:
                terms.append(
                    _Term(
                        source, drop, self._digits[digit, row, source] * 2.0 ** (round(np.log2(step)) + drop)
                    )
                )
        return terms

    def _total(self, terms: list[_Term], step: float) -> Words:
        words = (round(term.value / step) * (self._words[term.source] >> term.drop) for term in terms)
        return sum(words, np.zeros(len(self._rows), np.int64))

    def _sum(self, builder: Builder, terms: list[_Term], step: float, bias: int) -> Wire:
        if not terms:
            return builder.constant(bias)
        wires = [builder.shift(self._wires[term.source], -term.drop) for term in terms]
        return builder.dense(wires, [[round(term.value / step) for term in terms]], [bias])[0]
