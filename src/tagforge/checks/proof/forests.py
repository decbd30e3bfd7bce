"""Decides whether a sum of terms equals a sum of decision trees, however the trees were merged or split.

Both become one polynomial in the steps `feature >= threshold`. With one step of each feature to a product,
and only steps within its range, the polynomial of a function is unique.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tagforge.checks.proof.linear import Linear
from tagforge.checks.proof.terms import Term, Terms
from tagforge.ir import ops
from tagforge.ir.fixed import Range

Step = tuple[int, int]  # a feature and a threshold
Polynomial = dict[frozenset[Step], int]
_MOST_LEAVES, _MOST_PRODUCTS = 1 << 20, 1 << 19
_SHALLOW = 8


class Split(NamedTuple):
    step: Step
    below: "Split | int"
    above: "Split | int"


Branch = Split | int
Weighted = tuple[Branch, int]


class _NoTree(Exception):
    """A term is not made of comparisons of the features, or the work has run away."""


class Forest:
    def __init__(self, terms: Terms, node: ops.Forest, operands: Sequence[Linear]) -> None:
        self._terms, self._node, self._operands = terms, node, operands
        # Operands that differ by a constant are one feature.
        self._features = {frozenset(own.weights.items()): k for k, own in enumerate(operands)}
        self._ranges = [terms.bounds(Linear(own.weights)) for own in operands]
        self._trees: dict[int, Branch] = {}
        self._begin_tree()

    def bounds(self, output: int) -> Range:
        ends = [_ends(tree) for tree in self._model_trees(output)]
        return Range(sum(low for low, _ in ends), sum(high for _, high in ends))

    def equals(self, output: int, value: Linear) -> bool:
        try:
            self._grow(value)
            own = [(self._trees[term], weight) for term, weight in value.weights.items()]
            return not _polynomial([*self._minus(own, self._model_trees(output)), (value.constant, 1)])
        except (_NoTree, RecursionError):
            return False

    def _minus(self, trees: list[Weighted], others: Iterable[Branch]) -> list[Weighted]:
        """A deep tree's polynomial may be huge, so it is taken straight from the tree most like it."""
        holders: dict[Step, list[int]] = defaultdict(list)
        for number, (tree, _) in enumerate(trees):
            for step in _steps(tree):
                holders[step].append(number)
        for other in others:
            steps = _steps(other) if _depth(other) > _SHALLOW else set()
            # The rarest steps tell most, and keep the search short.
            rarest = sorted((holders[step] for step in steps if step in holders), key=len)[:_SHALLOW]
            if shared := Counter(number for numbers in rarest for number in numbers):
                most = max(shared.values())
                likeliest = (number for number, count in shared.items() if count == most)
                number = min(likeliest, key=lambda k: len(steps ^ _steps(trees[k][0])))
                tree, weight = trees[number]
                if weight == 1:
                    self._begin_tree()
                    trees[number] = self._added(other, -1, tree), 1
                    continue
            trees.append((other, -1))
        return trees

    def _begin_tree(self) -> None:
        # Each feature's ends on the path that is being walked.
        self._box: list[tuple[int, int]] = list(self._ranges)
        self._leaves_left = _MOST_LEAVES

    def _model_trees(self, output: int) -> Iterable[Branch]:
        yield self._node.base[output]
        for tree in (tree for tree in self._node.trees if tree.output == output):
            branches: list[Branch] = list(map(int, tree.value))
            for k in reversed(range(len(branches))):
                if tree.feature[k] != ops.LEAF:
                    arms = branches[tree.left[k]], branches[tree.right[k]]
                    branches[k] = self._split(self._operands[tree.feature[k]], tree.threshold[k], *arms)
            self._begin_tree()
            yield self._graft(branches[0], int)

    def _feature(self, value: Linear) -> int | None:
        return self._features.get(frozenset(value.weights.items()))

    def _split(self, value: Linear, threshold: int, below: Branch, above: Branch) -> Branch:
        """The value must be a feature."""
        feature = self._features[frozenset(value.weights.items())]
        (low, high), threshold = self._ranges[feature], threshold - value.constant
        if threshold > high or below == above:
            return below
        return Split((feature, threshold), below, above) if low < threshold else above

    def _grow(self, value: Linear) -> None:
        """Make a tree for each of the value's terms, and for those that they need."""
        needed, pending = set(), list(value.weights)
        while pending:
            if (number := pending.pop()) not in needed and number not in self._trees:
                needed.add(number)
                term = self._terms.terms[number]
                if not self._reads_feature(term):
                    pending += [source for operand in term.operands for source in operand.weights]
        for number in sorted(needed):
            self._begin_tree()
            self._trees[number] = self._term_tree(self._terms.terms[number])

    def _reads_feature(self, term: Term) -> bool:
        varying = [operand for operand in term.operands if operand.weights]
        is_step = isinstance(term.node, ops.Compare | ops.Table) and len(varying) == 1
        return is_step and self._feature(varying[0]) is not None

    def _term_tree(self, term: Term) -> Branch:
        node, operands = term.node, term.operands
        if self._reads_feature(term):
            if isinstance(node, ops.Table):
                return self._staircase(operands[0], node.start, node.values)
            a, b = operands
            return self._split(a, b.constant, 1, 0) if a.weights else self._split(b, a.constant + 1, 0, 1)
        trees = [self._value_tree(operand) for operand in operands]
        match node:
            case ops.Select():
                return self._graft(trees[0], lambda condition: self._graft(trees[1 if condition else 2], int))
            case ops.Table(_, start, values):
                return self._graft(trees[0], lambda at: values[min(max(at - start, 0), len(values) - 1)])
            case ops.Concatenate(_, widths):
                word: Branch = 0
                for field, width in zip(trees, widths, strict=True):
                    word = self._added(word, 1 << width, field, (1 << width) - 1)
                return word
        raise _NoTree

    def _value_tree(self, value: Linear) -> Branch:
        total: Branch = value.constant
        for term, weight in value.weights.items():
            tree = self._trees[term]
            total = tree if (total, weight) == (0, 1) else self._added(tree, weight, total)
        return total

    def _staircase(self, index: Linear, start: int, values: Sequence[int]) -> Branch:
        half = len(values) // 2
        if not half:
            return values[0]
        arms = (
            self._staircase(index, start, values[:half]),
            self._staircase(index, start + half, values[half:]),
        )
        return self._split(index, start + half, *arms)

    def _added(self, a: Branch, factor: int, b: Branch, mask: int = -1) -> Branch:
        """`factor` times a, plus some bits of b."""
        return self._graft(a, lambda x: self._graft(b, lambda y: factor * x + (y & mask)))

    def _graft(self, tree: Branch, new: Callable[[int], Branch]) -> Branch:
        """The tree with each leaf replaced, and without the splits that the path to them decides."""
        while not isinstance(tree, int):
            (feature, threshold), below, above = tree
            low, high = whole = self._box[feature]
            if low < threshold <= high:
                self._box[feature] = low, threshold - 1
                below = self._graft(below, new)
                self._box[feature] = threshold, high
                above = self._graft(above, new)
                self._box[feature] = whole
                return below if below == above else Split(tree.step, below, above)
            tree = below if threshold > high else above
        self._leaves_left -= 1
        if self._leaves_left < 0:
            raise _NoTree
        return new(tree)


