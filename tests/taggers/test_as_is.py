from itertools import pairwise

import numpy as np
import pytest

from tagforge.circuits.functions import accurate_log2
from tagforge.dataset import Dataset
from tagforge.frontends import load_tagger, save_float_model
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType, Overflow
from tagforge.ir.model import Port, values_on
from tagforge.ir.ops import Requantize
from tagforge.taggers import as_is
from tagforge.taggers.as_is.bounds import traced_bounds
from tagforge.taggers.floats import FloatForest, FloatNetwork
from tagforge.taggers.graph.chain import Chain, FloatLayer
from tagforge.taggers.trees import FloatTree


def ports_of(*spellings):
    return tuple(Port(f"x{k}", FixedType.parse(spelling)) for k, spelling in enumerate(spellings))


def random_words(rng, ports, rows):
    low, high = np.array([port.type.range for port in ports]).T
    return rng.integers(low, high + 1, size=(rows, len(ports)))


def worst_error(tagger, model, words):
    return np.abs(
        model.to_values(model.evaluate(words)) - tagger.margins(values_on(model.inputs, words))
    ).max()


def full_tree(rng, output, depth, n_features, thresholds, scale=1.0):
    nodes = np.arange(2 ** (depth + 1) - 1)
    splits = nodes < 2**depth - 1
    return FloatTree(
        output,
        np.where(splits, rng.integers(n_features, size=len(nodes)), -1),
        rng.choice(thresholds, len(nodes)),
        np.where(splits, 2 * nodes + 1, -1),
        np.where(splits, 2 * nodes + 2, -1),
        rng.normal(size=len(nodes)) * scale,
    )


def random_layers(rng, widths, ceiling=np.inf):
    return tuple(
        FloatLayer(rng.normal(size=(a, b)) * (2 / a) ** 0.5, rng.normal(size=b), k < len(widths) - 2, ceiling)
        for k, (a, b) in enumerate(pairwise(widths))
    )


@pytest.mark.parametrize("seed", range(12))
def test_a_forest_is_within_tolerance_for_every_port_word(seed):
    rng = np.random.default_rng(seed)
    ports = ports_of("ap_fixed<5,2>", "ap_ufixed<4,1>", "ap_ufixed<3,5>")
    cuts = np.r_[rng.normal(size=20) * 2, np.arange(-8, 9) / 4, np.inf, -np.inf]
    trees = [
        full_tree(rng, k % 2, rng.integers(5), 3, cuts, 10.0 ** (seed % 3 - 1)) for k in range(1 + 3 * seed)
    ]
    forest = FloatForest(("x0", "x1", "x2"), tuple(trees), rng.normal(size=2))
    words = np.array(np.meshgrid(range(-16, 16), range(16), range(8))).reshape(3, -1).T
    error = worst_error(forest, as_is.convert(forest, ports, "core"), words)
    assert error <= 0.01
    assert seed < 2 or error > 0.001, "the words are longer than they need be"


def test_a_wide_port_is_compared_in_single_precision():
    rng = np.random.default_rng(0)
    for cut in np.float32([0.3, 1.0, -0.7, -2.0, 1 + 2**-23]):
        forest = FloatForest(("x0",), (full_tree(rng, 0, 1, 1, [float(cut)]),), np.zeros(1))
        model = as_is.convert(forest, ports_of("ap_fixed<32,3>"), "core")
        assert worst_error(forest, model, int(float(cut) * 2**29) + np.arange(-300, 300)[:, None]) <= 0.01


def test_branches_that_no_word_takes_are_removed():
    forest = FloatForest(
        ("x0",), (full_tree(np.random.default_rng(3), 0, 6, 1, [-1.0, 0.49, 0.5, 9.0]),), np.zeros(1)
    )
    (tree,) = as_is.convert(forest, ports_of("ap_ufixed<4,0>"), "core").nodes[0].trees
    assert tree.threshold == (8, 0, 0)


