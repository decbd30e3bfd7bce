"""Trees as shared comparisons, a short code for the leaf that each reaches, and tables of those codes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tagforge.compiler.lowering.sums import Term, add_terms
from tagforge.ir import ops
from tagforge.ir.builder import Builder
from tagforge.ir.ops import LEAF, Wire

# A table of five inputs gives two bits from each LUT, and one of six only one.
_TABLE_INPUTS = 6
_LONGEST_STAIRCASE = 256
# How many unfilled tables a small tree is tried against, so that time stays linear.
_OPEN_TABLES = 32

Comparison = tuple[Wire, int]
Step = tuple[Comparison, bool]  # and whether it goes left


@dataclass(frozen=True, eq=False)
class Split:
    """Goes left where every step of `test` is taken."""

    test: tuple[Step, ...]
    left: "Split | int"
    right: "Split | int"
    leaves: int
    depth: int


Branch = Split | int


class _Lookup(NamedTuple):
    """A tree whose leaf follows from a few wires: one for each of its splits."""

    root: Branch
    wires: dict[Split, Wire]
    spread: int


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


def _split(test: tuple[Step, ...], left: Branch, right: Branch) -> Split:
    depth = max(child.depth if isinstance(child, Split) else 0 for child in (left, right))
    return Split(test, left, right, _leaves(left) + _leaves(right), depth + 1)


def _leaves(branch: Branch) -> int:
    return branch.leaves if isinstance(branch, Split) else 1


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
        else:
            branches[k] = _split(((test, True),), left, right)
    return branches[0]


def _branches(root: Branch) -> Iterator[Branch]:
    """Parents before children."""
    pending = [root]
    while pending:
        yield (branch := pending.pop())
        if isinstance(branch, Split):
            pending += [branch.left, branch.right]


def _tests(root: Split) -> set[Comparison]:
    return {test for split in _branches(root) if isinstance(split, Split) for test, _ in split.test}


def _lower_trees(builder: Builder, roots: list[Split]) -> Iterator[Wire]:
    lookups = []
    for root in roots:
        tests = _tests(root)
        (wire, first), (last_wire, last) = min(tests), max(tests)
        if wire == last_wire and len(tests) > 1 and last - first < _LONGEST_STAIRCASE:
            steps = range(first - 1, last + 1)
            yield builder.table(wire, [_leaf_at(root, word) for word in steps], steps.start)
        elif lookup := _lookup(builder, root):
            lookups.append(lookup)
        else:
            yield _large_tree(builder, root)
    for group in _merged(lookups):
        yield _table(builder, group)


def _leaf_at(branch: Branch, word: int) -> int:
    while isinstance(branch, Split):
        (((_, threshold), _),) = branch.test
        branch = branch.left if word < threshold else branch.right
    return branch


def _compare(builder: Builder, test: Comparison) -> Wire:
    return builder.less(test[0], builder.constant(test[1]))


def _goes_left(builder: Builder, split: Split) -> Wire:
    wire, never = builder.constant(1), builder.constant(0)
    for test, is_left in split.test:
        if is_left and builder.known_value(wire) == 1:
            wire = _compare(builder, test)
        else:
            wire = builder.select(_compare(builder, test), *((wire, never) if is_left else (never, wire)))
    return wire


def _table_luts(inputs: int, spread: int) -> float:
    """With the adders that its bits need. A table of a few inputs has only a few different bits."""
    return min(spread.bit_length(), 2**inputs - 1) * (
        0.6 + 0.5 * (inputs > 1) + 0.5 * (inputs == _TABLE_INPUTS)
    )


def _lookup(builder: Builder, root: Split) -> _Lookup | None:
    """The tree's comparisons index its table themselves, unless the code of its path is worth its LUTs."""
    if root.leaves > 1 << _TABLE_INPUTS:
        return None
    spread = max(leaf for leaf in _branches(root) if isinstance(leaf, int))
    tests = len(_tests(root))
    coded = _shallower(root, _TABLE_INPUTS - 1) or _shallower(root, _TABLE_INPUTS)
    assert not isinstance(coded, int)
    if coded and (tests > _TABLE_INPUTS or (tests - coded.depth) * spread.bit_length() > root.leaves):
        return _Lookup(coded, _path_code(builder, coded), spread)
    if tests > _TABLE_INPUTS:
        return None
    splits = (split for split in _branches(root) if isinstance(split, Split))
    return _Lookup(root, {split: _goes_left(builder, split) for split in splits}, spread)


