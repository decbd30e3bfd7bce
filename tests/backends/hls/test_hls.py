"""The generated C++ gives the model's words under g++."""

import functools
import getpass
import hashlib
import itertools
import platform
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from random_cores import lane_core
from random_models import random_forest, random_graph, random_network, random_tree, random_words, side_by_side

from tagforge.backends.hls import hls_project
from tagforge.backends.names import interface
from tagforge.circuits.output_types import with_output_types
from tagforge.compiler.cost import core_cost
from tagforge.ir import storage
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType, Overflow, Rounding
from tagforge.ir.model import Output, Port
from tagforge.ir.ops import LEAF, Tree
from tagforge.options import HlsForm
from tagforge.target import Target
from tagforge.tools.csim import hls_simulator

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")


def project_of(model, form="library", rows=300):
    words = random_words(model, rows)
    return hls_project(model, Target(), words, model.evaluate(words), form)


def assert_same_words(model, folder, form="library"):
    project_of(model, form).write(folder)
    words = random_words(model, 1500, seed=1)
    with hls_simulator(folder, model) as simulator:
        np.testing.assert_array_equal(simulator.run(words), model.evaluate(words))
        assert simulator.check_stored_vectors() == (True, "PASSED: 0 of 300 vectors differ.")


def every_requantize():
    builder = Builder([Port("s", FixedType(True, 7, 0)), Port("u", FixedType(False, 6, 0))])
    rng = np.random.default_rng(0)
    wires = []
    for rounding, overflow, signed in itertools.product(Rounding, Overflow, (False, True)):
        drop, bits = int(rng.choice([0, 1, 2, 3, 7, 9])), int(rng.choice([1, 2, 4]))
        wires.append(builder.requantize(int(rng.integers(2)), drop, signed, bits, rounding, overflow))
    return builder.finish("requantize", scores(wires, 0))


def wide_words():
    """Past 32 bits the headers switch to C's rules for mixing signed and unsigned."""
    kinds = [
        FixedType(True, 51, 60),
        FixedType(False, 51, -9),
        FixedType(False, 32, 0),
        FixedType(True, 20, 0),
    ]
    kinds.append(FixedType(True, 3, 1, Rounding.RND, Overflow.SAT_SYM))
    builder = Builder([Port(f"x{k}", kind) for k, kind in enumerate(kinds)])
    signed, unsigned, word, short, symmetric = builder.inputs
    rng = np.random.default_rng(0)
    trees = [random_tree(rng, builder.ranges, 0, 4) for _ in range(4)]
    trees.append(Tree(0, (2, LEAF, LEAF), (1 << 31, 0, 0), (1, 0, 0), (2, 0, 0), (0, -(1 << 50), 1 << 45)))
    wires = [
        symmetric,
        *(builder.less(a, b) for a, b in itertools.permutations(builder.inputs[:4], 2)),
        builder.subtract(signed, unsigned),
        builder.add(word, short),
        builder.multiply(word, short),
        builder.shift(short, 33),
        builder.shift(signed, -40),
        builder.shift(signed, -60),
        builder.requantize(signed, 33, False, 9, Rounding.RND_CONV),
        builder.requantize(signed, 62, True, 2, Rounding.TRN_ZERO),
        builder.requantize(unsigned, 1, True, 62, Rounding.RND),
        builder.concatenate([(short, 33), (signed, 20)]),
        builder.select(builder.bit_field(word, 31, 1), word, short),
        builder.table(word, [-(1 << 52), 1 << 40, 7], 1),
        *builder.dense([word, short], [[-(1 << 19) - 1, (1 << 31) + 1]], [-(1 << 40) - 1]),
        *builder.forest(builder.inputs, trees, [1 << 50]),
    ]
    return builder.finish("wide", scores(wires, 0))


def narrow_words():
    """Where hls4ml would see binary or ternary layers, and conifer a score that cannot hold 1."""
    builder = Builder([Port("a", FixedType(False, 1, 0)), Port("b", FixedType(False, 1, 0))])
    stump = Tree(0, (0, LEAF, LEAF), (1, 0, 0), (1, 0, 0), (2, 0, 0), (0, -1, 0))
    leaf = Tree(1, (LEAF,), (0,), (0,), (0,), (5,))
    wires = [
        *builder.dense(builder.inputs, [[1, 0], [1, 1], [0, 0]], [0, 0, 0]),
        *builder.dense(builder.inputs, [[-2, 1]], [0]),
        *builder.forest(builder.inputs, [stump, leaf], [0, 2, 3]),
    ]
    return builder.finish("narrow", scores(wires, 0))


@pytest.mark.parametrize("form", ["library", "flat"])
def test_random_models(form, tmp_path):
    models = [make(seed) for make in (random_forest, random_network, random_graph) for seed in range(5)]
    assert_same_words(side_by_side(models), tmp_path, form)


def deep_sets():
    """Its lanes hold every sort of call and a table. The last differs in one weight."""
    rng = np.random.default_rng(0)
    builder = Builder([Port(f"{name}_{k}", FixedType(True, 6, 0)) for k in range(9) for name in "abcd"])
    weights, table = rng.integers(-9, 10, (8, 4)), rng.integers(0, 50, 16)
    trees = [random_tree(rng, builder.ranges[:4], 0, 3) for _ in range(2)]
    lanes = []
    for k in range(9):
        weights[0, 0] += k == 8
        own = builder.inputs[4 * k : 4 * k + 4]
        relus = [builder.requantize(row, 4, False, 4) for row in builder.dense(own, weights, range(8))]
        total = builder.add(builder.table(relus[0], table), builder.forest(own, trees, [3])[0])
        lanes.append([total, *relus[1:]])
    sums = [functools.reduce(builder.add, column) for column in zip(*lanes, strict=True)]
    return builder.finish("deep_sets", scores([*sums, lanes[3][1]], 0))


