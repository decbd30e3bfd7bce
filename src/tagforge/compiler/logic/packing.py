"""Fills the LUTs: drops what no output reads, and merges gates into their readers where those have room."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from functools import cache

from tagforge.compiler.logic import truth
from tagforge.compiler.logic.clock import LEVEL, START
from tagforge.compiler.logic.netlist import (
    LUT_INPUTS,
    SHORTEST_CHAIN,
    TRUE,
    Adder,
    Delayed,
    Gate,
    Netlist,
    Signal,
    simplified,
)


def settle(netlist: Netlist, ends: Iterable[Signal], fusible: Container[Signal]) -> int:
    """Pack and time the logic before these signals, so that what follows can be planned. Gives its LUTs."""
    pinned, cone = set(ends), set()
    pending = [signal for signal in pinned if signal not in netlist.moments]
    while pending:
        signal = pending.pop()
        if signal not in cone and signal not in netlist.moments:
            cone.add(signal)
            driver = netlist.drivers[signal]
            assert isinstance(driver, Gate), "ports and sums are timed when they are made"
            pending += driver.inputs
    packer = _Packer(netlist, sorted(cone), pinned, {signal for signal in pinned if signal in fusible})
    packer.merge_for_area()
    return packer.merge_for_speed({})


def pack(netlist: Netlist) -> None:
    _drop_unread(netlist)
    adders = netlist.adders
    pinned = netlist.output_signals.union(*(adder.inputs for adder in adders))
    pinned.update(driver.source for driver in netlist.drivers.values() if isinstance(driver, Delayed))
    gates = [signal for signal, driver in netlist.drivers.items() if isinstance(driver, Gate)]
    packer = _Packer(netlist, gates, pinned, set())
    # An adder's LUT must get its own second operand before that grows too large for it.
    packer.merge_into({signal for adder in adders for signal in adder.own_gates})
    packer.merge_for_area()
    columns = (pair for adder in adders for pair in zip(adder.differs, adder.direct, strict=True))
    packer.merge_for_speed({differs >> 1: direct >> 1 for differs, direct in columns if direct > TRUE})
    _drop_unread(netlist)
    for adder in netlist.adders:
        _look_ahead(netlist, adder)
    _drop_unread(netlist)


def _look_ahead(netlist: Netlist, adder: Adder) -> None:
    """Low columns whose sums are unread, as in a comparison, become one LUT that gives their carry."""
    results = [signal for signal in adder.results if signal in netlist.drivers]
    unread = min(results[0] - adder.results.start, len(adder.results) - SHORTEST_CHAIN)
    for size in range(min(unread, 3), 1, -1):
        gates = {
            signal: gate
            for signal in adder.own_gates
            if 2 * signal in adder.differs[:size] and isinstance(gate := netlist.drivers[signal], Gate)
        }
        if len(gates) < 2:
            return
        carry = simplified((adder.carry_in, *adder.direct[:size], *adder.differs[:size]), _carry_table(size))
        if len(_inputs_after(carry, gates)) <= LUT_INPUTS:
            netlist.drivers[max(gates)] = _substituted(carry, gates)
            own_gates = tuple(signal for signal in adder.own_gates if signal not in gates)
            shorter = Adder(
                adder.direct[size:], adder.differs[size:], 2 * max(gates), adder.results[size:], own_gates
            )
            netlist.drivers.update(dict.fromkeys(results, shorter))
            return


@cache
def _carry_table(columns: int) -> int:
    """The carry out, from the carry in, each column's direct bit and whether the column's bits differ."""
    count = 2 * columns + 1
    carry = truth.variable(0, count)
    for column in range(1, columns + 1):
        differs = truth.variable(columns + column, count)
        carry = carry & differs | truth.variable(column, count) & ~differs
    return carry


class _Packer:
    """`pinned` gates must stay, and `narrow` ones do not give up their last free input for speed."""

    def __init__(
        self, netlist: Netlist, signals: list[Signal], pinned: set[Signal], narrow: set[Signal]
    ) -> None:
        self._netlist, self._pinned, self._narrow = netlist, pinned, narrow
        self._gates = {s: gate for s in signals if isinstance(gate := netlist.drivers[s], Gate)}
        self._readers: dict[Signal, set[Signal]] = defaultdict(set)
        for signal, gate in self._gates.items():
            for source in gate.inputs:
                self._readers[source].add(signal)

    def merge_into(self, readers: set[Signal]) -> None:
        for signal in reversed(list(self._gates)):
            if self._readers[signal] <= readers:
                self._merge(signal)

    def merge_for_area(self) -> None:
        for most_readers in (1, len(self._gates), len(self._gates)):
            for signal in list(self._gates):
                if len(self._readers[signal]) <= most_readers:
                    self._merge(signal)

    def merge_for_speed(self, directs: Mapping[Signal, Signal]) -> int:
        """A LUT with room repeats the logic of its last inputs, which costs nothing. Gives the LUTs.

        `directs` holds the bit that enters a carry chain beside each LUT. Only a LUT of up to five inputs
        can stop reading that bit, since it has a second output to hand it to the chain.
        """
        drivers, moments = self._netlist.drivers, self._netlist.moments
        for signal, gate in self._gates.items():
            room = LUT_INPUTS - (signal in self._narrow and len(gate.inputs) < LUT_INPUTS)
            while True:
                last = max((moments[source] for source in gate.inputs), default=START)
                late = {s: d for s in gate.inputs if moments[s] == last and isinstance(d := drivers[s], Gate)}
                inputs = _inputs_after(gate, late)
                if signal in directs and directs[signal] not in inputs:
                    room = LUT_INPUTS - 1
                if not late or len(inputs) > room or any(moments[s] >= last for s in inputs):
                    break
                gate = _substituted(gate, late)
            drivers[signal], moments[signal] = gate, self._netlist.clock.after(last, LEVEL)
        return len(self._gates)

    def _merge(self, signal: Signal) -> None:
        gates, readers = self._gates, self._readers
        gate = gates[signal]
        if signal in self._pinned or any(
            len({*gates[reader].inputs, *gate.inputs}) > LUT_INPUTS + 1 for reader in readers[signal]
        ):
            return
        for source in gate.inputs:
            readers[source].discard(signal)
        for reader in readers.pop(signal):
            for source in gates[reader].inputs:
                readers[source].discard(reader)
            gates[reader] = _substituted(gates[reader], {signal: gate})
            for source in gates[reader].inputs:
                readers[source].add(reader)
        del gates[signal]


def _inputs_after(reader: Gate, gates: dict[Signal, Gate]) -> set[Signal]:
    return set(reader.inputs).difference(gates).union(*(gate.inputs for gate in gates.values()))


def _substituted(reader: Gate, gates: dict[Signal, Gate]) -> Gate:
    inputs = sorted(_inputs_after(reader, gates))
    count = len(inputs)
    masks = {source: truth.variable(k, count) for k, source in enumerate(inputs)}
    masks |= {
        signal: truth.compose(gate.table, tuple(masks[source] for source in gate.inputs), count)
        for signal, gate in gates.items()
    }
    table = truth.compose(reader.table, tuple(masks[source] for source in reader.inputs), count)
    table, kept = truth.shrink(table, count)
    return Gate(tuple(inputs[k] for k in kept), table)


def _drop_unread(netlist: Netlist) -> None:
    """Adders also lose the columns above their highest result that is read."""
    read = netlist.output_signals
    shortened: dict[Adder, Adder] = {}
    for signal, driver in reversed(list(netlist.drivers.items())):
        if signal not in read:
            del netlist.drivers[signal]
        elif isinstance(driver, Adder):
            if driver not in shortened:
                shortened[driver] = driver.up_to(signal)
                read.update(shortened[driver].inputs)
            netlist.drivers[signal] = shortened[driver]
        else:
            read.update(driver.inputs)
