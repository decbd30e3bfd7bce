"""A core as single bits: small Boolean functions and carry chains, without registers.

Signals are numbered in order of definition. A literal is twice a signal's number, plus 1 if inverted.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from tagforge.compiler.logic import truth
from tagforge.compiler.logic.clock import START, Clock, Moment

Signal = int
Literal = int
FALSE, TRUE = 0, 1
LUT_INPUTS = 6
# Yosys builds no carry chain for fewer columns.
SHORTEST_CHAIN = 3


class PortBit(NamedTuple):
    port: int
    place: int

    @property
    def inputs(self) -> tuple[Signal, ...]:
        return ()


class Gate(NamedTuple):
    """One LUT."""

    inputs: tuple[Signal, ...]
    table: int


@dataclass(frozen=True, eq=False)
class Adder:
    """One carry chain. Its literals are constant or not inverted.

    Column k adds `direct[k]` and a second bit, which is known only through `differs[k]`: the two bits'
    exclusive or. That leaves the second bit five inputs of the column's LUT.
    """

    direct: tuple[Literal, ...]
    differs: tuple[Literal, ...]
    carry_in: Literal
    results: range
    own_gates: tuple[Signal, ...]

    @property
    def inputs(self) -> tuple[Signal, ...]:
        return tuple(bit >> 1 for bit in (*self.direct, *self.differs, self.carry_in) if bit > TRUE)

    def up_to(self, result: Signal) -> "Adder":
        size = max(result + 1 - self.results.start, SHORTEST_CHAIN)
        differs = self.differs[:size]
        own_gates = tuple(signal for signal in self.own_gates if 2 * signal in differs)
        return Adder(self.direct[:size], differs, self.carry_in, self.results[:size], own_gates)


@dataclass(frozen=True)
class Delayed:
    """What a signal was `cycles` ago: a later tap of its pipeline registers."""

    source: Signal
    cycles: int

    @property
    def inputs(self) -> tuple[Signal, ...]:
        return (self.source,)


Driver = PortBit | Gate | Adder | Delayed


def simplified(literals: Sequence[Literal], table: int) -> Gate:
    """The function over distinct signals, in order, all of which matter."""
    signals = sorted({literal >> 1 for literal in literals} - {0})
    count = len(signals)
    masks = {0: 0} | {signal: truth.variable(k, count) for k, signal in enumerate(signals)}
    arguments = tuple(masks[literal >> 1] ^ truth.ones(count) * (literal & 1) for literal in literals)
    table, kept = truth.shrink(truth.compose(table, arguments, count), count)
    return Gate(tuple(signals[k] for k in kept), table)


class Netlist:
    def __init__(self, clock: Clock) -> None:
        self.clock = clock
        self.drivers: dict[Signal, Driver] = {}
        self.parts: dict[Signal, str] = {}
        self.next_signal = 1
        # When each signal is ready, once the logic before it has been packed.
        self.moments: dict[Signal, Moment] = {0: START}
        self.outputs: list[list[Literal]] = []
        self.part = "ports"
        self._literals: dict[Gate | Delayed, Literal] = {}
        self._inverters: dict[Literal, Literal] = {}

    @property
    def adders(self) -> list[Adder]:
        return list(dict.fromkeys(driver for driver in self.drivers.values() if isinstance(driver, Adder)))

    @property
    def output_signals(self) -> set[Signal]:
        return {bit >> 1 for bits in self.outputs for bit in bits if bit > TRUE}

    @property
    def luts(self) -> int:
        return sum(isinstance(driver, Gate) for driver in self.drivers.values())

    @property
    def last_moment(self) -> Moment:
        return max((self.moments[signal] for signal in self.output_signals), default=START)

    def port(self, port: int, bits: int) -> list[Literal]:
        return [2 * self._define(PortBit(port, place), START) for place in range(bits)]

    def gate(self, literals: Sequence[Literal], table: int) -> Literal:
        gate = simplified(literals, table)
        if len(gate.inputs) < 2:
            return 2 * sum(gate.inputs) + (gate.table & 1)
        if gate not in self._literals:
            self._literals[gate] = literal = 2 * self._define(gate)
            self._literals[Gate(gate.inputs, gate.table ^ truth.ones(len(gate.inputs)))] = literal + 1
        return self._literals[gate]

    def delayed(self, literal: Literal, cycles: int) -> Literal:
        """The literal must have been timed."""
        if literal <= TRUE:
            return literal
        driver = self.drivers[literal >> 1]
        source, before = (driver.source, driver.cycles) if isinstance(driver, Delayed) else (literal >> 1, 0)
        tap = Delayed(source, before + cycles)
        if tap not in self._literals:
            edge = self.clock.edge(self.moments[source]) - (tap.cycles - 1) * self.clock.period
            is_port = isinstance(self.drivers[source], PortBit)
            self._literals[tap] = 2 * self._define(tap, START + (0 if is_port else max(edge, 0)))
        return self._literals[tap] ^ literal & 1

    def choose(self, condition: Literal, if_set: Literal, if_clear: Literal) -> Literal:
        return self.gate((if_clear, if_set, condition), 0b11001010)

    def any_of(self, literals: Sequence[Literal]) -> Literal:
        bits = sorted(set(literals) - {FALSE})
        while len(bits) > LUT_INPUTS:
            bits = [*bits[LUT_INPUTS:], self.any_of(bits[:LUT_INPUTS])]
        return self.gate(bits, truth.ones(len(bits)) - 1)

    def upright(self, literal: Literal) -> Literal:
        """For a reader that is not a LUT and so cannot invert."""
        if literal <= TRUE or not literal & 1:
            return literal
        if literal not in self._inverters:
            self._inverters[literal] = 2 * self._define(Gate((literal >> 1,), 0b01))
        return self._inverters[literal]

    def adder(
        self,
        direct: Sequence[Literal],
        second: Sequence[Literal],
        carry_in: Literal,
        moments: Sequence[Moment],
    ) -> list[Literal]:
        """The sum, with as many bits as there are columns."""
        carry_in, *direct = map(self.upright, (carry_in, *direct))
        pairs = zip(direct, second, strict=True)
        gates = [simplified(pair, 0b0110) for pair in pairs]
        differs = [
            self.upright(self.gate([2 * s for s in gate.inputs], gate.table))
            if len(gate.inputs) < 2
            else FALSE
            for gate in gates
        ]
        # The columns' own LUTs come after all that the adder reads.
        own_gates = []
        for column, gate in enumerate(gates):
            if len(gate.inputs) == 2:
                own_gates.append(self._define(gate))
                differs[column] = 2 * own_gates[-1]
        results = range(self.next_signal, self.next_signal + len(differs))
        adder = Adder(tuple(direct), tuple(differs), carry_in, results, tuple(own_gates))
        return [2 * self._define(adder, moment) for moment in moments]

    def _define(self, driver: Driver, moment: Moment | None = None) -> Signal:
        signal = self.next_signal
        self.next_signal += 1
        self.drivers[signal], self.parts[signal] = driver, self.part
        if moment is not None:
            self.moments[signal] = moment
        return signal
