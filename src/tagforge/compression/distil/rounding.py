"""Turns the student's weights into shifts, while its curves make up for it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.fitting import Gains, Mask, expand, fit
from tagforge.compression.distil.student import Student
from tagforge.compression.prices import Array, best_step, signed_digits, term_luts
from tagforge.compression.training_set import TrainingSet

_DAMPING = 4e-3
_BEAM = 200
_MOST_DIGITS = 3
_MANTISSAS = np.array([1, 17 / 16, 9 / 8, 5 / 4, 11 / 8, 3 / 2, 13 / 8, 7 / 4, 15 / 8, 31 / 16])
_MULTIPLES = np.append(np.outer([0.25, 0.5, 1, 2], _MANTISSAS), 0)
# Rounds, and steps of the fit after each. Classes share their curves, which can then make up for less.
_EFFORT, _EFFORT_FOR_CLASSES = 2, 4


@dataclass(frozen=True)
class Rounded:
    """In these units of each sum and source, every weight is a few signed powers of two."""

    student: Student
    sum_units: Array
    source_units: Array

    @property
    def digits(self) -> Array:
        """Digits × sums × sources."""
        multiples = self.student.weights * self.source_units / self.sum_units[:, None]
        return _digits(multiples)


def _digits(multiples: Array) -> Array:
    return signed_digits(multiples, _MOST_DIGITS, np.ldexp(1.0, np.frexp(multiples)[1] - 8))


def rounded(student: Student, rows: TrainingSet, price: float, score_unit: float) -> Rounded:
    gains = Gains.of(student, student.forward(), rows)
    spans = gains.ranges / best_step(gains.sums, price)[:, None]
    sum_units, source_units, is_fixed = _units(student, np.abs(student.weights) * spans, score_unit)
    units = sum_units[:, None] / source_units
    effort = _EFFORT if len(rows.margins) == 1 else _EFFORT_FOR_CLASSES
    for share in np.arange(1, effort + 1) / effort:
        if not (free := (student.weights != 0) & ~is_fixed).any():
            break
        quadratic = expand(student, student.forward(), rows, free, student.is_read)
        count, inverse = free.sum(), np.linalg.inv(quadratic.damped(_DAMPING))
        parameters = student.parameters
        start = student.weights[free]
        order, values = _beam_search(start, inverse[:count, :count] * price, units[free], spans[free])
        chosen, values = order[: max(round(share * count), 1)], values[: max(round(share * count), 1)]
        forces = np.linalg.solve(inverse[np.ix_(chosen, chosen)], values - start[chosen])
        parameters[quadratic.indices] += inverse[:, chosen] @ forces
        parameters[quadratic.indices[chosen]] = values
        is_fixed.flat[quadratic.indices[chosen]] = True
        student = student.with_parameters(parameters)
        student = fit(student, rows, effort, weights=(student.weights != 0) & ~is_fixed)
    return Rounded(student, sum_units, source_units)


def _units(student: Student, importance: Array, score_unit: float) -> tuple[Array, Array, Mask]:
    """A table or a unit's sum may have any unit, so the weights of a spanning tree are 1 for nothing."""
    sums, sources = np.zeros(len(student.biases)), np.zeros(len(student.knots))
    sums[student.n_units :] = score_unit
    is_exact = np.zeros(importance.shape, bool)
    while True:
        known = np.add.outer(sums != 0, sources != 0, dtype=int)
        # A weight with one known end grows the tree. Failing any, one with none starts another.
        open_ = importance * (known == 1) if importance[known == 1].any() else importance * (known == 0)
        if not open_.any():
            break
        row, source = np.unravel_index(open_.argmax(), open_.shape)
        if sources[source]:
            sums[row] = student.weights[row, source] * sources[source]
        else:
            sums[row] = sums[row] or 1.0
            sources[source] = sums[row] / student.weights[row, source]
        is_exact[row, source] = True
    return np.where(sums == 0, 1.0, sums), np.where(sources == 0, 1.0, sources), is_exact


def _beam_search(
    weights: Array, freedom: Array, units: Array, spans: Array
) -> tuple[NDArray[np.intp], Array]:
    """The order in which to round the weights, and their values, which cost least in LUTs and in loss.

    `freedom` is the inverse of the curvature. The stiffest weight goes first, and the others follow it.
    """
    states, costs = weights[None].copy(), np.zeros(1)
    freedom, order = freedom.copy(), list[int]()
    for _ in weights:
        slack = np.diagonal(freedom) / weights**2
        slack[order] = np.inf
        order.append(k := int(slack.argmin()))
        multiple = weights[k] / units[k]
        multiples = np.copysign(np.ldexp(1.0, np.frexp(multiple)[1] - 1), multiple) * _MULTIPLES
        digits, values = _digits(multiples), multiples * units[k]
        luts = (term_luts(np.abs(digits * units[k]) * spans[k]) * (digits != 0)).sum(axis=0)
        totals = costs[:, None] + luts + (values - states[:, k, None]) ** 2 / (2 * freedom[k, k])
        parents, picks = np.unravel_index(np.argsort(totals, axis=None)[:_BEAM], totals.shape)
        column = freedom[k] / freedom[k, k]
        costs, states = totals[parents, picks], states[parents]
        states += np.outer(values[picks] - states[:, k], column)
        states[:, k] = values[picks]
        freedom -= np.outer(column, freedom[k])
        freedom[k] = freedom[:, k] = 0
    return np.array(order), states[0, order]
