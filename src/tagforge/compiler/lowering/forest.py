"""Trees as shared comparisons, small tables and selections."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tagforge.compiler.lowering.sums import Term, add_terms
from tagforge.ir import ops
from tagforge.ir.builder import Builder
from tagforge.ir.ops import LEAF, Wire

_TABLE_INPUTS = 6
_LONGEST_STAIRCASE = 256
# How many unfilled tables a small tree is tried against, so that time stays linear.
_OPEN_TABLES = 32

Comparison = tuple[Wire, int]


@dataclass(frozen=True, eq=False)
class Split:
    test: Comparison
    left: "Split | int"
    right: "Split | int"
    tests: (
        frozenset[Comparison] | None
    )  # Those at and below this split, unless they are too many for a table.


Branch = Split | int


def lower_forest(builder: Builder, node: ops.Forest, part: str) -> list[Wire]:
    with builder.part(f"{part} comparisons"):
        for tree in node.trees:
            for feature, threshold in zip(tree.feature, tree.threshold, strict=True):
                if feature != LEAF:
                    _compare(builder, (node.operands[feature], threshold))
    scores = []
    for output, base in enumerate(node.base):
        trees = [tree for tree in node.trees if tree.output == output]
        # Leaves counted from their tree's lowest need no sign bit.
        base += sum(tree.leaf_range.low for tree in trees)
        roots = [_root(builder, node.operands, tree) for tree in trees]
        base += sum(root for root in roots if isinstance(root, int))
        wires = list(_lower_trees(builder, [root for root in roots if isinstance(root, Split)]))
        with builder.part(f"{part} sums"):
            scores.append(add_terms(builder, [Term(wire) for wire in wires], base))
    return scores


def _root(builder: Builder, operands: Sequence[Wire], tree: ops.Tree) -> Branch:
    """The tree without the splits that decide nothing."""
    lowest = tree.leaf_range.low
    branches: dict[int, Branch] = {}
    for k in reversed(range(len(tree.feature))):
        if tree.feature[k] == LEAF:
            branches[k] = tree.value[k] - lowest
            continue
        wire, threshold = test = operands[tree.feature[k]], tree.threshold[k]
        left, right = branches[tree.left[k]], branches[tree.right[k]]
        low, high = builder.ranges[wire]
        if left == right or not low < threshold <= high:
            branches[k] = left if high < threshold else right
            continue
        below = [frozenset() if isinstance(child, int) else child.tests for child in (left, right)]
        tests = None if below[0] is None or below[1] is None else below[0] | below[1] | {test}
        branches[k] = Split(test, left, right, tests if tests and len(tests) <= _TABLE_INPUTS else None)
    return branches[0]


def _splits(root: Split) -> Iterator[Split]:
    """Parents before children, down to the splits that fit a table."""
    pending = [root]
    while pending:
        split = pending.pop()
        yield split
        if split.tests is None:
            pending += [child for child in (split.left, split.right) if isinstance(child, Split)]


def _lower_trees(builder: Builder, roots: list[Split]) -> Iterator[Wire]:
    groups: list[tuple[set[Comparison], list[Split]]] = []
    for root in roots:
        tests = {test for split in _splits(root) for test in split.tests or [split.test]}
        (wire, first), (last_wire, last) = min(tests), max(tests)
        if wire == last_wire and len(tests) > 1 and last - first < _LONGEST_STAIRCASE:
            steps = range(first - 1, last + 1)
            yield builder.table(wire, [_leaf_at(root, word) for word in steps], steps.start)
        elif root.tests is None:
            yield _large_tree(builder, root)
        else:
            fitting = [group for group in groups[-_OPEN_TABLES:] if len(group[0] | tests) <= _TABLE_INPUTS]
            if not fitting:
                groups.append((set(), []))
            group = min(fitting, key=lambda group: len(tests - group[0]), default=groups[-1])
            group[0].update(tests)
            group[1].append(root)
    for tests, members in groups:
        yield _table(builder, sorted(tests), members)


def _leaf_at(branch: Branch, word: int) -> int:
    while isinstance(branch, Split):
        branch = branch.left if word < branch.test[1] else branch.right
    return branch


def _compare(builder: Builder, test: Comparison) -> Wire:
    return builder.less(test[0], builder.constant(test[1]))


def _table(builder: Builder, tests: list[Comparison], roots: list[Split]) -> Wire:
    """The sum of some trees, looked up from the outcomes of all their comparisons."""
    place = {test: 1 << k for k, test in enumerate(tests)}

    def leaf(branch: Branch, outcomes: int) -> int:
        while isinstance(branch, Split):
            branch = branch.left if outcomes & place[branch.test] else branch.right
        return branch

    index = builder.concatenate([(_compare(builder, test), 1) for test in reversed(tests)])
    return builder.table(index, [sum(leaf(root, k) for root in roots) for k in range(1 << len(tests))])


def _large_tree(builder: Builder, root: Split) -> Wire:
    wires: dict[Split, Wire] = {}
    for split in reversed(list(_splits(root))):
        if split.tests is not None:
            wires[split] = _table(builder, sorted(split.tests), [split])
        else:
            arms = [
                builder.constant(a) if isinstance(a, int) else wires[a] for a in (split.left, split.right)
            ]
            wires[split] = builder.select(_compare(builder, split.test), *arms)
    return wires[root]
