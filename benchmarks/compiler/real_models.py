"""Compiles and proves real trigger models, and times the whole build of some."""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.folders import ROOT
from benchmarks.measuring import TAGFORGE, measure, timed
from benchmarks.results import store
from tagforge.backends.verilog import verilog_project
from tagforge.checks.proof import proof_check
from tagforge.compiler.cost import core_cost
from tagforge.dataset import Dataset
from tagforge.frontends import load_tagger
from tagforge.taggers.ports import choose_ports
from tagforge.target import Target

ZOO = ROOT.parent / "shared/data/zoo"
# Its authors' vivado_synth.rpt is the peer's figure.
TUTORIAL = {"paths": ["model_5/my_prj.json"], "options": [], "clock_mhz": 200, "vivado_luts": 36_256}
# Their authors' figures, after Vivado.
PUBLISHED_NS = {"hgq2_jsc_13285": 36.3, "hgqlut_jsc_6604": 9.2}
MODELS = (
    "tutorial_forest",
    "conifer_compositeID_EB_v0",
    "conifer_multiclass_EE",
    "qkeras_3layer",
    "hgq2_jsc_1572",
    "hgq2_jsc_13285",
    "hgqlut_jsc_6604",
    "hgq2_jedi_linear_32x3",
    "traintagger_firmware",
)


def source_of(name):
    return TUTORIAL if name == "tutorial_forest" else json.loads((ZOO / name / "source.json").read_text())


def integer_model(name, path, source):
    """With the bits of the model's own library, where the zoo has them."""
    tagger, table = load_tagger(path), None
    if source is not TUTORIAL:
        inputs, expected = (
            np.loadtxt(ZOO / name / f"{stem}.csv", delimiter=",", skiprows=1, ndmin=2)
            for stem in ("inputs", "expected")
        )
        table = Dataset(tagger.features, inputs, None, np.ones(len(inputs)))
    model, _ = tagger.convert(
        choose_ports(tagger.features, table, source["options"][1:], tagger), name, table
    )
    if table is not None:
        np.testing.assert_allclose(model.predict(inputs), expected, rtol=1e-7, atol=source["tolerance"])
    return model


def compiled(model, target):
    cost, compile_s = timed(core_cost, model, target)
    project = verilog_project(model, target)
    with tempfile.TemporaryDirectory() as folder:
        project.write(Path(folder))
        proof, proof_s = timed(proof_check, Path(folder), model, target.ii, project.files)
    if proof.state != "passed":
        raise SystemExit(f"{model.name}: {proof.detail}")
    return {
        "clock_mhz": target.clock_mhz,
        "lut": cost.lut,
        "lut_sites": cost.lut_sites,
        "ff": cost.ff,
        "cycles": cost.latency_cycles,
        "latency_ns": round(cost.latency_cycles * target.clock_ns, 1),
        "slowest_path_ns": cost.slowest_path_ns,
        "compile_cpu_s": round(compile_s, 1),
        "proof_cpu_s": round(proof_s, 1),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="holds each model's files in a folder of its name")
    parser.add_argument("models", nargs="*", default=MODELS, help=", ".join(MODELS))
    parser.add_argument("--build", action="store_true", help="time `tagforge build` instead")
    args = parser.parse_args()
    for name in args.models:
        source = source_of(name)
        path, target = (
            args.folder / name / Path(source["paths"][0]).name,
            Target(clock_mhz=source.get("clock_mhz", 360)),
        )
        if args.build:
            with tempfile.TemporaryDirectory() as folder:
                options = [*source["options"], "--clock-mhz", target.clock_mhz, "-o", Path(folder, "core")]
                figures = measure([*TAGFORGE, "build", path, *options], TAGFORGE_CACHE=Path(folder, "cache"))
            store("compiler/real_builds", name, figures, "CPU time")
        else:
            peer = {key: source[key] for key in ("alkaid_luts", "vivado_luts") if key in source}
            peer |= {"published_ns": PUBLISHED_NS[name]} if name in PUBLISHED_NS else {}
            figures = compiled(integer_model(name, path, source), target) | peer
            store("compiler/real_models", name, figures, "netlist")
        print(name, json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
