"""Runs Yosys in a child process, and counts what it maps Verilog to."""

import json
import re
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from tagforge.compiler.device import DEFAULT_DEVICE, Device
from tagforge.errors import CheckError, InputError, ToolError
from tagforge.system import process
from tagforge.system.files import scratch_folder
from tagforge.tools.timing import Wiring, cell_kind

# Without the last two options a table could hide in a memory that is not counted.
SYNTHESIS = "synth_xilinx -family xcup -flatten -nodsp -noiopad -abc9 -nobram -nolutram"
FLATTEN_ALL = ("setattr -unset keep_hierarchy", "setattr -mod -unset keep_hierarchy", "flatten")
TIMEOUT_S = 1800.0
_CHILD = "import sys; from pyosys import libyosys; [libyosys.run_pass(line) for line in sys.argv[1:]]"


@dataclass(frozen=True)
class Mapped:
    lut: int
    lut_sites: int
    ff: int
    slowest_path_ns: float | None
    cells: dict[str, int]
    version: str


def run_yosys(
    sources: Sequence[Path],
    top: str,
    commands: Sequence[str],
    result: str,
    timeout_s: float = TIMEOUT_S,
    first: Sequence[str] = (),
) -> str:
    """Read the sources, run the commands and return the text of the file `result` that they write.

    Files that the sources include or read as memories may be listed among them. The commands in
    `first` come before the sources.
    """
    if find_spec("pyosys") is None:
        raise ToolError("Yosys was not found. Install it with: pip install pyosys")
    if not re.fullmatch(r"[A-Za-z_]\w*", top, re.ASCII):
        raise InputError(f"{top!r} is not a Verilog module name. Use letters, digits and underscores.")
    with scratch_folder() as folder:
        reads = []
        for k, source in enumerate(sources):
            # Copies keep users' paths out of the commands, and out of the names that steer the mapping.
            name = re.sub(r"[^A-Za-z0-9_.]|^\.", "_", source.name)
            if source.suffix not in (".v", ".sv"):
                name = source.name
            elif (folder / name).exists():
                name = f"{k}_{name}"
            try:
                shutil.copyfile(source, folder / name)
            except OSError as error:
                raise InputError(f"{source}: cannot be read ({error.strerror}). Build it again.") from error
            if source.suffix in (".v", ".sv"):
                reads.append(f"read_verilog {'-sv ' * (source.suffix == '.sv')}{name}")
        script = [*first, *reads, f"hierarchy -check -top {top}", *commands]
        finished = process.run(
            [sys.executable, "-c", _CHILD, *script],
            cwd=folder,
            timeout_s=timeout_s,
            env={"TMPDIR": str(folder)},
        )
        error_line = re.search(r"^.*ERROR: .*$", finished.output, re.MULTILINE)
        if finished.status != 0 and error_line:
            raise CheckError(f"Yosys rejects the Verilog of {top}: {error_line[0]}")
        finished.check(f"reading the Verilog of {top}")
        return (folder / result).read_text(encoding="utf-8", errors="replace")


def map_verilog(
    sources: Sequence[Path], top: str, timeout_s: float = TIMEOUT_S, device: Device | None = DEFAULT_DEVICE
) -> Mapped:
    """Synthesise the sources. Without a device's delays there is no slowest path."""
    # Modules that asked to stay whole have been mapped by the time they are flattened.
    commands = [f"{SYNTHESIS} -top {top}", *FLATTEN_ALL, "delete t:$scopeinfo", f"json -o mapped.json {top}"]
    return _measured(run_yosys(sources, top, commands, "mapped.json", timeout_s), top, device)


def measure_netlist(
    sources: Sequence[Path], top: str, device: Device, timeout_s: float = TIMEOUT_S
) -> Mapped:
    """Count and time sources that hold only AMD's cells, as they are."""
    commands = [*FLATTEN_ALL, "delete t:$scopeinfo", f"json -o mapped.json {top}"]
    library = ["read_verilog -lib +/xilinx/cells_sim.v"]
    return _measured(run_yosys(sources, top, commands, "mapped.json", timeout_s, library), top, device)


def _measured(text: str, top: str, device: Device | None) -> Mapped:
    """LUTs are the LUT, INV and SRL cells together."""
    netlist = json.loads(text)
    module = netlist["modules"][top]
    cells = Counter(cell["type"] for cell in module["cells"].values())
    kinds = Counter(map(cell_kind, cells.elements()))
    wiring = Wiring(module)
    ends = wiring.path_ends_ns(device) if device else {}
    return Mapped(
        lut=kinds["lut"] + kinds["srl"],
        lut_sites=kinds["lut"] + kinds["srl"] + wiring.idle_sites(),
        ff=kinds["ff"],
        slowest_path_ns=max(ends.values(), default=0.0) if device else None,
        cells=dict(sorted(cells.items())),
        version=" ".join(netlist["creator"].split()[:2]),
    )
