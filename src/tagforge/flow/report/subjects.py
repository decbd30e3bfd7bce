"""What a path says, in one form: a build, a vendor's project or report, or a saved comparison."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tagforge.checks.budget import latency_check, unmeasured
from tagforge.errors import InputError
from tagforge.reports.hardware import Port
from tagforge.reports.report import DAMAGE, FORMAT, Report, damage
from tagforge.results import Check, Result, State, Time
from tagforge.target import BUNCH_CROSSING_NS
from tagforge.tools.reports import Design, VendorReport, read_designs
from tagforge.tools.reports.reading import read_text

_SLACKS = ("wns_ns", "tns_ns", "whs_ns", "wpws_ns")
_VENDOR_DETAILS = ("top", "part", "uram", *_SLACKS, "failing_endpoints", "endpoints")
_RESULT, _FIGURES = TypeAdapter(Result), TypeAdapter(list[Time | None])


@dataclass(frozen=True)
class Subject:
    """`results` are entries of the JSON output. Only a build's ports are known."""

    path: str
    top: str | None
    auc: float | None
    results: tuple[dict[str, Any], ...]
    checks: tuple[Check, ...]
    files: tuple[str, ...] = ()
    inputs: list[Port] | None = None
    outputs: list[Port] | None = None

    def with_checks(self, checks: list[Check]) -> "Subject":
        return replace(self, checks=tuple({check.name: check for check in (*self.checks, *checks)}.values()))


def read_subjects(path: Path, budget_ns: float | None, load: Callable[[Path], Report]) -> list[Subject]:
    if path.suffix.lower() == ".json" and not path.is_dir():
        # A report.json without any design beside it is a saved copy.
        if path.name != "report.json" or not any((path.parent / name).is_dir() for name in ("hls", "rtl")):
            return _saved(path, budget_ns)
        path = path.parent
    if _is_build(path):
        return [_build(path, load(path), budget_ns)]
    builds = sorted(file.parent for file in path.glob("[!.]*/report.json") if _is_build(file.parent))
    designs = read_designs(path, skipped=builds)
    if not builds and not designs:
        raise InputError(
            f"{path}: holds no tagforge build, and no report or log of Vivado HLS, Vitis HLS or Vivado. "
            "Run the synthesis first, or give another folder."
        )
    subjects = [_build(build, load(build), budget_ns) for build in builds]
    return subjects + [_vendor(design, budget_ns) for design in designs]


def _is_build(folder: Path) -> bool:
    """Also one that has lost some of its files."""
    others = ("model.json", "tcl/settings.tcl", "hls/vectors.txt")
    return (folder / "report.json").is_file() and any((folder / name).is_file() for name in others)


def _build(path: Path, report: Report, budget_ns: float | None) -> Subject:
    if budget_ns is not None:
        report.target = replace(report.target, budget_ns=budget_ns)
        report.given_budget.append("budget_ns")
    report.record()
    results, checks = tuple(map(_entry, report.results)), tuple(report.all_checks)
    return Subject(
        str(path), report.top, report.accuracy.auc, results, checks, (), report.inputs, report.outputs
    )


def _saved(path: Path, budget_ns: float | None) -> list[Subject]:
    """A copy of a build's report.json, or the output of `report --json`."""
    try:
        document = json.loads(read_text(path))
        if document["format"] != FORMAT:
            raise InputError(f"{path}: has format {document['format']!r:.20}. Update tagforge.")
        if "designs" not in document:
            return [_build(path, Report.model_validate(document), budget_ns)]
        results: dict[str, list] = {design["path"]: [] for design in document["designs"]}
        for entry in document["results"]:
            results[entry["path"]].append(entry)
        if not results:
            raise ValueError("it lists no design")
        subjects = [_saved_design(design, results[design["path"]]) for design in document["designs"]]
    except DAMAGE as error:
        raise InputError(
            f"{path}: is not a tagforge report ({damage(error)}). "
            "Give a build's report.json, or the output of `tagforge report --json`."
        ) from error
    return [_with_budget(subject, budget_ns) for subject in subjects]


def _saved_design(design: dict[str, Any], entries: list[dict[str, Any]]) -> Subject:
    auc, *_ = _FIGURES.validate_python([design.get("auc"), *(entry.get("uram") for entry in entries)])
    entries = [entry for entry in entries if (entry["design"], entry["origin"]) != ("hls", "estimate")]
    results = tuple(entry | _entry(_RESULT.validate_python(entry)) for entry in entries)
    details, top = design.get("check_details", {}), design.get("top")
    checks = tuple(
        Check(name, State(state), str(details.get(name, ""))) for name, state in design["checks"].items()
    )
    ports = (
        design.get(side) and list(map(Port.model_validate, design[side])) for side in ("inputs", "outputs")
    )
    return Subject(str(design["path"]), top and str(top), auc, results, checks, (), *ports)


def _vendor(design: Design, budget_ns: float | None) -> Subject:
    top = next((report.top for report in design.figures if report.top), None)
    results = tuple(_vendor_entry(report, design.kind) for report in design.figures)
    files = tuple(map(str, design.files))
    return _with_budget(Subject(str(design.path), top, None, results, design.checks, files), budget_ns)


def _vendor_entry(report: VendorReport, design: str) -> dict[str, Any]:
    latency, interval = report.latency, report.interval
    return {
        **_entry(report.result(design)),
        "latency_text": latency and latency.text,
        "latency_min_cycles": latency and latency.least,
        "ii_text": interval and interval.text,
        "ii_min": interval and interval.least,
        "stage": report.design_state,
        **{name: getattr(report, name) for name in _VENDOR_DETAILS},
    }


def _entry(result: Result) -> dict[str, Any]:
    crossings = None if result.latency_ns is None else round(result.latency_ns / BUNCH_CROSSING_NS, 2)
    return asdict(result) | {"latency_bx": crossings}


def _with_budget(subject: Subject, budget_ns: float | None) -> Subject:
    """Only the latency can be judged here, so a budget that has failed, perhaps on LUTs, stays failed."""
    if budget_ns is None:
        return subject
    failed = {check.name for check in subject.checks if check.state is State.FAILED}
    verdicts = []
    for design in sorted({entry["design"] for entry in subject.results}) or ["hls"]:
        results = [_RESULT.validate_python(entry) for entry in subject.results if entry["design"] == design]
        verdicts.append(latency_check(design, results, budget_ns, "timing" in failed))
    if all(verdict.state is State.NOT_RUN for verdict in verdicts):
        verdicts[0] = unmeasured(verdicts[0], "--budget-ns")
    return subject.with_checks([verdict for verdict in verdicts if verdict.name not in failed])
