"""Decides what the student keeps at a price: which weights, units and inputs, and which bits of each port."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg.blas import dger

from tagforge.compression.distil import prices
from tagforge.compression.distil.codes import Column
from tagforge.compression.distil.depth import EXCESS_LOSS
from tagforge.compression.distil.fitting import Quadratic, expand, fit, recentred, sum_gains
from tagforge.compression.distil.student import Student, Trace
from tagforge.compression.training_set import TrainingSet

_DAMPING = 3e-3
_MOST_FLIPS = 3
_SLACK_LUTS = 5


def size(student: Student, gains: NDArray[np.float64], price: float) -> float:
    """Roughly, in LUTs. `gains` are the student's `sum_gains`."""
    edges = prices.edge_luts(student, prices.best_scales(student, gains, price))
    return float(edges.sum() + prices.source_luts(student).sum())


def penalised_loss(student: Student, trace: Trace, targets: TrainingSet) -> float:
    return targets.loss(trace.margins) + EXCESS_LOSS * student.excess_weights.sum()


def objective(student: Student, targets: TrainingSet, price: float) -> float:
    luts = size(student, sum_gains(student, targets), price)
    return penalised_loss(student, student.forward(), targets) + price * luts


def _expanded(
    student: Student, targets: TrainingSet, wanted: NDArray[np.bool_], price: float
) -> tuple[Quadratic, float]:
    """The quadratic, and the `objective`, which comes with it for little."""
    trace = student.forward()
    quadratic = expand(student, trace, targets, wanted)
    luts = size(student, quadratic.sum_gains, price)
    return quadratic, penalised_loss(student, trace, targets) + price * luts


def choose_weights(student: Student, targets: TrainingSet, price: float) -> Student:
    """Add, remove and swap weights while that pays, in a smaller step if a large one goes wrong."""
    quadratic, current = _expanded(student, targets, student.parameter_mask(student.allowed), price)
    for damping in (_DAMPING, 10 * _DAMPING, 100 * _DAMPING):
        trial = recentred(fit(_stepwise(student, quadratic, price, damping), targets, 2))
        if objective(trial, targets, price) < current + _SLACK_LUTS * price:
            return trial
    return student


def _stepwise(student: Student, quadratic: Quadratic, price: float, damping: float) -> Student:
    """Stepwise regression on the quadratic."""
    student = prices.with_unit_words(student, quadratic, price)
    rows, sources = np.nonzero(student.allowed)
    count = len(rows)
    units_per_weight = prices.best_scales(student, quadratic.sum_gains, price)[rows] * student.steps[sources]
    fixed_luts = prices.source_luts(student)[sources]

    curvature = quadratic.damped(damping)
    start = student.parameters[quadratic.indices]
    right = curvature @ start - quadratic.slopes
    active = start[:count] != 0
    table = _swept(curvature, right, np.append(active, np.ones(len(start) - count, bool)), count)

    def cost(values: NDArray) -> NDArray:
        return price * prices.weight_luts(values * units_per_weight, student.bits[sources])

    # Costs move with the weights' values, so without a limit a pair could swap back and forth.
    flips = np.zeros(count)
    most_weights = student.most_weights[rows]
    while True:
        values, pivots = table[:count, -1], np.abs(np.diagonal(table)[:count])
        readers = np.bincount(sources, active)[sources]
        alone = readers == active
        # The quadratic cannot see a whole unit go; `drop_source` does that.
        neighbours = np.bincount(rows, active)[rows] - active
        needed = (neighbours == 0) | (alone & (sources >= student.n_inputs))
        worth = cost(np.where(active, values, values / pivots)) + price * fixed_luts * alone
        worth += EXCESS_LOSS * (neighbours >= most_weights)
        gains = np.where(active, 1, -1) * (worth - values**2 / (2 * pivots))
        held = (active & needed) | (flips >= _MOST_FLIPS)
        gains[held] = -np.inf
        changes = [int(gains.argmax())]
        if gains.max() <= 0:
            old, new = np.flatnonzero(active & ~held), np.flatnonzero(~active)
            coupling = table[np.ix_(old, new)]
            left = values[old, None] - coupling * (values / pivots)[new]
            removal = left**2 / (2 * (pivots[old, None] + coupling**2 / pivots[new]))
            kept = alone[old, None] & (sources[old, None] == sources[new])
            swaps = gains[new] + (worth[old, None] - price * fixed_luts[old, None] * kept) - removal
            swaps += EXCESS_LOSS * (rows[old, None] == rows[new]) * (neighbours == most_weights)[new]
            if swaps.size == 0 or swaps.max() <= 0.2 * price:
                break
            leaving, entering = np.unravel_index(swaps.argmax(), swaps.shape)
            changes = [int(new[entering]), int(old[leaving])]
        for change in changes:
            _sweep(table, change, active[change])
            active[change] ^= True
            flips[change] += 1

    kept = np.append(active, np.ones(len(start) - count, bool))
    parameters = np.zeros_like(student.parameters)
    parameters[quadratic.indices[kept]] = np.linalg.solve(curvature[np.ix_(kept, kept)], right[kept])
    return student.with_parameters(parameters).without_dead_sources()


