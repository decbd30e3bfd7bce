"""Puts every cell into the earliest stage that meets the clock."""

from tagforge.compiler.netlist import CarryChain, Delayed, Netlist, PortBit, Signal
from tagforge.compiler.registers import MOST_FANOUT
from tagforge.compiler.timing import Timer


def schedule(netlist: Netlist, period: int) -> None:
    """The ports come before stage 0. A cell that is too slow even straight after registers gets a stage.

    Each net is timed with the most pins that it can have once the registers are in.
    """
    delays, cells, stages = netlist.device.delays, netlist.cells, netlist.stages
    pins = netlist.fanouts()
    pins.update([*netlist.output_signals, netlist.in_valid])
    for signal, cell in cells.items():
        if isinstance(cell, Delayed):
            pins[cell.source] += pins[signal]
            pins[signal] = MOST_FANOUT
    nets = {count: delays.general_net(count) for count in {*pins.values(), *range(MOST_FANOUT + 1)}}
    stage = 0

    def is_registered(signal: Signal) -> bool:
        return stages[signal] < stage or type(cells[signal]) is Delayed

    def at_pin(signal: Signal) -> int:
        if is_registered(signal):
            return delays.clock_to_q + nets[min(pins[signal], MOST_FANOUT)]
        return timer.arrivals[signal] + nets[pins[signal]]

    def fits(signal: Signal) -> bool:
        copies = -(-pins[signal] // MOST_FANOUT)
        net = delays.general_net(copies) if copies > 1 else delays.dedicated_net
        return timer.arrivals[signal] + net + delays.setup + delays.detour <= period

    private = {signal for _, cell in netlist.distinct_cells() for signal in netlist.private_signals(cell)}
    timer = Timer(netlist, private & netlist.hosted_luts(), at_pin)
    for signal, cell in netlist.distinct_cells():
        if isinstance(cell, PortBit):
            stages[signal] = -1
        elif isinstance(cell, Delayed):
            stages[signal] = max(stages[cell.source] + 1 - cell.cycles, 0)
        elif signal not in private:
            group = [*netlist.private_signals(cell), signal]
            ends = [own for own in cell.sums if own in cells] if isinstance(cell, CarryChain) else [signal]
            sources = {source for own in group for source in cells[own].inputs}.difference(group)
            stage = max([0, *(stages[source] for source in sources)])
            while True:
                stages.update(dict.fromkeys((*group, *ends), stage))
                for own in group:
                    timer.time(own, cells[own])
                if all(map(fits, ends)) or all(map(is_registered, sources)):
                    break
                stage += 1
