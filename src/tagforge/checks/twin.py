"""The Verilog twin, scheduled so that its mapped netlist meets the clock."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from tagforge.backends.names import interface
from tagforge.backends.project import Project
from tagforge.checks.closure import close_timing, map_project
from tagforge.compiler.cost import Cost
from tagforge.ir.model import Model
from tagforge.results import Result
from tagforge.system.cache import remember
from tagforge.target import Target
from tagforge.tools.rtl_sim import rtl_sources
from tagforge.tools.yosys import Mapped, map_verilog

# Above this estimate Yosys takes many minutes, so a build leaves it to `tagforge synth`.
MOST_LUTS_TO_MAP = 30_000


@dataclass(frozen=True)
class Twin:
    """`cost` is the estimate for this schedule. Only a simulation's latency goes into a measured result."""

    project: Project
    cost: Cost
    mapped: Result

    def meets_clock(self, target: Target) -> bool:
        return round(self.mapped.slowest_path_ns or 0.0, 3) <= round(target.clock_ns, 3)


def map_twin(folder: Path, model: Model, target: Target, timeout_s: float) -> Result:
    return _result(map_verilog(rtl_sources(folder), interface(model).top, timeout_s), target)


def _result(mapped: Mapped, target: Target) -> Result:
    return Result(
        "rtl",
        "yosys",
        clock_ns=target.clock_ns,
        lut=mapped.lut,
        ff=mapped.ff,
        dsp=sum(count for cell, count in mapped.cells.items() if cell.startswith("DSP")),
        bram18=sum(
            count * (1 + ("36" in cell)) for cell, count in mapped.cells.items() if cell.startswith("RAMB")
        ),
        slowest_path_ns=mapped.slowest_path_ns,
        tool=mapped.version,
    )


def fit_twin(model: Model, target: Target) -> Twin:
    """The fewest cycles found to meet the clock or, failing that, the fastest attempt."""
    closed = close_timing(model, target, _map_once)
    return Twin(closed.project, closed.cost, _result(closed.mapped, target))


def _map_once(project: Project, top: str) -> Mapped:
    kept = remember("yosys", dict(project.files), lambda: json.dumps(asdict(map_project(project, top))))
    return Mapped(**json.loads(kept))
