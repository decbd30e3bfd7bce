"""Rounds the student's weights to signed digits, one sum at a time, while the rest makes up for it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil import digits, prices
from tagforge.compression.distil.depth import EXCESS_LOSS
from tagforge.compression.distil.fitting import Quadratic, expand, fit, loss, sum_gains
from tagforge.compression.distil.student import Student
from tagforge.compression.training_set import TrainingSet

_DAMPINGS = (2e-3, 3e-2, 0.5)
_SLACK_LUTS = 1.0
_KICKS = 400
_SCALE_OCTAVES = np.linspace(-0.9, 0.9, 10)


def value_indices(student: Student) -> NDArray[np.intp]:
    """Rows × sources: each rounded weight's place in `digits.VALUES`."""
    return digits.nearest(student.weights * student.scales[:, None] * student.steps)


def _objective(student: Student, targets: TrainingSet, price: float) -> float:
    """In nats: the loss, the noise of dropped bits, and the price of the LUTs."""
    if not student.n_inputs:
        return np.inf
    is_rounded = student.scales > 0
    chosen = value_indices(student)[is_rounded]
    gains = sum_gains(student, targets)
    noise = (gains[is_rounded] / student.scales[is_rounded] ** 2) @ digits.NOISE[chosen].sum(axis=1) / 2
    luts = (
        digits.value_luts(student.bits)[np.arange(len(student.bits)), chosen].sum()
        + prices.edge_luts(student, prices.best_scales(student, gains, price))[~is_rounded].sum()
        + prices.source_luts(student).sum()
    )
    return loss(student, targets) + noise + price * luts


def rounded(student: Student, targets: TrainingSet, price: float, rng: np.random.Generator) -> Student | None:
    """None if at this price no input is worth its LUTs."""
    while (student.scales == 0).any():
        # Units are rounded before the scores, which then adapt to them.
        open_rows = np.flatnonzero(student.scales == 0)
        row = rng.choice(
            open_rows[open_rows < student.n_units] if open_rows[0] < student.n_units else open_rows
        )
        before = _objective(student, targets, price)
        options = []
        # Where the quadratic promised too much, a smaller step follows.
        for damping in _DAMPINGS:
            options.append(_judged(_round_row(student, row, targets, price, damping, rng), targets, price))
            if options[-1][0] < before + _SLACK_LUTS * price:
                break
        best, student = min(options, key=lambda option: option[0])
        if not np.isfinite(best):
            return None
    for row in rng.permutation(len(student.scales)):
        if row < len(student.scales):
            trial = _round_row(student, row, targets, price, _DAMPINGS[0], rng)
            if not np.array_equal(value_indices(trial), value_indices(student)):
                total, trial = _judged(trial, targets, price)
                if total < best:
                    best, student = total, trial
    return student


def _judged(student: Student, targets: TrainingSet, price: float) -> tuple[float, Student]:
    student = fit(student, targets, 2) if student.n_inputs else student
    return _objective(student, targets, price), student


def _round_row(
    student: Student, row: int, targets: TrainingSet, price: float, damping: float, rng: np.random.Generator
) -> Student:
    is_score = row >= student.n_units
    reads = student.weights != 0
    # A unit's step is open until a rounded sum reads it, and can be set to fit that first reader.
    is_open = ~reads[student.scales > 0].any(axis=0)
    is_open[: student.n_inputs] = False
    sources = np.flatnonzero(student.allowed[row] & ~is_open)
    open_sources = np.flatnonzero(reads[row] & is_open)
    own = student.weight_indices()[row, sources]
    wanted = student.free
    wanted[own] = True
    quadratic = expand(student, student.forward(), targets, wanted)
    student = prices.with_unit_words(student, quadratic, price)
    curvature, right, all_parameters = _marginal(student, quadratic, own, damping)

    luts = digits.value_luts(student.bits[sources])
    is_only_reader = reads[:, sources].sum(axis=0) == reads[row, sources]
    luts += np.outer(prices.source_luts(student)[sources] * is_only_reader, digits.VALUES != 0)
    options = []
    for scale in _scales_to_try(student, row, prices.best_scales(student, quadratic.sum_gains, price), rng):
        unit = 1 / (scale * student.steps[sources])
        costs = luts + quadratic.sum_gains[row] / (2 * price * scale**2) * digits.NOISE
        misses = np.abs(digits.VALUES - (student.weights[row, sources] / unit)[:, None])
        total, chosen = digits.anneal(
            curvature * np.outer(unit, unit) / price,
            right * unit / price,
            costs,
            np.where(np.isfinite(costs), misses, np.inf).argmin(axis=1),
            int(student.most_terms[row]) - len(open_sources),
            EXCESS_LOSS / price,
            _KICKS * (1 + 3 * is_score),
            int(rng.integers(2**31)),
        )
        open_sizes = (student.weights[row] * scale * student.steps)[open_sources]
        total += prices.weight_luts(open_sizes, student.bits[open_sources]).sum()
        options.append((total, scale, digits.VALUES[chosen] * unit))
    _, student.scales[row], weights = min(options, key=lambda option: option[0])

    parameters = student.parameters
    parameters[quadratic.indices] = all_parameters(weights)
    student = student.with_parameters(parameters)
    for source in open_sources:
        size = abs(student.weights[row, source]) * student.scales[row] * student.steps[source]
        lowest = 0 if reads[:, source].sum() == 1 else 1 - student.bits[source]
        student.steps[source] *= 2 ** np.clip(np.round(np.log2(size)), lowest, 4) / size
    return student.without_dead_sources()


def _scales_to_try(student: Student, row: int, best: NDArray, rng: np.random.Generator) -> list[float]:
    scores = slice(student.n_units, None)
    if row < student.n_units:
        return [best[row], *best[row] * 2 ** (_SCALE_OCTAVES[1:] + rng.uniform(-0.1, 0.1))]
    # Scores share one binary point, and stay on the scale of the teacher's margins.
    return [student.scales[scores].max() or 2 ** max(np.round(np.log2(best[scores]).mean()), 0)]


def _marginal(
    student: Student, quadratic: Quadratic, own: NDArray[np.intp], damping: float
) -> tuple[NDArray, NDArray, Callable[[NDArray], NDArray]]:
    """The quadratic in `own` alone with all others at their best, and the function that sets those."""
    curvature = quadratic.damped(damping)
    right = curvature @ student.parameters[quadratic.indices] - quadratic.slopes
    mine = np.isin(quadratic.indices, own)
    coupling = curvature[np.ix_(~mine, mine)]
    solved = np.linalg.solve(curvature[np.ix_(~mine, ~mine)], np.column_stack([coupling, right[~mine]]))

    def all_parameters(weights: NDArray[np.float64]) -> NDArray[np.float64]:
        values = np.empty(len(mine))
        values[mine], values[~mine] = weights, solved @ np.append(-weights, 1)
        return values

    reduced = coupling.T @ solved
    return curvature[np.ix_(mine, mine)] - reduced[:, :-1], right[mine] - reduced[:, -1], all_parameters
