from functools import cache
from itertools import islice

import numpy as np
import pytest
from compression_jobs import auc_loss, job_for, ratio_table

pytest.importorskip("qkeras", reason="needs the networks extra")

from tagforge import compression
from tagforge.compression import qat
from tagforge.compression.qat import trainer
from tagforge.compression.qat.codes import Code
from tagforge.compression.qat.start import first_student
from tagforge.dataset import Dataset
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.taggers import as_is
from tagforge.taggers.floats import FloatNetwork, chain_view
from tagforge.taggers.graph import layers
from tagforge.taggers.graph.builder import GraphBuilder
from tagforge.taggers.graph.chain import Chain, FloatLayer
from tagforge.taggers.graph.layers import Kernel, Window
from tagforge.taggers.recipes import NetworkSettings, Recipe
from tagforge.training import train
from tagforge.training.frameworks import qkeras


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    for name in ("_FIRST_RUNS", "_RUNS_PER_CHECKPOINT", "_RUNS_PER_FIXING"):
        monkeypatch.setattr(trainer, name, 1)


@cache
def network_job(classes=2):
    table = ratio_table(4000, classes)
    settings = NetworkSettings((12, 6), ("wide", "narrow"), "whiten", learning_rate=0.01, epochs=30)
    teacher = train(Recipe("small", settings, (), multiclass=classes > 2), *table.split(0.3, 0), 0)
    return job_for(teacher, table)


def any_words(job, rows=20_000):
    """Real rows, then words anywhere on the ports, then their extremes."""
    rng = np.random.default_rng(0)
    low, high = np.array([port.type.range for port in job.ports]).T
    real = np.stack([port.type.to_words(job.values[:, k]) for k, port in enumerate(job.ports)], axis=1)
    shape = (rows, len(low))
    return np.concatenate(
        [real, rng.integers(low, high + 1, shape), np.where(rng.random(shape) < 0.5, low, high)]
    )


