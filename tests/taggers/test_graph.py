import json

import numpy as np
import pytest
from network_checks import assert_follows, core_of

from tagforge.errors import InputError
from tagforge.frontends import float_model_text, read_tagger
from tagforge.frontends.network import Network
from tagforge.ir import ops
from tagforge.ir.fixed import Rounding
from tagforge.taggers.floats import chain_view
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import scaled
from tagforge.taggers.graph.layers import Kernel, Window

RNG = np.random.default_rng(0)
X = np.round(RNG.normal(size=(300, 12)) * 64) / 64


def deep_set(last=lambda graph, x: x):
    """Convolution, batch normalisation, a skip connection and a mean over four particles."""
    rng, graph = np.random.default_rng(1), Network({"particles": (4, 3)})
    (x,) = graph.inputs
    y = layers.convolve(graph, x, Kernel(rng.normal(size=(1, 3, 3))), Window([1], [1], [1]))
    y = layers.leaky_relu(graph, scaled(y, rng.normal(size=3), rng.normal(size=3)), 0.1, 2.0)
    pooled = graph.clip(layers.mean(graph, layers.add(graph, x, y), [1]))
    return graph.tagger([last(graph, layers.dense(graph, pooled, Kernel(rng.normal(size=(3, 2)))))])


def test_a_graph_of_sums_and_clips_unrolls_into_a_chain_and_others_do_not():
    network = deep_set()
    assert np.abs(chain_view(network).margins(X) - network.margins(X)).max() < 1e-12
    assert chain_view(deep_set(lambda graph, x: graph.function(x, "tanh"))) is None


def test_lanes_get_equal_weights_with_the_normalisation_folded_in():
    network = deep_set()
    core = core_of(network, X, ["ap_fixed<10,4>"])
    first = [node for node in core.nodes if isinstance(node, ops.Dense)][:4]
    assert len({(node.weights, node.biases) for node in first}) == 1
    assert [node.weights.shape for node in network.graph.nodes[:1]] == [(1, 3, 3)]
    assert type(network.graph.nodes[1]).__name__ == "Clip"


@pytest.mark.parametrize("rounding", Rounding)
@pytest.mark.parametrize("bits", [2, 6])
def test_a_float_scale_before_a_quantizer_takes_the_steps_of_exact_arithmetic(rounding, bits):
    graph, top = Network({"x": (6,)}), 1 << bits - 1
    gains, offsets = RNG.normal(size=(2, 6)) * [[top], [2]]
    tagger = graph.tagger(
        [graph.quantize(scaled(graph.inputs[0], gains, offsets), 1, -top, top - 1, rounding)]
    )
    words = np.tile(np.arange(-512, 512)[:, None] / 256, 6)
    assert_follows(tagger, words, tagger.margins(words), 0, ["ap_fixed<10,2>"])


@pytest.mark.parametrize("count", [6, 10, 49])
@pytest.mark.parametrize(("rounding", "exact"), [(Rounding.RND_CONV, np.round), (Rounding.TRN, np.floor)])
def test_a_quantized_mean_rounds_its_ties_as_the_quotient_does(count, rounding, exact):
    graph, words = Network({"x": (count,)}), RNG.integers(-8, 8, (3000, count)).astype(float)
    tagger = graph.tagger([graph.quantize(layers.mean(graph, graph.inputs[0], [1]), 1, -16, 15, rounding)])
    assert_follows(tagger, words, exact(2 * words.sum(axis=1, keepdims=True) / count) / 2, 0)


def test_an_input_that_only_quantizers_read_gets_a_port_that_changes_none_of_them():
    graph = Network({"x": (2,)})
    x = graph.inputs[0][:, :1]
    kinds = (3, -8, 7, Rounding.RND, True), (1, 0, 15, Rounding.TRN, True)
    tagger = graph.tagger([graph.quantize(x, *kind) for kind in kinds])
    assert [str(kind) for kind in tagger.input_types] == [
        "ap_fixed<8,4,AP_TRN,AP_WRAP>",
        "ap_ufixed<1,1,AP_TRN,AP_SAT>",
    ]
    values = RNG.normal(size=(2000, 2)) * 30
    assert_follows(tagger, values, tagger.margins(values), 0)


def test_a_network_of_format_1_opens():
    layer = {"weights": [[2.0], [-1.0]], "biases": [0.5], "relu": True, "ceiling": 3.0}
    fields = {"features": ["a", "b"], "named": True, "is_classifier": True, "jet_definition": {}}
    document = {"tagforge_float_model": 1, **fields, "log_floors": {"b": 0.25}, "layers": [layer]}
    network = read_tagger(json.dumps(document).encode(), "old.json")
    assert network.margins(np.array([[0.0, 0.0], [1, 2], [9, 1], [0, 4]])).ravel().tolist() == [
        2.5,
        1.5,
        3,
        0,
    ]


@pytest.mark.parametrize(
    "damage",
    [
        lambda graph: graph["nodes"].reverse(),
        lambda graph: graph["nodes"][0]["weights"].update(shape=[1, 9, 1]),
        lambda graph: graph["nodes"][1].update(op="eval"),
        lambda graph: graph["nodes"][1]["low"].update(shape=[1 << 40]),
        lambda graph: graph.update(outputs=[10_000]),
    ],
)
def test_a_damaged_graph_is_refused(damage):
    document = json.loads(float_model_text(deep_set()))
    damage(document["graph"])
    with pytest.raises(InputError, match=r"saved\.json: "):
        read_tagger(json.dumps(document).encode(), "saved.json")
