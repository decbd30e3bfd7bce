"""The proof passes every kind of core, and nothing that differs from its model."""

import json
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from mutants import edited, harmful, random_edits, survivors
from random_cores import forest_core, lane_core, network_core, table_core
from random_models import copies, random_forest, random_graph, random_network

from tagforge.backends.verilog import verilog_project
from tagforge.checks.proof import Prover, proof_check
from tagforge.checks.vectors import make_vectors
from tagforge.circuits.constituents.features import feature_extractor
from tagforge.circuits.constituents.settings import ConstituentSettings
from tagforge.errors import InputError
from tagforge.ir import ops, storage
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType, Rounding
from tagforge.ir.model import Port
from tagforge.results import State
from tagforge.target import Target
from tagforge.tools.rtl_sim import simulate_rtl


class Core:
    def __init__(self, folder, model, target=None):
        self.folder, self.model, self.target = folder, model, target or Target()
        project = verilog_project(model, self.target)
        project.write(folder)
        self.files = project.files

    def check(self, model=None, ii=None):
        return proof_check(self.folder, model or self.model, ii or self.target.ii, self.files)

    def check_edited(self, name, text):
        assert text != self.files[name]
        (self.folder / name).write_text(text)
        try:
            return self.check()
        finally:
            (self.folder / name).write_text(self.files[name])


