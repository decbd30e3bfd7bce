"""Decides what the student keeps at a price: which weights, units and inputs, and which bits of each port."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dger

from tagforge.compression.distil.addresses import Address
from tagforge.compression.distil.fitting import Gains, Mask, Quadratic, expand, fit, recentred
from tagforge.compression.distil.student import Input, Student
from tagforge.compression.distil.tables import table_luts
from tagforge.compression.job import Upstream, upstream_luts
from tagforge.compression.prices import LUTS_PER_TERM_BIT, Array, best_step, term_luts
from tagforge.compression.training_set import TrainingSet
from tagforge.training.examples import Floats

_DAMPING = 3e-3
_MOST_FLIPS = 2
_SLACK_LUTS = 2
_HOPELESS_SHARE = 2.5
# A table absorbs the weight of one reader. The others' weights take about this many signed digits.
_DIGITS = 1.2
_LUTS_PER_UNIT = 2.5
_DORMANT_BITS = 4
# So many terms of a unit take one level of adders, and of a score two.
_QUICK_TERMS = (3, 7)
# By the terms of a sum, how many of them are added for nothing. One chain of LUTs adds two terms or three.
_FREE_TERMS = np.array([0, 1, 0.35, 1, 0.55, 1, 0.7, 1, 0.8])


@dataclass(frozen=True)
class Pruner:
    """With `haste`, slow addresses and each term of a long sum are charged as so many more LUTs."""

    inputs: list[Input]
    rows: TrainingSet
    price: float
    haste: float = 0.0
    upstream: tuple[Upstream, ...] = ()

    def upstream_luts(self, is_read: Mask) -> float:
        ports = (column.port for column, read in zip(self.inputs, is_read, strict=False) if read)
        return upstream_luts(self.upstream, ports) if self.upstream else 0.0

    def positions(self, addresses: Sequence[Address]) -> Floats:
        pairs = zip(self.inputs, addresses, strict=True)
        return np.array([column.seen_through(address, len(self.rows)) for column, address in pairs])

    def prune(self, student: Student) -> Student:
        student = self.choose_weights(self.choose_addresses(student))
        while (smaller := self.drop_source(student)) is not None:
            student = smaller
        return student

    def measure(self, student: Student) -> tuple[float, float]:
        """The loss, and roughly the LUTs. Those include the rounding noise, at its worth."""
        trace = student.forward()
        return self.rows.loss(trace.margins), self._size(student, Gains.of(student, trace, self.rows))

    def objective(self, student: Student) -> float:
        loss, luts = self.measure(student)
        return loss / self.price + luts + self._other_charges(student)

    def _other_charges(self, student: Student) -> float:
        """For delay, and for the circuits before the ports."""
        slowness = (
            np.array([address.slowness for address in student.addresses])
            @ student.is_read[: student.n_inputs]
        )
        excess = np.maximum(np.count_nonzero(student.weights, axis=1) - _quick_terms(student), 0)
        return self.haste * float(slowness + excess.sum()) + self.upstream_luts(student.is_read)

    def _spans(self, gains: Gains) -> Array:
        """Sums × sources: how many of the sum's steps a weight of 1 would span."""
        return gains.ranges / best_step(gains.sums, self.price)[:, None]

    def _entry_bits(self, student: Student, gains: Gains) -> Array:
        return np.where(student.is_read, gains.entry_bits(self.price), _DORMANT_BITS)

    def _source_luts(self, student: Student, gains: Gains) -> Array:
        bits, n = self._entry_bits(student, gains), student.n_inputs
        widths = np.append(
            [address.width for address in student.addresses], np.clip(np.round(bits[n:]), 5, 8)
        )
        before = np.append(
            [address.luts for address in student.addresses], [_LUTS_PER_UNIT] * student.n_units
        )
        return before + table_luts(widths.astype(int), bits)

    def _adder_luts(self, student: Student, gains: Gains) -> Array:
        """For each sum, those of its average term."""
        bits = np.log2(np.maximum(np.abs(student.weights) * self._spans(gains), 1)).sum(axis=1)
        return LUTS_PER_TERM_BIT * bits / np.maximum(np.count_nonzero(student.weights, axis=1), 1)

    def _size(self, student: Student, gains: Gains) -> float:
        terms = term_luts(np.abs(student.weights) * self._spans(gains)) * (student.weights != 0)
        sums = _DIGITS * terms.sum() - (_DIGITS - 1) * terms.max(axis=0).sum()
        sums -= self._adder_luts(student, gains) @ _free_terms(np.count_nonzero(student.weights, axis=1))
        return float(sums + self._source_luts(student, gains) @ student.is_read)

    def choose_addresses(self, student: Student) -> Student:
        trace = student.forward()
        gains = np.square(student.backward(trace, self.rows.curvature_roots(trace.margins))[0])
        bits = self._entry_bits(student, Gains.of(student, trace, self.rows))
        addresses, positions = list(student.addresses), student.positions.copy()
        for k in np.flatnonzero(student.is_read[: student.n_inputs]).tolist():
            column, count = self.inputs[k], len(self.rows)
            signal = student.curve_at(k, column.positions[:count])
            best = column.addresses.best(signal, gains[k] / self.price, bits[k], self.haste)
            if best != addresses[k]:
                addresses[k], positions[k] = best, column.seen_through(best, count)
        return replace(student, addresses=tuple(addresses), positions=positions)

    def choose_weights(self, student: Student, barred: Sequence[int] = ()) -> Student:
        """Add, remove and swap weights while that pays, in a smaller step if a large one goes wrong."""
        trace, allowed = student.forward(), student.allowed
        allowed[:, [source for source in barred if source < student.n_inputs]] = False
        quadratic = expand(student, trace, self.rows, allowed, student.is_read)
        current = self.objective(student)
        for damping in (_DAMPING, 10 * _DAMPING, 100 * _DAMPING):
            trial = recentred(fit(self._stepwise(student, quadratic, allowed, damping), self.rows, 2))
            if self.objective(trial) < current + _SLACK_LUTS:
                return trial
        return student

    def _waking_upstream(self, is_read: Mask) -> Array:
        with_each = np.eye(len(is_read), dtype=bool) | is_read
        return np.array(list(map(self.upstream_luts, with_each))) - self.upstream_luts(is_read)

    def _stepwise(self, student: Student, quadratic: Quadratic, allowed: Mask, damping: float) -> Student:
        """Stepwise regression on the quadratic, in units of LUTs."""
        sums, sources = np.nonzero(allowed)
        count, spans = len(sums), self._spans(quadratic.gains)[allowed]
        waking = (self._source_luts(student, quadratic.gains) * ~student.is_read)[sources]
        waking += self._waking_upstream(student.is_read)[sources]
        curvature = quadratic.damped(damping) / self.price
        start = student.parameters[quadratic.indices]
        right = curvature @ start - quadratic.slopes / self.price
        active, always = start[:count] != 0, np.ones(len(start) - count, bool)
        table = _swept(curvature, right, np.append(active, always), count)

        # Costs move with the weights' values, so without a limit a pair could swap back and forth.
        flips, adders = np.zeros(count), self._adder_luts(student, quadratic.gains)[sums]
        while True:
            values, pivots = table[:count, -1], np.abs(np.diagonal(table)[:count])
            is_alone = np.bincount(sources, active)[sources] == active
            worth = _DIGITS * term_luts(np.abs(np.where(active, values, values / pivots)) * spans)
            others = np.bincount(sums, active).astype(int)[sums] - active
            crowding = adders * (_free_terms(others) - _free_terms(others + 1))
            crowding += self.haste * (others >= _quick_terms(student)[sums])
            gains = np.where(active, 1, -1) * (
                worth + crowding + waking * is_alone - values**2 / (2 * pivots)
            )
            # The quadratic cannot see a whole curve go; `drop_source` does that.
            is_needed = (is_alone & (waking == 0)) | (others == 0)
            held = (active & is_needed) | (flips >= _MOST_FLIPS)
            gains[held] = -np.inf
            changes = [int(gains.argmax())]
            if gains.max() <= 0:
                old, new = np.flatnonzero(active & ~held), np.flatnonzero(~active)
                coupling = table[np.ix_(old, new)]
                left = values[old, None] - coupling * (values / pivots)[new]
                removal = left**2 / (2 * (pivots[old, None] + coupling**2 / pivots[new]))
                swaps = gains[new] + worth[old, None] - removal
                # Within one sum, a swap leaves the number of its terms as it is.
                swaps += np.where(sums[old, None] == sums[new], crowding[new], crowding[old, None])
                if swaps.size == 0 or swaps.max() <= 0.2:
                    break
                leaving, entering = np.unravel_index(swaps.argmax(), swaps.shape)
                changes = [int(new[entering]), int(old[leaving])]
            for change in changes:
                _sweep(table, change, active[change])
                active[change] ^= True
                flips[change] += 1

        kept, parameters = np.append(active, always), student.parameters
        parameters[quadratic.indices] = 0
        parameters[quadratic.indices[kept]] = np.linalg.solve(curvature[np.ix_(kept, kept)], right[kept])
        return student.with_parameters(parameters)

    def removals(self, student: Student) -> list[tuple[float, tuple[int, ...], Student]]:
        """For the sources that could go: the loss over their LUTs' worth, their numbers, and what is left."""
        used = student.weights != 0
        quadratic = expand(student, student.forward(), self.rows, used, student.is_read)
        size, indices = self._size(student, quadratic.gains), quadratic.indices
        inverse, options = np.linalg.inv(quadratic.damped(_DAMPING)), []
        for sources in self._removable(student):
            kept = _without(used, sources, student.n_inputs)
            if not kept.any():
                continue
            # The reading weights go to 0, and whatever only they made useful stands still.
            held = ~student.parameter_mask(kept, np.any(kept, axis=0))[indices]
            silenced = used & ~kept
            silenced[: student.n_units] &= kept[: student.n_units].any(axis=1, keepdims=True)
            change = np.zeros(len(student.parameters))
            change[: used.size] = -(student.weights * silenced).ravel()
            forces = np.linalg.solve(inverse[np.ix_(held, held)], change[indices][held])
            parameters = student.parameters
            parameters[indices] += inverse[:, held] @ forces
            parameters[: used.size] *= kept.ravel()
            smaller = replace(student, weights=student.weights * kept)
            saved = size - self._size(smaller, quadratic.gains)
            saved += self._other_charges(student) - self._other_charges(smaller)
            share = change[indices][held] @ forces / (2 * self.price * saved)
            options.append((float(share), sources, student.with_parameters(parameters)))
        return sorted(options, key=lambda option: option[0])

    def _removable(self, student: Student) -> list[tuple[int, ...]]:
        """Each source alone, and all the readers of each upstream circuit together."""
        read = np.flatnonzero(student.is_read).tolist()
        readers = (
            tuple(k for k in read if k < student.n_inputs and self.inputs[k].port in circuit.ports)
            for circuit in self.upstream
        )
        return list(dict.fromkeys([*((k,) for k in read), *filter(None, readers)]))

    def drop_source(self, student: Student) -> Student | None:
        """The student without one of its least useful units or inputs, if any can go at this price."""
        current = self.objective(student)
        for rank, (share, sources, trial) in enumerate(self.removals(student)[:2]):
            if share > _HOPELESS_SHARE:
                break
            trial = fit(trial.without_dead_units(), self.rows, 2)
            if (objective := self.objective(trial)) >= current and not rank:
                trial = self.choose_weights(trial, sources)
                objective = self.objective(trial)
            if objective < current:
                return recentred(trial)
        return None


