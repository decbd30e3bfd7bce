"""Whether an HLS black box holds the very netlist that was proved and counted."""

from pathlib import Path

from tagforge.backends.hls.blackbox import blackbox_verilog
from tagforge.backends.top import Top
from tagforge.ir.model import Model
from tagforge.results import Check


def blackbox_check(folder: Path, model: Model) -> Check:
    def text(name: str) -> str:
        return (folder / name).read_text("utf-8", "replace") if (folder / name).is_file() else ""

    top = Top.of(model)
    netlist = f"netlist/{top.name}.v"
    for name, expected in blackbox_verilog(top, text(netlist)).items():
        if not expected or text(name) != expected:
            return Check.of("hls_blackbox", False, f"{name} does not match {netlist}. Build again")
    return Check.of("hls_blackbox", True, f"it holds {netlist} unchanged")
