"""The values of a model's wires as formulas in its inputs, written so that equal formulas are one object.

A value is a linear sum of *terms*. A term is an unknown, or a primitive that is not linear applied to values.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from tagforge.checks.proof.linear import Linear, linear_result
from tagforge.ir import ops
from tagforge.ir.fixed import Range


class Term(NamedTuple):
    """Without a node it is an unknown."""

    bounds: Range
    node: ops.Node | None = None
    operands: tuple[Linear, ...] = ()


class Terms:
    """Terms are numbered in order of definition."""

    def __init__(self) -> None:
        self.terms: list[Term] = []
        self._values: dict[Hashable, Linear] = {}

    def bounds(self, value: Linear) -> Range:
        return value.bounds(lambda number: self.terms[number].bounds)

    def unknown(self, name: Hashable, bounds: Range) -> Linear:
        if name not in self._values:
            self._values[name] = self._define(Term(bounds))
        return self._values[name]

    def apply(self, node: ops.Node, operands: Sequence[Linear]) -> Linear:
        """What a primitive gives."""
        if (value := linear_result(node, operands)) is not None:
            return value
        if isinstance(node, ops.Select) and (not operands[0].weights or operands[1] == operands[2]):
            return operands[1] if operands[0].constant else operands[2]
        if not any(operand.weights for operand in operands):
            (words,) = node.evaluate(*(np.array([operand.constant]) for operand in operands))
            return Linear({}, int(words[0]))
        # A square has a narrower range than other products, which its operands' numbers tell.
        node = replace(node, operands=tuple(map(operands.index, operands)))  # type: ignore[arg-type]
        key = node, tuple((frozenset(operand.weights.items()), operand.constant) for operand in operands)
        if key not in self._values:
            (bounds,) = node.ranges(*map(self.bounds, operands))
            self._values[key] = self._define(Term(bounds, node, tuple(operands)))
        return self._values[key]

    def _define(self, term: Term) -> Linear:
        if term.bounds.low == term.bounds.high:
            return Linear({}, term.bounds.low)
        self.terms.append(term)
        return Linear({len(self.terms) - 1: 1})
