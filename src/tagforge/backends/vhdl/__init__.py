"""The VHDL package through which a design instantiates the Verilog core."""

from tagforge.backends.project import Project
from tagforge.backends.rendering import render
from tagforge.backends.top import Top
from tagforge.ir.model import Model
from tagforge.target import Target


def vhdl_project(model: Model, target: Target, latency_cycles: int) -> Project:
    top = Top.of(model)
    package = render("vhdl/package.vhd", top=top, target=target, latency_cycles=latency_cycles)
    return Project({f"vhdl/{top.name}_pkg.vhd": package})
