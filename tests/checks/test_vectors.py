from dataclasses import replace

import numpy as np
import pytest
from random_models import random_forest, random_graph, random_network

from tagforge.checks.coverage import cover_points
from tagforge.checks.directed import reach
from tagforge.checks.golden import GoldenVectors
from tagforge.checks.vectors import make_vectors, random_words
from tagforge.circuits.logarithm import logarithm
from tagforge.ir import ops
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType, Rounding
from tagforge.ir.model import Port
from tagforge.results import State


def with_node(model, index, node):
    return replace(model, nodes=(*model.nodes[:index], node, *model.nodes[index + 1 :]))


def changed(values, at, by=1):
    return (*values[:at], values[at] + by, *values[at + 1 :])


def shows(model, mutant, words):
    return (model.evaluate(words) != mutant.evaluate(words)).any()


def chain(thresholds):
    """A tree whose last leaf needs every feature k at or above thresholds[k]."""
    rows = []
    for feature, threshold in enumerate(thresholds):
        rows += [(feature, threshold, len(rows) + 1, len(rows) + 2, 0), (ops.LEAF, 0, 0, 0, feature)]
    return ops.Tree(0, *zip(*rows, (ops.LEAF, 0, 0, 0, 50), strict=True))


def wide_builder(ports=6):
    return Builder([Port(f"x{k}", FixedType(False, 16, 16)) for k in range(ports)])


@pytest.mark.parametrize("inner", [False, True])
def test_any_changed_leaf_or_threshold_of_a_deep_rare_path_shows(inner):
    builder = wide_builder()
    features, thresholds = builder.inputs, [65_000] * 6
    if inner:
        codes = [logarithm(builder, wire, 3, 2, 14) for wire in builder.inputs]
        features = builder.dense(codes, np.eye(6, dtype=int)[:3] - np.eye(6, dtype=int)[3:], [0] * 3)
        thresholds = [85, 80, 88]
    model = builder.finish("rare", scores(builder.forest(features, [chain(thresholds)], [0]), 0))
    vectors = make_vectors(model)
    assert all(reached == aimed for reached, aimed in vectors.coverage.values())
    forest = model.nodes[-1]
    (tree,) = forest.trees
    mutants = []
    for at, feature in enumerate(tree.feature):
        if feature == ops.LEAF:
            mutants.append(replace(tree, value=changed(tree.value, at)))
        else:
            mutants += [replace(tree, threshold=changed(tree.threshold, at, by)) for by in (-1, 1)]
    models = [with_node(model, len(model.nodes) - 1, replace(forest, trees=(tree,))) for tree in mutants]
    assert all(shows(model, mutant, vectors.words) for mutant in models)
    assert not all(shows(model, mutant, vectors.words[-vectors.counts["random"] :]) for mutant in models)


def test_any_changed_entry_of_a_table_on_projections_shows():
    builder = wide_builder(4)
    codes = [logarithm(builder, wire, 2, 4, 12) for wire in builder.inputs]
    sums = builder.dense(codes, [[4, -4, 1, 0], [0, 1, -4, 4]], [0, 0])
    fields = [(builder.requantize(wire, 4, True, 3, Rounding.RND), 3) for wire in sums]
    model = builder.finish("tables", scores([builder.table(builder.concatenate(fields), range(64))], 0))
    vectors, table = make_vectors(model), model.nodes[-1]
    assert vectors.coverage["table_entries"] == (64, 64)
    for entry in range(64):
        mutant = with_node(model, len(model.nodes) - 1, replace(table, values=changed(table.values, entry)))
        assert shows(model, mutant, vectors.words)


@pytest.mark.parametrize("make", [random_forest, random_network, random_graph])
def test_vectors_are_repeatable_port_words_with_both_extremes(make):
    for seed in range(4):
        model = make(seed)
        words = make_vectors(model).words
        assert [(column.min(), column.max()) for column in words.T] == model.ranges[: len(model.inputs)]
    assert np.array_equal(words, make_vectors(model).words)


def test_the_vectors_of_a_wide_model_stay_small_and_try_each_port_at_both_ends():
    builder = wide_builder(2000)
    model = builder.finish("wide", scores(builder.forest(builder.inputs, [chain([9] * 6)], [0]), 0))
    vectors = make_vectors(model)
    assert len(vectors.words) < 2500
    assert all(reached == aimed for reached, aimed in vectors.coverage.values())
    assert all((vectors.words == word).any(axis=0).all() for word in (0, 1, 65_534, 65_535))


def test_a_point_that_counts_as_reached_is_reached():
    rng = np.random.default_rng(0)
    for seed in range(10):
        model = random_graph(seed)
        if points := cover_points(model):
            rows, reached = reach(model, points, random_words(model, 100, rng), rng)
            wires = model.wire_values(rows)
            inside = [
                all(low <= wires[wire][row] <= high for wire, (low, high) in point.box.items())
                for row, point in enumerate(points)
            ]
            assert reached.tolist() == inside


def test_a_mismatch_names_its_first_vector():
    model = random_forest(1)
    vectors = make_vectors(model, np.zeros((5, len(model.inputs)), dtype=np.int64))
    expected = model.evaluate(vectors.words)
    golden = GoldenVectors(model, vectors, expected)
    assert golden.compare("rtl_sim", expected).state is State.PASSED
    assert golden.compare("rtl_sim", expected[:-1]).state is State.FAILED
    got = expected.copy()
    got[[5, 40], 0] += 1
    check = golden.compare("rtl_sim", got)
    assert check.state is State.FAILED
    assert "first differing vector: 5 (extremes)" in check.detail
    assert f"x0={vectors.words[5, 0]}" in check.detail
    assert f"score_0: expected {expected[5, 0]}, got {got[5, 0]}" in check.detail