def _quick_terms(student: Student) -> NDArray[np.intp]:
    return np.where(np.arange(len(student.biases)) < student.n_units, *_QUICK_TERMS)


def _free_terms(terms: NDArray[np.intp]) -> Array:
    return _FREE_TERMS[np.minimum(terms, len(_FREE_TERMS) - 1)]


def _without(used: Mask, sources: Sequence[int], n_inputs: int) -> Mask:
    kept, units = used.copy(), used.shape[1] - n_inputs
    kept[:, list(sources)] = False
    is_dead = ~(kept[:units].any(axis=1) & kept[:, n_inputs:].any(axis=0))
    kept[:units][is_dead] = kept[:, n_inputs:][:, is_dead] = False
    return kept


def _swept(curvature: Array, right: Array, active: Mask, count: int) -> Array:
    """The regression's tableau for the first `count` parameters, with the active ones solved for."""
    table = np.block([[curvature, right[:, None]], [right, 0.0]])
    solved, rest = np.flatnonzero(active), np.flatnonzero(~np.append(active, False))
    inverse = np.linalg.inv(table[np.ix_(solved, solved)])
    coupling = inverse @ table[np.ix_(solved, rest)]
    table[np.ix_(rest, rest)] -= table[np.ix_(rest, solved)] @ coupling
    table[np.ix_(solved, rest)], table[np.ix_(rest, solved)] = coupling, coupling.T
    table[np.ix_(solved, solved)] = -inverse
    wanted = np.append(np.arange(count), -1)
    return np.ascontiguousarray(table[np.ix_(wanted, wanted)])


def _sweep(table: Array, k: int, undo: bool) -> None:
    pivot, column = table[k, k], table[k].copy()
    dger(-1 / pivot, column, column, a=table.T, overwrite_a=True)
    table[k] = table[:, k] = column / (-pivot if undo else pivot)
    table[k, k] = -1 / pivot
