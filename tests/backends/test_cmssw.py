"""The CMSSW emulator library and the forest for conifer.h give the model's bits."""

import json
import shutil
import subprocess
from dataclasses import replace
from importlib.metadata import distribution

import numpy as np
import pytest
from random_models import add_dense, add_forest, random_forest, random_network, random_tree, random_words

from tagforge.backends.cmssw import cmssw_project
from tagforge.backends.cmssw.forest import conifer_forest
from tagforge.backends.hls import hls_project
from tagforge.backends.hls.headers import ap_types
from tagforge.backends.project import Project
from tagforge.backends.rendering import render
from tagforge.circuits.logarithm import logarithm
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType, Rounding
from tagforge.ir.model import Port
from tagforge.target import Target

needs_compiler = pytest.mark.skipif(
    not (shutil.which("g++") and shutil.which("make")), reason="g++ or make is not installed"
)
PORTS = [Port("tau", FixedType(False, 12, 12)), Port("mass", FixedType(True, 9, 2, Rounding.RND_CONV))]

# The interface that hls4mlEmulatorExtras declares.
INTERFACE = """
#include <any>
namespace hls4mlEmulator {
struct Model {
    virtual void prepare_input(std::any) = 0;
    virtual void predict() = 0;
    virtual void read_result(std::any) = 0;
    virtual ~Model() = default;
};
}
"""
# RTLD_GLOBAL is the worst case: the first library's symbols take the place of the second's.
HOST = """
#include <ap_fixed.h>
#include <cstdio>
#include <dlfcn.h>
#include <emulator.h>
#include <stdexcept>
using hls4mlEmulator::Model;
template <class T> bool refuses(Model *model, T *input) {
    try { model->prepare_input(input); } catch (const std::invalid_argument &) { return true; }
    return false;
}
int main(int, char **paths) {
    void *libraries[2];
    Model *models[2];
    for (int k = 0; k < 2; k++) {
        libraries[k] = dlopen(paths[k + 1], RTLD_NOW | RTLD_GLOBAL);
        models[k] = ((Model * (*)()) dlsym(libraries[k], "create_model"))();
    }
    for (double x[2]; std::scanf("%la %la", x, x + 1) == 2;) {
        ap_fixed<19,7,AP_TRN,AP_SAT> fixed[2] = {x[0], x[1]};
        models[0]->prepare_input(&x[0]);
        models[1]->prepare_input(&fixed[0]);
        for (Model *model : models) model->predict();
        for (Model *model : models) {
            double y[2];
            model->read_result(&y[0]);
            std::printf("%.17g %.17g ", y[0], y[1]);
        }
    }
    int wrong[2] = {};
    float missing[2] = {0, NAN};
    if (!refuses(models[0], wrong) || !refuses(models[0], missing)) return 1;
    for (int k = 0; k < 2; k++) ((void (*)(Model *))dlsym(libraries[k], "destroy_model"))(models[k]);
}
"""
CONIFER_HOST = """
#include <ap_fixed.h>
#include <cstdio>
#include <conifer.h>
template <class T, class W, class U> struct Types : conifer::ConiferConfiguration {
    using threshold_t = T;
    using weight_t = W;
    using score_t = U;
    static const bool useAddTree = true;
};
int main() {
    using Config = Types<%(threshold_precision)s, %(weight_precision)s, %(score_precision)s>;
    conifer::BDT<Config> bdt("forest.json");
    for (double a, b; std::scanf("%%la %%la", &a, &b) == 2;)
        for (double score : bdt._decision_function_double({a, b})) std::printf("%%.17g ", score);
}
"""


def mixed_model(seed):
    rng = np.random.default_rng(seed)
    builder = Builder(PORTS)
    wires = [add(rng, builder, builder.inputs)[0] for add in (add_dense, add_forest)]
    return builder.finish("tagger", scores(wires, 3))


def forest_behind_logarithms():
    builder = Builder(PORTS)
    codes = [logarithm(builder, 0, 2, 1, 10), builder.requantize(1, 2, True, 5, Rounding.RND)]
    rng = np.random.default_rng(0)
    trees = [random_tree(rng, [builder.ranges[code] for code in codes], k % 2, 4) for k in range(9)]
    return builder.finish("logs", scores(builder.forest(codes, trees, [5, -7]), 6))


def port_values(model, rows=500):
    words = random_words(model, rows)
    return np.stack([port.type.to_values(words[:, k]) for k, port in enumerate(model.inputs)], axis=1)


