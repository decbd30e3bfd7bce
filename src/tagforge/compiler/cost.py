"""The size and latency of a compiled core."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from tagforge.compiler import compile
from tagforge.compiler.netlist import Netlist, Register
from tagforge.compiler.timing import slowest_path_ns
from tagforge.compiler.unrolling import unrolled
from tagforge.ir.model import Model
from tagforge.target import Target


@dataclass(frozen=True)
class Cost:
    """`lut_sites` adds the carry positions that occupy a LUT without using it."""

    lut: int
    ff: int
    latency_cycles: int
    lut_by_part: dict[str, int]
    lut_sites: int
    slowest_path_ns: float
    lanes: int


def core_cost(model: Model, target: Target) -> Cost:
    """Compression prices each candidate, and the choice among them asks again, so answers are kept."""
    return _core_cost(model.anonymous(), target)


@lru_cache(maxsize=128)
def _core_cost(model: Model, target: Target) -> Cost:
    return cost_of(compile(model, target))


def cost_of(netlist: Netlist) -> Cost:
    netlist = unrolled(netlist)
    luts = Counter(netlist.parts[signal] for signal in netlist.lut_cells())
    idle = sum(len(chain.positions) for chain in netlist.chains) - len(netlist.hosted_luts())
    return Cost(
        lut=luts.total(),
        ff=sum(isinstance(cell, Register) and cell.cycles == 1 for cell in netlist.cells.values()),
        latency_cycles=netlist.latency_cycles,
        lut_by_part=dict(luts),
        lut_sites=luts.total() + idle,
        slowest_path_ns=slowest_path_ns(netlist),
        lanes=netlist.lanes,
    )
