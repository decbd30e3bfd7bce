"""A cycle-accurate simulator for gates and registers.

As in AIGER, a literal is twice a variable's number, plus 1 if inverted, and variable 0 is always clear.
"""

import io
from array import array
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from tagforge.system.jit import jit
from tagforge.tools.verilog import truth
from tagforge.tools.verilog.module import CLOCK, ENABLE, Module, Register

Lanes = NDArray[np.uint64]
Literals = NDArray[np.intp]
_ALL = ~np.uint64(0)
_UNKNOWN = 2


@dataclass(frozen=True)
class Gates:
    """The ports' bits are named `NAME[place]`, though a lone one may be just `NAME`.

    A row of `choices` is a result, a condition, and the literals for when that is clear and set. Each row
    comes after those that it reads. A register is its own literal, its next value and its first.
    """

    variables: int
    inputs: dict[str, int]
    outputs: dict[str, int]
    choices: NDArray[np.int32]
    registers: list[tuple[int, int, int]]


def aiger_gates(text: str) -> Gates:
    """From ASCII AIGER with symbols, as Yosys writes it."""
    lines = io.BytesIO(text.encode())
    variables, *counts, ands = map(int, next(lines).split()[1:6])
    inputs, latches, outputs = ([list(map(int, line.split())) for line in islice(lines, n)] for n in counts)
    choices = np.zeros((ands, 4), np.int32)
    if ands:
        choices[:, [0, 1, 3]] = np.loadtxt(islice(lines, ands), np.int32)
    ports: dict[str, dict[str, int]] = {"i": {}, "o": {}}
    for position, *names in (line.decode().split() for line in lines):
        if position == "c":
            break
        if position[0] in ports:
            (literal,) = (inputs if position[0] == "i" else outputs)[int(position[1:])]
            ports[position[0]].update(dict.fromkeys(names, literal))
    registers = [(own, later, _UNKNOWN if first == [own] else sum(first)) for own, later, *first in latches]
    return Gates(variables + 1, ports["i"], ports["o"], choices, registers)


def module_gates(module: Module) -> Gates:
    literals = {net: 2 * net for port in module.inputs.values() for net in port.nets}
    variables, choices, registers = len(module.drivers), array("i"), []
    for net, driver in module.in_order():
        if isinstance(driver, Register):
            literals[net] = 2 * net
            registers.append((2 * net, literals[driver.inputs[0]], 0 if net in module.cleared else _UNKNOWN))
            continue
        entries, root = truth.diagram(driver.table, len(driver.inputs))
        own = [0, 1, *range(2 * variables, 2 * (variables + len(entries)), 2)]
        for result, (place, low, high) in zip(own[2:], entries, strict=True):
            choices.extend((result, literals[driver.inputs[place]], own[low], own[high]))
        literals[net], variables = own[root], variables + len(entries)
    inputs, outputs = (
        {
            f"{name}[{place}]": literals[net]
            for name, port in side.items()
            if name not in (CLOCK, ENABLE)
            for place, net in enumerate(port.nets)
        }
        for side in (module.inputs, module.outputs)
    )
    return Gates(variables, inputs, outputs, np.frombuffer(choices, np.int32).reshape(-1, 4), registers)


class Circuit:
    """Runs many independent copies at once: each bit of a row of 64-bit words is one copy."""

    def __init__(self, gates: Gates, lane_words: int) -> None:
        self._choices, self._values = gates.choices, np.zeros((gates.variables, lane_words), np.uint64)
        self._state, self._next, first = np.array(gates.registers, np.intp).reshape(-1, 3).T
        # A register without an initial value starts at random, so that a design which relies on one fails.
        start = np.random.default_rng(0).integers(0, 2**64, (len(first), lane_words), dtype=np.uint64)
        start[first == 0], start[first == 1] = 0, _ALL
        self.set(self._state, start)

    def set(self, literals: Literals, lanes: Lanes) -> None:
        self._values[literals >> 1] = lanes

    def get(self, literals: Literals) -> Lanes:
        return self._values[literals >> 1] ^ (literals & 1).astype(np.uint64)[:, None] * _ALL

    def settle(self) -> None:
        _settle(self._choices, self._values)

    def clock(self) -> None:
        self.set(self._state, self.get(self._next))


@jit()
def _settle(choices: NDArray[np.int32], values: Lanes) -> None:
    for result, condition, if_clear, if_set in choices:
        for word in range(values.shape[1]):
            chosen = values[condition >> 1, word] ^ _ALL * np.uint64(condition & 1)
            low = values[if_clear >> 1, word] ^ _ALL * np.uint64(if_clear & 1)
            high = values[if_set >> 1, word] ^ _ALL * np.uint64(if_set & 1)
            values[result >> 1, word] = low ^ (low ^ high) & chosen
