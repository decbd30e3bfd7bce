"""A graph of gates without registers, in which an input may be read as it was some cycles ago.

A *signal* is an even number that names a gate or a port bit and a delay. A *literal* is a signal, plus 1 if
inverted. Equal gates are stored once, and a gate's inputs are smaller numbers than it is.
"""

import random
from collections.abc import Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache

from tagforge.tools.verilog import truth

Signal = int
Literal = int
Gate = tuple[tuple[Signal, ...], int]
FALSE, TRUE = 0, 1
# Signals of successive gates are this far apart, with their delays between. An odd half hashes well.
_STRIDE = 2 * (2**40 + 1)
_SAMPLES = 256
_ALL_SAMPLES = (1 << _SAMPLES) - 1


def delayed(literal: Literal, cycles: int) -> Literal:
    return literal + 2 * cycles if literal > TRUE else literal


def delay_of(literal: Literal) -> int:
    return literal % _STRIDE >> 1


def undelayed(literal: Literal) -> Literal:
    return literal - 2 * delay_of(literal)


class Logic:
    def __init__(self) -> None:
        self._gates: list[Gate | None] = [None]
        self._signals: dict[Gate, Signal] = {}
        self._samples, self._random = [0], random.Random(0)

    @property
    def next_signal(self) -> Signal:
        return len(self._gates) * _STRIDE

    def port_bit(self) -> Signal:
        self._gates.append(None)
        return self.next_signal - _STRIDE

    def gate(self, literals: Sequence[Literal], table: int) -> Literal:
        signals = sorted({FALSE, *[literal & -2 for literal in literals]})
        pattern = tuple([2 * signals.index(literal & -2) + (literal & 1) for literal in literals])
        kept, table, inverted = _normal_form(table, pattern)
        if len(kept) < 2:
            return (signals[kept[0]] if kept else FALSE) + inverted
        shift = min([signals[k] % _STRIDE for k in kept])
        gate = tuple([signals[k] - shift for k in kept]), table
        signal = self._signals.get(gate)
        if signal is None:
            signal = self._signals[gate] = self.next_signal
            self._gates.append(gate)
        return signal + shift + inverted

    def choose(self, condition: Literal, if_set: Literal, if_clear: Literal) -> Literal:
        return self.gate((if_clear, if_set, condition), truth.CHOICE)

    def any_of(self, literals: Iterable[Literal]) -> Literal:
        bits = sorted(set(literals) - {FALSE})
        while len(bits) > 4:
            bits = [*bits[4:], self.any_of(bits[:4])]
        return self.gate(bits, truth.ones(len(bits)) - 1)

    def definition(self, signal: Signal) -> Gate | None:
        """None for a port bit."""
        number, shift = divmod(signal, _STRIDE)
        gate = self._gates[number]
        return (tuple([source + shift for source in gate[0]]), gate[1]) if shift and gate else gate

    def note_constant(self, literal: Literal, value: int) -> None:
        """Later proofs need not show again that a gate always has this value."""
        self._gates[literal // _STRIDE] = (), value ^ literal & 1

    def sample(self, literal: Literal) -> int:
        """Its value in each cycle of a repeating random input. This only saves trying hopeless proofs."""
        number, shift = divmod(literal, _STRIDE)
        for gate in self._gates[len(self._samples) : number + 1]:
            self._samples.append(
                truth.compose(gate[1], list(map(self.sample, gate[0])), _ALL_SAMPLES)
                if gate
                else self._random.getrandbits(_SAMPLES)
            )
        values = self._samples[number] << (shift >> 1) % _SAMPLES
        return (values | values >> _SAMPLES) & _ALL_SAMPLES ^ _ALL_SAMPLES * (shift & 1)

    def cone(
        self, roots: Iterable[Literal], stops: Container[Signal], most: float = float("inf")
    ) -> tuple[dict[Signal, Gate], list[Signal]]:
        """The gates behind the roots, nearest first and no more than `most`; and the signals they rest on."""
        queue = list(dict.fromkeys(root & -2 for root in roots if root > TRUE))
        seen = set(queue)
        gates, leaves = dict[Signal, Gate](), []
        for signal in queue:
            gate = None if signal in stops or len(gates) >= most else self.definition(signal)
            if gate is None:
                leaves.append(signal)
                continue
            gates[signal] = gate
            for source in gate[0]:
                if source not in seen:
                    seen.add(source)
                    queue.append(source)
        return gates, leaves

    @contextmanager
    def scratch(self) -> Iterator[None]:
        """The gates made in this block are forgotten after it."""
        size = len(self._gates)
        try:
            yield
        finally:
            del self._samples[size:]
            while len(self._gates) > size:
                if gate := self._gates.pop():
                    del self._signals[gate]


@lru_cache(maxsize=1 << 16)
def _normal_form(table: int, pattern: tuple[int, ...]) -> tuple[list[int], int, int]:
    """The signals that matter, by rank; the table over them, 0 in its first row; whether that inverted it."""

    def over(ranks: Sequence[int]) -> int:
        true, masks = truth.ones(len(ranks)), dict(zip(ranks, truth.variables(len(ranks)), strict=True))
        return truth.compose(
            table, [masks.get(entry >> 1, 0) ^ true * (entry & 1) for entry in pattern], true
        )

    count = max(pattern, default=0) >> 1
    result = over(range(1, count + 1))
    kept = [k + 1 for k in truth.support(result, count)]
    if len(kept) < count:
        result = over(kept)
    return kept, result ^ truth.ones(len(kept)) * (result & 1), result & 1
