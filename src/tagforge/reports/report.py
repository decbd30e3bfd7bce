"""report.json: the record of a build folder's files, figures and checks."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tagforge.checks.budget import budget_check
from tagforge.errors import CheckError, InputError
from tagforge.results import DESIGNS, ORIGINS, Check, Result, State, require_figures
from tagforge.system.files import file_hash, read_limited
from tagforge.target import Target

FORMAT = 1
MOST_BYTES = 64 << 20
Report = dict[str, Any]
VIEWS = ("report.html", "junit.xml", "summary.md")
REPORT_FILES = ("report.json", *VIEWS)
SIMULATIONS = ("emulator", "hls_csim", "rtl_sim")
_SECTIONS = {"top": str, "inputs": list, "outputs": list, "checks": dict, "results": list, "target": dict}
_SECTIONS |= {"check_details": dict, "files": dict, "sources": dict, "notes": list}
DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


def load_report(folder: Path) -> Report:
    path = folder / "report.json"
    if not os.path.isfile(path):
        raise InputError(
            f"{folder}: is not a build folder (it has no report.json). "
            "Give the folder that `tagforge build` wrote."
        )
    try:
        report = json.loads(read_limited(path, MOST_BYTES, "Build again into a new folder."))
        if report["format"] != FORMAT:
            raise InputError(f"{path}: has format {report['format']!r}, not {FORMAT}. Update tagforge.")
        for section, kind in _SECTIONS.items():
            if not isinstance(report[section], kind):
                raise TypeError(section)
        if any(Path(name).is_absolute() or ".." in Path(name).parts for name in report["files"]):
            raise ValueError("it lists files outside the folder")
        report_target(report)
        report_results(report), report_checks(report)
        json.dumps(report, allow_nan=False)
    except (*DAMAGE, RecursionError) as error:
        raise InputError(
            f"{path}: is damaged or was not written by tagforge ({error}). Build again into a new folder."
        ) from error
    return report


def report_target(report: Report) -> Target:
    target = report["target"]
    numbers = [target["clock_mhz"], target["budget_ns"], target.get("ii", 1)]
    require_figures([*map(float, numbers), target.get("max_luts")])
    return Target(target["part"], **{name: value for name, value in target.items() if name != "part"})


def report_results(report: Report) -> list[Result]:
    return [Result.from_json(entry) for entry in report["results"]]


def report_checks(report: Report) -> list[Check]:
    details = report["check_details"]
    return [Check(name, State(state), details.get(name, "")) for name, state in report["checks"].items()]


def exit_status(report: Report) -> int:
    return int(State.FAILED in report["checks"].values())


def require_passed(report: Report, folder: Path) -> Report:
    failed = [
        f"{check.name}: {check.detail}" for check in report_checks(report) if check.state is State.FAILED
    ]
    if failed:
        raise CheckError("\n".join([f"{folder}: failed {len(failed)} of its checks.", *failed]))
    return report


def source_hashes(folder: Path, report: Report) -> dict[str, str | None]:
    """One hash for the model and one for each design's generated files, as they are now."""
    hashes = {"model": file_hash(folder / "model.json")}
    for design in DESIGNS:
        names = sorted(name for name in report["files"] if name.startswith(f"{design}/"))
        listing = "".join(f"{file_hash(folder / name)}  {name}\n" for name in names)
        hashes[design] = hashlib.sha256(listing.encode()).hexdigest() if names else None
    return hashes


def design_of_check(name: str) -> str | None:
    prefix = "hls" if name == "cosim" else name.partition("_")[0]
    return prefix if prefix in DESIGNS else None


def record(report: Report, results: Iterable[Result] = (), checks: Iterable[Check] = ()) -> None:
    """Replace the results of the same design and origin and the checks of the same name; judge the budget."""
    merged = {(result.design, result.origin): result for result in (*report_results(report), *results)}
    ranked = sorted(
        merged.values(), key=lambda result: (result.design != "rtl", ORIGINS.index(result.origin))
    )
    report["results"] = [result.to_json() for result in ranked]
    verdicts = [budget_check(design, ranked, report_target(report)) for design in reversed(DESIGNS)]
    for check in (*checks, *verdicts):
        report["checks"][check.name] = check.state.value
        report["check_details"][check.name] = check.detail


def forget_changed_designs(report: Report, sources: Mapping[str, str | None]) -> None:
    """Measurements and checks describe the files that they ran on, and no others."""
    changed = {name for name, digest in sources.items() if report["sources"].get(name) != digest}
    report["results"] = [
        entry
        for entry in report["results"]
        if entry["design"] not in changed or entry["origin"] == "estimate"
    ]
    for name in report["checks"]:
        if design_of_check(name) in changed or ("model" in changed and name in SIMULATIONS):
            report["checks"][name] = State.NOT_RUN.value
            report["check_details"][name] = "the files have changed since this check ran"
    report["sources"] = dict(sources)


def carry_over(previous: Report, report: Report) -> None:
    """Keep what the vendor tools measured, for each design that a new build has left the same."""
    same_target = all(previous["target"][key] == report["target"][key] for key in ("part", "clock_mhz"))
    same = [
        name for name in DESIGNS if same_target and previous["sources"].get(name) == report["sources"][name]
    ]
    measured = ORIGINS[ORIGINS.index("csynth") :]
    results = [old for old in report_results(previous) if old.design in same and old.origin in measured]
    open_checks = [
        check for check in report_checks(previous) if report["checks"].get(check.name, "not run") == "not run"
    ]
    record(
        report,
        results,
        [c for c in open_checks if design_of_check(c.name) in same and c.state is not State.NOT_RUN],
    )
