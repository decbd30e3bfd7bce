"""The front end: each port as a short word, linear in the port or in its logarithm."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tagforge.circuits.logarithm import segment_logarithm
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import Range
from tagforge.ir.model import Model, Port
from tagforge.ir.ops import Wire, Words

_FINEST_LINEAR_BITS = 12
_FINEST_LOG_BITS = 6
_OCTAVES = 2
_MOST_SEGMENTS = 8


@dataclass(frozen=True)
class Code:
    """It follows the port's words within `span`, and saturates at or beyond its ends.

    `precision` counts the bits of a linear code, and the bits per octave of a logarithm.
    """

    port: Port
    span: Range
    is_logarithm: bool
    precision: int

    @staticmethod
    def finest(port: Port, words: Words, log_floor: float | None) -> "Code":
        quantiles = (0.0002 if log_floor is None else 0.002, 0.9998)
        low, high = (int(end) for end in np.quantile(words, quantiles, method="nearest"))
        if low == high:
            low, high = int(words.min()), int(words.max())
        if log_floor is not None:
            low = max(low, math.floor(math.ldexp(log_floor, port.type.frac)), 1)
            return Code(port, Range(low, max(low, high)), True, _FINEST_LOG_BITS)
        code = Code(port, Range(low, high), False, 1)
        return replace(code, precision=min(code._window.bits, _FINEST_LINEAR_BITS))

    def coarser(self) -> "Code":
        """The code with steps twice as long."""
        return replace(self, precision=self.precision - 1)

    @property
    def step(self) -> float:
        """Of the port's value, or of its logarithm."""
        if self.is_logarithm:
            return 2.0**-self.precision
        return self.port.type.step * 2.0 ** (self._window.bits - self.precision)

    @property
    def range(self) -> Range:
        return self._alone.ranges[self._alone.outputs[0].wire]

    @property
    def luts(self) -> float:
        """Roughly: a shifter, and a table that doubles with each bit beyond a LUT's inputs."""
        if not self.is_logarithm:
            return self.precision / 2
        return 5 + self.precision + (self.precision + 1) * 2.0 ** max(self.precision + _OCTAVES - 6, 0)

    def of(self, words: Words) -> Words:
        return self._alone.evaluate(words[:, None])[:, 0]

    def build(self, builder: Builder, wire: Wire) -> Wire:
        if not self.is_logarithm:
            drop = self._window.bits - self.precision
            wire = builder.subtract(builder.shift(wire, -drop), builder.constant(self._origin >> drop))
            return builder.requantize(wire, 0, self._window.signed, self.precision)
        top, index_bits = self.span.high.bit_length(), self.precision + _OCTAVES
        segments = min(math.ceil((top - self.span.low.bit_length() + 1) / _OCTAVES), _MOST_SEGMENTS)
        drop = top - index_bits - _OCTAVES * (segments - 1)
        wire = builder.shift(wire, max(-drop, 0))
        return segment_logarithm(builder, wire, index_bits, max(drop, 0), segments, _OCTAVES, self.precision)

    @property
    def _origin(self) -> int:
        """A span far from 0 is worth a subtraction."""
        low, high = self.span
        return low if max(low, -high) > 2 * (high - low) else 0

    @property
    def _window(self) -> Range:
        return Range(self.span.low - self._origin, self.span.high - self._origin)

    @cached_property
    def _alone(self) -> Model:
        builder = Builder([self.port])
        return builder.finish("code", scores([self.build(builder, builder.inputs[0])], 0))
