"""The Verilog twin: the scheduled netlist as one Verilog-2001 module."""

from tagforge.backends.project import Project
from tagforge.backends.verilog.printer import Printer
from tagforge.compiler import compile
from tagforge.ir.model import Model
from tagforge.target import Target


def verilog_project(model: Model, target: Target) -> Project:
    return Printer(model, compile(model, target), target).project()
