"""Maps the primitives of the integer model to LUTs and carry chains."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from tagforge.compiler import delays
from tagforge.compiler.logic.clock import COLUMN, LEVEL, RIPPLE, START, Clock, Moment
from tagforge.compiler.logic.netlist import Adder, Delayed, Gate, Netlist, Signal
from tagforge.compiler.logic.packing import pack
from tagforge.compiler.logic.primitives import Translation
from tagforge.ir.model import Model
from tagforge.ir.ops import Wire

# One per cent less latency is worth this many per cent more LUTs.
LATENCY_PRICE = 0.4
# At a faster clock, plans are made as for this one: each adder needs a cycle of its own anyway.
_SHORTEST_PERIOD = START + COLUMN + 8 * RIPPLE


def to_netlists(lowered: Model, output_bits: Sequence[int], period: int) -> Iterator[Netlist]:
    """The netlist with the fastest sums; then smaller ones, with as many cycles and with more."""
    clock = Clock(max(period, _SHORTEST_PERIOD))

    def translated(deadline: Callable[[Wire], float]) -> Translation:
        translation = Translation(lowered, clock, deadline)
        netlist = translation.netlist
        for output, bits in zip(lowered.outputs, output_bits, strict=True):
            netlist.outputs.append([netlist.upright(bit) for bit in translation.twos(output.wire, bits)])
        pack(netlist)
        return translation

    fastest = latest = translated(lambda _: 0)
    yield fastest.netlist
    luts, last = fastest.netlist.luts, fastest.netlist.last_moment
    for cycles, least_gain in ((1, 0.005), (2, LATENCY_PRICE / (last // clock.period + 2))):
        if latest.luts_for_speed > least_gain * luts:
            end = clock.edge(last) + cycles * clock.period - delays.DEDICATED_NET
            latest = translated(defaultdict(lambda: math.inf, _deadlines(fastest, end)).__getitem__)
            yield latest.netlist


def _deadlines(translation: Translation, end: Moment) -> dict[Wire, float]:
    """How late each sum may be, with the logic after it as it is, for the outputs to be ready by `end`."""
    netlist, clock = translation.netlist, translation.netlist.clock
    due: dict[Signal, Moment] = dict.fromkeys(netlist.output_signals, end)
    in_adders = {signal for adder in netlist.adders for signal in adder.own_gates}
    seen = set()
    for signal, driver in reversed(netlist.drivers.items()):
        if isinstance(driver, Gate):
            start = due[signal] - LEVEL if signal in in_adders else clock.before(due[signal], LEVEL)
        elif isinstance(driver, Adder) and driver not in seen:
            seen.add(driver)
            first = min(due[result] for result in driver.results if result in due)
            start = clock.before(first, COLUMN + RIPPLE * (len(driver.results) > 4)) + LEVEL
        elif isinstance(driver, Delayed):
            start = clock.edge(due[signal]) + driver.cycles * clock.period - delays.DEDICATED_NET
        else:
            continue
        for source in driver.inputs:
            is_sooner = isinstance(driver, Adder) and source not in in_adders
            due[source] = min(due.get(source, start), start - LEVEL * is_sooner)
    return {
        wire: max(
            ready, min((due.get(bit >> 1, math.inf) for bit in translation.chosen_bits[wire]), default=end)
        )
        for wire, ready in translation.ready.items()
    }
