"""The Tcl and the Makefile that take both designs through the vendor's tools."""

import math
from collections.abc import Iterable
from itertools import groupby

from tagforge.backends.rendering import render
from tagforge.backends.top import Top, TopPort
from tagforge.compiler.device import device_for
from tagforge.target import Target

# g++ reaches a result soonest with -Og: -O0 is slow to run, and -O1 slow to compile.
CSIM_FLAGS = ("-std=c++11", "-Og", "-w")


def constrained_period_ns(target: Target) -> float:
    """Vivado keeps whole picoseconds. Rounding down never loosens the clock."""
    return math.floor(target.clock_ns * 1000 + 1e-6) / 1000


def shipped_verilog(target: Target) -> str:
    """The folder of the Verilog that Vivado gets."""
    return "netlist" if device_for(target.part) else "rtl"


def vendor_scripts(top: Top, target: Target) -> dict[str, str]:
    period = constrained_period_ns(target)
    settings = render(
        "scripts/settings.tcl",
        top=top,
        target=target,
        period=period,
        verilog=shipped_verilog(target),
        ports=f"Inputs: {_described(top.inputs)}. Outputs: {_described(top.outputs)}.",
    )
    return {
        "Makefile": render("scripts/Makefile", top=top, flags=" ".join(CSIM_FLAGS)),
        "tcl/settings.tcl": settings,
        f"tcl/{top.name}_ooc.xdc": render("scripts/ooc.xdc", period=period),
        **{f"tcl/{name}": render(f"scripts/{name}") for name in ("steps.tcl", "hls.tcl", "vivado.tcl")},
    }


def _described(ports: Iterable[TopPort]) -> str:
    """Without brackets, since the tools copy the description into Tcl and XML of their own."""
    return ", ".join(
        f"{' '.join(port.name for port in alike)} "
        f"({'signed' if kind.signed else 'unsigned'}, {kind.bits} bits, {kind.frac} fractional)"
        for kind, alike in groupby(ports, lambda port: port.type)
    )
