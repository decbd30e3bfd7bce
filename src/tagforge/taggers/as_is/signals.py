"""Wires with a binary point, and the rows on which word lengths are tried."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import MAX_BITS, Overflow, Range, Rounding
from tagforge.ir.model import Port, word_limits, words_on
from tagforge.ir.ops import Wire, Words

_GENERATED_ROWS = 8192
_CHUNK_ROWS = 8192


class Signal(NamedTuple):
    wire: Wire
    frac: int


def port_signals(builder: Builder) -> list[Signal]:
    return [Signal(wire, port.type.frac) for wire, port in zip(builder.inputs, builder.ports, strict=True)]


def trial_words(ports: Sequence[Port], dataset: Dataset | None) -> Words:
    """Generated rows, then the table's. With a table they recombine its values; else they span the ports."""
    rng = np.random.default_rng(0)
    if dataset is not None and len(dataset):
        table = words_on(ports, dataset.columns([port.name for port in ports]))
        recombined = np.take_along_axis(
            table, rng.integers(len(table), size=(_GENERATED_ROWS, len(ports))), 0
        )
        return np.concatenate([recombined, table])
    low, high = word_limits(ports)
    shape = (_GENERATED_ROWS, len(ports))
    anywhere = rng.integers(low, high + 1, size=shape)
    small = rng.integers(low, high + 1, size=shape) >> rng.integers(
        [port.type.bits for port in ports], size=shape
    )
    corners = np.where(rng.random(shape) < 0.5, low, high)
    return np.concatenate([anywhere, small, corners])


def signal_values(builder: Builder, signals: Sequence[Signal], words: Words) -> NDArray[np.float64]:
    """The real numbers on `signals` for each row of port words."""
    model = builder.finish("trial", scores([signal.wire for signal in signals], 0))
    chunks = [model.evaluate(words[at : at + _CHUNK_ROWS]) for at in range(0, len(words), _CHUNK_ROWS)]
    return np.concatenate(chunks) * np.array([2.0**-signal.frac for signal in signals])


def aligned(builder: Builder, signals: Sequence[Signal]) -> tuple[list[Wire], int]:
    """The same values with one binary point."""
    frac = max(signal.frac for signal in signals)
    return [builder.shift(signal.wire, frac - signal.frac) for signal in signals], frac


def clamp(
    builder: Builder, wire: Wire, low: int, high: int, drop: int = 0, rounding: Rounding = Rounding.TRN
) -> Wire:
    """Round away `drop` bits and keep the result between `low` and `high`."""
    if low == high:
        return builder.constant(low)
    limits = Range(low, high)
    if drop or not limits.covers(builder.ranges[wire]):
        overflow = Overflow.SAT_SYM if low == -high else Overflow.SAT
        wire = builder.requantize(wire, drop, limits.signed, min(limits.bits, MAX_BITS), rounding, overflow)
    if builder.ranges[wire].high > high:
        wire = builder.select(builder.less(wire, builder.constant(high)), wire, builder.constant(high))
    if builder.ranges[wire].low < low:
        wire = builder.select(builder.less(wire, builder.constant(low)), builder.constant(low), wire)
    return wire


def exact_fracs(values: NDArray[np.float64]) -> NDArray[np.int64]:
    """The fractional bits that each number needs; 0 needs next to none."""
    mantissas, exponents = np.frexp(values)
    integers = np.ldexp(mantissas, 53).astype(np.int64)
    return np.where(values == 0, -1000, 54 - exponents - np.frexp(integers & -integers)[1])