def deep_tree():
    """A chain of 60 splits over 30 features, whose polynomial has 2**30 terms."""
    builder, rows = Builder([Port(f"x{k}", FixedType(False, 4, 0)) for k in range(30)]), []
    for k in range(60):
        rows += [(k % 30, 13 - 5 * (k // 30), len(rows) + 2, len(rows) + 1, 0), (ops.LEAF, 0, 0, 0, k)]
    tree = ops.Tree(0, *zip(*rows, (ops.LEAF, 0, 0, 0, -9), strict=True))
    return builder.finish("deep", scores(builder.forest(builder.inputs, [tree], [0]), 0))


def small_mixture():
    """Trees, sums, a product, rounding and a table, on few enough bits to try every input."""
    builder = Builder([Port("x", FixedType(True, 6, 0)), Port("y", FixedType(False, 6, 0))])
    x, y = builder.inputs
    a, b = builder.dense([x, y, builder.multiply(x, builder.shift(y, -2))], [[7, -3, 1], [-11, 5, 0]], [9, 0])
    relu = builder.requantize(a, 3, False, 5, Rounding.RND)
    tree = ops.Tree(
        0, (0, 1, -1, -1, -1), (17, -100, 0, 0, 0), (1, 2, 0, 0, 0), (4, 3, 0, 0, 0), (0, 0, 5, -8, 21)
    )
    (score,) = builder.forest([relu, b], [tree], [3])
    looked_up = builder.table(builder.shift(b, -3), np.random.default_rng(0).integers(0, 8, 90), -40)
    return builder.finish("core", scores([builder.add(score, looked_up), builder.less(a, b), relu], 0))


def small_lanes():
    builder = Builder([Port(f"x{k}", FixedType(False, 6, 0)) for k in range(2)])
    squares = [builder.multiply(builder.multiply(x, x), x) for x in builder.inputs]
    return builder.finish("core", scores([builder.subtract(*squares)], 0))


def every_word(model):
    axes = [np.arange(port.type.range.low, port.type.range.high + 1) for port in model.inputs]
    return np.stack([grid.ravel() for grid in np.meshgrid(*axes)], axis=1)


SEVEN_SERIES = Target("xc7k325tffg900-2", 200, latency_cycles=30)
CORES = {
    **{f"graph {seed}": (random_graph, (seed,), None) for seed in (*range(10), 79, 325, 405, 559)},
    **{f"folded graph {s}": (lambda s: copies(random_graph(s), 3), (s,), Target(ii=3)) for s in (4, 6, 10)},
    "random forest": (random_forest, (0,), None),
    "random network": (random_network, (0,), SEVEN_SERIES),
    "adder without a carry in": (random_network, (168,), None),
    "forest": (forest_core, (0, 12, 6), None),
    "deep tree": (deep_tree, (), None),
    "network": (network_core, (0, 4), Target(latency_cycles=20)),
    "tables": (table_core, (0, 4), Target("xcvc1902-vsva2197-2MP-e-S")),
    "lanes": (lane_core, (4, 2, 5), Target(ii=4)),
    "constituents": (
        feature_extractor,
        (ConstituentSettings(8, 2, words="puppi", precision="coarse"),),
        None,
    ),
}


@pytest.mark.parametrize("name", CORES)
def test_every_kind_of_core_is_proved(name, tmp_path):
    make, arguments, target = CORES[name]
    check = Core(tmp_path, make(*arguments), target).check()
    assert check.state is State.PASSED, check.detail


@pytest.fixture(scope="module")
def mixture(tmp_path_factory):
    return Core(tmp_path_factory.mktemp("mixture"), small_mixture(), Target(latency_cycles=14))


@pytest.fixture(scope="module")
def lanes(tmp_path_factory):
    return Core(tmp_path_factory.mktemp("lanes"), small_lanes(), Target(ii=2))


@pytest.mark.parametrize("design", ["rtl", "netlist"])
@pytest.mark.parametrize("name", ["mixture", "lanes"])
def test_an_edit_that_survives_changes_no_output(name, design, request, tmp_path):
    """Yosys judges the survivors, on every input, and the netlist's with its own models of the cells."""
    core = request.getfixturevalue(name)
    prover, words = Prover(core.folder / "proof", core.model, core.target.ii), every_word(core.model)
    text = core.files[f"{design}/core.v"]
    passed = list(survivors(prover, text, random_edits(text, 48, np.random.default_rng(0))))
    assert len(passed) < 24
    (tmp_path / design).mkdir()

    def are_harmless(edits):
        (tmp_path / design / "core.v").write_text(edited(text, *edits))
        run = simulate_rtl(tmp_path, core.model, words, core.target.ii, design=design)
        return np.array_equal(run.words, core.model.evaluate(words))

    assert harmful(passed, are_harmless) == [] and are_harmless([])


def test_a_fault_on_one_input_in_a_trillion_fails_the_proof_though_vectors_miss_it(tmp_path):
    builder = Builder([Port(name, FixedType(False, 20, 0)) for name in "xy"])
    core = Core(tmp_path, builder.finish("core", scores([builder.add(*builder.inputs)], 0)))
    bits = [f"{'~' * (k % 3 == 0)}{name}[{k}]" for name in "xy" for k in range(20)]
    hits = [f"wire hit{k} = {' & '.join(bits[k::4])};" for k in range(4)]
    head, body = core.files["rtl/core.v"].split(");", 1)
    body = body.replace("<= x[7];", "<= x[7] ^ (hit0 & hit1 & hit2 & hit3);")
    assert "hit0" in body
    (tmp_path / "rtl/core.v").write_text(f"{head}); {' '.join(hits)}{body}")
    words = make_vectors(core.model).words
    np.testing.assert_array_equal(simulate_rtl(tmp_path, core.model, words).words, core.model.evaluate(words))
    check = core.check()
    assert check.state is State.FAILED
    assert "rtl/core.v: " in check.detail and "is not proved to be what the model needs" in check.detail


@pytest.mark.parametrize(
    ("design", "old", "new", "cause"),
    [
        ("rtl", "posedge", "negedge", "is not Verilog of the kind"),
        ("rtl", "= 1'b0;", "= 1'b1;", "out_valid is not in_valid"),
        ("rtl", "signed [5:0] x", "[5:0] x", "its port x"),
        ("rtl", "endmodule", "assign out_valid = clk; endmodule", "out_valid has two drivers"),
        ("rtl", "endmodule", "assign x[0] = y[0]; endmodule", "x is driven from inside"),
        ("rtl", "endmodule", "// synthesis translate_off\nendmodule", "tools may obey the comment"),
        ("rtl", "endmodule", "// mine\rassign y[0] = 1'b0;\nendmodule", "tools may obey the comment"),
        ("rtl", " reg ", " (* init = 1 *) reg ", "is not Verilog of the kind"),
        ("rtl", "`timescale", "`define wire wand\n`timescale", "is not Verilog of the kind"),
        ("rtl", "endmodule", "", "does not hold just the module core"),
        ("rtl", "module core", "module other", "does not hold just the module core"),
        ("netlist", ".C(clk)", ".C(in_valid)", "a clock or an enable of its own"),
        ("netlist", ".CE(clock__enable)", ".CE(1'b1)", "a clock or an enable of its own"),
        ("netlist", ".R(1'b0)", ".R(in_valid)", "has a reset"),
        ("netlist", "FDRE #(", "FDRE #(.IS_D_INVERTED(1'b1), ", "is not Verilog of the kind"),
        ("netlist", "FDRE", "FDSE", "is not Verilog of the kind"),
        ("netlist", ".clock__enable(1'b1)", ".clock__enable(1'b0)", "does more than pass its ports on"),
        ("netlist", ".x(x)", ".x(y)", "does more than pass its ports on"),
    ],
)
def test_what_a_tool_might_read_differently_fails(mixture, design, old, new, cause):
    name = f"{design}/core.v"
    check = mixture.check_edited(name, mixture.files[name].replace(old, new, 1))
    assert check.state is State.FAILED and cause in check.detail and name in check.detail


def test_comments_layout_and_names_are_free(mixture):
    for name in ("rtl/core.v", "netlist/core.v"):
        text = (
            mixture.files[name].replace("stage", "rank").replace(";", " /* ü; */ ;\n").replace("\n", "\r\n")
        )
        assert mixture.check_edited(name, f"{text}// mine").state is State.PASSED


def test_wrong_numbers_in_names_do_not_fail_a_right_core(tmp_path):
    """Merged columns and split chains leave such names, and a row of them may be long."""
    builder = Builder([Port(name, FixedType(False, 8, 0)) for name in "xy"])
    core = Core(tmp_path, builder.finish("core", scores([builder.add(*builder.inputs)], 0)))
    names = ["x[0]", *(f"copy__{k}" for k in range(5, 15))]
    line = " ".join(f"wire {name} = {source} ^ x[1];" for source, name in pairwise(names))
    head, body = core.files["rtl/core.v"].split(");", 1)
    text = f"{head}); {line}{body.replace('<= x[0];', f'<= {names[-1]};')}"
    assert f"<= {names[-1]};" in text and core.check_edited("rtl/core.v", text).state is State.PASSED


def test_files_that_are_missing_redefine_a_cell_or_differ_in_latency_fail(tmp_path, mixture):
    core = Core(tmp_path, mixture.model, Target(latency_cycles=15))
    assert "takes 14 cycles" in core.check_edited("rtl/core.v", mixture.files["rtl/core.v"]).detail
    (tmp_path / "netlist/mine.v").write_text("module mine; endmodule")
    assert core.check().state is State.PASSED
    (tmp_path / "netlist/mine.v").write_text("module LUT6 (output O); assign O = 0; endmodule")
    assert "defines LUT6" in core.check().detail
    for name in ("netlist/core.v", "proof/logic.json"):
        (tmp_path / "netlist/mine.v").unlink(missing_ok=True)
        (tmp_path / name).unlink()
        assert core.check().state is State.FAILED and "cannot be read" in core.check().detail
    assert proof_check(tmp_path, core.model, 1, ["rtl/core.v"]).state is State.NOT_RUN


def test_a_folded_core_is_not_proved_for_jets_that_come_too_soon(lanes):
    assert lanes.check().state is State.PASSED
    assert lanes.check(ii=1).state is State.FAILED


def test_a_constant_that_is_late_after_power_up_fails(mixture):
    latency, name = mixture.target.latency_cycles, "rtl/core.v"
    for length, state in ((latency - 1, State.PASSED), (latency + 1, State.FAILED)):
        line = f"reg [{length - 1}:0] late; always @(posedge clk) late <= {{late[{length - 2}:0], 1'b1}};"
        text = mixture.files[name].replace(
            "assign score_1 =", f"{line} assign score_1 = late[{length - 1}] &"
        )
        assert mixture.check_edited(name, text).state is state


def changed_numbers(document, count, rng):
    """Copies of a JSON document with one of its integers changed."""

    def places(item):
        entries = (
            item.items() if isinstance(item, dict) else enumerate(item) if isinstance(item, list) else ()
        )
        for key, value in entries:
            yield from [(item, key)] if type(value) is int else places(value)

    found = list(places(document))
    for holder, key in (found[k] for k in rng.permutation(len(found))[:count]):
        old = holder[key]
        holder[key] = old ^ 1 << int(rng.integers(2))
        yield json.dumps(document)
        holder[key] = old


def test_the_core_is_proved_equal_to_no_other_model(mixture):
    words, failures = every_word(mixture.model), 0
    for text in changed_numbers(json.loads(storage.dumps(mixture.model)), 200, np.random.default_rng(0)):
        try:
            other = storage.loads(text)
        except InputError:
            continue
        if not np.array_equal(other.evaluate(words), mixture.model.evaluate(words)):
            assert mixture.check(other).state is State.FAILED
            failures += 1
    assert failures > 50


def test_a_false_certificate_proves_no_wrong_core(tmp_path, mixture):
    """The Verilog and the gates are those of a model with another weight or table entry."""
    rng, model = np.random.default_rng(0), mixture.model
    for index, node in enumerate(model.nodes):
        if isinstance(node, ops.Dense):
            node = replace(node, biases=(node.biases[0] + 2, *node.biases[1:]))
        elif isinstance(node, ops.Table):
            node = replace(node, values=(*node.values[:45], node.values[45] ^ 1, *node.values[46:]))
        else:
            continue
        wrong = replace(model, nodes=(*model.nodes[:index], node, *model.nodes[index + 1 :]))
        core = Core(tmp_path, wrong, mixture.target)
        (tmp_path / "proof/lowered.json").write_text(mixture.files["proof/lowered.json"])
        assert "is not proved to compute" in core.check(model).detail
        for text in changed_numbers(json.loads(core.files["proof/logic.json"]), 15, rng):
            (tmp_path / "proof/logic.json").write_text(text)
            assert core.check(model).state is State.FAILED


@pytest.mark.parametrize("text", ["", "[]", '{"format": 1}', "[" * 9999], ids=len)
def test_a_damaged_certificate_fails_with_a_message(mixture, text):
    for name in ("proof/logic.json", "proof/lowered.json"):
        check = mixture.check_edited(name, text)
        assert check.state is State.FAILED and "the certificate in proof/" in check.detail