def _steps(tree: Branch) -> set[Step]:
    return set() if isinstance(tree, int) else {tree.step, *_steps(tree.below), *_steps(tree.above)}


def _depth(tree: Branch) -> int:
    return 0 if isinstance(tree, int) else 1 + max(_depth(tree.below), _depth(tree.above))


def _ends(tree: Branch) -> tuple[int, int]:
    if isinstance(tree, int):
        return tree, tree
    ends = (*_ends(tree.below), *_ends(tree.above))
    return min(ends), max(ends)


def _polynomial(trees: Iterable[Weighted]) -> Polynomial:
    """Of weighted trees. Those that begin alike go down together, so that deep trees cancel at their ends."""
    total: Polynomial = defaultdict(int)
    alike: dict[Step, list[tuple[Split, int]]] = defaultdict(list)
    for tree, weight in trees:
        if isinstance(tree, int):
            total[frozenset()] += weight * tree
        else:
            alike[tree.step].append((tree, weight))
    for step, group in alike.items():
        below = _polynomial([(tree.below, weight) for tree, weight in group])
        rise = _polynomial([(tree.above, weight) for tree, weight in group])
        if len(below) + len(rise) > _MOST_PRODUCTS:
            raise _NoTree
        for steps, factor in below.items():
            total[steps] += factor
            rise[steps] = rise.get(steps, 0) - factor
        for steps, factor in rise.items():
            if factor:
                same = [other for other in steps if other[0] == step[0]]
                total[steps.difference(same) | {max([step, *same])}] += factor
    return {steps: factor for steps, factor in total.items() if factor}
