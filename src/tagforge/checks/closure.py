"""Moves the Verilog twin's registers until the netlist that Yosys maps meets the clock."""

from collections.abc import Callable
from dataclasses import dataclass

from tagforge.backends.names import interface
from tagforge.backends.project import Project
from tagforge.backends.verilog.printer import Printer
from tagforge.compiler.cost import Cost, cost_of
from tagforge.compiler.schedule import Scheduler
from tagforge.ir.model import Model
from tagforge.system.files import scratch_folder
from tagforge.target import Target
from tagforge.tools.yosys import Mapped, map_verilog

_ATTEMPTS = 5
_MARGIN_STEP_NS = 0.3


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
    """The twin with the fewest cycles found to meet the clock or, failing that, the fastest one tried.

    Yosys nearly always maps the netlist as planned, so that the first attempt is the last.
    """
    tried: list[ClosedTwin] = []
    scheduler = Scheduler(model, target.clock_ns, target.ii, target.budget_cycles)
    for attempt in range(_ATTEMPTS):
        pipeline = scheduler.pipeline(_MARGIN_STEP_NS * max(0, attempt - 2))
        printer = Printer(model, pipeline, target)
        project = printer.project()
        if all(twin.project != project for twin in tried):
            mapped = mapper(project, interface(model).top)
            tried.append(ClosedTwin(project, cost_of(pipeline), mapped))
            if mapped.slowest_path_ns <= target.clock_ns:
                return tried[-1]
            late = [name for name, ns in mapped.path_ns_by_register.items() if ns > target.clock_ns]
            scheduler.postpone(pipeline, printer.signals_behind(late))
    return min(tried, key=lambda twin: twin.mapped.slowest_path_ns)
