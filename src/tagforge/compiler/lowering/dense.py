"""Dense rows as shifts and additions, with the sums that several rows hold computed once."""

from collections import Counter
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from tagforge.compiler.lowering.sums import Term, add_terms, digit_counts, signed_digits
from tagforge.ir import ops
from tagforge.ir.builder import Builder
from tagforge.ir.model import Model
from tagforge.ir.ops import Wire

# A large layer is searched in blocks, so that time stays linear.
_BLOCK_ROWS, _BLOCK_WIRES = 96, 64
# The search makes about a million moves a second. Each signed digit gets a share of a model's, within limits.
_MOVES, _FEWEST_MOVES, _MOST_MOVES = 12_000_000, 500, 12_000
# A small block has few ways. For each of its digits it gets at most this many moves for each other.
_MOVES_PER_PAIR = 5
# In rows of fewer bits, sums of shared sums save too little for the time that they take.
_BITS_FOR_DEPTH = 150

Matrix = NDArray[np.int64]
Rows = tuple[tuple[int, ...], ...]


def search_efforts(model: Model) -> dict[ops.Node, int]:
    """The moves for each digit of each layer. Equal layers are searched once, with the moves of them all."""
    layers = {
        node: (node.weights, tuple(model.ranges[wire] for wire in node.operands))
        for node in model.nodes
        if isinstance(node, ops.Dense)
    }
    copies = Counter(layers.values())
    digits = sum(count * digit_counts(np.array(weights)).sum() for (weights, _), count in copies.items())
    return {
        node: int(np.clip(copies[layer] * _MOVES // max(digits, 1), _FEWEST_MOVES, _MOST_MOVES))
        for node, layer in layers.items()
    }


def lower_dense(builder: Builder, node: ops.Dense, depth: int, effort: int) -> list[Wire]:
    """Shared sums may be built from others, up to `depth` deep."""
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
            spans = tuple(high - low for low, high in (builder.ranges[wire] for wire in wires))
            sums, rests = _shared(tuple(map(tuple, matrix.tolist())), spans, depth, effort)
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


@lru_cache(maxsize=4096)
def _shared(
    rows: Rows, spans: tuple[int, ...], depth: int, effort: int
) -> tuple[list[list[int]], list[list[int]]]:
    """The shared sums, and the weights that are left."""
    weights = np.array(rows, dtype=np.int64)
    by_wire = digit_counts(weights).sum(axis=0)
    digits = int(by_wire.sum())
    if not depth or by_wire.max() < 2:
        return [], weights.tolist()
    # Loading the search takes longer than compiling a small core without layers.
    from tagforge.compiler.lowering.sharing import shared_sums

    if by_wire @ [span.bit_length() for span in spans] < _BITS_FOR_DEPTH * len(rows):
        depth = 1
    sums, rests = shared_sums(weights, np.array(spans), depth, digits * min(_MOVES_PER_PAIR * digits, effort))
    return sums.tolist(), rests.tolist()
