"""The verdict on what one step of the vendor flow wrote. The budget has a check of its own."""

import re
from dataclasses import replace
from pathlib import Path

from tagforge.errors import CheckError, InputError
from tagforge.results import Check, Result, State
from tagforge.target import Target
from tagforge.tools.reports import VendorReport, merge, read_report
from tagforge.tools.vendor import Step

ORIGIN_OF_ACTION = {"csynth": "csynth", "cosim": "cosim", "route": "routed"}
# C synthesis reports give the period to two decimals.
_CLOCK_TOLERANCE_NS = 0.01


def check_name(step: Step) -> str:
    return "cosim" if step.action == "cosim" else f"{step.design}_{step.action}"


def judge_step(
    folder: Path, top: str, step: Step, target: Target, ip_version: str
) -> tuple[Check, Result | None]:
    """Raises CheckError for a report that cannot be read or that describes something else."""
    paths = step.paths(folder, top)
    if step.action == "export":
        archive = paths[0].relative_to(folder)
        return Check.of(
            check_name(step), True, f"tagforge:tagger:{archive.stem}:{ip_version} in {archive}"
        ), None
    try:
        reports = [read_report(path) for path in paths]
    except InputError as error:
        raise CheckError(str(error)) from error
    for report in reports:
        _require_ours(report, top, target)
    found = merge(*reports)
    result = replace(found, clock_ns=target.clock_ns, origin=ORIGIN_OF_ACTION[step.action]).result(
        step.design
    )
    passed, detail = _VERDICTS[step.action](found, result, target)
    return Check.of(check_name(step), passed, detail), result


def _require_ours(report: VendorReport, top: str, target: Target) -> None:
    """Each kind of report shortens the part's name in its own way."""
    wanted, part = (re.sub(r"\W", "", name).lower() for name in (target.part, report.part or ""))
    if report.top not in (None, top):
        other = f"the design {report.top}, not {top}"
    elif part not in wanted and wanted not in part:
        other = f"the part {report.part}, not {target.part}"
    elif report.clock_ns is not None and abs(report.clock_ns - target.clock_ns) > _CLOCK_TOLERANCE_NS:
        other = f"a clock of {report.clock_ns} ns, not {target.clock_ns:.3f}"
    else:
        return
    raise CheckError(f"{report.path}: is for {other}. Build again for that target instead of editing tcl/.")


def _synthesised(found: VendorReport, result: Result, target: Target) -> tuple[bool, str]:
    if result.latency_cycles is None or result.ii is None or result.slowest_path_ns is None:
        return False, "the report leaves the latency, the interval or the clock period undefined"
    if result.ii > target.ii:
        return False, f"the interval is {result.ii}, above the {target.ii} asked for"
    return True, (
        f"{found.tool} passed the C simulation and scheduled {result.latency_cycles} cycles "
        f"at an interval of {result.ii}"
    )


def _cosimulated(found: VendorReport, result: Result, target: Target) -> tuple[bool, str]:
    if not _passed(found, "cosim"):
        return False, "the RTL does not give the expected words"
    if result.ii is not None and result.ii > target.ii:
        return False, f"the simulated interval is {result.ii}, above the {target.ii} asked for"
    return True, "the RTL gives the expected words" + (
        f" after {found.latency.text} cycles" if found.latency and result.latency_cycles is not None else ""
    )


def _routed(found: VendorReport, result: Result, target: Target) -> tuple[bool, str]:
    if result.lut is None:
        return False, "the utilization report counts no LUTs"
    slacks = {"setup": found.wns_ns, "hold": found.whs_ns, "pulse width": found.wpws_ns}
    if found.wns_ns is None or found.whs_ns is None:
        return False, "no path was timed"
    met = _passed(found, "timing")
    listed = ", ".join(f"{kind} {slack:.3f} ns" for kind, slack in slacks.items() if slack is not None)
    return met, f"timing is {'met' if met else 'missed'} after routing; worst slack: {listed}"


def _passed(found: VendorReport, name: str) -> bool:
    return {check.state for check in found.checks if check.name == name} == {State.PASSED}


_VERDICTS = {"csynth": _synthesised, "cosim": _cosimulated, "route": _routed}
