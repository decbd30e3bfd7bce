"""Fills a new build folder: the model, both designs, and the report of their checks."""

import math
from dataclasses import replace
from pathlib import Path

import numpy as np

from tagforge.backends.cmssw import cmssw_project
from tagforge.backends.hls import hls_project
from tagforge.backends.project import Project
from tagforge.backends.verilog import verilog_project
from tagforge.checks.bench import JET_WORDS, Bench, estimated
from tagforge.checks.budget import best_figure, budget_flags, nearest_budget
from tagforge.checks.twin import MOST_LUTS_TO_MAP, fit_twin
from tagforge.checks.vectors import MOST_JETS
from tagforge.flow.build.core import Core, make_core
from tagforge.flow.build.describe import describe
from tagforge.flow.build.problem import Problem
from tagforge.flow.build.size import MOST_ADDED_BITS, MOST_TERMS, count_added_bits, count_terms
from tagforge.ir import storage
from tagforge.ir.model import Model
from tagforge.ir.ops import Words
from tagforge.options import Options
from tagforge.reports.float_file import save_float_tagger
from tagforge.reports.hardware import VectorCounts
from tagforge.reports.report import Report, source_hashes
from tagforge.results import DESIGNS, Check, State
from tagforge.system.files import file_hashes
from tagforge.system.workers import wait_for, workers
from tagforge.target import Target
from tagforge.tools.csim import require_compiler, too_big_to_simulate

_ROWS_FOR_A_REFUSAL = 4000


def assemble(stage: Path, problem: Problem, options: Options) -> Report:
    # Before the minutes of compression, not after.
    require_compiler()
    core = make_core(problem, options)
    Project({"model.json": storage.dumps(core.model)}).write(stage)
    save_float_tagger(problem.tagger, stage)
    if count_terms(core.model) > MOST_TERMS:
        problem = _with_few_test_rows(problem)
    report = describe(core, problem, options)
    if fault := _size_fault(core, options):
        remedy = "With a labelled table, --max-luts compresses it. `tagforge predict` works on this folder"
        results = [estimated(design, core.cost, options.target) for design in DESIGNS] if core.cost else []
        report.record(results, [Check.of("size", False, f"{fault}, so no firmware was written. {remedy}.")])
    elif core.cost is None:
        _write_and_check_hls(stage, core.model, problem, options, report)
    else:
        _write_and_check(stage, core, problem, options, report)
    if report.checks["rtl_budget"] == State.FAILED or (fault and core.cost):
        _name_nearest_budget(report, options.target)
    report.files = file_hashes(stage)
    report.sources = source_hashes(stage, report)
    return report


def _with_few_test_rows(problem: Problem) -> Problem:
    """A model too large to build is also slow to evaluate, and its refusal should not wait for that."""
    test = problem.test
    if test is None or len(test) <= _ROWS_FOR_A_REFUSAL:
        return problem
    rows = np.random.default_rng(0).choice(len(test), _ROWS_FOR_A_REFUSAL, replace=False)
    if test.labels is not None:
        weighted = np.flatnonzero(test.weights > 0)
        rows = np.union1d(rows, weighted[np.unique(test.labels[weighted], return_index=True)[1]])
    note = f"The figures are from a sample of {len(rows):,} of the {len(test):,} test rows."
    return replace(problem, test=test.rows(rows), notes=(*problem.notes, note))


def _size_fault(core: Core, options: Options) -> str | None:
    if count_terms(core.model) > MOST_TERMS:
        return f"the model has {count_terms(core.model):,} leaves and weights and the limit is {MOST_TERMS:,}"
    target = options.target
    if core.cost is None:
        if target.max_luts:
            return f"{_too_large_for_twin(core.model)}, and only the twin can confirm --max-luts"
        return too_big_to_simulate(core.model, options.hls)
    most_luts = target.max_luts or (target.capacity.lut if target.capacity else math.inf)
    beyond = core.cost.lut > most_luts or core.cost.latency_cycles > target.budget_cycles
    if beyond and core.cost.lut > MOST_LUTS_TO_MAP:
        return f"an estimated {core.cost.lut:,} LUTs and {core.cost.latency_cycles} cycles exceed the budget"
    return too_big_to_simulate(core.model, options.hls)


