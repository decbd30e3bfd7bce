"""Dense rows as shifts and additions, with the sums that several rows hold computed once."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tagforge.compiler.lowering.sums import Term, add_terms, signed_digits
from tagforge.ir import ops
from tagforge.ir.builder import Builder
from tagforge.ir.fixed import MAX_BITS
from tagforge.ir.ops import Wire

# A large layer is searched in blocks, so that time stays linear.
_BLOCK_ROWS, _BLOCK_WIRES = 96, 64
# Moves of the search for each signed digit of the weights. A small block has few ways, and needs fewer.
_MOST_MOVES, _MOVES_PER_DIGIT = 1500, 5
_MOST_COPIES = 8
# In shorter rows, sums of shared sums save too little for the time that they take.
_DIGITS_FOR_DEPTH = 16

Matrix = NDArray[np.int64]
Rows = tuple[tuple[int, ...], ...]


def lower_dense(builder: Builder, node: ops.Dense, depth: int, copies: int) -> list[Wire]:
    """Shared sums may be built from others, up to `depth` deep. More `copies` repay a longer search."""
    weights, biases = np.array(node.weights, dtype=np.int64), list(node.biases)
    columns: dict[Wire, Matrix] = {}
    for wire, column in zip(node.operands, weights.T, strict=True):
        if (known := builder.known_value(wire)) is not None:
            biases = [bias + weight * known for bias, weight in zip(biases, column.tolist(), strict=True)]
        elif column.any():
            columns[wire] = columns.get(wire, 0) + column
    rows: list[list[Term]] = [[] for _ in biases]
    for wires in _blocks(list(columns), _BLOCK_WIRES):
        for numbers in _blocks(list(range(len(rows))), _BLOCK_ROWS):
            matrix = np.stack([columns[wire][numbers] for wire in wires], axis=1)
            sizes = tuple((high - low, max(high, -low)) for low, high in (builder.ranges[w] for w in wires))
            sums, rests = _shared(tuple(map(tuple, matrix.tolist())), sizes, depth, min(copies, _MOST_COPIES))
            own = list(wires)
            for row in sums:
                own.append(add_terms(builder, _terms(own, row), 0))
            for number, rest in zip(numbers, rests, strict=True):
                rows[number] += _terms(own, rest)
    return [add_terms(builder, terms, bias) for terms, bias in zip(rows, biases, strict=True)]


def _blocks(items: list[int], size: int) -> list[list[int]]:
    count = -(-len(items) // size)
    return [items[k * len(items) // count : (k + 1) * len(items) // count] for k in range(count)]


def _terms(wires: list[Wire], weights: list[int]) -> list[Term]:
    pairs = zip(wires, weights, strict=False)
    return [Term(wire, *digit) for wire, weight in pairs if weight for digit in signed_digits(weight)]


@lru_cache(maxsize=256)
def _shared(rows: Rows, sizes: Rows, depth: int, copies: int) -> tuple[list[list[int]], list[list[int]]]:
    """The shared sums, and the weights that are left. `sizes` has each wire's span and largest magnitude."""
    weights = np.array(rows, dtype=np.int64)
    spans, magnitudes = np.array(sizes).T
    digits = int(np.bitwise_count(3 * abs(weights) ^ abs(weights)).sum())
    if digits < 4:
        return [], weights.tolist()
    # Loading the search takes longer than compiling a small core without layers.
    from tagforge.compiler.lowering.sharing import shared_sums

    depth = min(depth, 1 + (digits >= _DIGITS_FOR_DEPTH * len(rows)))
    sums, rests = shared_sums(
        weights, spans, depth, copies * digits * min(_MOVES_PER_DIGIT * digits, _MOST_MOVES)
    )
    # The model's ranges do not know that terms cancel, and must still fit.
    bounds = magnitudes.astype(float)
    for row in sums:
        bounds = np.append(bounds, 2 * abs(row[: len(bounds)]) @ bounds)
    if max(bounds.max(), (abs(rests) @ bounds).max()) >= 2.0 ** (MAX_BITS - 1):
        return [], weights.tolist()
    return sums.tolist(), rests.tolist()