@pytest.mark.parametrize(("make", "form"), [(deep_sets, "library"), (lambda: lane_core(16, 2), "flat")])
def test_equal_lanes_share_a_function(make, form, tmp_path):
    model = make()
    assert_same_words(model, tmp_path, form)
    source = (tmp_path / f"hls/{model.name}.cpp").read_text()
    assert source.count("static void lane_0(") == 1 and source.count("::lane_0(") >= 7
    assert "dense_2" not in source and "forest_2" not in source


def test_corners_of_the_arithmetic(tmp_path):
    assert_same_words(side_by_side([every_requantize(), wide_words(), narrow_words()]), tmp_path)


def test_odd_names_stay_names(tmp_path):
    names = ['a"b', "int", "τ₂₁", "M_PI", "INLINE", "w2", "x0", "input_t", "size_t", "*/ x\n#error", "[exit]"]
    names += ["BDT_core", "n_inputs", "a b", "a_b", "evaluate", "math_errhandling"]
    builder = Builder([Port(name, FixedType(True, 6, 2)) for name in names])
    trees = [random_tree(np.random.default_rng(0), builder.ranges, 0, 3)]
    with builder.part("ends in a backslash \\"):
        (total,) = builder.dense(builder.inputs, [range(len(names))], [1])
    outputs = [Output("score_0", total, 0), Output("$x", builder.forest(builder.inputs, trees, [0])[0], 0)]
    model = builder.finish("BDT", outputs)
    assert_same_words(model, tmp_path)
    assert not re.search(r"[\[\]$\\]", (tmp_path / "tcl/settings.tcl").read_text())


def test_the_libraries_write_their_nodes_and_flat_needs_neither():
    model = side_by_side([random_forest(1), random_network(2)])
    library, flat = (project_of(model, form).files for form in ("library", "flat"))
    assert "nnet::dense<" in library["hls/hls4ml/layers.h"]
    assert "BDT::Tree<" in library["hls/conifer/forest_0/parameters.h"]
    assert not [name for name in flat if "hls4ml" in name or "conifer" in name]
    assert library["hls/batch.h"] == flat["hls/batch.h"]


def test_output_is_repeatable_anonymous_and_freely_licensed():
    model = side_by_side([random_forest(1), random_network(2)])
    files = project_of(model).files
    assert files == project_of(model).files
    personal = [sys.prefix, "/tmp/", f'"{getpass.getuser()}"', f'"{platform.node()}"']
    for name, text in files.items():
        assert not [word for word in (*personal, "GNU General", "confidential") if word in text], name
    for library in ("ap_types", "conifer", "hls4ml"):
        assert "Apache License" in files[f"hls/{library}/LICENSE"]


def test_the_top_function_has_one_typed_port_each_and_the_interval_asked_for():
    model = replace(random_network(0), name="core")
    words = random_words(model, 3)
    source = hls_project(model, Target(ii=3), words, model.evaluate(words)).files["hls/core.cpp"]
    assert "#pragma HLS PIPELINE II=3\n" in source
    for port in model.inputs:
        assert f"    {port.type} {port.name},\n" in source
        assert f"#pragma HLS INTERFACE ap_none port={port.name}\n" in source


@pytest.mark.parametrize("form", get_args(HlsForm))
def test_a_larger_design_calls_the_inner_function_with_its_own_score_type(form, tmp_path):
    declared = FixedType.parse("ap_fixed<40,20,AP_RND_CONV,AP_WRAP>")
    model = with_output_types(replace(random_forest(1), name="core"), declared=declared)
    words, target = random_words(model, 20), Target(latency_cycles=30)
    project = hls_project(model, target, words, model.evaluate(words), form, core_cost(model, target))
    project.write(tmp_path)
    names = interface(model)
    values = [port.type.to_values(word) for port, word in zip(model.inputs, words[-1], strict=True)]
    inputs = [
        f"core_core::ports::{name}_t({value:.20e})" for name, value in zip(names.inputs, values, strict=True)
    ]
    arguments = ", ".join([*inputs, *(f"y[{k}]" for k in range(model.n_scores))])
    (tmp_path / "design.cpp").write_text(f"""
        #include "hls/core.cpp"
        int main() {{
            ap_fixed<40,20,AP_RND_CONV> y[core_core::n_outputs];
            core({arguments});
            const core_core::score_t &first = y[0];
            std::printf("%.17g ", first.to_double());
            y[0] = 0;
            core_core::evaluate({arguments});
            std::printf("%.17g %s %d", first.to_double(), core_core::model_hash, core_core::latency_cycles);
        }}""")
    subprocess.run(["g++", "-std=c++11", "-w", "-Ihls/ap_types", "design.cpp"], cwd=tmp_path, check=True)
    top, inner, digest, latency = subprocess.check_output([tmp_path / "a.out"], text=True).split()
    assert float(top) == float(inner) == model.to_values(model.evaluate(words))[-1, 0] != 0
    assert (digest, latency) == (hashlib.sha256(storage.dumps(model).encode()).hexdigest(), "30")
    inner_source, _, top_source = project.files["hls/core.cpp"].partition("\nvoid core(")
    assert "INTERFACE" not in inner_source and "LATENCY min=30 max=30" in top_source


def test_writing_needs_neither_keras_nor_xgboost():
    script = (
        "import sys, test_hls as t; t.project_of(t.side_by_side([t.random_forest(1), t.random_network(2)]));"
        "assert not {'keras', 'tensorflow', 'xgboost'} & set(sys.modules)"
    )
    path = f"import sys; sys.path[:0] = {[*sys.path, __file__.rpartition('/')[0]]};"
    subprocess.run([sys.executable, "-c", path + script], check=True)
