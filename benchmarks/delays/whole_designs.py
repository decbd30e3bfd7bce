"""Times whole routed designs with the delays of a fit that left their task out, as Yosys maps their source.

python -m benchmarks.delays.whole_designs FOLDER [--most-luts N]

FOLDER is that of `fit`. The designs are KANELÉ's, whose VHDL goes through GHDL.
"""

import argparse
import re
import subprocess
import tempfile
from dataclasses import replace
from pathlib import Path

from benchmarks.delays.fit import FITTED, left_out, paths_of, task, verdict
from benchmarks.delays.routed_paths import RoutedPath, git, routed_paths, versions
from benchmarks.folders import BENCHMARKS
from benchmarks.results import store
from tagforge.compiler.device import DEFAULT_DEVICE, Delays
from tagforge.tools.yosys import map_verilog

_ROM = BENCHMARKS / "delays/xpm_rom.vhd"
# Vivado accepts this aggregate, and the standard does not.
_AGGREGATE = re.compile(rb"\(W-1 => ('.'), others => ('.')\)")
_VERILOG_KEYWORD = re.compile(rb"\b(input|output)\b")


def as_verilog(clone: Path, commit: str, design: Path, folder: Path) -> Path | None:
    """None where the commit lacks a source or GHDL cannot synthesise it."""
    for name in git(clone, "ls-tree", "-r", "--name-only", f"{commit}:{design}").decode().splitlines():
        if re.fullmatch(r"src/\w+\.vhd|mem/\w+\.mem", name):
            text = git(clone, "show", f"{commit}:{design}/{name}")
            if name.endswith(".mem"):
                text = b"".join(word.zfill(8) + b"\n" for word in text.split())
            text = _VERILOG_KEYWORD.sub(rb"\1_words", _AGGREGATE.sub(rb"\1 & (W-2 downto 0 => \2)", text))
            (folder / Path(name).name).write_bytes(text)
    sources = sorted(path.name for path in folder.glob("*.vhd"))
    command = ["ghdl", "--synth", "--std=08", "-frelaxed", "--out=verilog", "--work=xpm", _ROM]
    run = subprocess.run([*command, "--work=work", *sources, "-e", "top"], cwd=folder, capture_output=True)
    (folder / "top.v").write_bytes(run.stdout)
    return None if run.returncode else folder / "top.v"


def vivado_lut(clone: Path, commit: str, path: RoutedPath) -> int:
    report = git(clone, "show", f"{commit}:{path.name.replace('timing', 'util')}").decode()
    return int(re.search(r"CLB LUTs\*? +\| +(\d+)", report)[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--most-luts", type=int, default=600, help="by Vivado's count")
    arguments = parser.parse_args()
    paths, clone = paths_of(routed_paths(arguments.folder), *FITTED[0]), arguments.folder / "KANELE"
    commits = {(name, blob): commit for name, blob, commit in versions(clone)}
    rows, unread = [], 0
    for path in paths:
        commit = commits.get((path.name, path.blob)) if path.name.endswith("post_impl_timing.rpt") else None
        if not commit or (lut := vivado_lut(clone, commit, path)) > arguments.most_luts:
            continue
        design = Path(path.name).parents[1]
        with tempfile.TemporaryDirectory() as folder:
            if not (verilog := as_verilog(clone, commit, design, Path(folder))):
                unread += 1
                continue
            device = replace(DEFAULT_DEVICE, delays=Delays(**left_out(paths, task(path))))
            mapped = map_verilog([verilog], "top", device=device)
        figures = {"vivado_lut": lut, "yosys_lut": mapped.lut, "constraint_ns": path.constraint / 1000}
        figures |= {"routed_ns": path.period / 1000, "modelled_ns": mapped.slowest_path_ns}
        rows.append({"design": str(design), "commit": commit[:7]} | figures)
        print(rows[-1], flush=True)
    figures = verdict([row["modelled_ns"] / row["routed_ns"] for row in rows])
    print(figures)
    origin = "Yosys and tagforge's delay model, beside published Vivado reports"
    store("delays/whole_designs", " ".join(FITTED[0]), figures | {"unread": unread, "rows": rows}, origin)


if __name__ == "__main__":
    main()
