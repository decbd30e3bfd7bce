"""The compiled interpreter. Each instruction is one loop over a block of jets, which LLVM vectorises.

A register is a row of one flat array, with a word per jet. Offsets are unsigned, because Numba's handling
of negative indices would stop the vectoriser. Nothing is checked here: `program` keeps indices in bounds.
Nothing is allocated or raised either, so that the machine code runs without Numba.
"""

from typing import Any

import numba
import numpy as np
from numba import carray, uint64
from numba.extending import register_jitable
from numpy.typing import NDArray

from tagforge.ir.emulator import opcodes

# The length of an array that is only indexed.
_ANY = 1 << 40
_compiled = register_jitable(error_model="numpy")


@_compiled
def _execute(code: NDArray, pool: NDArray, r: NDArray, reached: NDArray, stride: int, jets: int) -> None:
    word = r.dtype.type
    # Masking a shift tells LLVM that it needs no wider lanes.
    top = np.iinfo(r.dtype).bits - 1
    n = uint64(jets)
    for step in range(uint64(len(code))):
        op, to = code[step, 0], uint64(code[step, 1] * stride)
        a, b = uint64(code[step, 2] * stride), uint64(code[step, 3] * stride)
        c, d = uint64(code[step, 4] * stride), uint64(code[step, 5] * stride)
        k0, k1, k2, k3 = code[step, 6], code[step, 7], code[step, 8], code[step, 9]
        if op == opcodes.FILL:
            for i in range(n):
                r[to + i] = k0
        elif op == opcodes.ADD:
            for i in range(n):
                r[to + i] = r[a + i] + r[b + i]
        elif op == opcodes.SUBTRACT:
            for i in range(n):
                r[to + i] = r[a + i] - r[b + i]
        elif op == opcodes.MULTIPLY:
            for i in range(n):
                r[to + i] = r[a + i] * r[b + i]
        elif op == opcodes.LESS:
            for i in range(n):
                r[to + i] = r[a + i] < r[b + i]
        elif op == opcodes.SELECT:
            for i in range(n):
                if_set, if_clear = r[b + i], r[c + i]
                r[to + i] = if_set if r[a + i] != 0 else if_clear
        elif op == opcodes.JOIN:
            for i in range(n):
                r[to + i] = (r[a + i] & k0) << (k1 & top) | (r[b + i] & k2)
        elif op == opcodes.ROUND:
            for i in range(n):
                x = r[a + i]
                r[to + i] = word(x + k1 + (word(x >> top) & k2) + (word(x >> (k0 & top)) & k3)) >> (k0 & top)
        elif op == opcodes.FIELD:
            for i in range(n):
                r[to + i] = (word(r[a + i] >> (k0 & top)) - k1 & k2) + k1
        elif op == opcodes.CLIP:
            for i in range(n):
                r[to + i] = min(max(word(r[a + i] >> (k0 & top)), k1), k2)
        elif op == opcodes.ZERO_OUTSIDE:
            for i in range(n):
                x = word(r[a + i] >> (k0 & top))
                r[to + i] = x if (k1 <= x) & (x <= k2) else word(0)
        elif op == opcodes.TABLE:
            for i in range(n):
                r[to + i] = pool[uint64(min(max(r[a + i], k1), k2) - k1 + k0)]
        elif op == opcodes.ACCUMULATE:
            for i in range(n):
                r[to + i] += k0 * r[a + i] + k1 * r[b + i] + k2 * r[c + i] + k3 * r[d + i]
        elif op == opcodes.TWO_LEVELS:
            k4, k5, k6 = code[step, 10], code[step, 11], code[step, 12]
            for i in range(n):
                left, right = k3 if r[b + i] < k1 else k4, k5 if r[c + i] < k2 else k6
                r[to + i] = left if r[a + i] < k0 else right
        elif op == opcodes.BRANCH:
            for i in range(n):
                left, right = r[b + i], r[c + i]
                r[to + i] = left if r[a + i] < k0 else right
        elif op == opcodes.LEAF_IF_LESS:
            for i in range(n):
                right = r[b + i]
                r[to + i] = k1 if r[a + i] < k0 else right
        elif op == opcodes.LEAF_UNLESS_LESS:
            for i in range(n):
                left = r[b + i]
                r[to + i] = left if r[a + i] < k0 else k1
        elif op == opcodes.WALK:
            # Several trees go down a level together, so that their loads overlap. A node in the pool is a
            # register, a threshold, its left child and its value, and a leaf leads to itself.
            one, two, three, four, trees = uint64(1), uint64(2), uint64(3), uint64(4), uint64(k1)
            for i in range(n):
                for tree in range(trees):
                    reached[tree] = uint64(k0) + four * tree
                for _ in range(k2):
                    for tree in range(trees):
                        at = reached[tree]
                        goes_right = r[uint64(pool[at] * stride) + i] >= pool[at + one]
                        reached[tree] = uint64(pool[at + two]) + four * uint64(goes_right)
                for tree in range(trees):
                    r[to + i] += pool[reached[tree] + three]


