"""Checks the firmware in a folder, as its files are now. A build ends with this, and `verify` repeats it."""

import hashlib
from pathlib import Path

from tagforge.checks.blackbox import blackbox_check
from tagforge.checks.cmssw import cmssw_check
from tagforge.checks.golden import GoldenVectors, load_jets
from tagforge.checks.proof import proof_check
from tagforge.checks.scripts import tcl_check
from tagforge.checks.twin import map_twin, measure_twin, timed
from tagforge.errors import CheckError
from tagforge.ir import storage
from tagforge.ir.model import Model
from tagforge.reports.folder import Hashes
from tagforge.reports.freshness import design_files, first_few, mark_checked
from tagforge.reports.hardware import Coverage, VectorCounts
from tagforge.reports.report import Report
from tagforge.results import Check, Result, State
from tagforge.system.threads import thread_pool, wait_for

# Edits to these are judged by the checks, or shown by the run of `synth` or `make` that reads them.
_EDITABLE = ("model.json", "Makefile", ".v", ".h", ".cpp", ".tcl", ".xdc", "vectors.txt", "LICENSE")


def check_firmware(folder: Path, report: Report, golden: GoldenVectors | None = None) -> None:
    """Record the checks and figures in the report. `golden` saves making the vectors again."""
    files = design_files(folder, report)
    if "size" not in report.checks:
        _check_designs(folder, report, golden)
        report.record(checks=[_files_check(folder, files, report)])
    mark_checked(report, files)


def _check_designs(folder: Path, report: Report, golden: GoldenVectors | None) -> None:
    if golden is None:
        model = storage.load(folder / "model.json")
        golden = GoldenVectors.of(model, load_jets(folder, model))
    model, target, has_twin = golden.model, report.target, f"rtl/{report.top}.v" in report.files
    coverage = {
        kind: Coverage(reached=hit, of=aimed) for kind, (hit, aimed) in golden.vectors.coverage.items()
    }
    report.vectors = VectorCounts(count=len(golden.expected), kinds=golden.vectors.counts, coverage=coverage)
    with thread_pool(3) as pool:
        simulating = [pool.submit(golden.rtl_check, folder, target.ii)] if has_twin else []
        compiling = [pool.submit(golden.hls_check, folder), pool.submit(cmssw_check, folder, model)]
        checks = [_emulator_check(golden, report), tcl_check(folder, report.top, target)]
        if report.hls_form == "blackbox":
            checks.append(blackbox_check(folder, model))
        if has_twin:
            checks.append(proof_check(folder, model, target.ii, report.files))
        wait_for("Checking the firmware", [*simulating, *compiling])
    report.record(checks=[*checks, *(job.result() for job in compiling)])
    for check, cycles in (job.result() for job in simulating):
        report.record(checks=[check])
        if cycles is not None and (twin := _count_twin(folder, report, model)):
            report.record([timed(twin, cycles, target)])


def _count_twin(folder: Path, report: Report, model: Model) -> Result | None:
    """The compiler's counts are in the report for as long as the files are those that it wrote."""
    known = {result.origin: result for result in report.results if result.design == "rtl"}
    has_netlist = f"netlist/{report.top}.v" in report.files
    if "netlist" in known or "estimate" in known:
        return known.get("netlist", Result("rtl", "simulation"))
    if report.checks["proof"] is State.FAILED:
        return None
    try:
        return (measure_twin if has_netlist else map_twin)(folder, model, report.target)
    except CheckError as error:
        report.record(checks=[Check.of("rtl_sim", False, str(error))])
        return None


def _emulator_check(golden: GoldenVectors, report: Report) -> Check:
    # Of the model as loaded, so that a change of white space does not count.
    if storage.model_hash(golden.model) == report.files.get("model.json"):
        return golden.emulator_check()
    cause = "model.json is not the model that was built and compared with the float one"
    return Check.of("emulator", False, cause)


def _files_check(folder: Path, files: Hashes, report: Report) -> Check:
    edited = [name for name, now in files.items() if now != report.files.get(name)]
    if missing := [name for name in edited if files[name] is None]:
        return Check.of("files", False, f"missing: {first_few(missing)}. Build again")
    if unread := [
        name for name in edited if not (name.endswith(_EDITABLE) or _is_crlf(folder, name, report))
    ]:
        return Check.of("files", False, f"no check can judge the edits to {first_few(unread)}. Build again")
    return Check.of("files", True, f"edited since the build: {first_few(edited)}" if edited else "as built")


def _is_crlf(folder: Path, name: str, report: Report) -> bool:
    """Whether only its line ends have changed, as in a checkout by Git on Windows."""
    content = (folder / name).read_bytes().replace(b"\r\n", b"\n")
    return hashlib.sha256(content).hexdigest() == report.files[name]
