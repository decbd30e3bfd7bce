"""Writes the firmware of an integer model, and begins its report."""

from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tagforge.backends.cmssw import cmssw_project
from tagforge.backends.fusesoc import fusesoc_project
from tagforge.backends.hls import hls_project
from tagforge.backends.project import Project
from tagforge.backends.top import Top, TopPort
from tagforge.backends.verilog import verilog_project
from tagforge.backends.vhdl import vhdl_project
from tagforge.checks.budget import budget_flags, nearest_budget
from tagforge.checks.golden import GoldenVectors, save_jets
from tagforge.checks.twin import compiled_twin, timed
from tagforge.compiler.cost import Cost, core_cost
from tagforge.compiler.device import DEFAULT_DEVICE, device_for
from tagforge.flow.build import size
from tagforge.ir import ops, storage
from tagforge.ir.model import Model
from tagforge.ir.ops import Words
from tagforge.reports.hardware import Port
from tagforge.reports.report import Report
from tagforge.results import Check, State
from tagforge.system.files import file_hashes
from tagforge.target import Target
from tagforge.tools.csim import too_big_to_simulate

# What each check says until it has run.
_CHECKS = {
    "emulator": "",
    "hls_csim": "",
    "rtl_sim": "",
    "proof": "",
    "cmssw": "",
    "tcl": "",
    "files": "",
    "float_agreement": "needs a float model",
    "port_range": "needs a float model and a table",
    "rtl_budget": "",
    "hls_budget": "",
    "cosim": "needs Vitis: tagforge synth --through cosim",
}
_LIBRARIES = {"conifer": ops.Forest, "hls4ml": ops.Dense}


def new_report(model: Model, target: Target, hls_form: str, **sections: Any) -> Report:
    """What follows from the model alone, before any check has run."""
    top = Top.of(model)
    libraries = [name for name, kind in _LIBRARIES.items() if any(isinstance(n, kind) for n in model.nodes)]
    report = Report(
        top=top.name,
        name=model.name,
        inputs=list(map(_port, top.inputs, model.features)),
        outputs=list(map(_port, top.outputs, (output.name for output in model.outputs))),
        tagforge=version("tagforge"),
        target=target,
        hls_form=hls_form,
        hls_libraries=libraries if hls_form == "library" else [],
        jet_definition=dict(model.jet_definition),
        checks={},
        results=[],
        files={},
        sources={},
        **sections,
    )
    report.record(checks=[Check(name, State.NOT_RUN, detail) for name, detail in _CHECKS.items()])
    return report


def _port(port: TopPort, column: str) -> Port:
    name, kind = port.name, port.type
    return Port(name=name, signed=kind.signed, bits=kind.bits, frac=kind.frac, column=column, type=str(kind))


def write_firmware(folder: Path, model: Model, jets: Words | None, report: Report) -> GoldenVectors | None:
    """Write the model and its designs for the report's target, and return their vectors.

    `jets` are real jets' port words. A model that is too large gets no designs, and fails the check `size`.
    """
    target = report.target
    Project({"model.json": storage.dumps(model)}).write(folder)
    cost = core_cost(model, target) if size.suits_a_twin(model, target) else None
    golden = None
    if fault := _size_fault(model, cost, report):
        remedy = "With a labelled table, --max-luts compresses it. `tagforge predict` works on this folder"
        failure = Check.of("size", False, f"{fault}, so no firmware was written. {remedy}.")
        report.record(checks=[failure])
        if cost:
            unwritten = timed(compiled_twin(model, target), cost.latency_cycles, target)
            report.record([replace(unwritten, origin="estimate")])
    else:
        golden = _write_designs(folder, model, jets, cost, report)
    if cost and report.results:
        report.lut_by_part = cost.lut_by_part
        _name_nearest_budget(report, model, cost)
    report.files = file_hashes(folder)
    return golden


def _write_designs(
    folder: Path, model: Model, jets: Words | None, cost: Cost | None, report: Report
) -> GoldenVectors:
    golden = GoldenVectors.of(model, save_jets(folder, jets))
    hls_project(model, report.target, golden.vectors.words, golden.expected, report.hls_form, cost).write(
        folder
    )
    cmssw_project(model).write(folder)
    _write_twin(folder, model, cost, report)
    return golden


def _write_twin(folder: Path, model: Model, cost: Cost | None, report: Report) -> None:
    target = report.target
    if cost is None:
        cause = _too_large_for_twin(model, target)
        report.record(checks=[Check(name, State.NOT_RUN, cause) for name in ("rtl_sim", "proof")])
        report.notes.append(
            f"There is no Verilog twin, as {cause}. Latency and size are unknown until "
            "`tagforge synth` measures the HLS core. With a table, --max-luts compresses the network."
        )
        return
    verilog_project(model, target).write(folder)
    vhdl_project(model, target, cost.latency_cycles).write(folder)
    fusesoc_project(model, target).write(folder)
    report.record([compiled_twin(model, target)])
    if device_for(target.part) is None:
        report.notes.append(
            f"tagforge has no timing for {target.part}, and writes no netlist/ for it. The Verilog is "
            f"pipelined as for {DEFAULT_DEVICE.family} {DEFAULT_DEVICE.speed_grade}, so it may miss the "
            "clock. If this is an AMD part, give its full name with the speed grade."
        )


def _size_fault(model: Model, cost: Cost | None, report: Report) -> str | None:
    target = report.target
    if size.fits_no_core(model, target):
        terms, luts = size.count_terms(model), size.least_luts(model, target, with_dsps=True)
        return f"the model's {terms:,} leaves and weights need over {_beyond_the_part(luts, target)}"
    if fault := too_big_to_simulate(model, report.hls_form):
        return fault
    if cost is None and target.max_luts:
        return f"{_too_large_for_twin(model, target)}, and only the twin can confirm --max-luts"
    if cost and cost.lut > target.most_resources.lut:
        return f"the core needs {_beyond_the_part(cost.lut, target)}"
    return None


def _too_large_for_twin(model: Model, target: Target) -> str:
    return f"without DSPs the network needs over {_beyond_the_part(size.least_luts(model, target), target)}"


def _beyond_the_part(luts: int, target: Target) -> str:
    part = "the part" if target.capacity else "the largest part that tagforge knows"
    return f"{luts:,} LUTs and {part} has {target.most_resources.lut:,}"


def _name_nearest_budget(report: Report, model: Model, cost: Cost) -> None:
    target, twin = report.target, report.results[0]
    nearest = nearest_budget(cost.latency_cycles, twin.lut, twin.slowest_path_ns, target)
    if "clock_mhz" in nearest:
        # A slower clock needs fewer registers.
        slower = replace(target, clock_mhz=nearest["clock_mhz"])
        cost = core_cost(model, slower)
        nearest = {"clock_mhz": nearest["clock_mhz"]}
        nearest |= nearest_budget(cost.latency_cycles, cost.lut, cost.slowest_path_ns, slower)
    if nearest:
        report.nearest_budget = nearest
        report.notes.append(f"The nearest possible budget is {budget_flags(nearest)} ({twin.origin}).")
