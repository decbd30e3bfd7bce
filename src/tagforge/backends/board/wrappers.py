"""The hand-written wrappers of firmware/ under a core's own name, and the files that join them to it."""

import re
from pathlib import Path

from tagforge.backends.board.links import LinkLayout
from tagforge.backends.rendering import render
from tagforge.backends.scripts import constrained_period_ns
from tagforge.backends.top import Top, fields
from tagforge.target import Target

# A wheel holds the folder beside this file, and a checkout at its root.
_IN_WHEEL = Path(__file__).with_name("firmware")
FIRMWARE = _IN_WHEEL if _IN_WHEEL.is_dir() else Path(__file__).parents[4] / "firmware"
_COPIED = ("Makefile", "README.md", "rtl/*.v", "hdl/*.vhd", "testbench/*.v", "constraints/*.xdc")


def wrapper_files(top: Top, layout: LinkLayout, target: Target, verilog: str) -> dict[str, str]:
    """By their paths in the copy of firmware/. `verilog` is the folder of the core that a board gets."""

    def renamed(text: str) -> str:
        """Two taggers on a board then share no module, macro or package."""
        return re.sub(
            r"\b(tagforge|TAGFORGE)_",
            lambda word: f"{top.name if word[0].islower() else top.name.upper()}_",
            text,
        )

    paths = sorted(path for pattern in _COPIED for path in FIRMWARE.glob(pattern))
    files = {
        renamed(path.relative_to(FIRMWARE).as_posix()): renamed(path.read_text("utf-8")) for path in paths
    }
    clock = "constraints/clock.xdc"
    files[clock] = re.sub("set period_ns .*", f"set period_ns {constrained_period_ns(target)}", files[clock])
    values = {
        "JET_BITS": sum(port.type.bits for port in top.inputs),
        "RESULT_BITS": sum(port.type.bits for port in top.outputs),
        "CORE_LATENCY": layout.core_latency,
        "CORE_INTERVAL": layout.core_interval,
        "LINK_LATENCY": layout.jet_latency,
        "CORES": layout.cores,
        "FRAMES_PER_JET": layout.frames_per_jet,
        "INPUT_LINKS": layout.input_links_per_core,
        "OUTPUT_LINKS": layout.output_links_per_core,
        "FIRST_OUTPUT_LINK": layout.output_links.start,
    }
    templates = {
        f"rtl/{top.name}_core.v": "core.v",
        f"rtl/{top.name}_layout.vh": "layout.vh",
        f"hdl/{top.name}_layout.vhd": "layout.vhd",
        f"cfg/{top.name}_emp.dep": "tagger.dep",
        "cfg/payload.dep": "payload.dep",
    }
    given = {"top": top, "layout": layout, "values": values, "fields": fields, "verilog": verilog}
    return files | {name: render(f"board/{template}", **given) for name, template in templates.items()}
