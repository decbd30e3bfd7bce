from dataclasses import replace

import numpy as np
import pytest

from tagforge.circuits.logarithm import logarithm
from tagforge.compiler.cost import estimate
from tagforge.compression import distil
from tagforge.compression.distil import cores, digits, growing, lesson, search
from tagforge.compression.distil.circuit import Circuit, Lookup, Term
from tagforge.compression.distil.codes import Code, Column, suits_logarithm
from tagforge.compression.distil.fitting import expand, loss
from tagforge.compression.distil.loss import Targets
from tagforge.compression.distil.more_prongs import with_more_prongs
from tagforge.compression.distil.probe import Probe
from tagforge.compression.distil.sketches import descend
from tagforge.compression.job import CompressionJob
from tagforge.dataset import Dataset
from tagforge.ir import ops
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.metrics import auc
from tagforge.taggers.floats import FloatForest, FloatLayer, FloatNetwork

FEATURES = ("a", "b", "signed", "constant")
PORTS = tuple(Port(name, FixedType(name == "signed", 12, 8)) for name in FEATURES)


def ratio_table(rows, classes):
    """Only a / b tells the classes apart, and for two classes not monotonically."""
    rng = np.random.default_rng(1)
    labels = rng.integers(classes, size=rows)
    centres = (labels == 0) * rng.choice([-1, 1], rows) if classes == 2 else labels - 1.0
    b = rng.lognormal(0, 0.7, rows)
    a = b * 2 ** (0.6 * centres + rng.normal(0, 0.15, rows))
    return Dataset(
        FEATURES, np.column_stack([a, b, rng.normal(0, 1, rows), np.ones(rows)]), labels, np.ones(rows)
    )


def job_for(classes, **limits):
    n_scores = 1 if classes == 2 else classes
    silent = FloatNetwork(FEATURES, (FloatLayer(np.zeros((4, n_scores)), np.zeros(n_scores), False),))
    job = CompressionJob("core", silent, PORTS, *ratio_table(5000, classes).split(0.3, 0), None, 0.005, 36, 0)
    return replace(job, **limits)


def power(model, table):
    return auc(model.predict(table.values), table.labels, table.weights)


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(search, "_MOST_SHAKES", 1)
    monkeypatch.setattr(search, "_SHARES", (0.95,))
    monkeypatch.setattr(search, "_FEWEST_UNITS", 4)
    monkeypatch.setattr(lesson, "SEARCH_ROWS", 4096)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_ratio_is_found_within_the_budget(classes):
    job = job_for(classes, max_luts=90)
    fitting = [found.model for found in distil.candidates(job) if estimate(found.model).lut <= 90]
    assert max(power(model, job.validation) for model in fitting) > 0.97


def test_a_tight_latency_budget_gets_a_shallow_core():
    job = job_for(2, max_luts=200, max_cycles=4)
    in_time = [
        found.model
        for found in distil.candidates(job)
        if estimate(found.model, budget_cycles=4).latency_cycles <= 4
    ]
    assert max(power(model, job.validation) for model in in_time) > 0.97


def test_a_seed_gives_the_same_cores():
    job = job_for(2, max_luts=50)
    first = distil.candidates(job)
    assert first and first == distil.candidates(job)


def test_a_student_that_rounding_ruins_gives_no_core(monkeypatch):
    job, rng = job_for(2), np.random.default_rng(0)
    taught = lesson.prepare(job, rng)
    judge, sketch = cores.Judge(job, taught, rng), next(descend(taught, 2, rng))
    assert list(judge.finish(sketch, rng))
    ruined = cores.rounded(sketch.student, taught.search_targets, sketch.price, rng)
    ruined.weights *= 1e15
    monkeypatch.setattr(cores, "rounded", lambda *_: ruined)
    assert not list(judge.finish(sketch, rng))


def test_constant_inputs_give_no_candidates():
    job = job_for(2)
    assert (
        distil.candidates(replace(job, train=replace(job.train, values=np.ones_like(job.train.values)))) == []
    )


def test_labels_that_are_noise_give_no_better_than_chance():
    job = job_for(2)
    labels = np.random.default_rng(0).permutation(job.train.labels)
    found = distil.candidates(
        replace(job, train=replace(job.train, values=job.train.values[:, [2, 2, 2, 3]], labels=labels))
    )
    assert all(abs(power(candidate.model, job.validation) - 0.5) < 0.1 for candidate in found)


def test_an_even_spectrum_gets_a_logarithm_whichever_way_it_leans_by_chance():
    port, steps = FixedType(False, 14, 0), np.linspace(0, 1, 1000)
    assert all(suits_logarithm(port, 800 + 8000 * steps**power) for power in (0.9, 1, 1.1))
    assert not suits_logarithm(port, 8000 * steps**0.5)


def test_each_code_builds_the_words_that_it_was_judged_by():
    port = FixedType(False, 12, 8)
    words = np.arange(1 << 12)
    codes = Column(port, np.random.default_rng(0).lognormal(5, 1, 2000).astype(int).clip(0, 4095)).codes
    builder = Builder([Port("x", port)])
    model = builder.finish("codes", scores([code.build(builder, 0) for code in codes], 0))
    assert any(code.curve_bits for code in codes)
    assert np.array_equal(model.evaluate(words[:, None]).T, [code.of(words) for code in codes])


