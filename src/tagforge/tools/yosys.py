"""Runs Yosys in a child process, and counts what it maps Verilog to."""

import json
import re
import shutil
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path

from tagforge.errors import CheckError, InputError, ToolError
from tagforge.system import process
from tagforge.system.files import scratch_folder
from tagforge.tools.timing import cell_kind, path_ends_ns

# Without the last two options a table could hide in a memory that is not counted.
SYNTHESIS = "synth_xilinx -family xcup -flatten -nodsp -noiopad -abc9 -nobram -nolutram"
FLATTEN_ALL = ("setattr -unset keep_hierarchy", "setattr -mod -unset keep_hierarchy", "flatten")
TIMEOUT_S = 1800.0
_CHILD = "import sys; from pyosys import libyosys; [libyosys.run_pass(line) for line in sys.argv[1:]]"


@dataclass(frozen=True)
class Mapped:
    lut: int
    ff: int
    slowest_path_ns: float
    cells: dict[str, int]
    version: str
    # The slowest path into each register bit, written `name[place]`.
    path_ns_by_register: dict[str, float] = field(default_factory=dict, repr=False)


def run_yosys(
    sources: Sequence[Path], top: str, commands: Sequence[str], result: str, timeout_s: float = TIMEOUT_S
) -> str:
    """Read the sources, run the commands and return the text of the file `result` that they write.

    Files that the sources include or read as memories may be listed among them.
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
        script = [*reads, f"hierarchy -check -top {top}", *commands]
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


def map_verilog(sources: Sequence[Path], top: str, timeout_s: float = TIMEOUT_S) -> Mapped:
    """LUTs are the LUT1 to LUT6, INV and SRL cells together."""
    commands = [
        f"{SYNTHESIS} -top {top}",
        # Modules that asked to stay whole have been mapped by now, and must be counted too.
        *FLATTEN_ALL,
        "delete t:$scopeinfo",
        f"json -o mapped.json {top}",
    ]
    netlist = json.loads(run_yosys(sources, top, commands, "mapped.json", timeout_s))
    module = netlist["modules"][top]
    cells = Counter(cell["type"] for cell in module["cells"].values())
    kinds = Counter(map(cell_kind, cells.elements()))
    ends = path_ends_ns(module)
    return Mapped(
        lut=kinds["lut"] + kinds["srl"],
        ff=kinds["ff"],
        slowest_path_ns=max(ends.values(), default=0.0),
        cells=dict(sorted(cells.items())),
        version=" ".join(netlist["creator"].split()[:2]),
        path_ns_by_register={
            f"{name}[{place}]": ends[net]
            for name, wire in module["netnames"].items()
            for place, net in enumerate(wire["bits"], wire.get("offset", 0))
            if net in ends and not wire["hide_name"]
        },
    )
