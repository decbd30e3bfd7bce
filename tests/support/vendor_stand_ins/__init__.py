"""Stand-ins for Vivado HLS, Vitis HLS and Vivado, which run the real generated Tcl in tclsh.

They refuse options that the manuals do not list, and compile and run the testbench with g++. They
synthesise nothing: their figures are made up. The environment variable STAND_IN holds pairs that change
a figure (`latency 40`) or give a command a fault (`csynth_design crash`); see tool.tcl.
"""

import shlex
import shutil
from pathlib import Path

from tagforge.backends.hls.headers import ap_types
from tagforge.backends.project import Project
from tagforge.backends.rendering import render

TOOLS = ("vivado_hls", "vitis_hls", "vitis-run", "vivado")
NEEDED = ("tclsh", "g++", "make", "sha256sum", "ps")


def install(folder: Path) -> Path:
    """Returns the folder to put on PATH."""
    Project({**ap_types(), "hls_stream.h": render("hls/hls_stream.h")}).write(folder / "include")
    for part in ("bin", "unwrapped", "compiled"):
        (folder / part).mkdir()
    for tool in TOOLS:
        # The real tools also run under their own names, by which a script can tell them apart.
        interpreter = folder / "unwrapped" / tool
        interpreter.symlink_to(shutil.which("tclsh"))
        command = shlex.join(map(str, [interpreter, Path(__file__).with_name("tool.tcl"), tool, folder]))
        (folder / "bin" / tool).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / "bin" / tool).chmod(0o755)
    return folder / "bin"
