"""The options of `synth`."""

import re
from dataclasses import dataclass
from typing import Literal

from tagforge.errors import InputError
from tagforge.options import require_option
from tagforge.system.options import option

IP_VERSION = "1.0.0"
ToolName = Literal["vitis_hls", "vitis-run", "vivado_hls", "vivado", "yosys"]
LastStep = Literal["csynth", "cosim", "export", "route"]


@dataclass(frozen=True)
class SynthOptions:
    tool: ToolName | None = option(
        None, "the HLS tool (default: the first found), or vivado or yosys for the Verilog twin alone"
    )
    through: LastStep | None = option(None, "the last step (default: export, or route for the twin alone)")
    design: Literal["hls", "rtl", "both"] | None = option(None, "default: both, or hls without Vivado")
    ip_version: str = option(IP_VERSION, "of the exported cores", "X.Y.Z")
    time_limit_min: float = option(240.0, "for each step", "T", gt=0, le=1e6)
    fresh: bool = option(False, "also run the steps that are up to date")
    verbose: bool = option(False, "show all that the tools print", flag="-v --verbose")
    require: tuple[str, ...] = require_option()

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\d{1,4}\.\d{1,4}\.\d{1,9}", self.ip_version, re.ASCII):
            raise InputError(
                f"--ip-version is {self.ip_version!r}. Give three numbers, such as {IP_VERSION}."
            )
        has_hls = self.design in ("hls", "both")
        if self.tool == "yosys" and (self.through or has_hls or self.ip_version != IP_VERSION):
            raise InputError(
                "Yosys only maps the Verilog twin. --through, --design and --ip-version need a vendor tool."
            )
        if self.tool == "vivado" and has_hls:
            raise InputError("Vivado alone cannot build the HLS core. Choose an HLS tool with --tool.")