def _swept(curvature: NDArray, right: NDArray, active: NDArray[np.bool_], count: int) -> NDArray[np.float64]:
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


def _sweep(table: NDArray[np.float64], k: int, undo: bool) -> None:
    pivot, column = table[k, k], table[k].copy()
    dger(-1 / pivot, column, column, a=table.T, overwrite_a=True)
    table[k] = table[:, k] = column / (-pivot if undo else pivot)
    table[k, k] = -1 / pivot


def drop_source(student: Student, targets: TrainingSet, price: float, tries: int = 3) -> Student | None:
    """The student without one of its least useful units or inputs, if any can go at this price."""
    quadratic, current = _expanded(student, targets, student.free, price)
    edges = prices.edge_luts(student, prices.best_scales(student, quadratic.sum_gains, price))
    savings = prices.source_luts(student) + edges.sum(axis=0)
    savings[student.n_inputs :] += edges[: student.n_units].sum(axis=1)
    savings += EXCESS_LOSS / price * (student.weights[student.excess_weights > 0] != 0).sum(axis=0)
    indices = quadratic.indices
    inverse = np.linalg.inv(quadratic.damped(_DAMPING))

    options = []
    for source in range(len(savings)):
        leaving = np.isin(indices, student.weight_indices()[:, source])
        held = leaving.copy()
        if (unit := source - student.n_inputs) >= 0:
            held |= np.isin(indices, np.append(student.weight_indices()[unit], student.knot_indices()[unit]))
        change = -(student.parameters[indices] * leaving)[held]
        forces = np.linalg.solve(inverse[np.ix_(held, held)], change)
        parameters = student.parameters
        parameters[indices] += inverse[:, held] @ forces
        parameters[indices[leaving]] = 0
        options.append((change @ forces / (2 * price * savings[source]), parameters))

    for ratio, parameters in sorted(options, key=lambda option: option[0])[:tries]:
        trial = student.with_parameters(parameters).without_dead_sources()
        if ratio > 4 or not trial.weights[trial.n_units :].any():
            break
        trial = fit(trial, targets, 2)
        if ratio > 0.7:
            trial = choose_weights(trial, targets, price)
        if objective(trial, targets, price) < current:
            return recentred(trial)
    return None


def choose_codes(student: Student, columns: list[Column], targets: TrainingSet, price: float) -> Student:
    """Give each input the code that pays most."""
    student = student.copy()
    student.signals = student.signals.copy()
    trace = student.forward()
    slopes = student.backward(trace, targets.derivatives(trace.margins)[0])[0]
    gains, sum_gains = map(np.square, student.backward(trace, targets.curvature_roots(trace.margins)))
    scales = prices.best_scales(student, sum_gains.sum(axis=1) + 1e-9, price)
    for k, port in enumerate(student.ports):
        column = columns[port]
        cells = column.cell_of_row[: trace.margins.shape[1]]
        count = column.values.shape[1]
        signal = np.zeros(count)
        signal[cells] = student.signals[k]
        changes, steps, offsets = column.match(
            signal, np.bincount(cells, gains[k] + 1e-20, count), np.bincount(cells, slopes[k], count)
        )
        sizes = (student.weights[:, k] * scales)[student.weights[:, k] != 0]
        totals = changes / price + prices.weight_luts(np.outer(steps, sizes), column.bits[:, None]).sum(
            axis=1
        )
        best = np.inf
        for option in np.argsort(totals):
            if totals[option] >= best:
                break
            if not student.depth.allows(column.codes[option]):
                continue
            if (total := totals[option] + column.codes[option].luts) < best:
                best, student.codes[k] = total, column.codes[option]
                student.steps[k], student.bits[k] = steps[option], column.bits[option]
                student.signals[k] = (column.values[option] * steps[option] + offsets[option])[cells]
    return student


def retune(student: Student, columns: list[Column], targets: TrainingSet, price: float) -> Student:
    return choose_weights(choose_codes(student, columns, targets, price), targets, price)


def thin(
    student: Student, columns: list[Column], targets: TrainingSet, price: float, rounds: int = 2
) -> Student:
    for _ in range(rounds):
        student = retune(student, columns, targets, price)
        while (smaller := drop_source(student, targets, price)) is not None:
            student = smaller
    return student
