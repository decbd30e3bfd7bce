"""Maps the Verilog twin with Yosys."""

from collections.abc import Callable
from dataclasses import dataclass

from tagforge.backends.names import interface
from tagforge.backends.project import Project
from tagforge.backends.verilog import verilog_project
from tagforge.compiler.cost import Cost, estimate
from tagforge.ir.model import Model
from tagforge.system.files import scratch_folder
from tagforge.target import Target
from tagforge.tools.yosys import Mapped, map_verilog


@dataclass(frozen=True)
class ClosedTwin:
    project: Project
    cost: Cost
    mapped: Mapped


def map_project(project: Project, top: str) -> Mapped:
    with scratch_folder() as scratch:
        project.write(scratch)
        return map_verilog([scratch / name for name in project.files], top)


def close_timing(
    model: Model, target: Target, mapper: Callable[[Project, str], Mapped] = map_project
) -> ClosedTwin:
    project = verilog_project(model, target)
    cost = estimate(model, target.clock_ns, target.ii, target.budget_cycles)
    return ClosedTwin(project, cost, mapper(project, interface(model).top))
