"""A forest as instructions. Each tree takes the quickest of three forms.

A tree on one narrow operand becomes a table. For many jets, the others are swept: every split is decided
for all jets at once, which beats following each jet's own path up to a few hundred splits. The rest walk.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tagforge.ir.emulator import opcodes
from tagforge.ir.emulator.assembler import Assembler, Register
from tagforge.ir.fixed import Range
from tagforge.ir.ops import LEAF, Forest, Tree

_MOST_SWEPT_NODES = 511
_LARGE_TREES_IN_CACHE = 32
_NODES_IN_TWO_LEVELS = 7
_TABLE_ENTRIES_PER_NODE = 256
_MOST_TABLE_ENTRIES = 1 << 20


def emit_forest(
    asm: Assembler, forest: Forest, operands: Sequence[Register], ranges: Sequence[Range], many_jets: bool
) -> list[Register]:
    totals = [asm.emit(opcodes.FILL, (), base) for base in forest.base]
    by_output = defaultdict(list)
    for tree in forest.trees:
        by_output[tree.output].append(tree)
    for output, trees in by_output.items():
        terms: list[Register] = []
        walked = []
        for tree in trees:
            if asm.pool_size < _MOST_TABLE_ENTRIES and _suits_a_table(tree, ranges):
                terms.append(_tabulate(asm, tree, operands[tree.feature[0]], ranges[tree.feature[0]]))
            elif many_jets and len(tree.feature) <= _MOST_SWEPT_NODES:
                terms.append(_sweep(asm, tree, operands))
            else:
                walked.append(tree)
            if len(terms) == opcodes.OPERANDS:
                _add(asm, totals[output], terms)
        _add(asm, totals[output], terms)
        walked.sort(key=lambda tree: len(tree.feature))
        together = _LARGE_TREES_IN_CACHE if many_jets else opcodes.WALKED_TOGETHER
        for start in range(0, len(walked), together):
            _walk(asm, walked[start : start + together], operands, totals[output])
    return totals


def _suits_a_table(tree: Tree, ranges: Sequence[Range]) -> bool:
    if len(tree.feature) <= _NODES_IN_TWO_LEVELS or set(tree.feature) != {tree.feature[0], LEAF}:
        return False
    low, high = ranges[tree.feature[0]]
    return high - low < _TABLE_ENTRIES_PER_NODE * len(tree.feature)


def _add(asm: Assembler, total: Register, terms: list[Register]) -> None:
    asm.accumulate(total, [(term, 1) for term in terms])
    asm.release(*terms)
    terms.clear()


def _tabulate(asm: Assembler, tree: Tree, operand: Register, bounds: Range) -> Register:
    alone = replace(tree, output=0, feature=tuple(min(feature, 0) for feature in tree.feature))
    (values,) = Forest((0,), (alone,), (0,)).evaluate(np.arange(bounds.low, bounds.high + 1))
    return asm.look_up(operand, bounds.low, values)


def _sweep(asm: Assembler, tree: Tree, operands: Sequence[Register]) -> Register:
    feature, left, right, value = tree.feature, tree.left, tree.right, tree.value
    threshold = np.clip(tree.threshold, asm.limits.min, asm.limits.max).tolist()

    def as_split(node: int, spare: Register) -> tuple[Register, int, int, int] | None:
        """The operand, the threshold and two leaves, where the node has no more."""
        if feature[node] == LEAF:
            return spare, 0, value[node], value[node]
        if feature[left[node]] == feature[right[node]] == LEAF:
            return operands[feature[node]], threshold[node], value[left[node]], value[right[node]]
        return None

    def subtree(node: int) -> Register:
        if feature[node] == LEAF:
            return asm.emit(opcodes.FILL, (), value[node])
        x, cut, low, high = operands[feature[node]], threshold[node], left[node], right[node]
        if (a := as_split(low, x)) and (b := as_split(high, x)):
            return asm.emit(opcodes.TWO_LEVELS, (x, a[0], b[0]), cut, a[1], b[1], *a[2:], *b[2:])
        if feature[low] == LEAF:
            op, leaf, parts = opcodes.LEAF_IF_LESS, value[low], [subtree(high)]
        elif feature[high] == LEAF:
            op, leaf, parts = opcodes.LEAF_UNLESS_LESS, value[high], [subtree(low)]
        else:
            op, leaf, parts = opcodes.BRANCH, 0, [subtree(low), subtree(high)]
        result = asm.emit(op, (x, *parts), cut, leaf)
        asm.release(*parts)
        return result

    return subtree(0)


def _walk(asm: Assembler, trees: Sequence[Tree], operands: Sequence[Register], total: Register) -> None:
    """Lay the trees out level by level, with the roots first and siblings side by side."""
    start, rows = asm.pool_size, []
    least, most = int(asm.limits.min), int(asm.limits.max)
    queue = [(tree, 0, 0) for tree in trees]
    for place, (tree, node, depth) in enumerate(queue):
        if tree.feature[node] == LEAF:
            rows.append((operands[0], most, start + 4 * place, tree.value[node]))
        else:
            threshold = min(max(tree.threshold[node], least), most)
            rows.append((operands[tree.feature[node]], threshold, start + 4 * len(queue), 0))
            queue += ((tree, tree.left[node], depth + 1), (tree, tree.right[node], depth + 1))
    asm.emit(opcodes.WALK, (), asm.store(rows), len(trees), queue[-1][2], to=total)
