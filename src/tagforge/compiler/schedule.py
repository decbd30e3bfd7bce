"""Places the registers: every LUT and carry chain goes into the earliest stage that meets the clock."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise, starmap

from tagforge.compiler import delays
from tagforge.compiler.folding import foldings
from tagforge.compiler.logic import LATENCY_PRICE, to_netlists
from tagforge.compiler.logic.clock import LEVEL
from tagforge.compiler.logic.netlist import (
    FALSE,
    TRUE,
    Adder,
    Delayed,
    Gate,
    Literal,
    Netlist,
    PortBit,
    Signal,
)
from tagforge.compiler.lowering import lower
from tagforge.ir.model import Model

# With counters in the adders, a sum that only two rows hold is as cheap to add twice.
_SHARE_FROM = 3
# A shift-register LUT pays only where it replaces several flip-flops.
_MOST_PLAIN_REGISTERS = 8


@dataclass(frozen=True)
class Pipeline:
    """Stage 0 follows the input registers. The output registers follow the outputs' stage.

    In a folded core `lanes` share each circuit, and their turns add `folding_cycles` to the latency.
    """

    netlist: Netlist
    stages: dict[Signal, int]
    arrivals_ps: dict[Signal, int]
    lanes: int = 1
    folding_cycles: int = 0

    @cached_property
    def output_stage(self) -> int:
        return max((self.stages[signal] for signal in self.netlist.output_signals), default=0)

    @property
    def latency_cycles(self) -> int:
        return self.output_stage + self.folding_cycles + 2

    def made_in(self, signal: Signal) -> int:
        """The ports come before stage 0."""
        return self.stages[signal] - isinstance(self.netlist.drivers[signal], PortBit)

    def tap(self, signal: Signal, stage: int) -> tuple[Signal, int]:
        """The signal that is really read, and the stage of its register."""
        driver = self.netlist.drivers[signal]
        return (driver.source, stage + driver.cycles) if isinstance(driver, Delayed) else (signal, stage)

    @cached_property
    def read_in(self) -> dict[Signal, set[int]]:
        """The stages that read each port bit, gate and sum."""
        drivers = {s: driver for s, driver in self.netlist.drivers.items() if not isinstance(driver, Delayed)}
        readers = {
            driver if isinstance(driver, Adder) else signal: signal for signal, driver in drivers.items()
        }
        reads = [
            (source, self.stages[signal]) for signal in readers.values() for source in drivers[signal].inputs
        ]
        reads += [(signal, self.output_stage) for signal in self.netlist.output_signals]
        read_in: dict[Signal, set[int]] = {signal: set() for signal in drivers}
        for signal, stage in starmap(self.tap, reads):
            read_in[signal].add(stage)
        return read_in

    @cached_property
    def in_delay_lines(self) -> set[Signal]:
        """The bits of the ports, sums and gates that wait long enough for shift-register LUTs."""

        def word(signal: Signal) -> object:
            driver = self.netlist.drivers[signal]
            return driver.port if isinstance(driver, PortBit) else driver

        def longest_wait(signal: Signal) -> int:
            taps = sorted({self.made_in(signal), *self.read_in[signal]})
            return max((later - earlier for earlier, later in pairwise(taps)), default=0)

        words = {word(signal) for signal in self.read_in if longest_wait(signal) > _MOST_PLAIN_REGISTERS}
        return {signal for signal in self.read_in if word(signal) in words}


@lru_cache(maxsize=1)
def _netlists(model: Model, period: int, ii: int) -> dict[Netlist, tuple[int, int]]:
    """Each with its lanes and the cycles of their turns. A build prices, prints and maps the same core."""
    bits = [model.output_type(output).bits for output in model.outputs]
    return {
        netlist: (folded.lanes, folded.cycles)
        for folded in foldings(lower(model, _SHARE_FROM), ii)
        for netlist in to_netlists(folded.model, bits, period)
    }


class Scheduler:
    """With `budget_cycles`, a larger core that meets them goes before a smaller one that does not."""

    def __init__(self, model: Model, clock_ns: float, ii: int = 1, budget_cycles: float = math.inf) -> None:
        self._period, self._budget_cycles = int(1000 * clock_ns + 1e-6), budget_cycles
        self._foldings = _netlists(model.anonymous(), self._period, ii)
        self._deadlines: dict[Netlist, dict[Signal, int]] = {netlist: {} for netlist in self._foldings}

    def pipeline(self, margin_ns: float = 0.0) -> Pipeline:
        """The best trade of LUTs against cycles. `margin_ns` of each cycle stays unused."""

        def price(pipeline: Pipeline) -> tuple[float, float]:
            cycles = pipeline.latency_cycles
            # Whoever allows an interval has chosen area over the cycles that the turns take.
            priced = cycles - pipeline.folding_cycles
            return max(cycles, self._budget_cycles), (pipeline.netlist.luts + 1) * priced**LATENCY_PRICE

        period = self._period - int(1000 * margin_ns)
        placed = (
            Pipeline(netlist, *_Placer(netlist, period, deadlines).place(), *self._foldings[netlist])
            for netlist, deadlines in self._deadlines.items()
        )
        return min(placed, key=price)

    def postpone(self, pipeline: Pipeline, late: Iterable[Signal]) -> None:
        """These signals missed the clock: from now on they come earlier in their stage, or in the next."""
        for signal in late:
            self._deadlines[pipeline.netlist][signal] = pipeline.arrivals_ps[signal] - 1


class _Placer:
    def __init__(self, netlist: Netlist, period: int, deadlines: dict[Signal, int]) -> None:
        self._netlist, self._deadlines = netlist, deadlines
        self._latest = period - delays.DEDICATED_NET
        self._gates = {signal: gate for signal, gate in netlist.drivers.items() if isinstance(gate, Gate)}
        self._stages: dict[Signal, int] = {}
        self._arrivals: dict[Signal, int] = {}

    def place(self) -> tuple[dict[Signal, int], dict[Signal, int]]:
        """Each signal's stage, and its arrival within that."""
        drivers = self._netlist.drivers
        in_adders = {own for adder in self._netlist.adders for own in adder.own_gates}
        for signal, driver in drivers.items():
            if isinstance(driver, PortBit):
                self._stages[signal], self._arrivals[signal] = 0, delays.CLOCK_TO_Q
            elif isinstance(driver, Delayed):
                registered = self._stages[driver.source] + (not isinstance(drivers[driver.source], PortBit))
                self._stages[signal] = max(registered - driver.cycles, 0)
                self._arrivals[signal] = delays.CLOCK_TO_Q
            elif signal not in self._stages and signal not in in_adders:
                sources = {
                    s for i in driver.inputs for s in (self._gates[i].inputs if i in in_adders else (i,))
                }
                stage = max((self._stages[source] for source in sources), default=0)
                self._time(signal, driver, stage)
                ends = driver.results if isinstance(driver, Adder) else (signal,)
                if not all(map(self._fits, ends)) and any(
                    self._arrival(source, stage) > delays.CLOCK_TO_Q for source in sources
                ):
                    self._time(signal, driver, stage + 1)
        return self._stages, self._arrivals

    def _fits(self, signal: Signal) -> bool:
        unread = signal not in self._netlist.drivers
        return unread or self._arrivals[signal] <= self._deadlines.get(signal, self._latest)

    def _arrival(self, signal: Signal, stage: int) -> int:
        return self._arrivals[signal] if self._stages[signal] == stage else delays.CLOCK_TO_Q

    def _time(self, signal: Signal, driver: Gate | Adder, stage: int) -> None:
        if isinstance(driver, Adder):
            self._time_adder(driver, stage)
            return
        last = max((self._arrival(source, stage) for source in driver.inputs), default=delays.CLOCK_TO_Q)
        self._stages[signal], self._arrivals[signal] = stage, last + LEVEL

    def _through_chain(self, bit: Literal, stage: int) -> int:
        if bit <= TRUE:
            return delays.CLOCK_TO_Q
        beside = bit >> 1 in self._gates and self._stages[bit >> 1] == stage
        net = delays.DEDICATED_NET if beside else delays.GENERAL_NET
        return self._arrival(bit >> 1, stage) + net + delays.CARRY_FROM_DATA

    def _time_adder(self, adder: Adder, stage: int) -> None:
        for signal in adder.own_gates:
            self._time(signal, self._gates[signal], stage)
        ripple = self._through_chain(adder.carry_in, stage)
        for column, signal in enumerate(adder.results):
            # A carry in takes the chain's first column.
            if column and (column + (adder.carry_in != FALSE)) % 4 == 0:
                ripple += delays.DEDICATED_NET + delays.CARRY4_FROM_CARRY
            entering = (self._through_chain(row[column], stage) for row in (adder.direct, adder.differs))
            ripple = max(ripple, *entering)
            self._stages[signal], self._arrivals[signal] = stage, ripple
