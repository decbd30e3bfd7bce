"""What a path says, in one form: a build, a vendor's project or report, or a saved comparison."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from tagforge.checks.latency import latency_check
from tagforge.errors import InputError
from tagforge.reports import report as report_file
from tagforge.results import Check, Result, State, Time
from tagforge.target import BUNCH_CROSSING_NS
from tagforge.tools.reports import Design, Findings, read_designs
from tagforge.tools.reports.reading import read_text

_RESULT, _FIGURES = TypeAdapter(Result), TypeAdapter(list[Time | None])
_VENDOR_DETAILS = (
    "top",
    "part",
    "stage",
    "uram",
    "wns_ns",
    "tns_ns",
    "whs_ns",
    "wpws_ns",
    "failing_endpoints",
    "endpoints",
)


@dataclass(frozen=True)
class Subject:
    """`results` are entries of the JSON output."""

    path: str
    top: str | None
    auc: float | None
    results: tuple[dict[str, Any], ...]
    checks: tuple[Check, ...]
    files: tuple[str, ...] = ()


def read_subjects(path: Path, budget_ns: float | None) -> list[Subject]:
    if path.suffix.lower() == ".json" and not path.is_dir():
        is_in_build = path.name == "report.json" and _is_build(path.parent)
        return [_build(path.parent, budget_ns)] if is_in_build else _saved(path, budget_ns)
    if _is_build(path):
        return [_build(path, budget_ns)]
    builds = sorted(file.parent for file in path.glob("[!.]*/report.json") if _is_build(file.parent))
    designs = read_designs(path, skipped=builds)
    if not builds and not designs:
        raise InputError(
            f"{path}: holds no tagforge build, and no report or log of Vivado HLS, Vitis HLS or Vivado. "
            "Run the synthesis first, or give another folder."
        )
    return [*(_build(build, budget_ns) for build in builds), *(_vendor(d, budget_ns) for d in designs)]


def _is_build(folder: Path) -> bool:
    return (folder / "report.json").is_file() and (folder / "model.json").is_file()


def _build(folder: Path, budget_ns: float | None) -> Subject:
    report = report_file.load_report(folder)
    report.forget_changed_designs(report_file.source_hashes(folder, report))
    if budget_ns is not None:
        report.target = replace(report.target, budget_ns=budget_ns)
    report.record()
    return _from_document(report.to_json(), str(folder))


def _saved(path: Path, budget_ns: float | None) -> list[Subject]:
    """A copy of a build's report.json, or the output of `report --json`."""
    try:
        document = json.loads(read_text(path))
        if document["format"] != report_file.FORMAT:
            raise InputError(f"{path}: has format {document['format']!r:.20}. Update tagforge.")
        if "designs" in document:
            results: dict[str, list] = {design["path"]: [] for design in document["designs"]}
            for entry in document["results"]:
                results[entry["path"]].append(entry)
            subjects = [
                _from_document({**d, "results": results[d["path"]], "accuracy": d}, str(d["path"]))
                for d in document["designs"]
            ]
        else:
            subjects = [_from_document(document, str(path))]
        if not subjects:
            raise ValueError("it lists no design")
    except report_file.DAMAGE as error:
        raise InputError(
            f"{path}: is not a tagforge report ({report_file.damage(error)}). "
            "Give a build's report.json, or the output of `tagforge report --json`."
        ) from error
    return [_with_budget(subject, budget_ns) for subject in subjects]


def _from_document(document: dict[str, Any], path: str) -> Subject:
    auc, top = (document.get("accuracy") or {}).get("auc"), document.get("top")
    auc, *_ = _FIGURES.validate_python([auc, *(entry.get("uram") for entry in document["results"])])
    results = [entry | _entry(_RESULT.validate_python(entry)) for entry in document["results"]]
    details = document.get("check_details", {})
    checks = [
        Check(name, State(state), str(details.get(name, ""))) for name, state in document["checks"].items()
    ]
    return Subject(path, top and str(top), auc, tuple(results), tuple(checks))


def _vendor(design: Design, budget_ns: float | None) -> Subject:
    top = next((findings.top for findings in design.figures if findings.top), None)
    results = tuple(_vendor_entry(findings, design.kind) for findings in design.figures)
    files = tuple(map(str, design.files))
    return _with_budget(Subject(str(design.path), top, None, results, design.checks, files), budget_ns)


def _vendor_entry(findings: Findings, design: str) -> dict[str, Any]:
    latency, interval = findings.latency, findings.interval
    return {
        **_entry(findings.result(design)),
        "latency_text": latency and latency.text,
        "latency_min_cycles": latency and latency.least,
        "ii_text": interval and interval.text,
        "ii_min": interval and interval.least,
        **{name: getattr(findings, name) for name in _VENDOR_DETAILS},
    }


def _entry(result: Result) -> dict[str, Any]:
    crossings = None if result.latency_ns is None else round(result.latency_ns / BUNCH_CROSSING_NS, 2)
    return asdict(result) | {"latency_bx": crossings}


def _with_budget(subject: Subject, budget_ns: float | None) -> Subject:
    if budget_ns is None:
        return subject
    checks = {check.name: check for check in subject.checks}
    misses_timing = "timing" in checks and checks["timing"].state is State.FAILED
    designs: Sequence[str] = sorted({entry["design"] for entry in subject.results}) or ["hls"]
    for design in designs:
        entries = [entry for entry in subject.results if entry["design"] == design]
        is_unbounded = any(e["origin"] == "csynth" and e["latency_cycles"] is None for e in entries)
        verdict = latency_check(
            design, map(_RESULT.validate_python, entries), budget_ns, is_unbounded, misses_timing
        )
        checks[verdict.name] = verdict
    return replace(subject, checks=tuple(checks.values()))
