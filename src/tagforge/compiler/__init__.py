"""From the integer model to a pipelined netlist of cells."""

from collections.abc import Iterator
from functools import lru_cache, partial

from tagforge.compiler.bundling import lowered_by_lane
from tagforge.compiler.device import DEFAULT_DEVICE, device_for
from tagforge.compiler.folding import foldings
from tagforge.compiler.lowering import lower
from tagforge.compiler.mapping import LATENCY_PRICE, map_to_cells
from tagforge.compiler.netlist import Netlist
from tagforge.compiler.pairing import pair_luts, pair_twins
from tagforge.compiler.registers import insert_registers
from tagforge.compiler.scheduling import schedule
from tagforge.ir.model import Model
from tagforge.target import Target


def compile(model: Model, target: Target) -> Netlist:
    """The result is shared between callers: a build prices, prints and proves the same core."""
    return _compile(model.anonymous(), target)


@lru_cache(maxsize=1)
def _compile(model: Model, target: Target) -> Netlist:
    """The best trade of LUTs against cycles. Only a core that misses its budget is compiled in a hurry."""
    best = min(_netlists(model, target, hurry=False), key=partial(_price, target))
    if best.latency_cycles > _cycles_allowed(target):
        best = min(best, *_netlists(model, target, hurry=True), key=partial(_price, target))
    return best


def _netlists(model: Model, target: Target, hurry: bool) -> Iterator[Netlist]:
    """The passes. Folding and mapping each offer a few ways."""
    device, period = device_for(target.part) or DEFAULT_DEVICE, int(1000 * target.usable_ns + 1e-6)
    output_bits = [model.output_type(output).bits for output in model.outputs]
    lowered, owners = lowered_by_lane(model, partial(lower, hurry=hurry))
    for folded in foldings(lowered, target.ii):
        own = owners if folded.lanes == 1 else {}
        for netlist in map_to_cells(folded, own, output_bits, device, period, hurry):
            pair_twins(netlist)
            schedule(netlist, period)
            pair_luts(netlist)
            insert_registers(netlist, target.latency_cycles or 0)
            yield netlist


def _cycles_allowed(target: Target) -> int:
    return target.latency_cycles or target.budget_cycles


def _price(target: Target, netlist: Netlist) -> tuple[float, float, float]:
    """A core that meets the budgets goes before one that does not. That of latency comes first."""
    cycles = netlist.latency_cycles
    # Whoever allows an interval has chosen area over the cycles that the turns take.
    priced = cycles - netlist.folding_cycles
    luts = netlist.luts
    over = max(luts - target.max_luts, 0) if target.max_luts else 0
    return max(cycles, _cycles_allowed(target)), over, (luts + 1) * priced**LATENCY_PRICE
