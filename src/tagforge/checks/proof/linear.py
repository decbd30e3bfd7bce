"""Weighted sums of unknowns, in exact integers."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from tagforge.checks.proof.logic import TRUE, Literal
from tagforge.ir import ops
from tagforge.ir.fixed import Range

_BIT = Range(0, 1)


class Linear(NamedTuple):
    """No weight is 0. The unknowns are signals, wires or terms, as the user has it."""

    weights: dict[int, int]
    constant: int = 0

    @staticmethod
    def sum(parts: Iterable[tuple["Linear", int]], constant: int = 0) -> "Linear":
        """Of sums with their factors."""
        weights: dict[int, int] = {}
        for part, factor in parts:
            constant += factor * part.constant
            for unknown, weight in part.weights.items():
                weights[unknown] = weights.get(unknown, 0) + factor * weight
        return Linear({unknown: weight for unknown, weight in weights.items() if weight}, constant)

    @staticmethod
    def of_literals(parts: Iterable[tuple[Literal, int]], constant: int = 0) -> "Linear":
        weights: dict[int, int] = {}
        for literal, weight in parts:
            if literal & 1:
                constant, weight = constant + weight, -weight
            if literal > TRUE:
                weights[literal & -2] = weights.get(literal & -2, 0) + weight
        return Linear({signal: weight for signal, weight in weights.items() if weight}, constant)

    @staticmethod
    def of_word(bits: Sequence[Literal], signed: bool = False) -> "Linear":
        sign_place = len(bits) - 1 if signed else None
        return Linear.of_literals((bit, (-1 if k == sign_place else 1) << k) for k, bit in enumerate(bits))

    def plus(self, constant: int) -> "Linear":
        return Linear(self.weights, self.constant + constant)

    def minus(self, other: "Linear") -> "Linear":
        return Linear.sum(((self, 1), (other, -1)))

    def bounds(self, range_of: Callable[[int], Range] = lambda _: _BIT) -> Range:
        low = high = self.constant
        for unknown, weight in self.weights.items():
            least, most = range_of(unknown)
            low += weight * (least if weight > 0 else most)
            high += weight * (most if weight > 0 else least)
        return Range(low, high)


def linear_result(node: ops.Node, operands: Sequence[Linear]) -> Linear | None:
    """What a primitive gives, or None unless it is linear."""
    match node:
        case ops.Constant(_, value):
            return Linear({}, value)
        case ops.Add():
            return Linear.sum((operand, 1) for operand in operands)
        case ops.Subtract():
            return operands[0].minus(operands[1])
        case ops.Shift(_, amount) if amount >= 0:
            return Linear.sum([(operands[0], 1 << amount)])
        case ops.Multiply():
            for operand, factor in (operands, operands[::-1]):
                if not factor.weights:
                    return Linear.sum([(operand, factor.constant)])
    return None
