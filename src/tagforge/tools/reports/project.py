"""The reports in a project's folder, gathered by the design that they describe."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tagforge.errors import InputError
from tagforge.results import ORIGINS, Check, State
from tagforge.tools.reports import vivado
from tagforge.tools.reports.reading import read_report, read_text, reader_of
from tagforge.tools.reports.report import VendorReport, merge

MAX_FILES = 200_000
_CSYNTH = re.compile(r"(?:(.+)_)?csynth\.(xml|rpt)", re.I)
_LATER_STEPS = re.compile(r".*_cosim\.rpt|(export_(syn|impl)|.+_export)\.(xml|rpt)", re.I)
_LOGS = {"vivado_hls.log", "vitis_hls.log", "hls_run_tcl.log", "hls_compile.log", "vivado.log"}
_PLACES = ("syn/report", "sim/report", "impl/report/verilog", "impl/report/vhdl")


@dataclass(frozen=True)
class Design:
    """One HLS solution or Vivado run, with one entry of `figures` per origin, the weakest first."""

    path: Path
    kind: str
    figures: tuple[VendorReport, ...]
    checks: tuple[Check, ...]
    files: tuple[Path, ...]


def read_designs(path: Path, skipped: Collection[Path] = ()) -> list[Design]:
    """Of one file, or of a folder without its subfolders `skipped`."""
    if not path.is_dir():
        return [_design(path, [read_report(path)])]
    groups = _grouped(sorted(_report_files(path, skipped)))
    designs = []
    for folder, files in groups.items():
        others = [read_report(file) for file in files if not _CSYNTH.fullmatch(file.name)]
        tops = _top_reports([file for file in files if _CSYNTH.fullmatch(file.name)])
        if len(tops) > 1:
            designs += [_design(top, [read_report(top)]) for top in tops]
        else:
            others = [*map(read_report, tops), *others]
        if others:
            designs.append(_design(path if len(groups) == 1 else folder, others))
    return designs


def _report_files(root: Path, skipped: Collection[Path]) -> Iterator[Path]:
    seen = 0
    for folder, subfolders, names in os.walk(root):
        # An export leaves a Vivado project of wrappers, whose reports count the core as a black box.
        subfolders[:] = [name for name in subfolders if not name.startswith(".") and name != "project.runs"]
        subfolders[:] = [name for name in subfolders if Path(folder, name) not in skipped]
        seen += len(names) + 1
        if seen > MAX_FILES:
            raise InputError(f"{root}: holds more than {MAX_FILES:,} files. Give one project's folder.")
        for name in names:
            file = Path(folder, name)
            if not name.startswith(".") and _is_report(file):
                yield file


def _is_report(file: Path) -> bool:
    if _CSYNTH.fullmatch(file.name) or _LATER_STEPS.fullmatch(file.name) or file.name.lower() in _LOGS:
        return True
    if file.suffix.lower() != ".rpt" or not file.is_file():
        return False
    is_partial = re.search(r"^\| Command.* -(hierarchical|cells|pblocks|slr)\b", read_text(file, 4096), re.M)
    return not is_partial and reader_of(file) in (vivado.utilization, vivado.timing_summary)


def _grouped(files: list[Path]) -> dict[Path, list[Path]]:
    """By solution. A file beside a project's only solution, such as its log, belongs to that solution."""
    solutions = {
        file.parents[len(Path(place).parts)]
        for file in files
        for place in _PLACES
        if file.parent.match(place)
    }
    groups = defaultdict(list)
    for file in files:
        folder = file.parent.parent if file.parent.name == "logs" else file.parent
        around = [parent for parent in file.parents if parent in solutions]
        below = [] if around else [solution for solution in solutions if solution.is_relative_to(folder)]
        groups[around[0] if around else below[0] if len(below) == 1 else file.parent].append(file)
    return groups


def _top_reports(files: list[Path]) -> list[Path]:
    """Every module has a report. The top's is csynth.xml, or else the one that no other lists as a part."""
    best: dict[str, Path] = {}
    for file in sorted(files, key=lambda file: file.suffix.lower() != ".xml"):
        best.setdefault(file.stem[: -len("csynth")].removesuffix("_"), file)
    if summary := best.pop("", None):
        return [
            summary if summary.suffix.lower() == ".xml" else best.get(read_report(summary).top or "", summary)
        ]
    instantiated = set()
    for file in files:
        if file.suffix.lower() == ".rpt":
            instantiated.update(re.findall(r"^ {0,12}\|\w{1,999} {0,999}\|(\w+) *\|", read_text(file), re.M))
    return [file for module, file in best.items() if module not in instantiated] or list(best.values())


def _preference(report: VendorReport, top: str | None) -> tuple:
    kinds = ("csynth", "cosim", "export", "utilization", "timing", "log")
    state = f"{report.design_state} {report.path.name}".lower()
    # A failing `_cosim.rpt` without a name can lie beside the top's passing one.
    is_other_top = report.kind == "cosim" and (report.top != top, report.top is None)
    is_late = "physopt" in state or "placed" in state
    return kinds.index(report.kind), is_other_top, not is_late, report.path.suffix.lower() != ".xml"


def _design(path: Path, reports: list[VendorReport]) -> Design:
    top = next((report.top for report in reports if report.kind == "csynth"), None)
    chosen: dict[tuple, VendorReport] = {}
    for report in sorted(reports, key=lambda report: _preference(report, top)):
        chosen.setdefault((report.kind, report.origin or report.path), report)
    used = list(chosen.values())
    figures: list[VendorReport] = []
    for origin in ORIGINS:
        if same := [report for report in used if report.origin == origin]:
            figures.append(merge(*same))
    if len(figures) > 1 and (figures[0].origin, figures[1].origin) == ("csynth", "cosim"):
        figures[1] = replace(figures[1], clock_ns=figures[0].clock_ns, tool=figures[0].tool)
    checks: dict[str, Check] = {}
    logs = [check for report in used if report.kind == "log" for check in report.checks]
    for step in (*(report.checks for report in figures), logs):
        # A later step overrules an earlier one; within a step, a failure stands.
        for check in sorted(step, key=lambda check: check.state is State.FAILED):
            if check.state is not State.NOT_RUN or check.name not in checks:
                checks[check.name] = check
    from_hls = any(
        report.kind in ("csynth", "cosim", "export")
        or "HLS" in (report.tool or "")
        or report.top == "bd_0_wrapper"
        or report.path.name.lower() == "vivado_synth.rpt"
        for report in used
    )
    files = tuple(report.path for report in used)
    return Design(path, "hls" if from_hls else "rtl", tuple(figures), tuple(checks.values()), files)
