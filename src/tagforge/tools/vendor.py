"""Runs one step of a build folder's Tcl under Vivado HLS, Vitis HLS or Vivado."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tagforge.errors import CheckError, ToolError
from tagforge.system import process
from tagforge.tools.reports import read_log

HLS_TOOLS = ("vitis_hls", "vitis-run", "vivado_hls")
VIVADO = "vivado"
WORK = "synth"
_SCRIPT_OPTIONS = {
    "vitis_hls": ("-f",),
    "vitis-run": ("--mode", "hls", "--tcl"),
    "vivado_hls": ("-f",),
    VIVADO: ("-mode", "batch", "-source"),
}
_REMEDY = "Source the vendor's settings64.sh"
_SOLUTION = "hls/solution1"
_TESTBENCH_SAYS = re.compile(r"^(?:Vector \d+ differs|  (?:inputs|expected|got):|FAILED: ).*", re.MULTILINE)
# Some file systems round a file's time down to even seconds.
_CLOCK_GRAIN_S = 2.0


class NoLicence(ToolError):
    """Says nothing about the design."""


@dataclass(frozen=True)
class Tool:
    name: str
    path: str


@dataclass(frozen=True)
class Step:
    """`name` is the Tcl's and `action` that of --through. It deletes the outputs of the steps in `voids`."""

    name: str
    design: str
    action: str
    outputs: tuple[str, ...]
    voids: tuple[str, ...] = ()

    @property
    def needs_vivado(self) -> bool:
        return self.design == "rtl" or self.action == "route"

    @property
    def log(self) -> str:
        return f"{WORK}/{self.name}.log"

    def paths(self, folder: Path, top: str) -> list[Path]:
        return [folder / WORK / name.format(top=top) for name in self.outputs]

    def end_mark(self, folder: Path) -> Path:
        return folder / WORK / f"{self.name}.result"


STEPS = (
    Step(
        "csynth", "hls", "csynth", (_SOLUTION + "/syn/report/{top}_csynth.xml",), ("cosim", "export", "route")
    ),
    Step("cosim", "hls", "cosim", (_SOLUTION + "/sim/report/{top}_cosim.rpt",), ("export",)),
    Step("export", "hls", "export", ("ip/{top}.zip", _SOLUTION + "/impl/ip/component.xml")),
    Step("route", "hls", "route", ("hls_route/utilization.rpt", "hls_route/timing.rpt")),
    Step("rtl_export", "rtl", "export", ("ip/{top}_rtl.zip", "rtl_ip/component.xml")),
    Step("rtl_route", "rtl", "route", ("rtl_route/utilization.rpt", "rtl_route/timing.rpt")),
)


def require_tool(name: str) -> Tool:
    return Tool(name, process.require_program(name, _REMEDY))


def first_hls_tool() -> Tool:
    for name in HLS_TOOLS:
        if path := process.find_program(name):
            return Tool(name, path)
    raise ToolError(
        f"None of {', '.join(HLS_TOOLS)} was found. {_REMEDY}, or measure the Verilog twin alone "
        "with --tool yosys or --tool vivado."
    )


def run_step(
    folder: Path,
    top: str,
    step: Step,
    tool: Tool,
    ip_version: str,
    timeout_s: float,
    on_line: Callable[[str], None],
) -> None:
    """Returns once the step has got to its end and written its outputs anew. The exit status proves nothing.

    Raises CheckError if the step failed, and ToolError if the tool did.
    """
    step.end_mark(folder).unlink(missing_ok=True)
    log = folder / step.log
    script = "../tcl/vivado.tcl" if step.needs_vivado else "../tcl/hls.tcl"
    with log.open("w", encoding="utf-8", buffering=1) as file:
        # By the file system's clock, which on a network need not be this machine's.
        started = log.stat().st_mtime

        def keep(line: str) -> None:
            file.write(line)
            on_line(line.rstrip())

        try:
            finished = process.run(
                [tool.path, *_SCRIPT_OPTIONS[tool.name], script],
                cwd=folder / WORK,
                timeout_s=timeout_s,
                on_line=keep,
                env={"TAGFORGE_STEPS": step.name, "TAGFORGE_IP_VERSION": ip_version},
            )
        except ToolError as error:
            raise ToolError(f"{error} See {step.log} and --time-limit-min.") from error
    if not step.end_mark(folder).is_file():
        raise _cause(log, step, finished)
    for path in step.paths(folder, top):
        name = path.relative_to(folder)
        if not path.is_file() or not path.stat().st_size:
            raise CheckError(f"{tool.name} did not write {name}. See {step.log}.")
        if path.stat().st_mtime < started - _CLOCK_GRAIN_S:
            raise CheckError(f"{name} is stale: it is older than this run of {tool.name}. See {step.log}.")


def _cause(log: Path, step: Step, finished: process.Finished) -> CheckError | ToolError:
    said = read_log(log)
    if said.licence_missing:
        return NoLicence(
            f"{finished.program} has no licence for this step or part. "
            f"Set XILINXD_LICENSE_FILE, or wait for a free seat. See {step.log}."
        )
    # The script names the step whenever it gives up by itself.
    if gave_up := [line for line in said.fatal if line.startswith("ERROR: [tagforge]")]:
        first_errors = [line for line in said.fatal if line not in gave_up][:3]
        lines = [*_TESTBENCH_SAYS.findall(finished.output)[:5], *first_errors]
        cause = gave_up[-1].removeprefix("ERROR: [tagforge] ")
        return CheckError("\n".join([cause, *lines, f"See {step.log}."]))
    ending = f"signal {-finished.status}" if finished.status < 0 else f"status {finished.status}"
    last = [line[:300] for line in (said.fatal or finished.output.splitlines())[-1:]]
    return ToolError(
        f"{finished.program} ended with {ending} before it finished {step.name}. "
        f"See {step.log}, then run again to resume." + "".join(f"\nIts last words: {line}" for line in last)
    )
