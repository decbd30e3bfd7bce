"""The front end: which bits of each port the student reads, and whether as a logarithm."""

from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.logarithm import log_code, logarithm, segment_log_code, segment_logarithm
from tagforge.compiler.cost import estimate
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType, Range
from tagforge.ir.model import Port
from tagforge.ir.ops import Wire, Words
from tagforge.training.examples import Floats

_MOST_PRECISION = 8
_THREE_LUTS_NS = 2.1
_IO_CYCLES = 2
_LUTS_FOR_SLOWNESS = 2
# Below 0, so that an even spectrum of pT does not get its logarithm by chance alone.
_LEAST_SKEW = -0.3


@dataclass(frozen=True)
class Code:
    """The port saturated to its low `top` bits, of which `precision` are read at one of `places`.

    With `curve_bits` the code is a true logarithm, and the places are `octaves` apart. Without, it is
    a logarithm of straight lines or, with one place, linear.
    """

    port: FixedType
    top: int
    precision: int
    places: int = 1
    octaves: int = 1
    curve_bits: int = 0

    @property
    def drop(self) -> int:
        return self.top - self.precision - self.octaves * (self.places - 1)

    @property
    def range(self) -> Range:
        return Range(*self.of(np.array(self.port.range)).tolist())

    @property
    def luts(self) -> int:
        return _mapped(self._shape)[0]

    @property
    def is_quick(self) -> bool:
        """Whether it is at most three LUTs deep."""
        return _mapped(self._shape)[1]

    @property
    def _shape(self) -> "Code":
        """The dropped bits do not matter, so equal shapes on different ports are mapped once."""
        port = FixedType(self.port.signed, self.port.bits - self.drop, 0)
        return replace(self, port=port, top=self.top - self.drop)

    def of(self, words: Words) -> Words:
        if self.curve_bits:
            return segment_log_code(
                words, self.precision, self.drop, self.places, self.octaves, self.curve_bits
            )
        if self.places > 1:
            return log_code(words, self.precision - 1, self.drop, self.top - self.drop)
        return np.clip(words >> self.drop, *Range.of_word(self.port.signed, self.precision))

    def build(self, builder: Builder, wire: Wire) -> Wire:
        if self.curve_bits:
            shape = (self.precision, self.drop, self.places, self.octaves, self.curve_bits)
            return segment_logarithm(builder, wire, *shape)
        if self.places > 1:
            return logarithm(builder, wire, self.precision - 1, self.drop, self.top - self.drop)
        return builder.requantize(wire, self.drop, self.port.signed, self.precision)


@cache
def _mapped(code: Code) -> tuple[int, bool]:
    builder = Builder([Port("x", code.port)])
    cost = estimate(builder.finish("code", scores([code.build(builder, 0)], 0)), _THREE_LUTS_NS)
    is_quick = cost.latency_cycles == _IO_CYCLES
    return cost.lut + (0 if is_quick else _LUTS_FOR_SLOWNESS), is_quick


def suits_logarithm(port: FixedType, words: Words) -> bool:
    """Whether the values are positive, span octaves and have no long tail at the bottom."""
    low, high = np.quantile(words, [0.02, 0.98])
    third_moment = np.mean((words - words.mean()) ** 3)
    return not port.signed and high > max(64, 4 * low) and third_moment > _LEAST_SKEW * words.std() ** 3


class Column:
    """One port's words in the training rows, and every code that could read them.

    Words that no code tells apart share a cell, so that all codes are judged in a few matrix products.
    """

    def __init__(self, port: FixedType, words: Words) -> None:
        self.words = words
        spare = np.maximum(np.frexp(words)[1] - _MOST_PRECISION - 1, 0)
        cells, self.cell_of_row = np.unique(words >> spare << spare, return_inverse=True)
        low, high = (int(end) for end in np.quantile(words, [0.001, 0.9998], method="nearest"))
        top = min(port.bits, Range(min(low, -1) if port.signed else 0, high).bits)
        is_logarithmic = suits_logarithm(port, words)
        self.codes = _catalogue(port, top, is_logarithmic)
        self.values: Floats = np.array([code.of(cells) for code in self.codes], np.float32)
        self.bits = np.array([code.range.bits for code in self.codes])
        ideal = np.log2(np.maximum(cells, low) + 0.5) if is_logarithmic else np.clip(cells, low, high)
        mass = np.bincount(self.cell_of_row)
        self.finest = self.codes[self.match(ideal.astype(np.float64), mass, np.zeros(len(cells)))[0].argmin()]

    def match(self, signal: NDArray, gains: NDArray, slopes: NDArray) -> tuple[NDArray, NDArray, NDArray]:
        """Per code: the change in loss if it replaces `signal`, and the step and offset that fit it best.

        All three arguments are per cell, and `gains` is the loss's curvature.
        """
        level = np.average(signal, weights=gains)
        signal = signal - level
        means = self.values @ (gains / gains.sum()).astype(np.float32)
        centred = self.values - means[:, None]
        overlap, slope = (centred @ np.stack([gains * signal, slopes], axis=1).astype(np.float32)).T
        steps = overlap / (np.square(centred, out=centred) @ gains.astype(np.float32) + 1e-30)
        changes = steps * slope - slopes @ signal + (gains @ signal**2 - steps * overlap) / 2
        return np.where(steps > 0, changes, np.inf), steps, level - steps * means


def _catalogue(port: FixedType, top: int, is_logarithmic: bool) -> list[Code]:
    tops = sorted({*range(max(1, top - 2), min(top + 1, port.bits) + 1), port.bits})
    shapes = [(precision, 1, 1, 0) for precision in range(1, _MOST_PRECISION + 1)]
    if is_logarithmic:
        shapes += [(precision, places, 1, 0) for precision, places in product(range(1, 8), (2, 3, 4, 5, 7))]
        for octaves, places in [
            (1, 3),
            (1, 4),
            (1, 7),
            (2, 1),
            (2, 2),
            (2, 3),
            (2, 4),
            (2, 7),
            (4, 1),
            (4, 2),
            (4, 3),
        ]:
            for precision, finer in product(range(octaves + 2, _MOST_PRECISION + 1), range(3)):
                shapes.append((precision, places, octaves, precision - octaves - 1 + finer + (octaves == 4)))
    codes = [Code(port, top, *shape) for top, shape in product(tops, shapes)]
    return [code for code in codes if code.drop >= 0]
