"""Fills the LUTs: drops what no output reads, and merges gates into their readers where those have room."""

from collections import defaultdict
from collections.abc import Container, Iterable, Mapping
from functools import cache

from tagforge.compiler import truth
from tagforge.compiler.mapping.logic import Logic
from tagforge.compiler.netlist import (
    SHORTEST_CHAIN,
    TRUE,
    CarryChain,
    Delayed,
    Lut,
    Signal,
    simplified,
)


def settle(logic: Logic, ends: Iterable[Signal], fusible: Container[Signal]) -> int:
    """Pack and time the logic before these signals, so that what follows can be planned. Gives its LUTs."""
    pinned, cone = set(ends), set()
    pending = [signal for signal in pinned if signal not in logic.arrivals]
    while pending:
        signal = pending.pop()
        if signal not in cone and signal not in logic.arrivals:
            cone.add(signal)
            cell = logic.cells[signal]
            assert isinstance(cell, Lut), "ports and sums are timed when they are made"
            pending += cell.inputs
    packer = _Packer(logic, sorted(cone), pinned, {signal for signal in pinned if signal in fusible})
    packer.merge_for_area()
    return packer.merge_for_speed({})


def pack(logic: Logic) -> None:
    _drop_unread(logic)
    adders = logic.chains
    pinned = logic.output_signals.union(*(adder.inputs for adder in adders))
    pinned.update(cell.source for cell in logic.cells.values() if isinstance(cell, Delayed))
    gates = [signal for signal, cell in logic.cells.items() if isinstance(cell, Lut)]
    packer = _Packer(logic, gates, pinned, set())
    # An adder's LUT must get its own second operand before that grows too large for it.
    packer.merge_into({signal for adder in adders for signal in adder.luts})
    packer.merge_for_area()
    columns = (pair for adder in adders for pair in zip(adder.propagate, adder.direct, strict=True))
    packer.merge_for_speed({differs >> 1: direct >> 1 for differs, direct in columns if direct > TRUE})
    _drop_unread(logic)
    for adder in logic.chains:
        _look_ahead(logic, adder)
    _drop_unread(logic)


def _look_ahead(logic: Logic, adder: CarryChain) -> None:
    """Low columns whose sums are unread, as in a comparison, become one LUT that gives their carry."""
    results = [signal for signal in adder.sums if signal in logic.cells]
    unread = min(results[0] - adder.sums.start, len(adder.sums) - SHORTEST_CHAIN)
    for size in range(min(unread, 3), 1, -1):
        gates = {
            signal: gate
            for signal in adder.luts
            if 2 * signal in adder.propagate[:size] and isinstance(gate := logic.cells[signal], Lut)
        }
        if len(gates) < 2:
            return
        carry = simplified(
            (adder.carry_in, *adder.direct[:size], *adder.propagate[:size]), _carry_table(size)
        )
        if len(_inputs_after(carry, gates)) <= logic.device.lut_inputs:
            logic.cells[max(gates)] = _substituted(carry, gates)
            luts = tuple(signal for signal in adder.luts if signal not in gates)
            shorter = CarryChain(
                adder.direct[size:], adder.propagate[size:], 2 * max(gates), adder.sums[size:], luts
            )
            logic.cells.update(dict.fromkeys(results, shorter))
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

    def __init__(self, logic: Logic, signals: list[Signal], pinned: set[Signal], narrow: set[Signal]) -> None:
        self._logic, self._pinned, self._narrow = logic, pinned, narrow
        self._size = logic.device.lut_inputs
        self._gates = {s: gate for s in signals if isinstance(gate := logic.cells[s], Lut)}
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
        cells, arrivals = self._logic.cells, self._logic.arrivals
        for signal, gate in self._gates.items():
            room = self._size - (signal in self._narrow and len(gate.inputs) < self._size)
            while True:
                last = max((arrivals[source] for source in gate.inputs), default=self._logic.clock.start)
                late = {s: d for s in gate.inputs if arrivals[s] == last and isinstance(d := cells[s], Lut)}
                inputs = _inputs_after(gate, late)
                if signal in directs and directs[signal] not in inputs:
                    room = self._size - 1
                if not late or len(inputs) > room or any(arrivals[s] >= last for s in inputs):
                    break
                gate = _substituted(gate, late)
            cells[signal], arrivals[signal] = gate, self._logic.clock.after(last, self._logic.clock.level)
        return len(self._gates)

    def _merge(self, signal: Signal) -> None:
        gates, readers = self._gates, self._readers
        gate = gates[signal]
        if signal in self._pinned or any(
            len({*gates[reader].inputs, *gate.inputs}) > self._size + 1 for reader in readers[signal]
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


def _inputs_after(reader: Lut, gates: dict[Signal, Lut]) -> set[Signal]:
    return set(reader.inputs).difference(gates).union(*(gate.inputs for gate in gates.values()))


def _substituted(reader: Lut, gates: dict[Signal, Lut]) -> Lut:
    inputs = sorted(_inputs_after(reader, gates))
    count = len(inputs)
    masks = {source: truth.variable(k, count) for k, source in enumerate(inputs)}
    masks |= {
        signal: truth.compose(gate.table, tuple(masks[source] for source in gate.inputs), count)
        for signal, gate in gates.items()
    }
    table = truth.compose(reader.table, tuple(masks[source] for source in reader.inputs), count)
    table, kept = truth.shrink(table, count)
    return Lut(tuple(inputs[k] for k in kept), table)


def _drop_unread(logic: Logic) -> None:
    """Adders also lose the columns above their highest result that is read."""
    read = logic.output_signals
    shortened: dict[CarryChain, CarryChain] = {}
    for signal, cell in reversed(list(logic.cells.items())):
        if signal not in read:
            del logic.cells[signal]
        elif isinstance(cell, CarryChain):
            if cell not in shortened:
                shortened[cell] = cell.up_to(signal)
                read.update(shortened[cell].inputs)
            logic.cells[signal] = shortened[cell]
        else:
            read.update(cell.inputs)
