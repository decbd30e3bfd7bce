"""Puts every cell into the earliest stage that meets the clock, and says how often to copy each register.

A carry chain may be split between stages, so that its low sums need not wait for its high ones.
"""

import math
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping

from tagforge.compiler.netlist import CarryChain, Cell, Delayed, Entry, Netlist, PortBit, Signal
from tagforge.compiler.timing import Timer, delays_after

# A register has at most this many readers, and as few as the least where that saves a cycle.
MOST_FANOUT, LEAST_FANOUT = 16, 4
# Where even that is too slow, a signal with at most so many readers gives each a register of its own.
_MOST_COPIES = 32
# A chain stays whole if the logic after it would be in time even at this share of the critical path's pace.
_SURE_PACE = 0.9


def schedule(netlist: Netlist, period: int) -> None:
    """The ports come before stage 0. A cell that is too slow even straight after registers gets a stage."""
    layout = _Layout(netlist, period)
    after = delays_after(netlist, layout.pins)
    best, quickest = (_Schedule(layout, fanout, {}) for fanout in (LEAST_FANOUT, 1))
    if quickest.lateness < best.lateness:
        quickest = _thriftiest(quickest, layout, after, [1])
        # A LUT's site has two flip-flops. With many more, they would set the core's size.
        if quickest.copies() <= 2 * sum(1 for _ in netlist.lut_cells()):
            return quickest.apply()
    _thriftiest(best, layout, after, [MOST_FANOUT, LEAST_FANOUT]).apply()


def _thriftiest(
    best: "_Schedule", layout: "_Layout", after: dict[Signal, int], fanouts: list[int]
) -> "_Schedule":
    """As quick a schedule with fewer splits and registers, if there is one."""
    count = best.last + 1
    pace = _SURE_PACE * max([1, *after.values()]) / count
    due = {signal: count - delay / pace for signal, delay in after.items()}
    others = (_Schedule(layout, fanout, due) for fanout in fanouts)
    return next((other for other in others if other.lateness <= best.lateness), best)


