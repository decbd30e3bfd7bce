"""Turns a rounded student's curves into tables, and tunes their entries on the exact integers."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil import digits, prices
from tagforge.compression.distil.circuit import Circuit, Integers, Lookup, Term, total
from tagforge.compression.distil.codes import Column
from tagforge.compression.distil.rounding import value_indices
from tagforge.compression.distil.student import Student
from tagforge.compression.training_set import TrainingSet
from tagforge.training.examples import Floats

_SWEEPS = 3


def tabulate(student: Student, columns: list[Column], targets: TrainingSet, price: float) -> Circuit:
    trace = student.forward()
    gains = np.square(student.backward(trace, targets.curvature_roots(trace.margins))[0])
    rows = [
        [
            Term(source, *digit)
            for source, value in enumerate(row)
            for digit in digits.DIGITS[digits.VALUES[value]]
        ]
        for row in value_indices(student)
    ]
    sources = [
        code.of(columns[port].words[: len(targets.weights)]).astype(np.int32)
        for code, port in zip(student.codes, student.ports, strict=True)
    ]
    tops = [(1 << code.range.bits) - 1 + code.range.low for code in student.codes]
    bottoms = [code.range.low for code in student.codes]
    lookups = []
    for unit in range(student.n_units):
        source = student.n_inputs + unit
        n_readers = sum(term.source == source for terms in rows for term in terms)
        # With this offset the sum starts at 0, so that the hardware adds no constant.
        offset = -sum(
            int(term.of(np.array((bottoms if term.sign > 0 else tops)[term.source]))) for term in rows[unit]
        )
        sums = total(rows[unit], sources)
        wanted = trace.sources[source] / student.steps[source]
        gain = gains[source] * student.steps[source] ** 2 / (2 * price)
        lookups.append(_best_lookup(sums, offset, wanted, gain, n_readers, student.depth.table_entries))
        sources.append(lookups[-1].of(sums))
    frac = round(np.log2(student.scales[-1]))
    sums = np.stack([total(terms, sources) for terms in rows[student.n_units :]])
    biases = (trace.margins - sums * 2.0**-frac).mean(axis=1).astype(np.float32)
    margins = sums.astype(np.float32) * np.float32(2.0**-frac) + biases[:, None]
    indices = [lookup.index(total(terms, sources)) for lookup, terms in zip(lookups, rows, strict=False)]
    for _ in range(_SWEEPS):
        for unit, index in enumerate(indices):
            readers = [[term for term in terms if term.source == student.n_inputs + unit] for terms in rows]
            lookups[unit], margins = _tuned(
                lookups[unit], index, readers[student.n_units :], frac, margins, targets, price
            )
    return Circuit(student.codes, student.ports.tolist(), rows, lookups, biases, frac)


def _best_lookup(
    sums: Integers, offset: int, wanted: Floats, gain: Floats, readers: int, most_entries: int
) -> Lookup:
    """The table that comes closest to `wanted` for its LUTs, up to a constant. `gain` is in LUTs."""
    lowest = int(sums.min()) + offset
    cells = sums + (offset - lowest)
    # Empty cells borrow from their neighbours.
    mass = np.bincount(cells, gain + 1e-9)
    filled = np.flatnonzero(mass)
    means = np.bincount(cells, (gain + 1e-9) * wanted)[filled] / mass[filled]
    positions, mass = filled + lowest, mass[filled]

    options = []
    for drop in range(
        max(0, int(np.ptp(positions)).bit_length() - 9), max(1, int(np.ptp(positions)).bit_length() - 1)
    ):
        index = (positions >> drop) - (lowest >> drop)
        count = int(index[-1]) + 1
        moments = np.stack([np.bincount(index, mass * means**power) for power in range(3)])
        running = np.pad(np.cumsum(moments, axis=1), ((0, 0), (1, 0)))
        cell_errors = np.append(0, np.cumsum(_spread(moments)))
        for capacity in prices.TABLE_SIZES:
            size = min(capacity, count)
            first = np.arange(count - size + 1)
            last = first + size - 1
            errors = _spread(running[:, first + 1]) + _spread(running[:, -1:] - running[:, last])
            start = int((errors + cell_errors[last] - cell_errors[first + 1]).argmin())
            entry = np.clip(index - start, 0, size - 1)
            entry_mass = np.bincount(entry, mass, size)
            seen = np.flatnonzero(entry_mass)
            curve = np.interp(
                np.arange(size), seen, np.bincount(entry, mass * means)[seen] / entry_mass[seen]
            )
            blur = mass @ (means - curve[entry]) ** 2
            natural_bits = int(np.ptp(curve) + 1).bit_length()
            for bits in range(max(1, natural_bits - 2), natural_bits + 1):
                error, entries = _best_entries(curve, entry_mass, bits)
                luts = prices.table_luts(size, bits) + prices.LUTS_PER_TERM_BIT * bits * readers
                options.append((blur + error + luts, Lookup(offset, drop, start + (lowest >> drop), entries)))
            if size in (count, most_entries):
                break
    return min(options, key=lambda option: option[0])[1]


def _spread(moments: NDArray) -> NDArray:
    return moments[2] - moments[1] ** 2 / (moments[0] + 1e-30)


def _best_entries(curve: NDArray, mass: NDArray, bits: int) -> tuple[float, Integers]:
    spare = np.ptp(curve) - ((1 << bits) - 1)
    floors = curve.min() + np.linspace(-0.5, max(spare, 0) + 0.5, 33)[:, None]
    entries = np.clip(np.round(curve - floors), 0, (1 << bits) - 1)
    misses = entries - curve
    errors = misses**2 @ mass - (misses @ mass) ** 2 / mass.sum()
    best = entries[errors.argmin()].astype(np.int32)
    return float(errors.min()), best - best.min()


def _tuned(
    lookup: Lookup,
    index: Integers,
    readers: list[list[Term]],
    frac: int,
    margins: Floats,
    targets: TrainingSet,
    price: float,
) -> tuple[Lookup, Floats]:
    """Move entries up or down by one. Each row reads one entry, so all are judged at once."""

    def share_of_margins(entries: Integers) -> Floats:
        sums = [sum((term.of(entries) for term in terms), 0 * entries) for terms in readers]
        return (np.array(sums, np.float32) * np.float32(2.0**-frac)).take(index, axis=1)

    others = margins - share_of_margins(lookup.entries)
    highest = (1 << int(lookup.entries.max()).bit_length()) - 1
    choices = np.clip(lookup.entries + np.array([[0], [-1], [1]], np.int32), 0, highest)
    losses: NDArray = np.array(
        [np.bincount(index, targets.row_losses(others + share_of_margins(row)), len(row)) for row in choices]
    )
    losses[1:] += 0.02 * price  # so that an entry which few rows reach stays on the curve
    entries = choices[losses.argmin(axis=0), np.arange(choices.shape[1])]
    return replace(lookup, entries=entries), others + share_of_margins(entries)
