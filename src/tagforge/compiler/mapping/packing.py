"""Fills the LUTs: drops what no output reads, and merges LUTs into their readers where those have room."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable

from tagforge.compiler import truth
from tagforge.compiler.mapping.chains import tidy_chains
from tagforge.compiler.mapping.clock import Arrival
from tagforge.compiler.mapping.logic import Logic, pins_of
from tagforge.compiler.netlist import (
    CarryChain,
    Delayed,
    Lut,
    Signal,
    WideMux,
    inputs_after,
    substituted,
)

# What a LUT costs by its inputs: the fewer it has, the likelier it is to share a site.
_PRICES = (0.0, 0.5, 0.5, 0.55, 0.65, 0.75, 1.0)
# Two LUTs that cost less are better paired, and their multiplexer merged into its reader.
_MUX_FROM = 1.4


def settle(logic: Logic, ends: Iterable[Signal]) -> float:
    """Pack and time the logic before these signals, so that what follows can be planned. Gives its price."""
    pinned, cone = set(ends), set()
    pending = [signal for signal in pinned if signal not in logic.arrivals]
    while pending:
        signal = pending.pop()
        if signal not in cone and signal not in logic.arrivals:
            cone.add(signal)
            pending += logic.cells[signal].inputs
    packer = _Packer(logic, sorted(cone), pinned, set())
    packer.merge_for_area()
    packer.merge_for_speed()
    return packer.price()


def pack(logic: Logic) -> None:
    _drop_unread(logic)
    chains = logic.chains
    pinned = logic.output_signals.union(*(cell.inputs for cell in (*chains, *logic.crossings.values())))
    pinned.update(logic.pairs.values())
    pinned.update(cell.source for cell in logic.cells.values() if isinstance(cell, Delayed))
    packer = _Packer(logic, list(logic.cells), pinned, {signal for chain in chains for signal in chain.luts})
    packer.merge_for_area()
    packer.merge_for_speed()
    packer.make_wide_muxes()
    _drop_unread(logic)
    tidy_chains(logic)
    _drop_unread(logic)


class _Packer:
    """`pinned` LUTs must stay. Those `in_chains` have a site whatever their size."""

    def __init__(
        self, logic: Logic, signals: list[Signal], pinned: set[Signal], in_chains: set[Signal]
    ) -> None:
        self._logic, self._pinned, self._in_chains = logic, pinned, in_chains
        self._size = logic.device.lut_inputs
        self._luts = {s: lut for s in signals if isinstance(lut := logic.cells[s], Lut)}
        self._partners = {**logic.pairs, **{b: a for a, b in logic.pairs.items()}} if in_chains else {}
        self._readers: dict[Signal, set[Signal]] = defaultdict(set)
        for signal, lut in self._luts.items():
            for source in lut.inputs:
                self._readers[source].add(signal)
        # A cone does not show all the twins of its LUTs.
        self._alike = logic.alike if not in_chains else Counter(lut.inputs for lut in self._luts.values())
        self._muxes: dict[Signal, WideMux] = {}
        self._arms: set[Signal] = set()

    def price(self) -> float:
        return sum(self._price(signal) for signal in self._luts if signal not in self._muxes)

    def merge_for_area(self) -> None:
        for signal in list(self._luts):
            if not self._find_wide_mux(signal):
                for source in self._luts[signal].inputs:
                    if source in self._luts and len(self._readers[source]) == 1:
                        self._merge(source)
        for _ in range(2):
            for signal in list(self._luts):
                self._merge(signal)

    def merge_for_speed(self) -> None:
        """A LUT with room repeats the logic of its last inputs, which costs nothing."""
        cells, arrivals, clock = self._logic.cells, self._logic.arrivals, self._logic.clock
        net, expected = self._logic.device.delays.general_net, self._logic.expected_readers
        nets: dict[Signal, int] = {}

        def through(source: Signal, delay: int) -> Arrival:
            if source not in nets:
                sites = math.ceil(sum(0.5 if self._has_twin(own) else 1 for own in self._readers[source]))
                nets[source] = net(max(sites, pins_of(expected.get(source, 0))))
            return clock.at_pin(arrivals[source], nets[source]) + delay

        for signal, lut in self._luts.items():
            if signal in self._muxes:
                low, high, condition = self._muxes[signal].inputs
                ready = max(arrivals[low], arrivals[high]) + clock.wide_mux
                cells[signal], arrivals[signal] = lut, max(ready, through(condition, clock.wide_mux))
                continue
            has_site = signal in self._in_chains or signal in self._arms or len(lut.inputs) == self._size
            room = self._size if has_site else (self._size - 1) * (not self._has_twin(signal))
            while True:
                readies = {source: through(source, clock.lut) for source in lut.inputs}
                last = max(readies.values(), default=0)
                if len(lut.inputs) < 2 or signal in self._partners:
                    break
                late = {s: cells[s] for s, ready in readies.items() if ready == last and s not in self._muxes}
                luts = {source: own for source, own in late.items() if isinstance(own, Lut)}
                inputs = inputs_after(lut, luts)
                if not luts or len(inputs) > room or any(through(s, clock.lut) >= last for s in inputs):
                    break
                lut = substituted(lut, luts)
            cells[signal], arrivals[signal] = lut, last

    def make_wide_muxes(self) -> None:
        cells = self._logic.cells
        for signal in sorted(self._muxes):
            lut, cells[signal] = self._luts[signal], self._muxes[signal]
            *arms, condition = cells[signal].inputs
            for value, arm in enumerate(arms):
                if lut.table >> (value << lut.inputs.index(condition)) & 1:
                    self._logic.invert(arm)

    def _has_twin(self, signal: Signal) -> bool:
        inputs = self._luts[signal].inputs
        return len(inputs) < self._size and self._alike[inputs] > 1

    def _price(self, signal: Signal) -> float:
        return 0.5 if self._has_twin(signal) else _PRICES[len(self._luts[signal].inputs)]

    def _find_wide_mux(self, signal: Signal) -> bool:
        lut = self._luts[signal]
        for place, condition in enumerate(lut.inputs if len(lut.inputs) == 3 else ()):
            supports = [truth.support(half, 3) for half in truth.cofactors(lut.table, place, 3)]
            if sum(map(len, supports)) != 2 or not all(supports) or signal in self._in_chains:
                continue
            arms = [lut.inputs[k] for (k,) in supports]
            if all(
                arm in self._luts and arm not in self._pinned and len(self._readers[arm]) == 1 for arm in arms
            ):
                low, high = (self._muxes[arm].level if arm in self._muxes else 0 for arm in arms)
                # LUTs with fewer inputs are better merged with the multiplexer, or paired.
                is_full = all(len(self._luts[arm].inputs) >= self._size - 1 for arm in arms)
                is_full &= len({source for arm in arms for source in self._luts[arm].inputs}) >= self._size
                is_full &= sum(map(self._price, arms)) > _MUX_FROM
                if low == high < self._logic.device.mux_levels and (low or is_full):
                    self._muxes[signal] = WideMux((*arms, condition), low + 1)
                    self._arms.update(arms)
                    return True
        return False

    def _merge(self, signal: Signal) -> None:
        luts, readers = self._luts, self._readers
        lut = luts[signal]
        if signal in self._pinned or signal in self._muxes or not readers[signal].isdisjoint(self._muxes):
            return
        dearer, grown = -self._price(signal), Counter[frozenset[Signal]]()
        for reader in readers[signal]:
            partner = luts.get(self._partners.get(reader, 0))
            size = len({*luts[reader].inputs, *lut.inputs, *(partner.inputs if partner else ())}) - 1
            if size > self._size - (partner is not None):
                return
            if reader in self._in_chains:
                dearer += 0.5 * luts[reader].is_buffer
            elif reader not in self._arms:
                dearer -= self._price(reader)
                grown[frozenset((*luts[reader].inputs, *lut.inputs))] += 1
        for inputs, count in grown.items():
            dearer += count * (0.5 if count > 1 and len(inputs) <= self._size else _PRICES[len(inputs) - 1])
        if dearer > 0:
            return
        for source in lut.inputs:
            readers[source].discard(signal)
        for reader in readers.pop(signal):
            for source in luts[reader].inputs:
                readers[source].discard(reader)
            self._alike[luts[reader].inputs] -= 1
            luts[reader] = substituted(luts[reader], {signal: lut})
            self._alike[luts[reader].inputs] += 1
            for source in luts[reader].inputs:
                readers[source].add(reader)
        self._alike[luts.pop(signal).inputs] -= 1


def _drop_unread(logic: Logic) -> None:
    """Chains also lose the columns above their highest sum that is read."""
    read = logic.output_signals | {logic.in_valid}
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
    logic.pairs = {first: second for first, second in logic.pairs.items() if first in read and second in read}