class _Layout:
    """Each net is timed with the most pins that it can have once the registers are in."""

    def __init__(self, netlist: Netlist, period: int) -> None:
        self.netlist, delays = netlist, netlist.device.delays
        self.latest = period - delays.setup - delays.detour
        self.pins = pins = netlist.fanouts() + Counter([*netlist.output_signals, netlist.in_valid])
        self.taps = {signal: cell for signal, cell in netlist.cells.items() if isinstance(cell, Delayed)}
        for signal, tap in self.taps.items():
            pins[tap.source] += pins[signal]
        self.crossings, most_read = netlist.crossings, Counter[Signal]()
        for signal, crossing in reversed(self.crossings.items()):
            for source in crossing.inputs:
                # The exits of one signal leave different lanes, so only the busiest counts.
                counted = 0 if isinstance(crossing, Entry) else min(most_read[source], pins[signal])
                most_read[source] += pins[signal] - counted
                pins[source] += pins[signal] - counted - 1
        # A register for the lanes that are read late is in the others too.
        self.leaving = most_read.keys() & netlist.bundles.keys()
        for source in self.leaving:
            pins[source] += -(-most_read[source] // (LEAST_FANOUT - 1))
        self.nets = [delays.general_net(count) for count in range(max(MOST_FANOUT, *pins.values()) + 1)]
        groups = {signal: netlist.private_signals(cell) for signal, cell in netlist.distinct_cells()}
        private = {signal for group in groups.values() for signal in group}
        twins = {first: second for first, second in netlist.pairs.items() if first not in private}
        grouped = private.union(twins.values())
        self.hosted = private & netlist.hosted_luts()
        # Each cell with the LUTs that share its sites, and so its stage.
        self.groups = [
            (signal, [twins[signal]] if signal in twins else group)
            for signal, group in groups.items()
            if signal not in grouped
        ]


class _Schedule:
    """Its `lateness` is by how much it misses the clock, and then its `last` stage.

    Only a signal that would else come after it is `due`, counted in stages, has its chain split or its
    registers copied down to the `least_fanout`.
    """

    def __init__(self, layout: _Layout, least_fanout: int, due: Mapping[Signal, float]) -> None:
        self._layout, self._netlist, self._least_fanout, self._due = layout, layout.netlist, least_fanout, due
        self._cells, self._pins = layout.netlist.cells, layout.pins
        self._timer = Timer(layout.netlist, layout.hosted, self._at_pin)
        self._stages: dict[Signal, int] = {}
        self._fanouts: dict[Signal, int] = {}
        self._pieces: dict[Signal, list[CarryChain]] = {}
        self._next_signal = layout.netlist.next_signal
        self._stage = self._missed = 0
        stages = self._stages
        for signal, beside in layout.groups:
            cell = self._cells[signal]
            if isinstance(cell, PortBit):
                stages[signal], self._timer.arrivals[signal] = -1, layout.latest
                self._fanouts[signal] = self._fanout(signal)
            elif signal in layout.crossings:
                stages[signal] = max(stages[source] for source in cell.inputs)
            elif isinstance(cell, Delayed):
                stages[signal] = max(stages[cell.source] + 1 - cell.cycles, 0)
            elif isinstance(cell, CarryChain):
                self._place_chain(signal, cell)
            else:
                ends = [*beside, signal] if signal in self._netlist.pairs else [signal]
                self._keep(ends, self._place(signal, cell, beside, ends))
        self.last = max([0, *(stages[signal] for signal in self._netlist.output_signals)])
        self.lateness = self._missed, self.last

    def copies(self) -> int:
        """About how many more registers it takes for giving readers their own."""
        stages, reads = self._stages, Counter[Signal]()
        for signal, cell in self._netlist.distinct_cells():
            reads.update(
                own for own in cell.inputs if self._fanouts.get(own) == 1 and stages[own] < stages[signal]
            )
        return reads.total() - len(reads)

    def apply(self) -> None:
        netlist, cells = self._netlist, dict[Signal, Cell]()
        for signal, cell in self._cells.items():
            cells.setdefault(signal, cell)
            if signal in self._pieces:
                del cells[signal]
            for piece in self._pieces.get(signal, ()):
                cells.update((own, piece) for own in piece.sums if self._is_read(own))
                netlist.parts.setdefault(piece.sums[-1], netlist.parts[signal])
                if signal in netlist.bundles:
                    netlist.bundles[piece.sums[-1]] = netlist.bundles[signal]
        netlist.cells, netlist.next_signal = cells, self._next_signal
        netlist.stages, netlist.register_fanouts = self._stages, self._fanouts

    def _is_read(self, signal: Signal) -> bool:
        return signal in self._cells or signal >= self._netlist.next_signal

    def _is_registered(self, signal: Signal) -> bool:
        return self._stages[signal] < self._stage or signal in self._layout.taps

    def _at_pin(self, signal: Signal) -> int:
        layout = self._layout
        if signal in layout.crossings:
            return max(map(self._at_pin, self._cells[signal].inputs))
        if not self._is_registered(signal):
            return self._timer.arrivals[signal] + layout.nets[self._pins[signal]]
        source = layout.taps[signal].source if signal in layout.taps else signal
        net = layout.nets[min(self._pins[source], self._fanouts[source])]
        return self._netlist.device.delays.clock_to_q + net

    def _lateness(self, signal: Signal, fanout: int = MOST_FANOUT) -> int:
        copies = -(-self._pins[signal] // fanout)
        net = self._layout.nets[copies] if copies > 1 else self._netlist.device.delays.dedicated_net
        return self._timer.arrivals[signal] + net - self._layout.latest

    def _sources(self, cell: Cell, beside: Iterable[Signal]) -> set[Signal]:
        return set(cell.inputs).union(*(self._cells[own].inputs for own in beside)).difference(beside)

    def _place(
        self, signal: Signal, cell: Cell, beside: list[Signal], ends: list[Signal], last: float = math.inf
    ) -> int:
        """In its earliest stage up to the `last`. Gives by how much it misses the clock there."""
        stages, sources = self._stages, self._sources(cell, beside)
        self._stage = max([0, *(stages[source] for source in sources)])
        while True:
            stages.update(dict.fromkeys((*beside, *ends), self._stage))
            for own in beside:
                self._timer.time(own, self._cells[own])
            self._timer.time(signal, cell)
            late = max(map(self._lateness, ends))
            if late <= 0 or self._stage >= last or all(map(self._is_registered, sources)):
                return late
            self._stage += 1

    def _fanout(self, signal: Signal) -> int:
        if self._least_fanout == MOST_FANOUT or not self._is_overdue([signal]):
            return MOST_FANOUT
        can_copy = self._pins[signal] <= _MOST_COPIES and signal not in self._layout.leaving
        return self._least_fanout if can_copy else LEAST_FANOUT

    def _keep(self, ends: list[Signal], late: int) -> None:
        self._missed = max(self._missed, late)
        for end in ends:
            fanout = self._fanout(end)
            while fanout < MOST_FANOUT and self._lateness(end, fanout) > 0:
                fanout *= 2
            self._fanouts[end] = fanout

    def _place_piece(self, chain: CarryChain, last: float = math.inf) -> tuple[list[Signal], int]:
        luts = self._netlist.private_signals(chain)
        ends = [own for own in luts if own not in self._layout.hosted] + list(
            filter(self._is_read, chain.sums)
        )
        return ends, self._place(ends[-1], chain, luts, ends, last)

    def _place_chain(self, signal: Signal, chain: CarryChain) -> None:
        pieces = []
        while True:
            ends, late = self._place_piece(chain)
            if late <= 0 and not self._is_overdue(ends):
                break
            if (split := self._split(chain, self._stage - (late <= 0))) is None:
                ends, late = self._place_piece(chain)
                break
            lower, chain = split
            self._keep(*self._place_piece(lower))
            self._next_signal += 1
            pieces.append(lower)
        self._keep(ends, late)
        if pieces:
            self._pieces[signal] = [*pieces, chain]

    def _is_overdue(self, ends: list[Signal]) -> bool:
        arrivals, latest, due = self._timer.arrivals, self._layout.latest, self._due
        times = ((self._stages[end] + arrivals[end] / latest, end) for end in ends)
        return any(time >= due.get(end, 0) for time, end in times)

    def _split(self, chain: CarryChain, last: int) -> tuple[CarryChain, CarryChain] | None:
        """Off comes the longest lower piece that fits the earliest stage, if that is no later than `last`."""
        stages, pairs, cells = self._stages, self._netlist.pairs, self._cells
        # For each column, the first of the chain's LUTs above it, and the stage of all the bits up to it.
        first_luts, earliest = [], []
        first_lut, stage = chain.luts.start, max(stages.get(chain.carry_in >> 1, 0), 0)
        for direct, propagate in zip(chain.direct[:-1], chain.propagate, strict=False):
            signals = {
                direct >> 1,
                propagate >> 1,
                pairs.get(propagate >> 1, 0) * (propagate >> 1 in chain.luts),
            }
            for signal in signals - {0}:
                first_lut = max(first_lut, (signal + 1) * (signal in chain.luts))
                sources = cells[signal].inputs if signal in chain.luts else (signal,)
                stage = max([stage, *(stages[source] for source in sources if source not in chain.luts)])
            if stage > last:
                break
            first_luts.append(first_lut)
            earliest.append(stage)
        self._pins[self._next_signal] = 1
        for stage in range(min(earliest, default=last + 1), last + 1):
            low, high = 0, bisect_right(earliest, stage)
            while low < high:
                place = (low + high + 1) // 2
                lower, _ = chain.split(place, first_luts[place - 1], self._next_signal)
                low, high = (place, high) if self._place_piece(lower, stage)[1] <= 0 else (low, place - 1)
            if low:
                return chain.split(low, first_luts[low - 1], self._next_signal)
        return None
