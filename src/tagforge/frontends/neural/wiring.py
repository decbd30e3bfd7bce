"""The stages of a quantized network as wires: exactly wherever integers can, else as closely as they can."""

import copy
import math
from collections.abc import Sequence
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.frontends.neural.quantizers import Grid
from tagforge.frontends.neural.stages import Stage, apply_stages
from tagforge.ir import ops
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import MAX_BITS, Range, Rounding
from tagforge.taggers.as_is import TOLERANCE
from tagforge.taggers.as_is.network import append_layers
from tagforge.taggers.as_is.signals import Signal, aligned, clamp, exact_fracs, signal_values, trial_words
from tagforge.taggers.quantized import Scores

_SINGLE_BITS = 24
_MOST_MATCHED_LEVELS = 1 << 18
# Float weights before a quantizer: a row changes step about as rarely as between two runs of QKeras.
_GUARD_BITS = (18, 16, 14, 12, 10, 8, 6, 4)


class _InexactError(Exception):
    pass


def append_stages(
    builder: Builder, dataset: Dataset | None, stages: Sequence[Stage], inputs: Sequence[Signal]
) -> Scores:
    words = cache(partial(trial_words, builder.ports, dataset))
    signals, start = list(inputs), 0
    rescaled, wide, approximated = [], [], []
    for end, stage in enumerate(stages, 1):
        if stage.grid is None and end < len(stages):
            continue
        run, start = stages[start:end], end
        with builder.part("inputs" if end == 1 and stage.only_quantizes else stage.name):
            try:
                _exact_run(copy.deepcopy(builder), signals, run)
            except (_InexactError, InputError):
                signals = _approximate_run(builder, signals, run, words())
                approximated += [each.name for each in run]
                continue
            signals, sum_bits = _exact_run(builder, signals, run)
        if not _short_columns(stage).all():
            rescaled.append(stage.name)
        elif sum_bits > _SINGLE_BITS:
            wide.append(stage.name)

    notes = []
    if rescaled:
        notes.append(
            f"{_listed(rescaled)}: a float scale, bias or batch normalisation precedes the quantizer. "
            "The core takes the step that exact arithmetic gives; QKeras, in single precision, "
            "differs in rare rows."
        )
    if wide:
        notes.append(
            f"{_listed(wide)}: sums can exceed {_SINGLE_BITS} bits. The core keeps every bit, "
            "where QKeras rounds such a sum to single precision."
        )
    if approximated:
        expected = apply_stages(stages, signal_values(builder, inputs, words()))
        errors = np.abs(signal_values(builder, signals, words()) - expected).max(axis=1)
        notes.append(
            f"{_listed(approximated)}: float weights or scales cannot be kept bit for bit. Margins are "
            f"within {TOLERANCE} in {(errors <= TOLERANCE).sum():,} of {len(errors):,} trial rows. "
            "Quantizing every weight and signal gives an exact and smaller core."
        )
    return Scores(*aligned(builder, signals), tuple(notes))


def _listed(names: Sequence[str]) -> str:
    return f"Layer{'s' * (len(names) > 1)} {', '.join(map(repr, names))}"


def _is_short(values: NDArray[np.float64]) -> NDArray[np.bool_]:
    """Numbers from a quantizer have few significant bits, and trained floats nearly all 24."""
    return np.ldexp(np.frexp(values)[0], 16) % 1 == 0


def _short_columns(stage: Stage) -> NDArray[np.bool_]:
    has_short_bias = _is_short(stage.biases) | (exact_fracs(stage.biases) <= 20)
    return _is_short(stage.levels).all(axis=0) & _is_short(stage.gains) & has_short_bias


