"""Second-order fitting: the loss as a quadratic in the student's parameters, and steps along it.

Inputs are so strongly correlated that gradient descent crawls. The quadratic also prices any change,
such as removing or rounding a weight, with all other parameters making up for it.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from tagforge.compression.distil.student import KNOTS, Student, Trace, knot_rows, knot_sums
from tagforge.compression.prices import Array, best_step
from tagforge.compression.training_set import TrainingSet
from tagforge.training.examples import Floats

Mask = NDArray[np.bool_]

_CURVATURE_ROWS = 2048
_ROUGHNESS = 1e-4
_TAIL = 0.002
_LEAST_GAIN = 2e-4
_BENDS = np.diff(np.eye(KNOTS), 2, axis=0)
_BENDING = _BENDS.T @ _BENDS
# A table may clip the rare values beyond this many standard deviations in all.
_USUAL_RANGE = 5.0


@dataclass(frozen=True)
class Gains:
    """Twice the loss per unit variance of noise on each sum and source, and the range of each source."""

    sums: Array
    sources: Array
    ranges: Array

    @staticmethod
    def of(student: Student, trace: Trace, rows: TrainingSet) -> "Gains":
        return Gains.from_roots(student, trace, *_roots(student, trace, rows)[1:])

    @staticmethod
    def from_roots(student: Student, trace: Trace, at_sources: Floats, at_sums: Floats) -> "Gains":
        sums, sources = (np.einsum("ij,ij->i", at, at).astype(float) + 1e-20 for at in (at_sums, at_sources))
        spreads = trace.sources[:, :_CURVATURE_ROWS].std(axis=1)
        return Gains(sums, sources, np.minimum(np.ptp(student.knots, axis=1), _USUAL_RANGE * spreads) + 1e-9)

    def entry_bits(self, prices: Array | float) -> Array:
        return np.log2(np.maximum(self.ranges / best_step(self.sources, prices), 2))


def _roots(student: Student, trace: Trace, rows: TrainingSet) -> tuple[Floats, Floats, Floats]:
    roots = rows.curvature_roots(trace.margins[:, :_CURVATURE_ROWS])
    return roots, *student.backward(trace, roots)


@dataclass(frozen=True)
class Quadratic:
    """The loss near a student, in the parameters numbered by `indices`."""

    indices: NDArray[np.intp]
    slopes: Array
    curvature: Array
    trust: Array  # how far a step moves the sums and curves, for damping
    gains: Gains

    def damped(self, damping: float) -> Array:
        return self.curvature + damping * self.trust


def expand(student: Student, trace: Trace, rows: TrainingSet, weights: Mask, curves: Mask) -> Quadratic:
    """Gauss-Newton in those weights and curves: exact slopes from all rows, curvature from the leading."""
    (sums, sources), bent = np.nonzero(weights), np.flatnonzero(curves)
    first, last = len(sums), len(sums) + KNOTS * len(bent)
    at_margins = rows.derivatives(trace.margins)[0]
    at_sources, at_sums = student.backward(trace, at_margins)
    at_knots = np.empty(last - first, np.float32)
    knot_sums(trace.positions, at_sources, bent, at_knots)
    slopes = np.concatenate(
        [(at_sums @ trace.sources.T)[weights], at_knots, at_margins.sum(axis=1)], dtype=float
    )

    roots, at_sources, at_sums = _roots(student, trace, rows)
    values = trace.sources[:, :_CURVATURE_ROWS]
    jacobian = np.empty((len(slopes), roots.shape[1]), np.float32)
    for at, (row, source) in enumerate(zip(sums.tolist(), sources.tolist(), strict=True)):
        np.multiply(at_sums[row], values[source], out=jacobian[at])
    knot_rows(trace.positions, at_sources, bent, jacobian[first:last])
    jacobian[last:] = roots
    curvature = (jacobian @ jacobian.T).astype(np.float64)

    gains, units = Gains.from_roots(student, trace, at_sources, at_sums), student.n_units
    trust = np.zeros_like(curvature)
    # A unit that nothing listens to yet must not be free to move without bound.
    heard = gains.sums + _LEAST_GAIN / KNOTS**2 * (np.arange(len(gains.sums)) < units)
    moments = values @ values.T / values.shape[1] + 1e-4 * np.eye(len(values))
    trust[:first, :first] = (sums[:, None] == sums) * heard[sums] * moments[np.ix_(sources, sources)]
    knot_gains = (gains.sources + _LEAST_GAIN / (gains.ranges + 1) ** 2)[bent]
    others = np.arange(first, len(slopes))
    trust[others, others] = np.append(np.repeat(knot_gains / KNOTS, KNOTS), gains.sums[units:])
    # Single precision leaves the product slightly indefinite.
    curvature += 1e-5 * trust
    curvature[np.diag_indices(len(slopes))] *= 1 + 3e-6

    # Scaling a curve or a unit's weights can be undone elsewhere, so to first order either could shrink
    # to nothing for free. These scales are pinned, unless a fixed weight does that.
    is_fixed = (student.weights != 0) & ~weights
    for at, (source, gain) in enumerate(zip(bent.tolist(), knot_gains, strict=True)):
        own = slice(first + at * KNOTS, first + (at + 1) * KNOTS)
        curvature[own, own] += _ROUGHNESS * gain * _BENDING
        slopes[own] += _ROUGHNESS * gain * _BENDING @ student.knots[source]
        if not is_fixed[:, source].any():
            _pin(curvature, trust, own, student.knots[source] - student.knots[source].mean())
    for unit in np.flatnonzero(curves[student.n_inputs :] & ~is_fixed[:units].any(axis=1)).tolist():
        own = slice(*np.searchsorted(sums, (unit, unit + 1)))
        _pin(curvature, trust, own, student.weights[unit, sources[own]])
    return Quadratic(np.flatnonzero(student.parameter_mask(weights, curves)), slopes, curvature, trust, gains)


def _pin(curvature: Array, trust: Array, own: slice, values: Array) -> None:
    direction = trust[own, own] @ values
    curvature[own, own] += np.outer(direction, direction) / (values @ direction + 1e-30)


def fit(
    student: Student,
    rows: TrainingSet,
    steps: int,
    damping: float = 1e-3,
    weights: Mask | None = None,
    curves: Mask | None = None,
) -> Student:
    """Levenberg-Marquardt in those weights and curves, or else in all that are in use."""
    weights = student.weights != 0 if weights is None else weights
    curves = student.is_read if curves is None else curves
    trace = student.forward()
    best = rows.loss(trace.margins)
    for _ in range(steps):
        quadratic = expand(student, trace, rows, weights, curves)
        for _ in range(5):
            parameters = student.parameters
            *_, step, is_indefinite = lapack.dposv(quadratic.damped(damping), quadratic.slopes)
            parameters[quadratic.indices] -= step
            trial = student.with_parameters(parameters)
            trace = trial.forward()
            if (loss := rows.loss(trace.margins)) < best and not is_indefinite:
                break
            damping *= 6
        else:
            break
        student, best, damping = trial, loss, max(damping / 4, 1e-4)
    return student


def recentred(student: Student) -> Student:
    """The same function, with each curve centred on 0 and each unit's knots spread over its sums."""
    trace, n = student.forward(), student.n_inputs
    weights, knots, biases = student.weights.copy(), student.knots.copy(), student.biases.copy()
    ends = np.quantile(trace.positions[n:, :_CURVATURE_ROWS], [_TAIL, 1 - _TAIL], axis=1).T
    for unit, (low, high) in enumerate(ends.reshape(-1, 2) + np.array([-1e-3, 1e-3])):
        # Moving knots blurs a curve, so they move only when they are well off.
        if max(abs(low), abs(high - KNOTS + 1)) > 1.2:
            knots[n + unit] = np.interp(np.linspace(low, high, KNOTS), np.arange(KNOTS), knots[n + unit])
            weights[unit] *= (KNOTS - 1) / (high - low)
            biases[unit] = (biases[unit] - low) * (KNOTS - 1) / (high - low)
    means = trace.sources.mean(axis=1).astype(float)
    return replace(student, weights=weights, knots=knots - means[:, None], biases=biases + weights @ means)