def test_trees_and_tables_give_the_same_bits():
    codes = [Code(port.type, 12, 6) for port in PORTS[:2]]
    rows = [[Term(0, 1, 0), Term(1, -1, -1)], [Term(2, 1, 1), Term(0, -1, -2)]]
    lookup = Lookup(31, 1, 10, np.array([0, 0, 1, 3, 3, 7, 2, 2, 5], np.int32))
    circuit = Circuit(codes, [0, 1], rows, [lookup], np.float32([0.5]), 2)
    job = job_for(2)
    tables = circuit.to_model(job)
    trees = circuit.to_model(replace(job, teacher=FloatForest(FEATURES, (), np.zeros(1))))
    words = np.random.default_rng(0).integers(0, 2048, (2000, 4))
    a, b = words[:, 0] >> 6, words[:, 1] >> 6
    assert any(isinstance(node, ops.Forest) for node in trees.nodes)
    assert np.array_equal(tables.evaluate(words)[:, 0], 2 * lookup.of(a - (b >> 1)) - (a >> 2) + 2)
    assert np.array_equal(trees.evaluate(words), tables.evaluate(words))


def test_slopes_match_finite_differences():
    rng = np.random.default_rng(0)
    columns = [Column(PORTS[0].type, rng.integers(0, 4096, 4096)) for _ in range(2)]
    student = growing.with_unit(growing.with_inputs(growing.blank_student(1, 4096), columns, [0, 1]), rng)
    student.weights[-1] = [0.3, -0.2, 0.8]
    targets = Targets(rng.random((1, 4096), np.float32), np.full(4096, 1 / 4096, np.float32))
    quadratic = expand(student, student.forward(), targets, student.free)
    for index, slope in zip(quadratic.indices[:5], quadratic.slopes, strict=False):
        nudge = 0.01 * (np.arange(len(student.parameters)) == index)
        up, down = (
            loss(student.with_parameters(student.parameters + step), targets) for step in (nudge, -nudge)
        )
        assert (up - down) / 0.02 == pytest.approx(slope, abs=2e-4)


@pytest.mark.parametrize(("most_digits", "expected"), [(9, [3.0, -0.375, 0.0]), (3, [3.0, -0.5, 0.0])])
def test_annealing_finds_the_cheapest_digits(most_digits, expected):
    wanted = np.array([3.0, -0.385, 0.001])
    costs = digits.value_luts(np.array([8, 8, 8]))
    start = digits.nearest(np.ones(3))
    chosen = digits.anneal(4000 * np.eye(3), 4000 * wanted, costs, start, most_digits, 1e5, 200, 0)[1]
    assert digits.VALUES[chosen].tolist() == expected


def ladder_table(rows=4000):
    """τ falls steeply up to a jet's number of prongs, and slowly beyond."""
    rng = np.random.default_rng(2)
    labels = rng.choice([0, 0, 2, 3], rows)
    falls = np.where(np.arange(1, 6) <= np.maximum(labels, 1)[:, None], 0.4, 0.8) * rng.lognormal(
        0, 0.2, (rows, 5)
    )
    values = np.column_stack([np.cumprod(falls, axis=1), rng.uniform(10, 500, rows)])
    return Dataset((*(f"tau{n}_b1" for n in range(1, 6)), "mass"), values, labels, np.ones(rows))


def test_invented_jets_fall_more_slowly_than_those_of_the_most_prongs():
    table = ladder_table()
    before = table.values.copy()
    invented = with_more_prongs(table, 500, np.random.default_rng(0))
    ratios = np.median(invented.values, axis=0) / np.median(table.values[table.labels == 3], axis=0)
    assert ratios[0] == pytest.approx(1, abs=0.05) and (ratios[1:5] > 1.2).all()
    assert np.array_equal(table.values, before)
    assert with_more_prongs(ratio_table(100, 2), 10, np.random.default_rng(0)) is None


def test_the_probe_sees_a_core_that_gives_up_one_kind_of_jet():
    table = ladder_table()
    ports = tuple(Port(name, FixedType(False, 12, 2 if name == "mass" else 12)) for name in table.features)
    layer = FloatLayer(np.array([[2.0], [0], [-2], [0], [0], [0]]), np.array([-3.0]), False)
    teacher = FloatNetwork(table.features, (layer,), dict.fromkeys(table.features[:5], 1e-4))
    job = CompressionJob("core", teacher, ports, *table.split(0.6, 0), None, 0.005, 36, 0)
    rng = np.random.default_rng(0)
    probe = Probe(job, lesson.prepare(job, rng), rng)

    def ratio_core(above, below):
        builder = Builder(ports)
        logs = [logarithm(builder, port, 5, 0, 12) for port in (above, below)]
        return builder.finish("core", scores([builder.subtract(*logs)], 5))

    assert probe.least_kept(ratio_core(0, 2)) > 0.85
    assert probe.least_kept(ratio_core(1, 2)) < 0.5
