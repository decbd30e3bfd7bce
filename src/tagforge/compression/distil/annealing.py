"""Turns a rounded student into a circuit, and anneals that by its true loss."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tagforge.compression.distil.addresses import Addresses
from tagforge.compression.distil.circuit import Readers, Sum, Table, Term, build
from tagforge.compression.distil.entries import table_luts
from tagforge.compression.distil.fitting import Gains
from tagforge.compression.distil.index import Field, Index
from tagforge.compression.distil.moves import Move, Moves, Source
from tagforge.compression.distil.refitting import Change, Evaluator, Format, Refitter, State
from tagforge.compression.distil.rounding import Rounded
from tagforge.compression.distil.size import Estimator, Size, SmoothUnit
from tagforge.compression.distil.student import Input
from tagforge.compression.distil.timing import Timing
from tagforge.compression.job import CompressionJob
from tagforge.compression.training_set import TrainingSet
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model
from tagforge.ir.ops import Words
from tagforge.training.examples import Floats

_UNIT_WIDTHS = range(3, 9)
_ADDRESSED_ROWS = 8192
_LEAST_SCORE_FRAC = 3
_MOVES_PER_CURVATURE = 150
# In LUTs: a gain that rewards a move, and how much better than foreseen one may turn out, before and after
# its tables are rounded.
_GAIN, _HOPE, _SLACK = 0.15, 1.0, 0.3
_CLAMP_LUTS = 2.0
# Of a circuit's LUTs, for being late at all and for each cycle of that.
_LATE_SHARE, _SHARE_PER_CYCLE = 0.2, 1.5


class Limits(NamedTuple):
    """A LUT costs 1, less below `luts` and more above, as does time beyond `cycles`."""

    luts: float | None = None
    cycles: float = math.inf
    strictness: float = 1.0
    wall: float = 0.0  # cycles that a circuit has already, so that only further ones count as being late

    def cost(self, size: Size) -> float:
        late, is_late = max(size.cycles - self.cycles, 0), size.cycles > max(self.cycles, self.wall)
        late = (size.luts - size.upstream_luts + 10) * (_LATE_SHARE * is_late + _SHARE_PER_CYCLE * late)
        if self.luts is None:
            return size.luts + late
        excess = size.luts - self.luts
        return late + excess * (1 + 0.6 * self.strictness) ** (1 if excess > 0 else -0.5)


def _added_to(tables: Iterable[Table]) -> set[int]:
    return {term.sum for table in tables for term in table.terms}


@dataclass
class Annealer:
    """The ports' tables are settled first, while the units are smooth. Then the units' sums are known.

    Each of those two stages starts with rough tables, which are priced by their shape alone. A shallow copy
    goes on by itself.
    """

    job: CompressionJob
    whole: Rounded
    inputs: list[Input]
    rows: TrainingSet
    price: float
    haste: float
    timing: Timing
    rng: np.random.Generator

    def __post_init__(self) -> None:
        student = replace(self.whole.student, positions=np.array([own.positions for own in self.inputs]))
        trace, digits = student.forward(), self.whole.digits
        self._gains = Gains.of(student, trace, self.rows)
        roots = self.rows.curvature_roots(trace.margins)
        self._row_gains = np.vstack([student.backward(trace, roots)[0] ** 2, (roots**2).sum(axis=0)]) + 1e-20
        self._readers: list[Readers] = [
            tuple(sorted((int(total), float(own[digit, total])) for digit, total in np.argwhere(own)))
            for own in digits.transpose(2, 0, 1)
        ]
        self._is_rough = True
        self._sources: dict[int, Source] = {}
        words = {k: own.words for k, own in enumerate(self.inputs)}
        self._evaluator = Evaluator(self.whole, self.rows, words, True)
        n, ports = len(self.inputs), [own.port for own in self.inputs]
        smooth = {
            unit: self._expected(n + unit) for unit in range(student.n_units) if self._readers[n + unit]
        }
        self.estimator = Estimator(ports, student.n_units, len(student.biases), self.job.upstream, smooth)
        biases = student.biases / self.whole.sum_units
        tables = [Table(Index.of(), ((total, 1.0),), np.array([bias])) for total, bias in enumerate(biases)]
        for k, own in enumerate(self.inputs):
            tables += self._first_table(
                k, own.addresses, trace.sources[k] if self._readers[k] else own.positions
            )
        self._start(tables, range(len(biases)))

    @property
    def size(self) -> Size:
        return self.estimator.size(self.state.tables, self.timing)

    @property
    def upstream_luts(self) -> float:
        return self.size.upstream_luts

    @property
    def is_smooth(self) -> bool:
        return self._evaluator.is_smooth

    def _expected(self, source: int) -> SmoothUnit:
        bits = float(self._gains.entry_bits(self.price)[source])
        readers = self._readers[source]
        span = self._gains.ranges[source] / abs(self.whole.source_units[source])
        step = 2.0 ** round(math.log2(span) - bits) * max(abs(weight) for _, weight in readers)
        terms = tuple(
            Term(total, 0, step, max(round(math.log2(span * abs(weight) / step)), 1))
            for total, weight in readers
        )
        luts = _CLAMP_LUTS + float(table_luts(int(np.clip(round(bits), 5, 8)), bits))
        return SmoothUnit(luts, terms)

    def _first_table(self, source: int, addresses: Addresses, signal: Floats) -> list[Table]:
        """With the means of that smooth signal for entries, if any sum reads it."""
        gains = self._row_gains[source if self._readers[source] else -1]
        gains = gains / gains.sum()
        blurs = addresses.blurs(signal, gains)
        self._sources[source] = Source(
            addresses, blurs / (gains @ (signal - gains @ signal) ** 2 / 2 + 1e-30)
        )
        if not self._readers[source]:
            return []
        bits = self._gains.entry_bits(self.price)[source]
        costs = addresses.costs(blurs * self._gains.sources[source] / self.price, bits, self.haste)
        index = Index.of(Field.whole(source, addresses.options[costs.argmin()]))
        cells = self._evaluator.cells(index)
        counts, totals = (np.bincount(cells, weights, index.size) for weights in (None, signal))
        means = np.linalg.solve(np.diag(counts) + 0.01 * index.roughness, totals)
        return [Table(index, self._readers[source], means / self.whole.source_units[source])]

    def _start(self, tables: list[Table], open_sums: range) -> None:
        self.state = self._evaluator.state(tables)
        self._moves = Moves(self._sources, self._evaluator.words, open_sums, self.rng)
        self._refitter, self._age = Refitter(self.state, self.price, self._is_rough, self.rng), 0

        def free() -> list[Table]:
            return [table for table in self.state.tables if table.index.fields and table.entries is None]

        while tables := free():
            move = self._moves.first_rounding(self.state, min(tables, key=lambda table: table.index.size))
            self.state = self._changed(move, self._forced(move))

    def round_exactly(self) -> None:
        self._is_rough = False
        self._refitter = Refitter(self.state, self.price, False, self.rng)
        for table in sorted(self.state.tables, key=lambda table: table.index.size):
            if table.entries and table.terms and self._moves.is_open(table) and not table.is_ramp:
                move = Move([], [Change(table, Format(table.entries.exponent, table.entries.bits))])
                self.state = self._changed(move, self._forced(move))

    def settle_units(self) -> None:
        """From here on, the tables that the units read stay as they are."""
        state, smooth, n = self.state, self._evaluator, len(self.inputs)
        if not smooth.is_smooth:
            return
        self._evaluator = Evaluator(self.whole, self.rows, dict(smooth.words), False)
        tables, self._sources = list(state.tables), dict(self._sources)
        for unit, signal in enumerate(smooth.curves(state.sums)):
            total = Sum.of(state.tables, unit)
            if np.ptp(words := self._words(total) + total.free_bias):
                self._evaluator.words[n + unit] = words
                addresses = Addresses(total.range, words[:_ADDRESSED_ROWS], _UNIT_WIDTHS)
                tables += self._first_table(n + unit, addresses, signal)
            elif readers := self._readers[n + unit]:
                tables.append(Table(Index.of(), readers, signal[:1] / self.whole.source_units[n + unit]))
        self.estimator, self._is_rough = replace(self.estimator, smooth={}), True
        self._start(tables, range(smooth.n_units, smooth.n_sums))

    def _words(self, total: Sum) -> Words:
        pairs = zip(total.terms, total.cell_shares, strict=True)
        shares = (own[self._evaluator.cells(table.index)] for (table, _), own in pairs)
        return sum(shares, np.zeros(len(self.rows), np.int64))

    def _forced(self, move: Move) -> list[Table]:
        refitted = self._refitter.refitted(self.state, *move)
        assert refitted is not None
        return refitted[1]

    def _changed(self, move: Move, made: list[Table]) -> State:
        return self.state.changed(
            [*move.gone, *(c.table for c in move.changes if c.table in self.state.tables)], made
        )

    def anneal(self, moves: int, limits: Limits, temperature: float) -> None:
        """The `temperature` is in LUTs."""
        limits = limits._replace(wall=self.size.cycles + 1e-6)
        cost = limits.cost(self.size)
        for _ in range(moves):
            if (age := self._age + 1) > _MOVES_PER_CURVATURE or self._refitter.price != self.price:
                self._refitter, age = Refitter(self.state, self.price, self._is_rough, self.rng), 0
            self._age = age
            if move := self._moves.propose(self.state, self._refitter):
                cost = self._try(move, limits, cost, temperature * self.rng.exponential())

    def _try(self, move: Move, limits: Limits, cost: float, leniency: float) -> float:
        """Makes the move if it pays, and gives the cost of the size afterwards."""
        state = self.state

        def cost_with(old: list[Table], new: list[Table]) -> float:
            tables = [table for table in state.tables if table not in old] + new
            return limits.cost(self.estimator.size(tables, self.timing))

        old = [change.table for change in move.changes]
        most_saved = cost - cost_with(move.gone + old[:1], [])
        if not (refitted := self._refitter.refitted(state, *move, most_saved + _HOPE)):
            return cost
        foreseen, made = refitted
        saved = cost - cost_with(move.gone + old, made)
        if foreseen >= saved + leniency + _SLACK or not all(table.terms for table in made if table.entries):
            return cost
        changed = self._changed(move, made)
        # The cross-entropy would let one class stand still, and its score would not follow the teacher's.
        if not _added_to(state.tables) - _added_to(changed.tables) <= set(range(self._evaluator.n_units)):
            return cost
        gain = saved - (changed.loss - state.loss) / self.price
        if not gain + leniency > 0:
            return cost
        if gain > _GAIN:
            self._moves.reward()
        self.state = changed
        return cost - saved

    def model(self, nudge: float = 0.0) -> Model:
        """Its scores are matched to the teacher's rates, and then moved by `nudge` steps."""
        state, units, builder = self.state, self._evaluator.n_units, Builder(self.job.ports)
        scores = [Sum.of(state.tables, total) for total in range(units, len(state.sums))]
        step = min(2.0**-_LEAST_SCORE_FRAC, *(total.step for total in scores))
        scores = [total._replace(step=step) for total in scores]
        margins = state.sums[units:]
        biases = (margins / step - [self._words(total) for total in scores]) @ self.rows.weights
        biases = np.round(biases + self.rows.offsets(margins) / step + nudge).astype(int).tolist()
        wires = build(builder, state.tables, self.estimator.ports, scores, biases)
        return self.rows.to_model(self.job, builder, wires, -round(math.log2(step)))