def _exact_run(builder: Builder, signals: list[Signal], run: Sequence[Stage]) -> tuple[list[Signal], int]:
    """The outputs, and the most bits in the size of a sum."""
    sum_bits = 0
    for stage in run:
        short = _short_columns(stage)
        if not short.all() and (stage.grid is None or not _is_short(stage.levels).all()):
            raise _InexactError
        if stage.only_quantizes:
            signals = [_finish_neuron(builder, signal, stage) for signal in signals]
            continue
        wires, input_fracs = (
            [signal.wire for signal in signals],
            np.array([[signal.frac] for signal in signals]),
        )
        weights = stage.levels * np.where(short, stage.gains, np.sign(stage.gains))
        biases = np.where(short, stage.biases, 0.0)
        fracs = np.maximum((exact_fracs(weights) + input_fracs).max(axis=0), exact_fracs(biases))
        if stage.relu and stage.ceiling < np.inf:
            fracs = np.maximum(fracs, exact_fracs(np.array(stage.ceiling)))
        fracs[fracs < -500] = 0
        rows, offsets = np.ldexp(weights, fracs - input_fracs).T, list(map(int, np.ldexp(biases, fracs)))

        lines = {}
        for k in np.flatnonzero(~short).tolist():
            assert stage.grid is not None
            node = ops.Dense(tuple(wires), (tuple(map(int, rows[k])),), (0,))
            (bounds,) = node.ranges(*(builder.ranges[wire] for wire in wires))
            slope = math.ldexp(abs(stage.gains[k]), stage.grid.frac - int(fracs[k]))
            intercept = math.ldexp(stage.biases[k], stage.grid.frac)
            factor, offset, shift = _matching_line(slope, intercept, bounds, stage.grid)
            offsets[k], rest = divmod(offset, factor) if factor else (0, offset)
            lines[k] = factor, rest, shift

        signals = []
        for k, wire in enumerate(builder.dense(wires, rows, offsets)):
            if stage.grid and k in lines:
                factor, rest, shift = lines[k]
                scaled = wire if factor == 1 else builder.multiply(wire, builder.constant(factor))
                wire = clamp(
                    builder,
                    builder.add(scaled, builder.constant(rest)),
                    stage.grid.low,
                    stage.grid.high,
                    shift,
                )
                signals.append(Signal(wire, stage.grid.frac))
            else:
                sum_bits = max(sum_bits, builder.ranges[wire].bits - builder.ranges[wire].signed)
                signals.append(_finish_neuron(builder, Signal(wire, int(fracs[k])), stage))
    if run[-1].grid is None:
        aligned(builder, signals)
    return signals, sum_bits


def _finish_neuron(builder: Builder, signal: Signal, stage: Stage) -> Signal:
    if grid := stage.grid:
        wire = clamp(builder, signal.wire, grid.low, grid.high, signal.frac - grid.frac, Rounding.RND_CONV)
        return Signal(wire, grid.frac)
    if not stage.relu:
        return signal
    top = min(max(builder.ranges[signal.wire].high, 0), math.ldexp(stage.ceiling, signal.frac))
    return Signal(clamp(builder, signal.wire, 0, int(top)), signal.frac)


def _matching_line(slope: float, intercept: float, sums: Range, grid: Grid) -> tuple[int, int, int]:
    """The shortest (factor × sum + offset) >> shift that gives the grid's word of slope × sum + intercept.

    Both rise in steps, so they agree for every sum if they step at the same sums.
    """
    first, last = (
        np.clip(np.round(slope * np.array(sums) + intercept), grid.low, grid.high).astype(int).tolist()
    )
    if first == last:
        return 0, first, 0
    if last - first > _MOST_MATCHED_LEVELS or sums.bits > MAX_BITS - 4:
        raise _InexactError
    levels = np.arange(first + 1, last + 1)
    steps = np.ceil((levels - 0.5 - intercept) / slope).astype(np.int64)
    steps += np.round(slope * steps + intercept) < levels
    steps -= np.round(slope * (steps - 1) + intercept) >= levels
    # Pairs of a sum and a word that the line must reach there, and that it must stay below.
    reach, stay_below = np.stack([steps, levels]), np.stack([steps - 1, levels])
    if first > grid.low:
        reach = np.c_[reach, [sums.low, first]]
    if last < grid.high:
        stay_below = np.c_[stay_below, [sums.high, last + 1]]
    for shift in range(MAX_BITS - Range(first, last + 1).bits):
        ideal = math.ldexp(slope, shift)
        if ideal * 2.0**sums.bits >= 2.0**MAX_BITS:
            break
        for factor in sorted({max(math.floor(ideal), 1), math.ceil(ideal)}, key=int.bit_count):
            least = int(((reach[1] << shift) - factor * reach[0]).max())
            most = int(((stay_below[1] << shift) - factor * stay_below[0]).min()) - 1
            if least <= most:
                # A multiple of the factor goes into the layer's bias and needs no adder of its own.
                return factor, max(least, most - most % factor), shift
    raise _InexactError


def _approximate_run(
    builder: Builder, signals: list[Signal], run: Sequence[Stage], words: ops.Words
) -> list[Signal]:
    layers, inputs, grid = (
        [stage.layer for stage in run],
        signal_values(builder, signals, words),
        run[-1].grid,
    )
    if grid is None:
        return append_layers(builder, lambda *_: signals, layers, words, inputs, TOLERANCE)
    for guard_bits in _GUARD_BITS:
        try:
            sums = append_layers(
                builder, lambda *_: signals, layers, words, inputs, 2.0 ** -(grid.frac + guard_bits)
            )
        except InputError:
            continue
        return [_finish_neuron(builder, signal, run[-1]) for signal in sums]
    raise InputError(
        f"Layer {run[-1].name!r} needs more than {MAX_BITS} bits to follow its float weights. "
        "Quantize its weights and inputs, or narrow the ports."
    )
