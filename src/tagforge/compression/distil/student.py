"""The student in floating point: trained curves, and sparse sums of them.

A *source* is a curve, which becomes a table. The inputs' curves read ports, and the units' read sums.
A *sum* weighs sources: there is one per unit, which reads inputs alone, then one per score.
"""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from tagforge.compression.distil.addresses import Address, Addresses
from tagforge.compression.prices import Array
from tagforge.ir.fixed import Range
from tagforge.ir.ops import Words
from tagforge.system.jit import jit
from tagforge.training.examples import Floats
from tagforge.training.scaling import spans_octaves

# A curve runs through this many knots, at the positions 0, 1, 2, …
KNOTS = 8
_SPANNED = (0.001, 0.999)
_MOST_OCTAVES = 10
_WIDEST = 8


class Input:
    """One port's words in the training set. Its curve is laid out along them, or along their logarithm."""

    def __init__(self, port: int, word: Range, words: Words, searched_rows: int, is_precise: bool) -> None:
        self.port, self.words = port, words
        searched = words[:searched_rows]
        self._is_logarithmic = spans_octaves(searched)
        low, high = np.quantile(searched, _SPANNED)
        if self._is_logarithmic:
            low = max(low, high / 2**_MOST_OCTAVES, 0.5)
        self._ends = (low, high) if low < high else (words.min(), words.max())
        self.positions = self.position_of(words)
        self.addresses = Addresses(word, searched, range(2, _WIDEST + 1 + is_precise), self._is_logarithmic)

    def position_of(self, words: Words) -> Floats:
        warp = np.log if self._is_logarithmic else np.asarray
        low, high = warp(self._ends)
        return ((warp(np.clip(words, *self._ends)) - low) * ((KNOTS - 1) / (high - low))).astype(np.float32)

    def seen_through(self, address: Address, rows: int) -> Floats:
        """The leading rows' positions, each replaced by the mean of those that share its address."""
        cells = address.of(self.words[:rows])
        means = np.bincount(cells, self.positions[:rows]) / np.maximum(np.bincount(cells), 1)
        return means.astype(np.float32)[cells]


@dataclass(frozen=True)
class Trace:
    """Each array has one column per row of the training set."""

    positions: Floats
    sources: Floats
    margins: Floats


@dataclass(frozen=True)
class Student:
    """A source that no sum reads is dormant: it costs nothing, and keeps its curve for a comeback."""

    addresses: tuple[Address, ...]
    positions: Floats  # inputs × rows
    weights: Array  # sums × sources
    knots: Array  # sources × KNOTS
    biases: Array  # per sum

    @property
    def n_inputs(self) -> int:
        return len(self.addresses)

    @property
    def n_units(self) -> int:
        return len(self.knots) - self.n_inputs

    @property
    def is_read(self) -> NDArray[np.bool_]:
        return np.any(self.weights != 0, axis=0)

    @property
    def allowed(self) -> NDArray[np.bool_]:
        """The weights that could be set."""
        allowed = np.ones(self.weights.shape, bool)
        allowed[: self.n_units, self.n_inputs :] = False
        return allowed

    @property
    def parameters(self) -> Array:
        return np.concatenate([self.weights.ravel(), self.knots.ravel(), self.biases[self.n_units :]])

    def parameter_mask(self, weights: NDArray[np.bool_], curves: NDArray[np.bool_]) -> NDArray[np.bool_]:
        biases = np.ones(len(self.biases) - self.n_units, bool)
        return np.concatenate([weights.ravel(), np.repeat(curves, KNOTS), biases])

    def with_parameters(self, parameters: Array) -> "Student":
        weights, knots, biases = np.split(parameters, np.cumsum([self.weights.size, self.knots.size]))
        biases = np.append(self.biases[: self.n_units], biases)
        return replace(
            self, weights=weights.reshape(self.weights.shape), knots=knots.reshape(-1, KNOTS), biases=biases
        )

    def without_dead_units(self) -> "Student":
        """Those that read nothing, or that reach no score."""
        units = self.is_read[self.n_inputs :] & self.weights[: self.n_units].any(axis=1)
        sums = np.append(units, np.ones(len(self.biases) - self.n_units, bool))
        sources = np.append(np.ones(self.n_inputs, bool), units)
        weights = self.weights[np.ix_(sums, sources)]
        return replace(self, weights=weights, knots=self.knots[sources], biases=self.biases[sums])

    def curve_at(self, source: int, positions: Floats) -> Floats:
        values = np.empty((1, len(positions)), np.float32)
        _follow(positions[None], self.knots[source, None].astype(np.float32), values)
        return values[0]

    def forward(self) -> Trace:
        n = self.n_inputs
        positions, sources = np.empty((2, len(self.knots), self.positions.shape[1]), np.float32)
        positions[:n] = self.positions
        _follow(positions[:n], self.knots[:n].astype(np.float32), sources[:n])
        return self._onwards(positions, sources)

    def _onwards(self, positions: Floats, sources: Floats) -> Trace:
        """From the inputs' values on."""
        n, units = self.n_inputs, self.n_units
        weights, biases = self.weights.astype(np.float32), self.biases.astype(np.float32)[:, None]
        np.matmul(weights[:units, :n], sources[:n], out=positions[n:])
        positions[n:] += biases[:units]
        _follow(positions[n:], self.knots[n:].astype(np.float32), sources[n:])
        return Trace(positions, sources, weights[units:] @ sources + biases[units:])

    def with_sources(self, trace: Trace, values: dict[int, Floats]) -> Trace:
        """Those values take the place of curves, all inputs' or all units'. The old trace is used up."""
        margins, weights = trace.margins, self.weights[self.n_units :].astype(np.float32)
        for source, own in values.items():
            margins += weights[:, source, None] * (own - trace.sources[source])
            trace.sources[source] = own
        if self.weights[: self.n_units, list(values)].any():
            return self._onwards(trace.positions, trace.sources)
        return trace

    def at_sums(self, trace: Trace, at_margins: Floats) -> Floats:
        """Carry slopes at the margins of the leading rows back to all sums."""
        n, units = self.n_inputs, self.n_units
        at_sums = np.empty((len(self.biases), at_margins.shape[1]), np.float32)
        at_sums[units:] = at_margins
        _weigh(np.ascontiguousarray(self.weights[units:, n:].T), at_sums[units:], at_sums[:units])
        _times_rise(trace.positions[n:], self.knots[n:].astype(np.float32), at_sums[:units])
        return at_sums

    def backward(self, trace: Trace, at_margins: Floats) -> tuple[Floats, Floats]:
        """The slopes at the sources, and `at_sums`."""
        at_sums = self.at_sums(trace, at_margins)
        at_sources = np.empty((len(self.knots), at_sums.shape[1]), np.float32)
        _weigh(np.ascontiguousarray(self.weights.T), at_sums, at_sources)
        return at_sources, at_sums


