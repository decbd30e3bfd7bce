"""The Tcl and the Makefile that take both designs through the vendor's tools."""

import math
from collections.abc import Iterable
from itertools import groupby

from tagforge.backends.rendering import render
from tagforge.backends.top import Top, TopPort
from tagforge.target import Target

# g++ reaches a result soonest with -Og: -O0 is slow to run, and -O1 slow to compile.
CSIM_FLAGS = ("-std=c++11", "-Og", "-w")


def constrained_period_ns(target: Target) -> float:
    """Vivado keeps whole picoseconds. Rounding down never loosens the clock."""
    return math.floor(target.clock_ns * 1000 + 1e-6) / 1000


def vendor_scripts(top: Top, target: Target) -> dict[str, str]:
    settings = render(
        "hls/settings.tcl",
        top=top,
        target=target,
        period=constrained_period_ns(target),
        ports=f"Inputs: {_described(top.inputs)}. Outputs: {_described(top.outputs)}.",
    )
    return {
        "Makefile": render("hls/Makefile", top=top, flags=" ".join(CSIM_FLAGS)),
        "tcl/settings.tcl": settings,
        **{f"tcl/{name}": render(f"hls/{name}") for name in ("steps.tcl", "hls.tcl", "vivado.tcl")},
    }


def _described(ports: Iterable[TopPort]) -> str:
    """Without brackets, since the tools copy the description into Tcl and XML of their own."""
    return ", ".join(
        f"{' '.join(port.name for port in alike)} "
        f"({'signed' if kind.signed else 'unsigned'}, {kind.bits} bits, {kind.frac} fractional)"
        for kind, alike in groupby(ports, lambda port: port.type)
    )