def _shallower(root: Branch, depth: int) -> Branch | None:
    """The same function within that depth: a split may ask at once whether a deep subtree is reached."""
    if isinstance(root, int) or root.depth <= depth:
        return root
    if root.leaves > 1 << depth:
        return None
    cuts = sorted(_cuts(root, root.leaves), key=lambda cut: abs(_leaves(cut.left) - _leaves(cut.right)))
    for cut in (root, *[cut for cut in cuts if len(cut.test) > 1][:2]):
        left = _shallower(cut.left, depth - 1)
        if left is not None and (right := _shallower(cut.right, depth - 1)) is not None:
            return _split(cut.test, left, right)
    return None


def _cuts(root: Split, leaves: int) -> Iterator[Split]:
    """Ways to ask first for one subtree, which goes left, and then to decide among the rest."""
    ((test, _),) = root.test
    for child, other, is_left in ((root.left, root.right, True), (root.right, root.left, False)):
        yield _split(((test, is_left),), child, other)
        if isinstance(child, Split) and 2 * child.leaves > leaves:
            for cut in _cuts(child, leaves):
                rest = _split(root.test, *((cut.right, other) if is_left else (other, cut.right)))
                yield _split(((test, is_left), *cut.test), cut.left, rest)


def _path_code(builder: Builder, root: Split) -> dict[Split, Wire]:
    """One wire for each depth: whether the split that is reached there goes left."""
    wires: dict[Split, Wire] = {}
    code: list[Wire] = []

    def reached(paths: dict[Split, tuple[bool, ...]], depths: list[int]) -> Wire:
        """Paths that have ended may choose any split. The latest bit of the code chooses last."""
        if len(paths) == 1:
            return _goes_left(builder, *paths)
        depth, *rest = depths
        sides = [{s: path for s, path in paths.items() if path[depth] == side} for side in (True, False)]
        if not all(sides):
            return reached(paths, rest)
        return builder.select(code[depth], *(reached(side, rest) for side in sides))

    level: dict[Split, tuple[bool, ...]] = {root: ()}
    while level:
        code.append(reached(level, list(range(len(code)))[::-1]))
        wires |= dict.fromkeys(level, code[-1])
        children = (
            (c, (*path, side)) for s, path in level.items() for c, side in ((s.left, True), (s.right, False))
        )
        level = {child: path for child, path in children if isinstance(child, Split)}
    return wires


def _merged(lookups: list[_Lookup]) -> list[list[_Lookup]]:
    """Trees share a table wherever that saves LUTs."""
    groups: list[tuple[set[Wire], list[_Lookup]]] = []
    unfilled: list[tuple[set[Wire], list[_Lookup]]] = []
    for lookup in sorted(lookups, key=lambda lookup: -len(set(lookup.wires.values()))):
        own = set(lookup.wires.values())
        best, least = None, _table_luts(len(own), lookup.spread)
        for group in unfilled[-_OPEN_TABLES:]:
            wires, spread = group[0], sum(member.spread for member in group[1])
            if (inputs := len(wires | own)) <= _TABLE_INPUTS:
                luts = _table_luts(inputs, spread + lookup.spread) - _table_luts(len(wires), spread)
                luts += 0.1 * (inputs - len(wires))
                if luts < least:
                    best, least = group, luts
        if best is None:
            groups.append(best := (set(), []))
            unfilled += [best] * (len(own) < _TABLE_INPUTS)
        best[0].update(own)
        best[1].append(lookup)
    return [members for _, members in groups]


def _table(builder: Builder, lookups: list[_Lookup]) -> Wire:
    """The sum of some trees, looked up from all their wires."""
    wires = sorted({wire for lookup in lookups for wire in lookup.wires.values()})
    places = {wire: 1 << k for k, wire in enumerate(wires)}

    def leaf(lookup: _Lookup, row: int) -> int:
        branch = lookup.root
        while isinstance(branch, Split):
            branch = branch.left if row & places[lookup.wires[branch]] else branch.right
        return branch

    index = builder.concatenate([(wire, 1) for wire in reversed(wires)])
    return builder.table(index, [sum(leaf(own, row) for own in lookups) for row in range(1 << len(wires))])


def _large_tree(builder: Builder, root: Split) -> Wire:
    """Selections among the tables of its subtrees."""
    wires: dict[Branch, Wire] = {}
    selecting, pending = [], list[Branch]([root])
    while pending:
        branch = pending.pop()
        if isinstance(branch, int):
            wires[branch] = builder.constant(branch)
        elif lookup := _lookup(builder, branch):
            wires[branch] = _table(builder, [lookup])
        else:
            selecting.append(branch)
            pending += [branch.left, branch.right]
    for split in reversed(selecting):
        wires[split] = builder.select(_goes_left(builder, split), wires[split.left], wires[split.right])
    return wires[root]
