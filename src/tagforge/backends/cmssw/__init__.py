"""What CMSSW needs to emulate a core: an hls4mlEmulator library, and a forest for conifer.h."""

import json
from collections.abc import Sequence

from tagforge.backends.cmssw.forest import conifer_forest
from tagforge.backends.hls.spelling import fixed_type
from tagforge.backends.project import Project
from tagforge.backends.rendering import render
from tagforge.backends.top import Top, TopPort
from tagforge.ir.fixed import common_type
from tagforge.ir.model import Model


def cmssw_project(model: Model) -> Project:
    top = Top.of(model)
    types = {"input_t": holding_type(top.inputs), "result_t": holding_type(top.outputs)}
    emulator = render("cmssw/emulator.cpp", top=top, version=top.model_hash[:12], **types)
    files = {"cmssw/Makefile": render("cmssw/Makefile", top=top), f"cmssw/{top.name}_emulator.cpp": emulator}
    if forest := conifer_forest(model):
        files[f"cmssw/{top.name}_conifer.json"] = json.dumps(forest, separators=(",", ":")) + "\n"
    return Project(files)


def holding_type(ports: Sequence[TopPort]) -> str:
    types = {port.type for port in ports}
    if len(types) == 1:
        return str(ports[0].type)
    return fixed_type(*common_type([(each.range, each.frac) for each in types]))
