"""The core file through which FuseSoC finds the Verilog, the VHDL package and the clock."""

import yaml

from tagforge.backends.project import Project
from tagforge.backends.scripts import shipped_verilog
from tagforge.backends.top import Top
from tagforge.ir.model import Model
from tagforge.target import Target


def fusesoc_project(model: Model, target: Target) -> Project:
    top = Top.of(model)

    def target_of(flow: str, filesets: list[str], **options: str) -> dict[str, object]:
        return {"filesets": filesets, "toplevel": top.name, "flow": flow, "flow_options": options}

    filesets = {
        "rtl": (f"rtl/{top.name}.v", "verilogSource"),
        "device": (f"{shipped_verilog(target)}/{top.name}.v", "verilogSource"),
        "package": (f"vhdl/{top.name}_pkg.vhd", "vhdlSource"),
        "clock": (f"tcl/{top.name}_ooc.xdc", "xdc"),
    }
    core = {
        "name": f"tagforge:tagger:{top.name}:1.0.0",
        "description": f"A tagger for {target.clock_mhz:g} MHz, from the model {top.model_hash}",
        "filesets": {name: {"files": [path], "file_type": kind} for name, (path, kind) in filesets.items()},
        "targets": {
            "default": {"filesets": ["!portable ? (device)", "portable ? (rtl)", "package"]},
            "lint": target_of("lint", ["rtl"], tool="verilator"),
            "synth": target_of("vivado", ["device", "clock"], part=target.part, pnr="none"),
        },
    }
    return Project({f"{top.name}.core": "CAPI=2:\n" + yaml.safe_dump(core, sort_keys=False, width=200)})
