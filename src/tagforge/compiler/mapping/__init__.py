"""Maps the primitives of the integer model to LUTs and carry chains."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from tagforge.compiler.bundling import Owner, in_bundles
from tagforge.compiler.device import Device
from tagforge.compiler.folding import Folded
from tagforge.compiler.mapping.clock import Arrival, Clock
from tagforge.compiler.mapping.demands import Demands
from tagforge.compiler.mapping.logic import Derivation, Logic
from tagforge.compiler.mapping.packing import pack
from tagforge.compiler.mapping.primitives import Mapper
from tagforge.compiler.mapping.ranges import tight_ranges
from tagforge.compiler.netlist import Netlist
from tagforge.compiler.timing import delays_after
from tagforge.ir.ops import Wire

# One per cent less latency is worth this many per cent more LUTs.
LATENCY_PRICE = 0.4
# A larger core is mapped once: more tries would triple the minutes, for one cycle in ten.
_MOST_LUTS_TO_REMAP = 10_000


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
    steps, demands = in_bundles(folded.model, ranges, owners), Demands(folded.model, ranges)

    def mapped(deadline: Callable[[Wire], float]) -> Mapper:
        logic = Logic(device, clock, hurry)
        logic.lanes, logic.folding_cycles = folded.lanes, folded.cycles
        mapper = Mapper(folded.model, ranges, demands, steps, logic, deadline)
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
    first = fast.logic.last_arrival
    ends = [first] + [(first + last) // 2] * (last - first > clock.stage)
    deadlines, is_larger = _deadlines(fast), fast.logic.luts > 1.005 * luts
    yield fast.logic
    for end in ends * is_larger:
        yield mapped(partial(deadlines, end)).logic


def _deadlines(mapper: Mapper) -> Callable[[Arrival, Wire], float]:
    """How late each sum may be, with the logic after it as it is, for the outputs to be ready by `end`."""
    logic = mapper.logic
    after, slacks = delays_after(logic, logic.fanouts()), {}
    for wire, bits in mapper.chosen_bits.items():
        signals = [bit >> 1 for bit in bits if bit >> 1 in after]
        last = max((logic.arrivals[signal] + after[signal] for signal in signals), default=0)
        slacks[wire] = mapper.ready.get(wire, 0) - last if signals else -logic.last_arrival
    return lambda end, wire: max(end + slacks.get(wire, math.inf), mapper.ready.get(wire, 0))
