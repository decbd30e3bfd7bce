"""What the Verilog twin of a model will cost, without running a tool."""

import math
from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

from tagforge.compiler.logic.netlist import Gate
from tagforge.compiler.schedule import Pipeline, Scheduler
from tagforge.ir.model import Model

# Yosys turns a run of this many registers into a shift-register LUT, which holds up to 32.
_SHORTEST_SRL, _LONGEST_SRL = 3, 32
# The printer keeps the start of each run as a flip-flop, and Yosys keeps the next one with it.
_KEPT_REGISTERS = 2


@dataclass(frozen=True)
class Cost:
    lut: int
    ff: int
    latency_cycles: int
    lut_by_part: dict[str, int]


def estimate(
    model: Model, clock_ns: float = 1000 / 360, ii: int = 1, budget_cycles: float = math.inf
) -> Cost:
    """Compression prices each candidate, and the choice among them asks again, so answers are kept."""
    return _estimate(model.anonymous(), clock_ns, ii, budget_cycles)


@lru_cache(maxsize=128)
def _estimate(model: Model, clock_ns: float, ii: int, budget_cycles: float) -> Cost:
    return cost_of(Scheduler(model, clock_ns, ii, budget_cycles).pipeline())


def cost_of(pipeline: Pipeline) -> Cost:
    netlist = pipeline.netlist
    luts = Counter(netlist.parts[s] for s, driver in netlist.drivers.items() if isinstance(driver, Gate))
    ff = pipeline.latency_cycles + len(netlist.output_signals)
    for signal, reads in pipeline.read_in.items():
        made = pipeline.made_in(signal)
        taps = {made, min(made + _KEPT_REGISTERS, max(reads)), *reads}
        for earlier, later in pairwise(sorted(taps)):
            if later - earlier < _SHORTEST_SRL or signal not in pipeline.in_delay_lines:
                ff += later - earlier
            else:
                luts["pipeline"] += math.ceil((later - earlier) / _LONGEST_SRL)
    return Cost(luts.total(), ff, pipeline.latency_cycles, dict(luts))
