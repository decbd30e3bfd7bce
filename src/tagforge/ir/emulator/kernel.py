"""The compiled interpreter. Each instruction is one loop over a block of jets, which LLVM vectorises.

A register is a row of one flat array, with a word per jet. Offsets are unsigned, because Numba's handling
of negative indices would stop the vectoriser. Nothing is checked here: `program` keeps indices in bounds.
The opcodes live in this file because Numba's cache watches no other.
"""

from collections.abc import Callable
from functools import cache, partial

import numba
import numpy as np
from numba import uint64
from numpy.typing import NDArray

from tagforge.system.jit import jit

(FILL, ADD, SUBTRACT, MULTIPLY, LESS, SELECT, JOIN, ROUND, FIELD, CLIP, ZERO_OUTSIDE, TABLE) = range(12)
(ACCUMULATE, TWO_LEVELS, BRANCH, LEAF_IF_LESS, LEAF_UNLESS_LESS, WALK) = range(12, 18)
# An instruction is its opcode, the register that it writes, the registers that it reads, and constants.
OPERANDS, CONSTANTS = 4, 7
# How a port fits a value into its word. The first is also for ports that are given words.
PORT_TRUNCATE, PORT_CLIP, PORT_WRAP, PORT_ZERO = range(4)
BLOCK = 256
WALKED_TOGETHER = 256
_CACHE_LINE = 64


_compiled = partial(jit, error_model="numpy")


@_compiled()
def _execute(code: NDArray, pool: NDArray, r: NDArray, stride: int, jets: int) -> None:
    word = r.dtype.type
    # Masking a shift tells LLVM that it needs no wider lanes.
    top = np.iinfo(r.dtype).bits - 1
    n = uint64(jets)
    reached = np.empty(WALKED_TOGETHER, np.uint64)
    for step in range(uint64(len(code))):
        op, to = code[step, 0], uint64(code[step, 1] * stride)
        a, b = uint64(code[step, 2] * stride), uint64(code[step, 3] * stride)
        c, d = uint64(code[step, 4] * stride), uint64(code[step, 5] * stride)
        k0, k1, k2, k3 = code[step, 6], code[step, 7], code[step, 8], code[step, 9]
        if op == FILL:
            for i in range(n):
                r[to + i] = k0
        elif op == ADD:
            for i in range(n):
                r[to + i] = r[a + i] + r[b + i]
        elif op == SUBTRACT:
            for i in range(n):
                r[to + i] = r[a + i] - r[b + i]
        elif op == MULTIPLY:
            for i in range(n):
                r[to + i] = r[a + i] * r[b + i]
        elif op == LESS:
            for i in range(n):
                r[to + i] = r[a + i] < r[b + i]
        elif op == SELECT:
            for i in range(n):
                if_set, if_clear = r[b + i], r[c + i]
                r[to + i] = if_set if r[a + i] != 0 else if_clear
        elif op == JOIN:
            for i in range(n):
                r[to + i] = (r[a + i] & k0) << (k1 & top) | (r[b + i] & k2)
        elif op == ROUND:
            for i in range(n):
                x = r[a + i]
                r[to + i] = word(x + k1 + (word(x >> top) & k2) + (word(x >> (k0 & top)) & k3)) >> (k0 & top)
        elif op == FIELD:
            for i in range(n):
                r[to + i] = (word(r[a + i] >> (k0 & top)) - k1 & k2) + k1
        elif op == CLIP:
            for i in range(n):
                r[to + i] = min(max(word(r[a + i] >> (k0 & top)), k1), k2)
        elif op == ZERO_OUTSIDE:
            for i in range(n):
                x = word(r[a + i] >> (k0 & top))
                r[to + i] = x if (k1 <= x) & (x <= k2) else word(0)
        elif op == TABLE:
            for i in range(n):
                r[to + i] = pool[uint64(min(max(r[a + i], k1), k2) - k1 + k0)]
        elif op == ACCUMULATE:
            for i in range(n):
                r[to + i] += k0 * r[a + i] + k1 * r[b + i] + k2 * r[c + i] + k3 * r[d + i]
        elif op == TWO_LEVELS:
            k4, k5, k6 = code[step, 10], code[step, 11], code[step, 12]
            for i in range(n):
                left, right = k3 if r[b + i] < k1 else k4, k5 if r[c + i] < k2 else k6
                r[to + i] = left if r[a + i] < k0 else right
        elif op == BRANCH:
            for i in range(n):
                left, right = r[b + i], r[c + i]
                r[to + i] = left if r[a + i] < k0 else right
        elif op == LEAF_IF_LESS:
            for i in range(n):
                right = r[b + i]
                r[to + i] = k1 if r[a + i] < k0 else right
        elif op == LEAF_UNLESS_LESS:
            for i in range(n):
                left = r[b + i]
                r[to + i] = left if r[a + i] < k0 else k1
        elif op == WALK:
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


@_compiled()
def _quantize(port: NDArray, column: NDArray, r: NDArray, to: int, jets: int) -> bool:
    """As `FixedType.to_words`. False if a value lies outside what the port accepts, as NaN does."""
    mode, scale, least, most, low, high = port[0], port[1], port[2], port[3], port[4], port[5]
    n, start, refused = uint64(jets), uint64(to), False
    for i in range(n):
        refused |= not ((least <= column[i]) & (column[i] <= most))
    if refused:
        return False
    if mode == PORT_TRUNCATE:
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
        fitted = wrapped if mode == PORT_WRAP else clipped
        r[start + i] = 0.0 if (mode == PORT_ZERO) & (clipped != x) else fitted
    return True


def _run(
    code: NDArray,
    pool: NDArray,
    registers: int,
    ports: NDArray,
    outputs: NDArray,
    rows: NDArray,
    out: NDArray,
) -> bool:
    """Port k goes into register k. Each row of `outputs` is a register and the value of its last bit."""
    line = _CACHE_LINE // pool.itemsize
    # The spare line keeps the rows from all falling into the same few sets of the cache.
    stride = BLOCK + line if len(rows) >= line else len(rows)
    memory = np.empty(registers * stride + line, pool.dtype)
    r = memory[line - np.int64(memory.ctypes.data % _CACHE_LINE) // pool.itemsize :]
    column = np.empty(BLOCK)
    for start in range(0, len(rows), BLOCK):
        first, jets = uint64(start), min(BLOCK, len(rows) - start)
        for k in range(uint64(len(ports))):
            for i in range(uint64(jets)):
                column[i] = rows[first + i, k]
            if not _quantize(ports[k], column, r, np.int64(k) * stride, jets):
                return False
        _execute(code, pool, r, stride, jets)
        for k in range(uint64(len(outputs))):
            source, step = uint64(outputs[k, 0] * stride), outputs[k, 1]
            for i in range(uint64(jets)):
                out[first + i, k] = r[source + i] * step
    return True


@cache
def interpreter(word: np.dtype, given: np.dtype) -> Callable[..., bool]:
    """For registers of type `word` and rows of type `given` in any layout. Integer rows give integers."""
    words, table = numba.from_dtype(word), numba.float64[:, ::1]
    rows = numba.types.Array(numba.from_dtype(given), 2, "A", readonly=True)
    out = numba.int64[:, ::1] if given.kind == "i" else table
    return _compiled(numba.boolean(words[:, ::1], words[::1], numba.int64, table, table, rows, out))(_run)
