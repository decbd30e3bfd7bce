"""Second-order fitting: the loss as a quadratic in the student's parameters, and steps along it.

Inputs are so strongly correlated that gradient descent crawls. The quadratic also prices any change,
such as removing or rounding a weight, with all other parameters making up for it.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.student import KNOTS, Student, Trace, knot_places
from tagforge.compression.training_set import TrainingSet
from tagforge.system.jit import jit
from tagforge.training.examples import Floats

CURVATURE_ROWS = 4096
_ROUGHNESS = 2e-4
_TAIL = 0.002
_LEAST_GAIN = 2e-3
_BENDS = np.diff(np.eye(KNOTS), 2, axis=0)


@dataclass(frozen=True)
class Quadratic:
    """The loss near a student, in the parameters numbered by `indices`."""

    indices: NDArray[np.intp]
    slopes: NDArray[np.float64]
    curvature: NDArray[np.float64]
    trust: NDArray[np.float64]  # how far a step moves the sums and curves, for damping
    sum_gains: NDArray[np.float64]  # per row: twice the loss per unit variance of noise on its sum
    source_gains: NDArray[np.float64]

    def damped(self, damping: float) -> NDArray[np.float64]:
        return self.curvature + damping * self.trust


def expand(student: Student, trace: Trace, targets: TrainingSet, wanted: NDArray[np.bool_]) -> Quadratic:
    """Gauss-Newton: exact slopes from all rows, curvature from the leading ones."""
    at_margins = targets.derivatives(trace.margins)[0]
    at_sources, at_sums = student.backward(trace, at_margins, to_inputs=False)
    slopes = np.concatenate(
        [(at_sums @ trace.sources.T).ravel(), student.knot_slopes(trace, at_sources), at_margins.sum(axis=1)]
    )
    indices = np.flatnonzero(wanted)
    slopes = slopes[indices].astype(np.float64)

    roots = targets.curvature_roots(trace.margins[:, :CURVATURE_ROWS])
    sources = trace.sources[:, :CURVATURE_ROWS]
    at_sources, at_sums = student.backward(trace, roots)
    rows, columns = np.unravel_index(indices[indices < student.weights.size], student.weights.shape)
    jacobian = np.empty((len(indices), roots.shape[1]), np.float32)
    _multiply_rows(at_sums, rows, trace.sources, columns, jacobian)
    np.concatenate([student.knot_columns(trace, at_sources), roots], out=jacobian[len(rows) :])
    curvature = (jacobian @ jacobian.T).astype(np.float64)

    sum_gains, source_gains = _gains(at_sums), _gains(at_sources)
    covariance = np.atleast_2d(np.cov(sources)) + 1e-4 * np.eye(len(sources))
    trust = np.zeros_like(curvature)
    # A unit that nothing listens to yet must not be free to move without bound.
    heard = sum_gains + np.append(_LEAST_GAIN / np.ptp(student.spans, axis=1) ** 2, np.zeros(len(roots)))
    same_row = (rows[:, None] == rows) * heard[rows]
    trust[: len(rows), : len(rows)] = same_row * covariance[np.ix_(columns, columns)]
    others = np.arange(len(rows), len(indices))
    unit_gains = source_gains[student.n_inputs :] + _LEAST_GAIN / (np.ptp(student.knots, axis=1) + 1) ** 2
    trust[others, others] = np.append(np.repeat(unit_gains / KNOTS, KNOTS), sum_gains[student.n_units :])
    # Single precision leaves the product slightly indefinite.
    curvature += 1e-5 * trust + np.diag(3e-6 * curvature.diagonal())

    for unit, gain in enumerate(unit_gains):
        knots = slice(len(rows) + unit * KNOTS, len(rows) + (unit + 1) * KNOTS)
        roughness = _ROUGHNESS * gain * _BENDS.T @ _BENDS
        curvature[knots, knots] += roughness
        slopes[knots] += roughness @ student.knots[unit]
        # Scaling a unit's weights or its curve can be undone elsewhere, so to first order either
        # could shrink to nothing for free. These terms pin both scales.
        own = np.flatnonzero(rows == unit)
        _pin(curvature, trust, own, student.weights[unit, columns[own]])
        if (student.scales[student.weights[:, student.n_inputs + unit] != 0] == 0).all():
            _pin(curvature, trust, np.arange(knots.start, knots.stop), student.knots[unit])
    return Quadratic(indices, slopes, curvature, trust, sum_gains, source_gains)


@jit()
def _multiply_rows(at_sums: Floats, rows: NDArray, sources: Floats, columns: NDArray, out: Floats) -> None:
    """`at_sums[rows] * sources[columns]`, without a copy of either."""
    for k in range(len(rows)):
        slopes, values, product = at_sums[rows[k]], sources[columns[k]], out[k]
        for n in range(len(product)):
            product[n] = slopes[n] * values[n]


def _pin(curvature: NDArray, trust: NDArray, positions: NDArray[np.intp], values: NDArray) -> None:
    block = np.ix_(positions, positions)
    direction = trust[block] @ values
    curvature[block] += np.outer(direction, direction) / (values @ direction + 1e-30)


def sum_gains(student: Student, targets: TrainingSet) -> NDArray[np.float64]:
    """`Quadratic.sum_gains` alone."""
    trace = student.forward(CURVATURE_ROWS)
    return _gains(student.backward(trace, targets.curvature_roots(trace.margins), to_inputs=False)[1])


def _gains(slopes: Floats) -> NDArray[np.float64]:
    return np.square(slopes).sum(axis=1, dtype=np.float64) + 1e-9


def loss(student: Student, targets: TrainingSet) -> float:
    return targets.loss(student.forward().margins)


def fit(student: Student, targets: TrainingSet, steps: int, damping: float = 1e-3) -> Student:
    """Levenberg-Marquardt on the free parameters."""
    trace = student.forward()
    best = targets.loss(trace.margins)
    for _ in range(steps):
        quadratic = expand(student, trace, targets, student.free)
        for _ in range(5):
            parameters = student.parameters
            parameters[quadratic.indices] -= np.linalg.solve(quadratic.damped(damping), quadratic.slopes)
            trial = student.with_parameters(parameters)
            trace = trial.forward()
            trial_loss = targets.loss(trace.margins)
            if trial_loss < best:
                break
            damping *= 6
        else:
            break
        gain, student, best, damping = best - trial_loss, trial, trial_loss, max(damping / 4, 1e-4)
        if gain < 2e-6:
            break
    return student


def recentred(student: Student) -> Student:
    """The same function, with each curve centred on 0 and its knots spread over the sums that occur."""
    student = student.copy()
    trace = student.forward(2 * CURVATURE_ROWS)
    for unit in range(student.n_units):
        span = np.quantile(trace.sums[unit], [_TAIL, 1 - _TAIL]) + np.array([-1e-3, 1e-3])
        # Moving knots blurs a curve, so they move only when they are well off.
        if np.abs(span - student.spans[unit]).max() > 0.15 * np.ptp(span):
            student.knots[unit] = student.curve(unit, knot_places(span))
            student.spans[unit] = span
    means = trace.sources[student.n_inputs :].mean(axis=1, dtype=np.float64)
    student.knots -= means[:, None]
    offsets = student.weights[:, student.n_inputs :] @ means
    student.spans -= offsets[: student.n_units, None]
    student.biases += offsets[student.n_units :]
    return student
