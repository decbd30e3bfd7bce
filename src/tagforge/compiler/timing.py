"""Static timing: when each signal of a netlist arrives, in picoseconds after its stage's clock edge."""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping

from tagforge.compiler.netlist import TRUE, CarryChain, Cell, Lut, Netlist, PortBit, Register, Signal, WideMux


class Timer:
    """`at_pin` tells when a signal reaches the far end of a general net."""

    def __init__(self, netlist: Netlist, hosted: Container[Signal], at_pin: Callable[[Signal], int]) -> None:
        self.arrivals: dict[Signal, int] = {}
        self._netlist, self._delays = netlist, netlist.device.delays
        self._hosted, self._at_pin = hosted, at_pin

    def time(self, signal: Signal, cell: Cell) -> None:
        delays = self._delays
        if isinstance(cell, Lut):
            self.arrivals[signal] = max(map(self._at_pin, cell.inputs), default=0) + delays.lut
        elif isinstance(cell, WideMux):
            low, high, condition = cell.inputs
            self.arrivals[signal] = max(self._beside(low), self._beside(high), self._at_pin(condition))
            self.arrivals[signal] += delays.wide_mux
        elif isinstance(cell, CarryChain):
            self.arrivals.update(self._sums(cell))
        else:
            self.arrivals[signal] = delays.clock_to_q

    def _beside(self, signal: Signal) -> int:
        return self.arrivals[signal] + self._delays.dedicated_net

    def _sums(self, chain: CarryChain) -> Iterator[tuple[Signal, int]]:
        delays, carry = self._delays, 0
        for place, (direct, propagate, signal) in enumerate(chain.positions):
            if carry and place % self._netlist.device.carry_columns == 0:
                carry += delays.dedicated_net + delays.carry_from_carry
            if propagate > TRUE:
                net = self._beside if propagate >> 1 in self._hosted else self._at_pin
                carry = max(carry, net(propagate >> 1) + delays.carry_from_data)
            if signal is not None:
                yield signal, carry
            if direct > TRUE:
                net = self._beside if self._netlist.pairs.get(propagate >> 1) == direct >> 1 else self._at_pin
                carry = max(carry, net(direct >> 1) + delays.carry_from_data)


def delays_after(netlist: Netlist, pins: Mapping[Signal, int]) -> dict[Signal, int]:
    """From each signal to the last output that depends on it, as if there were no registers."""
    delays, hosted = netlist.device.delays, netlist.hosted_luts()
    after = dict.fromkeys(netlist.output_signals, 0)

    def read(source: Signal, delay: int, is_beside: bool = False) -> None:
        net = delays.dedicated_net if is_beside else delays.general_net(pins[source])
        after[source] = max(after.get(source, 0), net + delay)

    for signal, cell in reversed(list(netlist.distinct_cells())):
        if isinstance(cell, CarryChain):
            above = 0
            for place, (direct, propagate, own) in reversed(list(enumerate(cell.positions))):
                above = max(above, after.get(own or 0, 0))
                for source in {direct >> 1, propagate >> 1} - {0}:
                    is_beside = source in hosted or netlist.pairs.get(propagate >> 1) == source
                    read(source, above + delays.carry_from_data, is_beside)
                if place % netlist.device.carry_columns == 0:
                    above += delays.dedicated_net + delays.carry_from_carry
        elif isinstance(cell, Lut | WideMux):
            for place, source in enumerate(cell.inputs):
                is_mux = isinstance(cell, WideMux)
                read(
                    source,
                    after.get(signal, 0) + (delays.wide_mux if is_mux else delays.lut),
                    is_mux and place < 2,
                )
        else:
            for source in cell.inputs:
                after[source] = max(after.get(source, 0), after.get(signal, 0))
    return after


def slowest_path_ns(netlist: Netlist) -> float:
    """From register to register. The ports count as registers."""
    delays, fanouts = netlist.device.delays, netlist.fanouts()

    def at_pin(signal: Signal) -> int:
        return timer.arrivals[signal] + delays.general_net(fanouts[signal])

    timer = Timer(netlist, netlist.hosted_luts(), at_pin)
    for signal, cell in netlist.distinct_cells():
        timer.time(signal, cell)
    registered = Counter(cell.source for cell in netlist.cells.values() if isinstance(cell, Register))
    ends = (
        at_pin(signal)
        if copies > 1 or isinstance(netlist.cells[signal], PortBit | Register)
        else timer.arrivals[signal] + delays.dedicated_net
        for signal, copies in registered.items()
    )
    return (max(ends) + delays.setup + delays.detour) / 1000