_kernel = jit(fastmath=True, error_model="numpy")
_ZERO, _ONE, _LAST = np.float32(0), np.float32(1), np.float32(KNOTS - 1)


@_kernel
def _follow(positions: Floats, knots: Floats, values: Floats) -> None:
    """Every segment adds its share, which vectorises where a look-up would not."""
    for source in range(len(knots)):
        places, curve, out = positions[source], knots[source], values[source]
        for n in range(len(out)):
            total = curve[0]
            for k in range(KNOTS - 1):
                total += (curve[k + 1] - curve[k]) * min(max(places[n] - np.float32(k), _ZERO), _ONE)
            out[n] = total


@_kernel
def _weigh(weights: Array, terms: Floats, sums: Floats) -> None:
    """A matrix product that skips the weights that are 0, as most are."""
    for row in range(len(weights)):
        out = sums[row]
        out[:] = 0
        for column in range(weights.shape[1]):
            weight, term = np.float32(weights[row, column]), terms[column]
            if weight:
                for n in range(len(out)):
                    out[n] += weight * term[n]


@_kernel
def _times_rise(positions: Floats, knots: Floats, slopes: Floats) -> None:
    """Every knot adds its bend, as a choice between segments would not vectorise."""
    for source in range(len(knots)):
        places, curve, out = positions[source], knots[source], slopes[source]
        bends = np.zeros(KNOTS, np.float32)
        for k in range(KNOTS - 1):
            bends[k] += curve[k + 1] - curve[k]
            bends[k + 1] -= curve[k + 1] - curve[k]
        for n in range(len(out)):
            rise = _ZERO
            for k in range(KNOTS):
                rise += bends[k] * np.float32(places[n] > np.float32(k))
            out[n] *= rise


@_kernel
def knot_rows(positions: Floats, slopes: Floats, sources: NDArray[np.intp], out: Floats) -> None:
    """For those sources, share each row's slope out between the knots."""
    for at in range(len(sources)):
        places, whole = positions[sources[at]], slopes[sources[at]]
        for k in range(KNOTS):
            shares = out[at * KNOTS + k]
            for n in range(len(shares)):
                distance = abs(min(max(places[n], _ZERO), _LAST) - np.float32(k))
                shares[n] = whole[n] * max(_ONE - distance, _ZERO)


@_kernel
def knot_sums(positions: Floats, slopes: Floats, sources: NDArray[np.intp], out: Floats) -> None:
    """`knot_rows`, summed over the rows."""
    for at in range(len(sources)):
        places, whole = positions[sources[at]], slopes[sources[at]]
        for k in range(KNOTS):
            total = _ZERO
            for n in range(len(whole)):
                distance = abs(min(max(places[n], _ZERO), _LAST) - np.float32(k))
                total += whole[n] * max(_ONE - distance, _ZERO)
            out[at * KNOTS + k] = total
