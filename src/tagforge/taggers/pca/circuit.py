"""The decorrelation on the chip: mass and pT choose a bin, whose coefficients multiply the other ports."""

import math
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.bins import bin_of
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import Range
from tagforge.ir.ops import Wire, Words
from tagforge.taggers.pca.transform import BinnedMap

Array = NDArray[np.float64]

_TINY = 1e-30
# An error in an offset is the same for all jets of a bin, and would sculpt the mass.
_OFFSET_FRAC = 5
_COARSEST_GRAIN = 0.6


def append_map(
    builder: Builder, binned: BinnedMap, directions: Array, fracs: Words, largest: Words | None = None
) -> list[Wire]:
    """The decorrelated inputs along `directions` (inputs × results), as words of `fracs` fractional bits.

    On background jets each is right to about one step. With `largest` (bins × inputs), an input
    saturates somewhere beyond that word.
    """
    steps = np.array([port.type.step for port in builder.ports[:-2]])
    whitening = binned.matrices * steps[:, None]
    # Per word of the port, in steps of the result.
    coefficients = whitening @ np.ldexp(directions, fracs)
    # Each input and each coefficient is rounded, and all of them together may add the noise of one step.
    grain = min(math.sqrt(12 / (2 * len(steps))), _COARSEST_GRAIN)
    shifts = np.maximum(_exponents(grain / np.abs(coefficients).max(axis=2).clip(_TINY)), 0)
    shifts = np.minimum(shifts, [port.type.bits for port in builder.ports[:-2]])
    scales = 2.0**shifts
    coefficients, whitening = coefficients * scales[..., None], whitening * scales[..., None]
    means = (binned.means / steps - (scales - 1) / 2) / scales

    with builder.part("bins"):
        number = _bin_number(builder, binned)
    with builder.part("decorrelation"):
        inputs = [
            _scaled(builder, port, number, shifts[:, port], None if largest is None else largest[:, port])
            for port in range(len(steps))
        ]
        roots = _precision_roots(whitening)
        return [
            _result(builder, inputs, number, coefficients[..., k], means, roots, grain)
            for k in range(len(fracs))
        ]


def _exponents(sizes: Array) -> Words:
    return np.round(np.log2(sizes)).astype(np.int64)


def _rms(values: Array) -> Array:
    return np.sqrt(np.square(values).mean(axis=0)).clip(_TINY)


def _bin_number(builder: Builder, binned: BinnedMap) -> Wire:
    mass, pt = range(len(builder.ports))[-2:]
    firsts = accumulate((len(edges) + 1 for edges in binned.mass_edges), initial=0)
    number, *higher = (
        bin_of(builder, mass, edges, first) for edges, first in zip(binned.mass_edges, firsts, strict=False)
    )
    for edge, above in zip(binned.pt_edges, higher, strict=True):
        number = builder.select(bin_of(builder, pt, [edge]), above, number)
    return number


def _scaled(builder: Builder, port: int, number: Wire, shifts: Words, largest: Words | None) -> Wire:
    """The port without the low bits that its bin has no use for."""
    word, extra = builder.shift(builder.inputs[port], -shifts.min()), shifts - shifts.min()
    for bit in reversed(range(int(extra.max()).bit_length())):
        word = builder.select(builder.table(number, extra >> bit & 1), builder.shift(word, -(1 << bit)), word)
    if largest is None:
        return word
    signed, top = builder.ports[port].type.signed, int((largest >> shifts).max())
    return builder.requantize(word, 0, signed, Range(-top if signed else 0, max(top, 1)).bits)


def _precision_roots(whitening: Array) -> Array:
    """Per bin, the upper Cholesky factor of the inputs' inverse covariance."""
    precision = whitening @ whitening.swapaxes(1, 2)
    diagonal = np.einsum("bii->bi", precision)
    diagonal += np.where(diagonal > 0, 1e-9 * diagonal, 1)
    return np.linalg.cholesky(precision).swapaxes(1, 2).astype(np.float64, copy=False)


def _result(
    builder: Builder,
    inputs: list[Wire],
    number: Wire,
    coefficients: Array,
    means: Array,
    roots: Array,
    grain: float,
) -> Wire:
    """The inputs are nearly collinear, so the later coefficients can make up for the rounding of each."""
    coefficients = coefficients.copy()
    units = _exponents(grain / _rms(1 / np.einsum("bii->bi", roots)))
    terms, offsets = [], np.zeros(len(means))
    for k, (wire, unit) in enumerate(zip(inputs, units.tolist(), strict=True)):
        words = np.round(np.ldexp(coefficients[:, k], -unit))
        rounded = np.ldexp(words, unit)
        coefficients -= ((coefficients[:, k] - rounded) / roots[:, k, k])[:, None] * roots[:, k]
        if words.any():
            drop = max(int(_exponents(grain / _rms(rounded))), 0)
            offsets -= rounded * (means[:, k] - (2.0**drop - 1) / 2)
            terms.append(
                (builder.multiply(builder.shift(wire, -drop), builder.table(number, words)), unit + drop)
            )
    lowest = min([-_OFFSET_FRAC, *(place for _, place in terms)])
    # Half a step in the offset turns the last shift into rounding.
    offsets += (1 - 2.0**lowest) / 2
    terms.append((builder.table(number, np.round(np.ldexp(offsets, _OFFSET_FRAC))), -_OFFSET_FRAC))
    wires = [builder.shift(wire, place - lowest) for wire, place in terms]
    while len(wires) > 1:
        wires = [*wires[2:], builder.add(*wires[:2])]
    return builder.shift(wires[0], lowest)
