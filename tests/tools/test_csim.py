"""The C simulation and the testbench can fail."""

import re
import shutil

import numpy as np
import pytest
from random_models import random_tree, random_words

from tagforge.backends.hls import dense, hls_project, pieces
from tagforge.errors import CheckError, ToolError
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.ir.ops import LEAF, Tree
from tagforge.target import Target
from tagforge.tools import csim

pytestmark = pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")


def simulate(build):
    with csim.hls_simulator(build, MODEL) as simulator:
        return simulator.run(WORDS)


def make_model():
    builder = Builder([Port(name, FixedType(False, 6, 0)) for name in "ab"])
    stump = Tree(0, (0, LEAF, LEAF), (21, 0, 0), (1, 0, 0), (2, 0, 0), (0, 13, -9))
    wires = builder.dense(builder.inputs, [[11, -7]], [3]) + builder.forest(builder.inputs, [stump], [0])
    return builder.finish("core", scores(wires, 0))


MODEL = make_model()
WORDS = random_words(MODEL, 50)
EXPECTED = MODEL.evaluate(WORDS)


@pytest.fixture
def build(tmp_path):
    hls_project(MODEL, Target(), WORDS, EXPECTED).write(tmp_path)
    return tmp_path


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def test_a_changed_weight_and_a_changed_leaf_are_caught(build):
    edit(build / "hls/hls4ml/weights/w2.h", "{11, -7}", "{10, -7}")
    edit(build / "hls/conifer/forest_0/parameters.h", "13,-9", "12,-9")
    with csim.hls_simulator(build, MODEL) as simulator:
        assert (simulator.run(WORDS) != EXPECTED).any(axis=0).all()
        passed, said = simulator.check_stored_vectors()
    assert not passed
    assert re.search(r"Vector \d+ differs.\n  inputs: .*\n  expected: .*\n  got: .*\nFAILED", said)


def test_the_testbench_fails_without_its_vectors(build):
    vectors = build / "hls/vectors.txt"
    text = vectors.read_text()
    damaged = {
        "": "holds no vectors",
        "0 2 2\n": "holds no vectors",
        text[: text.rindex("\n", 0, -1)]: "cut short",
        text.replace("\n", "\nx", 3): "damaged",
        text + "1 2 3 4\n": "holds more",
        text.replace("50 2 2", "50 3 1"): "other ports",
    }
    before = sorted(build.rglob("*"))
    with csim.hls_simulator(build, MODEL) as simulator:
        vectors.write_bytes(text.replace("\n", "\r\n").encode())
        assert simulator.check_stored_vectors()[0]
        assert sorted(build.rglob("*")) == before
        for contents, cause in damaged.items():
            vectors.write_text(contents)
            passed, said = simulator.check_stored_vectors()
            assert not passed and cause in said
        vectors.unlink()
        assert simulator.check_stored_vectors() == (False, "FAILED: hls/vectors.txt cannot be opened.")


def test_a_source_that_does_not_compile_is_a_failed_check(build):
    (build / "hls/hls4ml/layers.h").write_text('#include "absent.h"\n')
    with pytest.raises(CheckError, match=r"(?s)does not compile.*absent\.h"):
        simulate(build)


def test_a_testbench_that_stops_early_is_a_failed_check(build):
    (build / "hls/core.cpp").write_text('#include "core.h"')
    (build / "hls/core_test.cpp").write_text("int main() { return 0; }")
    with csim.hls_simulator(build, MODEL) as simulator:
        assert not simulator.check_stored_vectors()[0]
        with pytest.raises(CheckError, match="gave 0 of 50 rows"):
            simulator.run(WORDS)


def test_the_compiler_has_a_time_limit(build, monkeypatch):
    monkeypatch.setattr(csim, "TIME_LIMIT_S", 0.05)
    with pytest.raises(ToolError, match="time limit"):
        simulate(build)


def test_only_distinct_wires_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(csim, "_MOST_COMPILE_S", 0.3)
    builder = Builder([Port(f"x{k}", FixedType(False, 16, 0)) for k in range(3000)])
    tree = random_tree(np.random.default_rng(0), builder.ranges[:19], 0, 7)
    assert len(tree.feature) > 60
    wires = builder.forest(builder.inputs[:19], [tree] * 4000, [0])
    for lane in np.reshape(builder.inputs, (30, 100)).tolist():
        wires.append(builder.dense(lane, np.eye(100), [0] * 100)[0])
    assert csim.too_big_to_simulate(builder.finish("huge", scores(wires, 0))) is None
    tables = [builder.table(wire, [0, wire + 1]) for wire in builder.inputs[:500]]
    assert "g++ would need" in csim.too_big_to_simulate(builder.finish("huge", scores(tables, 0)))


def test_a_large_layer_is_cut_and_has_plain_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "_MOST_PRODUCTS", 8)
    monkeypatch.setattr(dense, "_MOST_AP_WEIGHTS", 8)
    builder = Builder([Port(f"x{k}", FixedType(k % 2 == 0, 12, 0)) for k in range(4)])
    weights = [
        [1, -128, 127, 0],
        [-1, 1, 0, 1],
        [128, -3, 5, 9],
        [0, 0, 2, -(2**15)],
        [2**31, 1, -(2**33), 7],
    ]
    model = builder.finish("cut", scores(builder.dense(builder.inputs, weights, range(5)), 0))
    words = random_words(model, 200)
    hls_project(model, Target(), words, model.evaluate(words)).write(tmp_path)
    types = re.findall(r"typedef ([a-z ]+) \w+;", (tmp_path / "hls/hls4ml/defines.h").read_text())
    assert types == ["signed char", "short", "long long"]
    with csim.hls_simulator(tmp_path, model) as simulator:
        np.testing.assert_array_equal(simulator.run(words), model.evaluate(words))


def test_a_large_forest_is_compiled_in_pieces_and_a_fault_in_one_is_seen(tmp_path, monkeypatch):
    monkeypatch.setattr(pieces, "_LARGEST_PIECE", 1000)
    builder = Builder([Port(f"x{k}", FixedType(True, 6, 0)) for k in range(3)])
    trees = [
        Tree(k // 8, (k % 3, LEAF, LEAF), (k, 0, 0), (1, 0, 0), (2, 0, 0), (0, -k, 777)) for k in range(9)
    ]
    model = builder.finish("cut", scores(builder.forest(builder.inputs, trees, [5, -6, 7]), 0))
    words = random_words(model, 200)
    expected = model.evaluate(words)
    hls_project(model, Target(), words, expected).write(tmp_path)
    *_, last = parameters = sorted(tmp_path.glob("hls/conifer/forest_*/parameters.h"))
    assert len(parameters) == 3
    last.write_text(last.read_text().replace("777", "776"))
    with csim.hls_simulator(tmp_path, model) as simulator:
        errors = simulator.run(words, expected) - expected
        assert not simulator.check_stored_vectors()[0]
    assert np.array_equal(errors, np.outer(words[:, 2] >= 8, [0, -1, 0]))