def test_tiny_margins_keep_their_shape():
    rng = np.random.default_rng(0)
    forest = FloatForest(("x0",), (full_tree(rng, 0, 3, 1, rng.random(9), 1e-5),), np.zeros(1))
    model = as_is.convert(forest, ports_of("ap_ufixed<8,0>"), "core")
    assert worst_error(forest, model, np.arange(256)[:, None]) < 1e-6


@pytest.mark.parametrize(
    ("widths", "ceiling"),
    [((3, 1), np.inf), ((3, 16, 8, 3), np.inf), ((3, 8, 2), 6.0), ((3, *[16] * 8, 1), np.inf)],
)
def test_a_network_without_a_table_is_within_tolerance_across_its_ports(widths, ceiling):
    rng = np.random.default_rng(1)
    ports = ports_of("ap_fixed<16,6>", "ap_ufixed<10,0>", "ap_fixed<24,3>")
    network = FloatNetwork.of(Chain(("x0", "x1", "x2"), random_layers(rng, widths, ceiling)))
    model = as_is.convert(network, ports, "core")
    assert 0.001 < worst_error(network, model, random_words(rng, ports, 20_000)) <= 0.01
    assert all(node.overflow is not Overflow.WRAP for node in model.nodes if isinstance(node, Requantize))


def test_a_network_with_logarithms_holds_on_fresh_rows_and_far_from_its_table(tmp_path):
    rng = np.random.default_rng(2)
    ports = ports_of("ap_ufixed<16,0>", "ap_ufixed<14,12>", "ap_fixed<16,8>")
    network = FloatNetwork.of(
        Chain(("x0", "x1", "x2"), random_layers(rng, (3, 24, 12, 1)), {"x0": 2.0**-17, "x1": 3.3})
    )
    save_float_model(network, tmp_path / "network.json")

    def jets(rows):
        return np.c_[np.exp(rng.normal(-7, 2, rows)), rng.exponential(100, rows), rng.normal(size=rows)]

    table = Dataset(network.features, jets(500), None, np.ones(500))
    model = as_is.convert(load_tagger(tmp_path / "network.json"), ports, "core", table)
    assert worst_error(network, model, model.to_words(jets(20_000))) <= 0.01
    assert worst_error(network, model, random_words(rng, ports, 5000)) < 0.5


@pytest.mark.parametrize("spelling", ["ap_ufixed<16,0>", "ap_fixed<13,15>", "ap_uint<1>", "ap_uint<3>"])
@pytest.mark.parametrize("result_frac", [1, 6, 8, 11, 16, 22])
@pytest.mark.parametrize("floor", [2.0**-17, 0.01, 5.0])
def test_the_logarithm_is_within_two_steps_for_every_word(spelling, result_frac, floor):
    (port,) = ports = ports_of(spelling)
    builder = Builder(ports)
    model = builder.finish("log", scores([accurate_log2(builder, 0, port.type.frac, floor, result_frac)], 0))
    words = np.arange(port.type.range.low, port.type.range.high + 1)[:, None]
    exact = np.log2(np.maximum(port.type.to_values(words), floor)) * 2**result_frac
    assert np.abs(model.evaluate(words) - exact).max() <= 2


@pytest.mark.parametrize("seed", range(10))
def test_no_input_takes_a_sum_past_its_bounds(seed):
    rng = np.random.default_rng(seed)
    graph = Chain(("a", "b"), random_layers(rng, (2, 4, 4, 4, 2), (np.inf, 1.0)[seed % 2])).graph()
    values = graph.values(rng.uniform(-3, 2, (20_000, 2)))
    low, high = np.full(graph.n_values, -1e6), np.full(graph.n_values, 1e6)
    low[:2], high[:2] = -3, 2
    for _, results in graph.steps():
        low[results], high[results] = traced_bounds(graph, np.r_[results], low, high)
    assert (low[:, None] - 1e-9 <= values).all() and (values <= high[:, None] + 1e-9).all()
    assert (high - low).max() < 10 * np.ptp(values, axis=1).max()
