"""The Verilog twin: a compiled netlist as portable Verilog-2001, and in AMD's cells."""

from tagforge.backends.project import Project
from tagforge.backends.verilog.amd_cells import netlist_text
from tagforge.backends.verilog.certificate import certificate_files
from tagforge.backends.verilog.module import Module
from tagforge.backends.verilog.rtl import rtl_text
from tagforge.compiler import compile
from tagforge.compiler.device import device_for
from tagforge.ir.model import Model
from tagforge.target import Target


def verilog_project(model: Model, target: Target) -> Project:
    """There is a netlist only for a part whose cells are known."""
    module = Module(model, compile(model, target), target)
    files = {f"rtl/{module.top}.v": rtl_text(module)}
    if device_for(target.part):
        files[f"netlist/{module.top}.v"] = netlist_text(module)
    return Project(files | certificate_files(module.netlist))