@_compiled
def _quantize(port: NDArray, column: NDArray, r: NDArray, to: int, jets: int) -> bool:
    """As `FixedType.to_words`. False if a value lies outside what the port accepts, as NaN does."""
    mode, scale, least, most, low, high = port[0], port[1], port[2], port[3], port[4], port[5]
    n, start, refused = uint64(jets), uint64(to), False
    for i in range(n):
        refused |= not ((least <= column[i]) & (column[i] <= most))
    if refused:
        return False
    if mode == opcodes.PORT_TRUNCATE:
        for i in range(n):
            r[start + i] = np.floor(min(max(column[i] * scale, low), high))
        return True
    even_above, odd_above, even_below, odd_below = port[6], port[7], port[8], port[9]
    span, far = port[10], 2.0**200
    per_span = 1 / span
    for i in range(n):
        scaled = min(max(column[i] * scale, -far), far)
        x = np.floor(scaled)
        is_odd = np.floor(0.5 * x) != 0.5 * x
        limit = (odd_below if is_odd else even_below) if x < 0 else (odd_above if is_odd else even_above)
        x += 1.0 if scaled - x > limit else 0.0
        wrapped = x - np.floor(x * per_span) * span
        wrapped -= span if wrapped > high else 0.0
        clipped = min(max(x, low), high)
        fitted = wrapped if mode == opcodes.PORT_WRAP else clipped
        r[start + i] = 0.0 if (mode == opcodes.PORT_ZERO) & (clipped != x) else fitted
    return True


@_compiled
def _gather(rows: NDArray, first: int, step: int, column: NDArray, jets: int) -> None:
    if step == 1:
        for i in range(uint64(jets)):
            column[i] = rows[uint64(first) + i]
    else:
        for i in range(uint64(jets)):
            column[i] = rows[uint64(first) + i * uint64(step)]


def run(
    words: Any, numbers: Any, sizes: Any, rows: Any, out: Any, n_rows: int, row_step: int, column_step: int
) -> int:
    """Takes pointers, as `Interpreter` lays them out. Returns 0 if a port refuses a value.

    Port k goes into register k. Each output is a register and the value of its last bit.
    """
    code, pool, registers, ports, outputs, scratch = (
        words[0],
        words[1],
        words[2],
        numbers[0],
        numbers[1],
        numbers[2],
    )
    n_steps, n_ports, n_outputs, given, line = sizes[0], sizes[1], sizes[2], sizes[3], sizes[4]
    # The spare cache line keeps the registers from all falling into the same few sets of the cache.
    stride = opcodes.BLOCK + line if n_rows >= line else n_rows
    r, column = carray(registers, _ANY), carray(scratch, _ANY, np.float64)
    reached = carray(scratch, _ANY, np.uint64)[opcodes.BLOCK :]
    steps = carray(code, (n_steps, 2 + opcodes.OPERANDS + opcodes.CONSTANTS))
    port_rows, output_rows = (
        carray(ports, (n_ports, opcodes.PORT_FIELDS), np.float64),
        carray(outputs, (n_outputs, 2), np.float64),
    )
    shape = (n_rows, n_outputs)
    out_words, out_values = carray(out, shape, np.int64), carray(out, shape, np.float64)
    for start in range(0, n_rows, opcodes.BLOCK):
        first, jets = uint64(start), min(opcodes.BLOCK, n_rows - start)
        for k in range(n_ports):
            at = start * row_step + k * column_step
            if given == opcodes.GIVEN_WORDS:
                _gather(carray(rows, _ANY, np.int64), at, row_step, column, jets)
            elif given == opcodes.GIVEN_SINGLE:
                _gather(carray(rows, _ANY, np.float32), at, row_step, column, jets)
            else:
                _gather(carray(rows, _ANY, np.float64), at, row_step, column, jets)
            if not _quantize(port_rows[k], column, r, k * stride, jets):
                return 0
        _execute(steps, carray(pool, _ANY), r, reached, stride, jets)
        for k in range(uint64(n_outputs)):
            source, step = uint64(output_rows[k, 0] * stride), output_rows[k, 1]
            for i in range(uint64(jets)):
                if given == opcodes.GIVEN_WORDS:
                    out_words[first + i, k] = r[source + i]
                else:
                    out_values[first + i, k] = r[source + i] * step
    return 1


def compiled(bits: int) -> Any:
    pointer, anything = numba.types.CPointer, numba.types.voidptr
    words = pointer(pointer(numba.int32 if bits == 32 else numba.int64))
    signature = numba.int64(
        words, pointer(anything), pointer(numba.int64), anything, anything, *[numba.int64] * 3
    )
    return numba.cfunc(signature, error_model="numpy")(run)
