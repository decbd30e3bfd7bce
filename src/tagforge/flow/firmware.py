"""The hardware half of a build."""

from importlib.metadata import version
from typing import Any

from tagforge.backends.names import interface
from tagforge.ir import ops
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Model
from tagforge.reports.hardware import Port
from tagforge.reports.report import Report
from tagforge.results import Check, State
from tagforge.target import Target

# What each check says until it has run.
_CHECKS = {
    "emulator": "",
    "hls_csim": "",
    "rtl_sim": "",
    "float_agreement": "needs a float model",
    "port_range": "needs a float model and a table",
    "rtl_budget": "",
    "hls_budget": "",
    "cosim": "needs Vitis: tagforge synth --through cosim",
}
_LIBRARIES = {"conifer": ops.Forest, "hls4ml": ops.Dense}


def new_report(model: Model, target: Target, hls_form: str, **sections: Any) -> Report:
    """What follows from the model alone, before any check has run."""
    names = interface(model)
    inputs = zip(names.inputs, model.inputs, strict=True)
    outputs = zip(names.outputs, model.outputs, strict=True)
    libraries = [name for name, kind in _LIBRARIES.items() if any(isinstance(n, kind) for n in model.nodes)]
    report = Report(
        top=names.top,
        name=model.name,
        inputs=[_port(name, given.name, given.type) for name, given in inputs],
        outputs=[_port(name, output.name, model.output_type(output)) for name, output in outputs],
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


def _port(name: str, column: str, kind: FixedType) -> Port:
    return Port(name=name, signed=kind.signed, bits=kind.bits, frac=kind.frac, column=column, type=str(kind))
