"""Turns Verilog expressions into gates, with the language's rules for widths."""

import re
from collections.abc import Sequence
from operator import and_, or_, xor
from typing import Any

from tagforge.tools.verilog import truth
from tagforge.tools.verilog.module import HIGH, LOW, Function, Module, Net, Vector

WIDEST = 1 << 12
_MOST_OPERANDS = 12
_TOKEN = re.compile(r"[A-Za-z_]\w*(?:\[\d+(?::\d+)?\])?|\d+'[bdh]\w+|\d+|[~^&|+-]~?[&|^]?|\S", re.ASCII)
_SELECTION = re.compile(r"([A-Za-z_]\w*)\[(\d+)(?::(\d+))?\]", re.ASCII)
_NUMBER = re.compile(r"(\d+)'(b[01][01_]*|d\d[\d_]*|h[\da-fA-F][\da-fA-F_]*)", re.ASCII)
_STRENGTHS = {"|": 1, "^": 2, "&": 3, "+": 4, "-": 4}
_BITWISE = {"|": or_, "^": xor, "&": and_}
_BASES = {"b": 2, "d": 10, "h": 16}
# A Vector, or a list of an operator and its operands.
Tree = Any


class Unreadable(Exception):
    """The text lies outside the part of Verilog that is read here, whether or not it is legal."""


def number(text: str) -> tuple[int, int]:
    """The width and the value of a sized constant."""
    match = _NUMBER.fullmatch(text)
    if not match or not 0 < (width := int(match[1])) <= WIDEST:
        raise Unreadable
    value = int(match[2][1:].replace("_", ""), _BASES[match[2][0]])
    if value >> width:
        raise Unreadable
    return width, value


class Expressions:
    def __init__(self, module: Module) -> None:
        self._module, self._names = module, module.names
        self._tokens: list[str] = []

    def nets(self, text: str, width: int) -> Sequence[Net]:
        """The value that an assignment to that many bits would give."""
        return self._nets(self._parse(text), width)

    def wiring(self, text: str) -> Sequence[Net]:
        """The nets of a pin or of an assignment's left side, which holds no operator."""
        tree = self._parse(text)
        if not isinstance(tree, Vector):
            raise Unreadable
        return tree.nets

    def _parse(self, text: str) -> Tree:
        if (tree := self._names.get(text)) is None:
            self._tokens = ["", *reversed(_TOKEN.findall(text))]
            tree = self._expression()
            self._expect("")
        return tree

    def _take(self, token: str) -> bool:
        return self._tokens[-1] == token and self._tokens.pop() == token

    def _expect(self, token: str) -> None:
        if not self._take(token):
            raise Unreadable

    def _expression(self) -> Tree:
        tree = self._binary(1)
        if not self._take("?"):
            return tree
        if_set = self._expression()
        self._expect(":")
        return ["?", tree, if_set, self._expression()]

    def _binary(self, least: int) -> Tree:
        tree = self._operand()
        while (strength := _STRENGTHS.get(self._tokens[-1], 0)) >= least:
            tree = [self._tokens.pop(), tree, self._binary(strength + 1)]
        return tree

    def _operand(self) -> Tree:
        token = self._tokens.pop()
        if (vector := self._names.get(token)) is not None:
            return vector
        if token == "~":
            return ["~", self._operand()]
        if token == "(":
            tree = self._expression()
            self._expect(")")
            return tree
        if token == "{":
            return self._concatenation()
        if (match := _SELECTION.fullmatch(token)) and (vector := self._names.get(match[1])):
            low, high = int(match[3] or match[2]) - vector.first, int(match[2]) - vector.first
            if 0 <= low <= high < len(vector.nets):
                return Vector(vector.nets[low : high + 1])
        width, value = number(token)
        return Vector([value >> place & 1 for place in range(width)])

    def _concatenation(self) -> Vector:
        if self._tokens[-1].isdecimal():
            copies = int(self._tokens.pop())
            self._expect("{")
            nets = list(self._concatenation().nets)
            if not 0 < copies * len(nets) <= WIDEST:
                raise Unreadable
            nets *= copies
        else:
            nets = list(self._own_nets(self._expression()))
            while self._take(","):
                nets[:0] = self._own_nets(self._expression())
        self._expect("}")
        return Vector(nets)

    def _own_nets(self, tree: Tree) -> Sequence[Net]:
        return self._nets(tree, _width(tree))

    def _nets(self, tree: Tree, width: int) -> Sequence[Net]:
        if isinstance(tree, Vector):
            missing = width - len(tree.nets)
            if missing > 0 and tree.signed:
                raise Unreadable
            return [*tree.nets, *[LOW] * missing] if missing > 0 else tree.nets[:width]
        return self._sum(tree, width) if tree[0] in ("+", "-") else self._bitwise(tree, width)

    def _sum(self, tree: Tree, width: int) -> Sequence[Net]:
        operator, a, b = tree
        carry = LOW
        if operator == "-":
            b, carry = ["~", b], HIGH
        elif a[0] == "+" and isinstance(b, Vector) and not any(b.nets[1:]):
            (_, a, b), carry = a, self._nets(b, width)[0]
        module, direct = self._module, self._nets(a, width)
        # `x + (y ^ x)` is a carry chain written out, with y as its parities.
        parities = self._bitwise(["^", Vector(direct), b], width)
        totals = module.new_nets(width)
        for total, parity, own in zip(totals, parities, direct, strict=True):
            carry = module.add(module.add_column(total, parity, carry, own))
        return totals

    def _bitwise(self, tree: Tree, width: int) -> list[Net]:
        """A whole formula becomes one gate for each bit."""
        operands: dict[tuple[Net, ...], int] = {}
        variables, true = truth.variables(_MOST_OPERANDS), truth.ones(_MOST_OPERANDS)

        def table_of(part: Tree) -> int:
            operator = None if isinstance(part, Vector) else part[0]
            if operator in _BITWISE:
                return _BITWISE[operator](table_of(part[1]), table_of(part[2]))
            if operator == "~":
                return table_of(part[1]) ^ true
            if operator == "?":
                if width > 1 or _width(part[1]) > 1:
                    raise Unreadable
                condition = table_of(part[1])
                return condition & table_of(part[2]) | ~condition & table_of(part[3])
            place = operands.setdefault(tuple(self._nets(part, width)), len(operands))
            if place == _MOST_OPERANDS:
                raise Unreadable
            return variables[place]

        table = table_of(tree) & truth.ones(len(operands))
        kept = truth.support(table, len(operands))
        if len(kept) == 1 and not table & 1:
            return list(list(operands)[kept[0]])
        return [self._module.add(Function(inputs, table)) for inputs in zip(*operands, strict=True)]


def _width(tree: Tree) -> int:
    if isinstance(tree, Vector):
        return len(tree.nets)
    return max(map(_width, tree[2:] if tree[0] == "?" else tree[1:]))
