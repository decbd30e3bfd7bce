"""The figures of the Verilog twin: as compiled, as its netlist is on disk, and as Yosys maps `rtl/`."""

from dataclasses import replace
from pathlib import Path

from tagforge.backends.names import interface
from tagforge.compiler.cost import Cost, core_cost
from tagforge.compiler.device import device_for
from tagforge.ir.model import Model
from tagforge.results import Result
from tagforge.target import Target
from tagforge.tools.rtl_sim import rtl_sources
from tagforge.tools.yosys import TIMEOUT_S, Mapped, map_verilog, measure_netlist


def compiled_twin(model: Model, target: Target) -> Result:
    """For a part without a netlist, the counts are an estimate and there is no slowest path."""
    cost, clock_ns = core_cost(model, target), target.clock_ns
    if device_for(target.part) is None:
        return Result("rtl", "estimate", cost.latency_cycles, target.ii, clock_ns, lut=cost.lut, ff=cost.ff)
    return _result("netlist", cost, target)


def measure_twin(folder: Path, model: Model, target: Target) -> Result:
    """The folder must hold a netlist."""
    top, device = interface(model).top, device_for(target.part)
    assert device is not None
    return _result("netlist", measure_netlist([folder / "netlist" / f"{top}.v"], top, device), target)


def map_twin(folder: Path, model: Model, target: Target, timeout_s: float = TIMEOUT_S) -> Result:
    mapped = map_verilog(rtl_sources(folder), interface(model).top, timeout_s, device_for(target.part))
    return _result("yosys", mapped, target, mapped.version)


def timed(twin: Result, cycles: int | None, target: Target) -> Result:
    """With the latency that a simulation found."""
    return replace(twin, latency_cycles=cycles, ii=target.ii, clock_ns=target.clock_ns, latency_ns=None)


def _result(origin: str, cells: Cost | Mapped, target: Target, tool: str | None = None) -> Result:
    """No DSP or memory is counted, since reading one is an error."""
    return Result(
        "rtl",
        origin,
        clock_ns=target.clock_ns,
        lut=cells.lut,
        lut_sites=cells.lut_sites,
        ff=cells.ff,
        dsp=0,
        bram18=0,
        slowest_path_ns=cells.slowest_path_ns,
        tool=tool,
    )
