"""The student in floating point: sparse sums, each feeding a free-form curve or a score.

A *source* is an input's code or a unit's curve. A *row* is a weighted sum of sources: one per unit,
which reads inputs alone, then one per score. Parameters are numbered as in `Student.parameters`.
"""

from copy import copy
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.codes import Code
from tagforge.compression.distil.depth import Depth
from tagforge.system.jit import jit
from tagforge.training.examples import Floats

KNOTS = 10


def knot_places(span: NDArray) -> NDArray[np.float64]:
    return np.linspace(span[0], span[1], KNOTS)


@dataclass
class Student:
    codes: list[Code]
    ports: NDArray[np.intp]  # the port that each code reads
    signals: Floats  # inputs × rows: each code times its step, centred
    weights: NDArray[np.float64]  # rows × sources
    knots: NDArray[np.float64]  # units × KNOTS, evenly spaced over `spans`
    spans: NDArray[np.float64]  # units × 2
    biases: NDArray[np.float64]
    steps: NDArray[np.float64]  # per source, the value of its lowest bit
    bits: NDArray[np.intp]  # per source
    scales: NDArray[np.float64]  # per row, its sum's integer steps per 1.0; 0 while its weights are free
    depth: Depth

    @property
    def n_inputs(self) -> int:
        return len(self.codes)

    @property
    def n_units(self) -> int:
        return len(self.knots)

    @property
    def allowed(self) -> NDArray[np.bool_]:
        allowed = np.ones(self.weights.shape, bool)
        allowed[: self.n_units, self.n_inputs :] = False
        return allowed

    @property
    def most_terms(self) -> NDArray[np.intp]:
        """Per row, in signed digits."""
        return np.repeat([self.depth.unit_terms, self.depth.score_terms], [self.n_units, len(self.biases)])

    @property
    def most_weights(self) -> NDArray[np.intp]:
        """Per row. Some weights on inputs will take two digits, while a unit's table absorbs its weight."""
        reads_units = (np.arange(len(self.weights)) >= self.n_units) & (self.n_units > 0)
        return np.where(reads_units, self.most_terms, np.round(0.8 * self.most_terms).astype(np.intp))

    @property
    def excess_weights(self) -> NDArray[np.intp]:
        return np.maximum(np.count_nonzero(self.weights, axis=1) - self.most_weights, 0)

    @property
    def parameters(self) -> NDArray[np.float64]:
        return np.concatenate([self.weights.ravel(), self.knots.ravel(), self.biases])

    def weight_indices(self) -> NDArray[np.intp]:
        return np.arange(self.weights.size).reshape(self.weights.shape)

    def knot_indices(self) -> NDArray[np.intp]:
        return self.weights.size + np.arange(self.knots.size).reshape(self.knots.shape)

    def parameter_mask(self, weights: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Those weights, with all knots and biases."""
        return np.append(weights, np.ones(self.knots.size + len(self.biases), bool))

    @property
    def free(self) -> NDArray[np.bool_]:
        return self.parameter_mask((self.weights != 0) & (self.scales == 0)[:, None])

    def copy(self) -> "Student":
        twin = copy(self)
        for name in ("codes", "weights", "knots", "spans", "biases", "steps", "bits", "scales"):
            setattr(twin, name, copy(getattr(self, name)))
        return twin

    def with_parameters(self, parameters: NDArray[np.float64]) -> "Student":
        twin = self.copy()
        weights, knots, twin.biases = np.split(parameters, np.cumsum([self.weights.size, self.knots.size]))
        twin.weights, twin.knots = weights.reshape(self.weights.shape), knots.reshape(self.knots.shape)
        return twin

    def without_dead_sources(self) -> "Student":
        """Drop the units that read nothing, and the sources that reach no score."""
        linked = self.weights != 0
        units = linked[self.n_units :, self.n_inputs :].any(axis=0) & linked[: self.n_units].any(axis=1)
        rows = np.append(units, np.ones(len(self.biases), bool))
        inputs = linked[rows, : self.n_inputs].any(axis=0)
        live = np.append(inputs, units)
        if live.all():
            return self
        return Student(
            [code for code, kept in zip(self.codes, inputs, strict=True) if kept],
            self.ports[inputs],
            self.signals[inputs],
            self.weights[np.ix_(rows, live)],
            self.knots[units],
            self.spans[units],
            self.biases.copy(),
            self.steps[live],
            self.bits[live],
            self.scales[rows],
            self.depth,
        )

    def curve(self, unit: int, sums: NDArray) -> NDArray[np.float64]:
        return np.interp(sums, knot_places(self.spans[unit]), self.knots[unit])

    def _arrays(self) -> tuple[Floats, Floats, Floats]:
        return self.weights.astype(np.float32), self.knots.astype(np.float32), self.spans.astype(np.float32)

    def forward(self, rows: int | None = None) -> "Trace":
        """Run the leading `rows`."""
        sources, sums = _forward(self.signals, self.signals[:, :rows].shape[1], *self._arrays())
        return Trace(sources, sums, sums[self.n_units :] + self.biases.astype(np.float32)[:, None])

    def backward(self, trace: "Trace", at_margins: Floats, to_inputs: bool = True) -> tuple[Floats, Floats]:
        """Carry slopes at the margins of the leading rows back to the sources and the sums.

        Without `to_inputs` the slopes at the inputs, which are most of the work, are left undefined.
        """
        return _backward(at_margins, trace.sums, *self._arrays(), 0 if to_inputs else self.n_inputs)

    def knot_columns(self, trace: "Trace", at_sources: Floats) -> Floats:
        """Knots × rows: the slopes at the units' outputs, shared out between their knots."""
        return _share(at_sources[self.n_inputs :], trace.sums, self.spans.astype(np.float32), False)

    def knot_slopes(self, trace: "Trace", at_sources: Floats) -> Floats:
        """`knot_columns`, summed over the rows."""
        return _share(at_sources[self.n_inputs :], trace.sums, self.spans.astype(np.float32), True)[:, 0]


@dataclass(frozen=True)
class Trace:
    sources: Floats
    sums: Floats
    margins: Floats


_BLOCK = 2048
_kernel = jit(fastmath=True, error_model="numpy")


@_kernel
def _locate(total: float, low: float, high: float) -> tuple[int, float]:
    """The segment of a curve that a sum falls in, and how far along it."""
    position = min(
        max((total - low) * (np.float32(KNOTS - 1) / (high - low)), np.float32(0)), np.float32(KNOTS - 1)
    )
    # Unsigned, so that a sum which has overflowed still falls inside the curve.
    segment = min(np.uint32(np.int32(position)), np.uint32(KNOTS - 2))
    return segment, position - np.float32(segment)  # type: ignore[return-value]


@_kernel
def _add_multiple(total: Floats, weight: float, term: Floats) -> None:
    if weight != 0:
        for n in range(len(total)):
            total[n] += weight * term[n]


@_kernel
def _forward(
    signals: Floats, rows: int, weights: Floats, knots: Floats, spans: Floats
) -> tuple[Floats, Floats]:
    n_inputs = len(signals)
    sources = np.empty((weights.shape[1], rows), np.float32)
    sums = np.empty((len(weights), rows), np.float32)
    for start in range(0, rows, _BLOCK):
        stop = min(start + _BLOCK, rows)
        for source in range(n_inputs):
            copied, signal = sources[source, start:stop], signals[source, start:stop]
            for n in range(len(copied)):
                copied[n] = signal[n]
        for row in range(len(weights)):
            total = sums[row, start:stop]
            total[:] = 0
            for source in range(n_inputs if row < len(knots) else weights.shape[1]):
                _add_multiple(total, weights[row, source], sources[source, start:stop])
            if row < len(knots):
                curve, result = knots[row], sources[n_inputs + row, start:stop]
                low, high = spans[row]
                for n in range(len(total)):
                    k, along = _locate(total[n], low, high)
                    result[n] = curve[k] + along * (curve[k + np.uint32(1)] - curve[k])
    return sources, sums


@_kernel
def _backward(
    at_margins: Floats, sums: Floats, weights: Floats, knots: Floats, spans: Floats, first_source: int
) -> tuple[Floats, Floats]:
    rows, n_units = at_margins.shape[1], len(knots)
    at_sources = np.empty((weights.shape[1], rows), np.float32)
    at_sources[first_source:] = 0
    at_sums = np.empty((len(weights), rows), np.float32)
    at_sums[n_units:] = at_margins
    for start in range(0, rows, _BLOCK):
        stop = min(start + _BLOCK, rows)
        for row in range(len(weights) - 1, -1, -1):
            slopes = at_sums[row, start:stop]
            if row < n_units:
                low, high = spans[row]
                rises = np.diff(knots[row]) * (np.float32(KNOTS - 1) / (high - low))
                total, outer = sums[row, start:stop], at_sources[row - n_units, start:stop]
                for n in range(len(total)):
                    inside = np.float32((total[n] > low) & (total[n] < high))
                    slopes[n] = inside * outer[n] * rises[_locate(total[n], low, high)[0]]
            for source in range(first_source, weights.shape[1]):
                _add_multiple(at_sources[source, start:stop], weights[row, source], slopes)
    return at_sources, at_sums


@_kernel
def _share(at_units: Floats, sums: Floats, spans: Floats, summed: bool) -> Floats:
    rows = at_units.shape[1]
    shares = np.zeros((len(spans) * KNOTS, 1 if summed else rows), np.float32)
    for unit in range(len(spans)):
        low, high = spans[unit]
        for n in range(rows):
            k, along = _locate(sums[unit, n], low, high)
            column = 0 if summed else n
            shares[unit * KNOTS + k, column] += at_units[unit, n] * (1 - along)
            shares[unit * KNOTS + k + 1, column] += at_units[unit, n] * along
    return shares