def exact_scores(model, values):
    return model.to_values(model.evaluate(model.to_words(values)))


def run_host(folder, values, flags, arguments=()):
    subprocess.run(["g++", "-std=c++17", "-w", "host.cpp", *flags, "-o", "host"], cwd=folder, check=True)
    text = " ".join(map(float.hex, values.ravel()))
    ran = subprocess.run(
        ["./host", *arguments], cwd=folder, input=text, capture_output=True, text=True, check=True
    )
    return np.array(ran.stdout.split(), dtype=float).reshape(len(values), -1)


@needs_compiler
def test_two_models_of_one_name_keep_their_bits_in_one_process(tmp_path):
    models = [mixed_model(seed) for seed in (1, 2)]
    Project({"include/hls4ml/emulator.h": INTERFACE, "host.cpp": HOST}).write(tmp_path)
    # CMSSW keeps hls_stream.h apart from its ap_fixed.h.
    Project({"include/ap_types/hls_stream.h": render("hls/hls_stream.h")}).write(tmp_path)
    Project(ap_types()).write(tmp_path / "hls/include")
    for k, model in enumerate(models):
        words = random_words(model, 1)
        hls_project(model, Target(), words, model.evaluate(words)).write(tmp_path / str(k))
        cmssw_project(model).write(tmp_path / str(k))
        settings = [f"EMULATOR_EXTRAS={tmp_path}", "CXXFLAGS=-O0"]
        if k:
            shutil.rmtree(tmp_path / "1/hls/ap_types")
            settings.append(f"HLS_ROOT={tmp_path / 'hls'}")
        for arguments in (settings, [f"PREFIX={tmp_path / str(k)}", "install"]):
            subprocess.run(["make", "-s", "-C", tmp_path / f"{k}/cmssw", *arguments], check=True)

    # Off the grid of mass, and beyond both ports.
    values = np.random.default_rng(0).integers([-500, -600], [5000, 600], (500, 2)) / [4096, 8]
    libraries = [f"{k}/lib64/tagger.so" for k in range(2)]
    got = run_host(tmp_path, values, ["-Iinclude/hls4ml", "-I0/hls/ap_types", "-ldl"], libraries)
    expected = [exact_scores(model, values) for model in models]
    assert (expected[0] != expected[1]).any(axis=0).all()
    np.testing.assert_array_equal(got, np.hstack(expected))


@needs_compiler
def test_conifers_header_reads_the_forest(tmp_path):
    probe = subprocess.run(
        ["g++", "-E", "-xc++", "-"], input=b"#include <nlohmann/json_fwd.hpp>", capture_output=True
    )
    if probe.returncode:
        pytest.skip("conifer.h needs nlohmann/json.hpp (apt install nlohmann-json3-dev)")
    model = forest_behind_logarithms()
    text = cmssw_project(model).files["cmssw/logs_conifer.json"]
    host = CONIFER_HOST % json.loads(text)["config"]
    Project({**ap_types(), "forest.json": text, "host.cpp": host}).write(tmp_path)
    values = port_values(model, 3000)
    header = distribution("conifer").locate_file("conifer/backends/cpp/include")
    got = run_host(tmp_path, values, ["-I.", f"-I{header}"])
    np.testing.assert_array_equal(got[:, :2], exact_scores(model, values))


@pytest.mark.parametrize(
    "model", [forest_behind_logarithms(), *map(random_forest, range(8))], ids=lambda m: m.name
)
def test_conifer_itself_evaluates_the_forest(model):
    from conifer.model import ModelBase

    values = port_values(model, 200)
    got = ModelBase(conifer_forest(model), metadata="test").decision_function(values).reshape(len(values), -1)
    np.testing.assert_array_equal(got[:, : model.n_scores], exact_scores(model, values))


def test_only_a_forest_on_rising_functions_of_single_ports_gets_a_json():
    for front_end in (lambda b: b.add(0, 1), lambda b: b.multiply(1, 1)):
        builder = Builder(PORTS)
        wires = add_forest(np.random.default_rng(1), builder, [front_end(builder)])
        assert conifer_forest(builder.finish("projected", scores(wires, 0))) is None
    files = cmssw_project(replace(random_network(0), name="net")).files
    assert sorted(files) == ["cmssw/Makefile", "cmssw/net_emulator.cpp"]
