"""Runs a build's checks again, on its files as they are now."""

import hashlib
import os
from dataclasses import replace
from pathlib import Path

import numpy as np

from tagforge.checks.bench import JET_WORDS, Bench, estimated
from tagforge.checks.twin import MOST_LUTS_TO_MAP, map_twin
from tagforge.compiler.cost import estimate
from tagforge.errors import CheckError, InputError
from tagforge.ir import storage
from tagforge.ir.model import Model, word_limits
from tagforge.ir.ops import Words
from tagforge.reports.folder import edited_files
from tagforge.reports.hardware import VectorCounts
from tagforge.reports.report import Document, Report, load_report, source_hashes
from tagforge.reports.saving import update_report
from tagforge.results import Check, Result
from tagforge.system.workers import wait_for, workers
from tagforge.target import Target
from tagforge.tools.yosys import TIMEOUT_S


def verify(folder: str | os.PathLike, *, check: bool = True) -> Document:
    """Simulate both designs against the model, map the Verilog, and return the updated report.

    With `check`, a failed check raises CheckError once the report is written.
    """
    report = _recheck(Path(folder), twin_only=False)
    if check:
        report.require_passed(Path(folder))
    return report.to_json()


def measure_twin(folder: Path, timeout_s: float = TIMEOUT_S) -> Report:
    """Simulate and map the Verilog, however large it is."""
    return _recheck(folder, twin_only=True, timeout_s=timeout_s)


def _recheck(folder: Path, twin_only: bool, timeout_s: float = TIMEOUT_S) -> Report:
    report = load_report(folder)
    if report.sources.get("hls") is None:
        return report
    target, sources = report.target, source_hashes(folder, report)
    model = storage.load(folder / "model.json")
    if report.sources.get("rtl") is None:
        if twin_only:
            raise InputError(f"{folder}: has no Verilog twin to map. Choose an HLS tool with --tool.")
        bench = Bench.of(model, jet_words(folder, model))
        checks = [_emulator_check(bench, report), bench.hls_check(folder)]
        return update_report(folder, [], checks, _sections(folder, bench, report), sources)
    cost = estimate(model, target.clock_ns, target.ii, target.budget_cycles)
    with workers(3) as pool:
        should_map = twin_only or cost.lut <= MOST_LUTS_TO_MAP
        mapping = pool.submit(_mapped, folder, model, target, timeout_s) if should_map else None
        bench = Bench.of(model, jet_words(folder, model))
        simulating = pool.submit(bench.rtl_check, folder, target.ii)
        compiling = None if twin_only else pool.submit(bench.hls_check, folder)
        checks = [_emulator_check(bench, report)]
        wait_for("Simulating and mapping", [job for job in (mapping, simulating, compiling) if job])
    rtl_check, cycles = simulating.result()
    twin = mapping.result() if mapping else estimated("rtl", cost, target)
    if isinstance(twin, CheckError):
        rtl_check, twin = Check.of("rtl_sim", False, str(twin)), Result("rtl", "yosys")
    checks += [rtl_check, *([compiling.result()] if compiling else [])]
    timed = replace(
        twin, latency_cycles=cycles, clock_ns=target.clock_ns, latency_ns=None, ii=cycles and target.ii
    )
    return update_report(folder, [timed], checks, _sections(folder, bench, report), sources)


def _sections(folder: Path, bench: Bench, report: Report) -> dict[str, object]:
    return {
        "vectors": VectorCounts.model_validate(bench.to_json()),
        "edited_files": edited_files(folder, report),
    }


def _emulator_check(bench: Bench, report: Report) -> Check:
    # Of the model as loaded, so that a change of white space does not count.
    if hashlib.sha256(storage.dumps(bench.model).encode()).hexdigest() == report.files.get("model.json"):
        return bench.emulator_check()
    return Check.of(
        "emulator", False, "model.json is not the model that was built and compared with the float one"
    )


def _mapped(folder: Path, model: Model, target: Target, timeout_s: float) -> Result | CheckError:
    try:
        return map_twin(folder, model, target, timeout_s)
    except CheckError as error:
        return error


def jet_words(folder: Path, model: Model) -> Words | None:
    path = folder / JET_WORDS
    if not path.exists():
        return None
    low, high = word_limits(model.inputs)
    try:
        words = np.load(path, mmap_mode="r", allow_pickle=False)
        if (
            words.dtype == np.int64
            and words.shape[1:] == low.shape
            and ((low <= words) & (words <= high)).all()
        ):
            return np.array(words)
    except (OSError, ValueError, EOFError, AttributeError):
        pass
    raise InputError(f"{path}: does not hold words for the ports in model.json. Restore both, or remove it.")
