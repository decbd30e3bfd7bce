"""Maps the primitives of the integer model to LUTs and carry chains."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from tagforge.compiler.bundling import Owner, in_bundles
from tagforge.compiler.device import Device
from tagforge.compiler.folding import Folded
from tagforge.compiler.mapping.clock import Arrival, Clock
from tagforge.compiler.mapping.logic import Derivation, Logic
from tagforge.compiler.mapping.packing import pack
from tagforge.compiler.mapping.primitives import Mapper
from tagforge.compiler.mapping.ranges import tight_ranges
from tagforge.compiler.netlist import CarryChain, Delayed, Entry, Exit, Lut, Netlist, Signal, WideMux
from tagforge.ir.ops import Wire

# One per cent less latency is worth this many per cent more LUTs.
LATENCY_PRICE = 0.4
# A larger core is mapped once: more tries would triple the minutes, for one cycle in ten.
_MOST_LUTS_TO_REMAP = 30_000


def map_to_cells(
    folded: Folded,
    owners: dict[Wire, Owner],
    output_bits: Sequence[int],
    device: Device,
    period: int,
    hurry: bool,
) -> Iterator[Netlist]:
    """The netlist with the smallest sums; that with the fastest; and small ones that are nearly as fast."""
    clock, ranges = Clock.of(device, period), tight_ranges(folded.model)
    steps = in_bundles(folded.model, ranges, owners)

    def mapped(deadline: Callable[[Wire], float]) -> Mapper:
        logic = Logic(device, clock, hurry)
        logic.lanes, logic.folding_cycles = folded.lanes, folded.cycles
        mapper = Mapper(folded.model, ranges, steps, logic, deadline)
        if folded.lanes > 1:
            logic.in_valid = sum(port.type.bits for port in folded.model.inputs)
        else:
            logic.in_valid = logic.port(len(folded.model.inputs), 1)[0] >> 1
        for output, bits in zip(folded.model.outputs, output_bits, strict=True):
            logic.outputs.append([logic.upright(bit) for bit in mapper.twos(output.wire, bits)])
        logic.derivation = Derivation(folded.model, logic.definitions, mapper.claims, logic.outputs)
        pack(logic)
        return mapper

    small = mapped(lambda _: math.inf)
    # The later passes change a netlist, so all is read off it first.
    last, is_large = small.logic.last_arrival, sum(1 for _ in small.logic.lut_cells()) > _MOST_LUTS_TO_REMAP
    luts = small.logic.luts
    yield small.logic
    if not small.could_hurry or (is_large and not hurry):
        return
    fast = mapped(lambda _: 0)
    ends = range(clock.edge(fast.logic.last_arrival) + clock.period - clock.end, last, clock.period)
    deadlines = [_deadlines(fast, end) for end in ends[:2]] * (fast.logic.luts > 1.005 * luts)
    yield fast.logic
    for due in deadlines:
        yield mapped(defaultdict(lambda: math.inf, due).__getitem__).logic


def _deadlines(mapper: Mapper, end: Arrival) -> dict[Wire, float]:
    """How late each sum may be, with the logic after it as it is, for the outputs to be ready by `end`."""
    logic, clock = mapper.logic, mapper.logic.clock
    due: dict[Signal, Arrival] = dict.fromkeys(logic.output_signals, end)
    in_adders = {signal for adder in logic.chains for signal in adder.luts}
    seen = set()
    for signal, cell in reversed(logic.cells.items()):
        if isinstance(cell, Lut):
            start = (
                due[signal] - clock.level if signal in in_adders else clock.before(due[signal], clock.level)
            )
        elif isinstance(cell, WideMux):
            start = due[signal] - clock.wide_mux
        elif isinstance(cell, CarryChain) and cell not in seen:
            seen.add(cell)
            first = min(due[result] for result in cell.sums if result in due)
            start = (
                clock.before(
                    first,
                    clock.nets[1] + clock.position + clock.ripple * (len(cell.sums) > clock.carry_columns),
                )
                + clock.level
            )
        elif isinstance(cell, Delayed):
            start = clock.edge(due[signal]) + cell.cycles * clock.period - clock.end
        elif isinstance(cell, Entry | Exit):
            start = due[signal]
        else:
            continue
        for source in cell.inputs:
            is_sooner = isinstance(cell, CarryChain) and source not in in_adders
            due[source] = min(due.get(source, start), start - clock.level * is_sooner)
    return {
        wire: max(ready, min((due.get(bit >> 1, math.inf) for bit in mapper.chosen_bits[wire]), default=end))
        for wire, ready in mapper.ready.items()
    }
