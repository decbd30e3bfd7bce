"""Puts every LUT and carry chain into the earliest stage that meets the clock."""

from tagforge.compiler.netlist import FALSE, TRUE, CarryChain, Delayed, Literal, Lut, Netlist, PortBit, Signal


def schedule(netlist: Netlist, period: int) -> Netlist:
    """The ports come before stage 0."""
    netlist.stages = _Scheduler(netlist, period).stages()
    return netlist


class _Scheduler:
    def __init__(self, netlist: Netlist, period: int) -> None:
        self._netlist, self._delays = netlist, netlist.device.delays
        self._latest = period - self._delays.dedicated_net
        self._gates = {signal: gate for signal, gate in netlist.cells.items() if isinstance(gate, Lut)}
        self._stages: dict[Signal, int] = {}
        self._arrivals: dict[Signal, int] = {}

    def stages(self) -> dict[Signal, int]:
        cells = self._netlist.cells
        in_adders = {own for adder in self._netlist.chains for own in adder.luts}
        for signal, cell in cells.items():
            if isinstance(cell, PortBit):
                self._stages[signal], self._arrivals[signal] = -1, self._delays.clock_to_q
            elif isinstance(cell, Delayed):
                registered = self._stages[cell.source] + 1
                self._stages[signal] = max(registered - cell.cycles, 0)
                self._arrivals[signal] = self._delays.clock_to_q
            elif (
                isinstance(cell, Lut | CarryChain) and signal not in self._stages and signal not in in_adders
            ):
                sources = {
                    s for i in cell.inputs for s in (self._gates[i].inputs if i in in_adders else (i,))
                }
                stage = max([0, *(self._stages[source] for source in sources)])
                self._time(signal, cell, stage)
                ends = cell.sums if isinstance(cell, CarryChain) else (signal,)
                if not all(map(self._fits, ends)) and any(
                    self._arrival(source, stage) > self._delays.clock_to_q for source in sources
                ):
                    self._time(signal, cell, stage + 1)
        return self._stages

    def _fits(self, signal: Signal) -> bool:
        unread = signal not in self._netlist.cells
        return unread or self._arrivals[signal] <= self._latest

    def _arrival(self, signal: Signal, stage: int) -> int:
        return self._arrivals[signal] if self._stages[signal] == stage else self._delays.clock_to_q

    def _time(self, signal: Signal, cell: Lut | CarryChain, stage: int) -> None:
        if isinstance(cell, CarryChain):
            self._time_adder(cell, stage)
            return
        last = max((self._arrival(source, stage) for source in cell.inputs), default=self._delays.clock_to_q)
        self._stages[signal], self._arrivals[signal] = stage, last + self._delays.net + self._delays.lut

    def _through_chain(self, bit: Literal, stage: int) -> int:
        if bit <= TRUE:
            return self._delays.clock_to_q
        beside = bit >> 1 in self._gates and self._stages[bit >> 1] == stage
        net = self._delays.dedicated_net if beside else self._delays.net
        return self._arrival(bit >> 1, stage) + net + self._delays.carry_from_data

    def _time_adder(self, adder: CarryChain, stage: int) -> None:
        for signal in adder.luts:
            self._time(signal, self._gates[signal], stage)
        ripple = self._through_chain(adder.carry_in, stage)
        for column, signal in enumerate(adder.sums):
            # A carry in takes the chain's first column.
            if column and (column + (adder.carry_in != FALSE)) % self._netlist.device.carry_columns == 0:
                ripple += self._delays.dedicated_net + self._delays.carry_from_carry
            entering = (self._through_chain(row[column], stage) for row in (adder.direct, adder.propagate))
            ripple = max(ripple, *entering)
            self._stages[signal], self._arrivals[signal] = stage, ripple