def _too_large_for_twin(model: Model) -> str:
    return f"the network adds up {count_added_bits(model):,} bits and the twin's limit is {MOST_ADDED_BITS:,}"


def _saved_jets(stage: Path, model: Model, problem: Problem) -> Words | None:
    if problem.test is None:
        return None
    jets = model.to_words(problem.test.values[:: -(-len(problem.test) // MOST_JETS)])
    np.save(stage / JET_WORDS, jets)
    return jets


def _write_cpp(stage: Path, bench: Bench, options: Options) -> None:
    hls_project(bench.model, options.target, bench.vectors.words, bench.expected, options.hls).write(stage)
    cmssw_project(bench.model).write(stage)


def _write_and_check_hls(
    stage: Path, model: Model, problem: Problem, options: Options, report: Report
) -> None:
    bench = Bench.of(model, _saved_jets(stage, model, problem))
    _write_cpp(stage, bench, options)
    no_twin = Check("rtl_sim", State.NOT_RUN, _too_large_for_twin(model))
    report.vectors = VectorCounts.model_validate(bench.to_json())
    report.notes.append(
        f"There is no Verilog twin, as {no_twin.detail}. Latency and size are unknown until "
        "`tagforge synth` measures the HLS core. With a labelled table, --max-luts compresses the network."
    )
    report.record(checks=[bench.emulator_check(), bench.hls_check(stage), no_twin])


def _write_and_check(stage: Path, core: Core, problem: Problem, options: Options, report: Report) -> None:
    model, target = core.model, options.target
    assert core.cost is not None
    jets = _saved_jets(stage, model, problem)
    verilog = core.twin.project if core.twin else verilog_project(model, target)
    verilog.write(stage)
    with workers(3) as pool:
        should_map = core.twin is None and core.cost.lut <= MOST_LUTS_TO_MAP
        mapping = pool.submit(fit_twin, model, target) if should_map else None
        bench = Bench.of(model, jets)
        simulating = pool.submit(bench.rtl_check, stage, target.ii)
        _write_cpp(stage, bench, options)
        compiling = pool.submit(bench.hls_check, stage)
        emulator_check = bench.emulator_check()
        wait_for("Simulating and mapping", [job for job in (mapping, simulating, compiling) if job])
    twin = mapping.result() if mapping else core.twin
    rtl_check, cycles = simulating.result()
    if twin and twin.project != verilog:
        twin.project.write(stage)
        rtl_check, cycles = bench.rtl_check(stage, target.ii)
    result = twin.mapped if twin else estimated("rtl", core.cost, target)
    if twin is None:
        report.notes.append(
            "Yosys needs many minutes for a core this large. `tagforge synth --tool yosys` runs it."
        )
    cost = twin.cost if twin else core.cost
    report.vectors, report.lut_by_part = VectorCounts.model_validate(bench.to_json()), cost.lut_by_part
    timed = replace(
        result, latency_cycles=cycles, clock_ns=target.clock_ns, latency_ns=None, ii=cycles and target.ii
    )
    report.record([timed, estimated("hls", cost, target)], [emulator_check, compiling.result(), rtl_check])


def _name_nearest_budget(report: Report, target: Target) -> None:
    cycles, luts, path_ns = (
        best_figure(report.results, "rtl", figure)[0]
        for figure in ("latency_cycles", "lut", "slowest_path_ns")
    )
    if nearest := nearest_budget(cycles, luts, path_ns, target):
        report.nearest_budget = nearest
        origin = best_figure(report.results, "rtl", "lut")[1]
        report.notes.append(f"The nearest possible budget is {budget_flags(nearest)} ({origin}).")