@pytest.mark.parametrize("classes", [2, 3])
def test_the_integer_model_equals_the_qkeras_network_bit_for_bit(classes):
    job = network_job(classes)
    trained, words = trainer.Trainer(job, 8), any_words(job)
    network = trained.network
    assert all(isinstance(layer, qkeras.QDense) for layer in network.model.layers)
    checkpoints = list(trained.checkpoints())
    for checkpoint in (*checkpoints[:: len(checkpoints) // 4], checkpoints[-1]):
        student = trained.finish(checkpoint)
        model = student.to_model(job, trained.rows)
        network.load(student)
        scores, inputs = model.to_values(model.evaluate(words)), student.inputs(words)
        np.testing.assert_array_equal(network.model(inputs), scores)

    student.layers[-1].weights[-1] += 2.0**-8
    network.load(student)
    assert not np.array_equal(network.model(inputs), scores)


def test_a_far_smaller_network_keeps_the_teachers_power_without_useless_inputs():
    job = network_job()
    models = qat.models(job)
    smallest = next(model for model in models if auc_loss(job, model) <= job.max_auc_loss)
    whole = as_is.convert(job.teacher, job.ports, "whole", ratio_table(4000))
    assert job.cost_of(smallest).lut < job.cost_of(whole).lut / 8
    read = {smallest.features[wire] for node in smallest.nodes for wire in node.operands if wire < 6}
    assert {"wide", "narrow", "signed"} <= read <= {"wide", "narrow", "signed", "far"}


def test_a_users_network_comes_just_below_the_lut_limit_and_again_for_its_seed():
    """It has no logarithms, a linear layer, a ReLU with a ceiling and a dead neuron."""
    table, rng = ratio_table(4000), np.random.default_rng(0)
    mixing = rng.normal(size=(6, 9)) * np.array([4, 8, 0.7, 0.3, 0.1, 0.1])[:, None]
    layers = (
        FloatLayer(mixing, -table.values.mean(axis=0) @ mixing, False),
        FloatLayer(rng.normal(size=(9, 7)) / 3, np.array([-99.0, *np.zeros(6)]), True, 1.5),
        FloatLayer(rng.normal(size=(7, 1)), np.zeros(1), False),
    )
    job = job_for(FloatNetwork.of(Chain(table.features, layers)), table, max_luts=200)
    found = qat.models(job)
    fitting = [model for model in found if job.cost_of(model).lut <= 200]
    model = max(fitting, key=lambda model: job.cost_of(model).lut)
    assert job.cost_of(model).lut >= 160
    scores = model.to_values(model.evaluate(model.to_words(table.values)))
    assert np.corrcoef(scores[:, 0], job.teacher.margins(table.values)[:, 0])[0, 1] > 0.95
    assert found == qat.models(job)


def deep_sets(graph, rng):
    """Of three particles with two features, with a maximum, a product and two heads."""
    particles = graph.function(layers.dense(graph, graph.inputs[0], Kernel(rng.normal(size=(2, 4)))), "tanh")
    pooled = layers.largest(graph, particles, [1])
    return [
        layers.dense(graph, pooled, Kernel(rng.normal(size=(4, 1)))),
        graph.product(pooled[:, 0], pooled[:, 1]),
    ]


def convolution(graph, rng):
    window = Window([2], [1], [1])
    image = graph.clip(layers.convolve(graph, graph.inputs[0], Kernel(rng.normal(size=(2, 2, 3))), window))
    return [layers.dense(graph, layers.max_pool(graph, image, window), Kernel(rng.normal(size=(3, 1))))]


@pytest.mark.parametrize(("network", "method"), [(deep_sets, "qat"), (convolution, "distil")])
def test_a_graph_that_is_no_chain_is_compressed(network, method):
    rng, graph = np.random.default_rng(0), GraphBuilder({"particles": (3, 2)})
    table = Dataset(tuple("abcdef"), rng.normal(size=(3000, 6)), None, np.ones(3000))
    teacher = FloatNetwork(table.features, graph.finish(network(graph, rng)), is_classifier=False)
    job, fresh = job_for(teacher, table, max_luts=400), rng.normal(size=(999, 6))
    assert chain_view(teacher) is None and method in compression.choose_methods(teacher)
    if method == "qat":
        trained = trainer.Trainer(job, 24)
        models = [trained.finish(next(trained.checkpoints())).to_model(job, trained.rows)]
    else:
        models = [candidate.model for candidate in compression.candidates(job, [method])]
    margins = teacher.margins(fresh)
    assert (
        min(((model.predict(fresh) - margins).std(axis=0) / margins.std(axis=0)).max() for model in models)
        < 0.4
    )


def test_a_network_without_hidden_layers_is_compressed():
    table = ratio_table(2000)
    layer = FloatLayer(np.array([[4.3], [-4.3], [1], [0], [0], [0]]), np.array([-5.3]), False)
    job = job_for(
        FloatNetwork.of(Chain(table.features, (layer,), {"wide": 2.0**-12, "narrow": 2.0**-12})), table
    )
    trained = trainer.Trainer(job, 32)
    (checkpoint,) = islice(trained.checkpoints(), 1)
    assert auc_loss(job, trained.finish(checkpoint).to_model(job, trained.rows)) < 0.005


@pytest.mark.parametrize(("width", "error"), [(12, 0.05), (8, 0.3)])
def test_the_first_student_starts_from_the_teacher(width, error):
    job = network_job()
    words = any_words(job, 0)
    student = first_student(chain_view(job.teacher), job.ports, words, width)
    margins = job.teacher.margins(job.values)
    assert max(layer.weights.shape[1] for layer in student.layers) <= width
    assert np.abs(student.margins(student.inputs(words)) - margins).mean() < error * margins.std()


@pytest.mark.parametrize(
    ("spelling", "low", "high", "floor"),
    [
        ("ap_ufixed<16,0>", 200, 30_000, 1e-9),
        ("ap_uint<5>", 1, 31, 0.5),
        ("ap_fixed<20,4>", 4000, 400_000, 1e-9),
        ("ap_fixed<16,4>", -9000, 3000, None),
        ("ap_fixed<20,4>", -90_000, -88_000, None),
        ("ap_uint<1>", 0, 1, None),
    ],
)
def test_a_code_follows_its_port_and_never_falls(spelling, low, high, floor):
    port = Port("x", FixedType.parse(spelling))
    words = np.arange(low, high + 1)
    code = Code.finest(port, words, floor)
    inside = words[(code.span.low <= words) & (words <= code.span.high)]
    true = port.type.to_values(inside) if floor is None else np.log2(inside)
    while code.precision >= min(2, port.type.bits):
        assert np.ptp(code.of(inside) - true / code.step) < 3
        assert (np.diff(code.of(np.arange(port.type.range.low, port.type.range.high + 1, 3))) >= 0).all()
        code = code.coarser()
