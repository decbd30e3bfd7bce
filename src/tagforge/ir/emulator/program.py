"""Translates a model for the interpreter. It shares nothing with the lowering, which it is there to check."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.ir import ops
from tagforge.ir.emulator import opcodes
from tagforge.ir.emulator.assembler import Assembler, Register
from tagforge.ir.emulator.forest import emit_forest
from tagforge.ir.fixed import FixedType, Overflow, Range, Rounding, drop_bits, rounds_up, word_range
from tagforge.ir.model import Model

# Twice as many jets fit a vector in 32 bits. Rounding needs the spare ones.
_MOST_BITS_IN_INT32 = 29
_PLAIN = {
    ops.Add: opcodes.ADD,
    ops.Subtract: opcodes.SUBTRACT,
    ops.Multiply: opcodes.MULTIPLY,
    ops.Compare: opcodes.LESS,
    ops.Select: opcodes.SELECT,
}


@dataclass(frozen=True)
class Program:
    code: NDArray
    pool: NDArray
    registers: int
    outputs: tuple[Register, ...]


def register_bits(model: Model) -> int:
    return 32 if max(bounds.bits for bounds in model.ranges) <= _MOST_BITS_IN_INT32 else 64


def translate(model: Model, many_jets: bool) -> Program:
    asm = Assembler(len(model.inputs), np.int32 if register_bits(model) == 32 else np.int64)
    last_reader = {wire: index for index, node in enumerate(model.nodes) for wire in node.operands}
    last_reader |= {output.wire: len(model.nodes) for output in model.outputs}
    homes = list(range(len(model.inputs)))
    for index, (node, wires) in enumerate(model.steps()):
        operands, ranges = [homes[w] for w in node.operands], [model.ranges[w] for w in node.operands]
        if isinstance(node, ops.Forest):
            homes += emit_forest(asm, node, operands, ranges, many_jets)
        elif isinstance(node, ops.Dense):
            homes += _dense(asm, node, operands)
        elif (bounds := model.ranges[wires.start]).low == bounds.high:
            homes.append(asm.emit(opcodes.FILL, (), bounds.low))
        else:
            homes.append(_primitive(asm, node, operands, ranges))
        asm.release(*(homes[w] for w in {*node.operands, *wires} if last_reader.get(w, index) == index))
    return Program(*asm.finish(), asm.registers, tuple(homes[output.wire] for output in model.outputs))


def port_table(model: Model, takes_words: bool) -> NDArray[np.float64]:
    """A row per port, as `kernel._quantize` reads it."""
    return np.array([_port_row(port.type, takes_words) for port in model.inputs], dtype=np.float64)


def _port_row(kind: FixedType, takes_words: bool) -> list[float]:
    if takes_words:
        return [opcodes.PORT_TRUNCATE, 1, *kind.range, *kind.range, 0, 0, 0, 0, 1]
    modes = {Overflow.WRAP: opcodes.PORT_WRAP, Overflow.SAT_ZERO: opcodes.PORT_ZERO}
    mode = modes.get(
        kind.overflow, opcodes.PORT_TRUNCATE if kind.rounding is Rounding.TRN else opcodes.PORT_CLIP
    )
    # The greatest remainder that still rounds down, above an even and an odd floor of either sign.
    remainders = (0.0, float(np.nextafter(0.5, 0)), 0.5, 1.0)
    limits = [
        max(remainder for remainder in remainders if not rounds_up(kind.rounding, floor, remainder, 0.5))
        for floor in (0, 1, -2, -1)
    ]
    words = word_range(kind.signed, kind.bits, kind.overflow)
    return [mode, 2.0**kind.frac, -np.inf, np.inf, *words, *limits, 2.0**kind.bits]


def _dense(asm: Assembler, node: ops.Dense, operands: Sequence[Register]) -> list[Register]:
    totals = []
    for row, bias in zip(node.weights, node.biases, strict=True):
        totals.append(asm.emit(opcodes.FILL, (), bias))
        asm.accumulate(totals[-1], [term for term in zip(operands, row, strict=True) if term[1]])
    return totals


def _primitive(asm: Assembler, node: ops.Node, operands: list[Register], ranges: list[Range]) -> Register:
    match node:
        case ops.Shift() if node.amount >= 0:
            return asm.emit(opcodes.JOIN, operands * 2, -1, node.amount, 0)
        case ops.Shift():
            return asm.emit(opcodes.FIELD, operands, min(-node.amount, ranges[0].bits), 0, -1)
        case ops.Requantize():
            return _requantize(asm, node, operands[0], ranges[0])
        case ops.Concatenate():
            return _concatenate(asm, operands, node.widths)
        case ops.Table():
            first, last = (min(max(end - node.start, 0), len(node.values) - 1) for end in ranges[0])
            return asm.look_up(operands[0], node.start + first, node.values[first : last + 1])
    return asm.emit(_PLAIN[type(node)], operands)


def _requantize(asm: Assembler, node: ops.Requantize, operand: Register, bounds: Range) -> Register:
    # Beyond this, every word is below half a step, and dropping more changes nothing.
    drop = min(node.drop, bounds.bits + 1)
    rounded = Range(*(int(drop_bits(end, drop, node.rounding)) for end in bounds))
    scratch = []
    if drop and node.rounding is not Rounding.TRN:
        half = 1 << drop - 1
        # What is added before the bits are dropped: always, to a negative word, and above an odd floor.
        additions = {
            Rounding.TRN_ZERO: (0, 2 * half - 1, 0),
            Rounding.RND: (half, 0, 0),
            Rounding.RND_MIN_INF: (half - 1, 0, 0),
            Rounding.RND_ZERO: (half - 1, 1, 0),
            Rounding.RND_INF: (half, -1, 0),
            Rounding.RND_CONV: (half - 1, 0, 1),
        }
        operand, drop = asm.emit(opcodes.ROUND, [operand], drop, *additions[node.rounding]), 0
        scratch = [operand]
    low, high = word = word_range(node.signed, node.bits, node.overflow)
    if word.covers(rounded):
        result = asm.emit(opcodes.FIELD, [operand], drop, 0, -1)
    elif node.overflow is Overflow.WRAP:
        result = asm.emit(opcodes.FIELD, [operand], drop, low, high - low)
    else:
        op = opcodes.ZERO_OUTSIDE if node.overflow is Overflow.SAT_ZERO else opcodes.CLIP
        result = asm.emit(op, [operand], drop, max(low, asm.limits.min), min(high, asm.limits.max))
    asm.release(*scratch)
    return result


def _concatenate(asm: Assembler, fields: Sequence[Register], widths: Sequence[int]) -> Register:
    masks = [(1 << width) - 1 for width in widths]
    if len(fields) == 1:
        return asm.emit(opcodes.FIELD, fields, 0, 0, masks[0])
    word = asm.emit(opcodes.JOIN, fields[:2], masks[0], widths[1], masks[1])
    for field, width, mask in zip(fields[2:], widths[2:], masks[2:], strict=True):
        upper, word = word, asm.emit(opcodes.JOIN, [word, field], -1, width, mask)
        asm.release(upper)
    return word
