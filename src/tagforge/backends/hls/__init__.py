"""HLS C++: the top function, its testbench, and the scripts that synthesise them."""

import numpy as np

from tagforge.backends.hls import headers
from tagforge.backends.hls.blackbox import blackbox_sources
from tagforge.backends.hls.dense import write_layers
from tagforge.backends.hls.forest import forest_types, write_forest
from tagforge.backends.hls.graph import Body
from tagforge.backends.hls.pieces import in_pieces, needs_pieces
from tagforge.backends.project import Project
from tagforge.backends.rendering import render
from tagforge.backends.scripts import vendor_scripts
from tagforge.backends.top import Top
from tagforge.compiler.cost import Cost
from tagforge.compiler.lowering import lower
from tagforge.ir.model import Model
from tagforge.ir.ops import Words
from tagforge.target import Target

VECTORS = "hls/vectors.txt"
FORESTS = "hls/conifer/forests.h"


def hls_project(
    model: Model,
    target: Target,
    words: Words,
    expected: Words,
    form: str = "library",
    cost: Cost | None = None,
) -> Project:
    """`words` and `expected` become the testbench's vectors. `cost` is the Verilog's, if there is any."""
    top = Top.of(model)
    if form == "blackbox":
        sources = blackbox_sources(model, top, target, cost)
    else:
        sources = _sources(lower(model) if form == "flat" else model, top, target)
    told_cycles = cost.latency_cycles if cost and form == "blackbox" else target.latency_cycles
    files = {
        f"hls/{top.name}.h": render("hls/top.h", top=top, target=target, cost=cost, told_cycles=told_cycles),
        f"hls/{top.name}_operations.h": render("hls/operations.h", top=top),
        **sources,
        f"hls/{top.name}_test.cpp": render("hls/testbench.cpp", top=top),
        VECTORS: vector_file(words, expected),
        **_under("hls/ap_types", {**headers.ap_types(), "hls_stream.h": render("hls/hls_stream.h")}),
        **vendor_scripts(top, target),
    }
    return Project(files)


def vector_file(words: Words, expected: Words) -> str:
    """A line of counts, so that a cut file shows, then each vector's input and output words."""
    rows = np.hstack([words, expected]).tolist()
    counts = [len(rows), words.shape[1], expected.shape[1]]
    return "".join(" ".join(map(str, row)) + "\n" for row in [counts, *rows])


def _sources(model: Model, top: Top, target: Target) -> dict[str, str]:
    is_cut = needs_pieces(model)
    model = in_pieces(model) if is_cut else model
    body = Body(model, top.namespace)
    files: dict[str, str] = {}
    if body.layers:
        layers, library = write_layers(body.layers, model.ranges, top.namespace)
        files |= _under("hls/hls4ml", {**library, "layers.h": render("hls/layers.h", top=top, layers=layers)})
    if body.forests:
        types = [forest_types(forest, model.ranges) for forest in body.forests]
        files[FORESTS] = render("hls/forests.h", top=top, types=types, is_cut=is_cut)
        files["hls/conifer/LICENSE"] = headers.licence_of("conifer")
    for k, forest in enumerate(body.forests):
        files |= _under(f"hls/conifer/forest_{k}", write_forest(forest, model.ranges, is_cut))
    return {f"hls/{top.name}.cpp": render("hls/top.cpp", top=top, body=body, target=target), **files}


def _under(folder: str, files: dict[str, str]) -> dict[str, str]:
    return {f"{folder}/{name}": text for name, text in files.items()}
