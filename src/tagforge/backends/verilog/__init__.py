"""The Verilog twin: the scheduled netlist as one Verilog-2001 module."""

from tagforge.backends.project import Project
from tagforge.backends.verilog.printer import Printer
from tagforge.compiler.schedule import Scheduler
from tagforge.ir.model import Model
from tagforge.target import Target


def verilog_project(model: Model, target: Target) -> Project:
    scheduler = Scheduler(model, target.clock_ns, target.ii, target.budget_cycles)
    return Printer(model, scheduler.pipeline(), target).project()
