"""The size and latency of a compiled core."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache

from tagforge.compiler import compile
from tagforge.compiler.netlist import Lut, Netlist, Register
from tagforge.ir.model import Model
from tagforge.target import Target


@dataclass(frozen=True)
class Cost:
    lut: int
    ff: int
    latency_cycles: int
    lut_by_part: dict[str, int]


def core_cost(model: Model, target: Target) -> Cost:
    """Compression prices each candidate, and the choice among them asks again, so answers are kept."""
    return _core_cost(model.anonymous(), target)


def estimate(
    model: Model, clock_ns: float = 1000 / 360, ii: int = 1, budget_cycles: float = math.inf
) -> Cost:
    budget_ns = max(min(budget_cycles, 1e6), 0.5) * clock_ns
    return core_cost(model, Target(clock_mhz=1000 / clock_ns, budget_ns=budget_ns, ii=ii))


@lru_cache(maxsize=128)
def _core_cost(model: Model, target: Target) -> Cost:
    return cost_of(compile(model, target))


def cost_of(netlist: Netlist) -> Cost:
    flip_flops = {s for s, cell in netlist.cells.items() if isinstance(cell, Register) and cell.cycles == 1}
    luts = Counter(
        netlist.parts[signal]
        for signal, cell in netlist.cells.items()
        if isinstance(cell, Lut | Register) and signal not in flip_flops
    )
    return Cost(luts.total(), len(flip_flops) + netlist.latency_cycles, netlist.latency_cycles, dict(luts))
