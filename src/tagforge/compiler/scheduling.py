"""Puts every cell into the earliest stage that meets the clock, and says how often to copy each register."""

from collections import Counter

from tagforge.compiler.netlist import CarryChain, Delayed, Entry, Netlist, PortBit, Signal
from tagforge.compiler.timing import Timer

# A register has at most this many readers, and as few as the least where that saves a cycle.
MOST_FANOUT, LEAST_FANOUT = 16, 4


def schedule(netlist: Netlist, period: int) -> None:
    """The ports come before stage 0. A cell that is too slow even straight after registers gets a stage."""
    scheduler = _Scheduler(netlist, period)
    ways = [scheduler.run(fanout) for fanout in (MOST_FANOUT, LEAST_FANOUT)]
    *_, netlist.stages, netlist.register_fanouts = min(ways, key=lambda way: way[:2])


class _Scheduler:
    """Each net is timed with the most pins that it can have once the registers are in."""

    def __init__(self, netlist: Netlist, period: int) -> None:
        self._netlist, self._delays = netlist, netlist.device.delays
        self._latest = period - self._delays.setup - self._delays.detour
        self._pins = pins = netlist.fanouts() + Counter([*netlist.output_signals, netlist.in_valid])
        self._taps = {signal: cell for signal, cell in netlist.cells.items() if isinstance(cell, Delayed)}
        for signal, tap in self._taps.items():
            pins[tap.source] += pins[signal]
        self._crossings, most_read = netlist.crossings, Counter[Signal]()
        for signal, crossing in reversed(self._crossings.items()):
            for source in crossing.inputs:
                # The exits of one signal leave different lanes, so only the busiest counts.
                counted = 0 if isinstance(crossing, Entry) else min(most_read[source], pins[signal])
                most_read[source] += pins[signal] - counted
                pins[source] += pins[signal] - counted - 1
        self._nets = [
            self._delays.general_net(count) for count in range(max(MOST_FANOUT, *pins.values()) + 1)
        ]
        groups = {signal: netlist.private_signals(cell) for signal, cell in netlist.distinct_cells()}
        private = {signal for group in groups.values() for signal in group}
        twins = {first: second for first, second in netlist.pairs.items() if first not in private}
        grouped = private.union(twins.values())
        self._hosted = private & netlist.hosted_luts()
        # The signals that share a stage, and those of them that other cells read.
        self._groups = [
            ([twins[signal], signal],) * 2 if signal in twins else ([*group, signal], self._ends(signal))
            for signal, group in groups.items()
            if signal not in grouped
        ]

    def _ends(self, signal: Signal) -> list[Signal]:
        cells = self._netlist.cells
        if isinstance(cell := cells[signal], CarryChain):
            # The second output of a chain's LUT may be read elsewhere.
            return [own for own in (*cell.luts, *cell.sums) if own in cells and own not in self._hosted]
        return [signal]

    def run(self, least_fanout: int) -> tuple[int, int, dict[Signal, int], dict[Signal, int]]:
        """By how much the clock is missed, the last stage, each signal's stage and its registers' readers."""
        cells, pins, nets, delays = self._netlist.cells, self._pins, self._nets, self._delays
        stages: dict[Signal, int] = {}
        fanouts: dict[Signal, int] = {}
        stage = missed = 0

        def is_registered(signal: Signal) -> bool:
            return stages[signal] < stage or signal in self._taps

        def at_pin(signal: Signal) -> int:
            if signal in self._crossings:
                return max(map(at_pin, cells[signal].inputs))
            if not is_registered(signal):
                return timer.arrivals[signal] + nets[pins[signal]]
            source = self._taps[signal].source if signal in self._taps else signal
            return delays.clock_to_q + nets[min(pins[source], fanouts[source])]

        def lateness(signal: Signal, fanout: int) -> int:
            copies = -(-pins[signal] // fanout)
            return (
                timer.arrivals[signal] + (nets[copies] if copies > 1 else delays.dedicated_net) - self._latest
            )

        timer = Timer(self._netlist, self._hosted, at_pin)
        for group, ends in self._groups:
            cell = cells[signal := group[-1]]
            if isinstance(cell, PortBit):
                stages[signal], fanouts[signal] = -1, least_fanout
            elif signal in self._crossings:
                stages[signal] = max(stages[source] for source in cell.inputs)
            elif isinstance(cell, Delayed):
                stages[signal] = max(stages[cell.source] + 1 - cell.cycles, 0)
            else:
                sources = {source for own in group for source in cells[own].inputs}.difference(group)
                stage = max([0, *(stages[source] for source in sources)])
                while True:
                    stages.update(dict.fromkeys((*group, *ends), stage))
                    for own in group:
                        timer.time(own, cells[own])
                    late = max(lateness(end, MOST_FANOUT) for end in ends)
                    if late <= 0 or all(map(is_registered, sources)):
                        break
                    stage += 1
                missed = max(missed, late)
                for end in ends:
                    fanouts[end] = least_fanout
                    while fanouts[end] < MOST_FANOUT and lateness(end, fanouts[end]) > 0:
                        fanouts[end] *= 2
        return (
            missed,
            max((stages[signal] for signal in self._netlist.output_signals), default=0),
            stages,
            fanouts,
        )
