from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from compression_jobs import job_for, ratio_table
from designs import report_of

from tagforge.compression import Upstream, distil
from tagforge.compression.distil import fitting, search
from tagforge.compression.distil.addresses import Addresses
from tagforge.compression.distil.fitting import expand
from tagforge.compression.distil.pruning import Pruner
from tagforge.compression.distil.rounding import rounded
from tagforge.compression.distil.tables import _best_words, best_entries
from tagforge.compression.prices import LUTS_PER_TERM_BIT
from tagforge.compression.training_set import TrainingSet
from tagforge.flow.build import SAMPLE
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.taggers.floats import FloatNetwork, chain_view
from tagforge.taggers.graph.chain import Chain, FloatLayer
from tagforge.target import Target

LOGS = {"wide": 1e-4, "narrow": 1e-4}


@cache
def bent_job(n_scores=1):
    """The teacher folds a ratio, which no sum of one table per port can do."""
    table, weights = ratio_table(4000), np.zeros((6, 3))
    weights[:3] = [[4, -4, 0], [-4, 4, 0], [0, 0, 1]]
    hidden = FloatLayer(weights, np.array([-4.5, 4.5, 0]), True)
    last = FloatLayer(
        np.array([[2.0, -1, 0], [2, 0, -1], [1, 1, -1]])[:, :n_scores], np.full(n_scores, -2.0), False
    )
    return job_for(FloatNetwork.of(Chain(table.features, (hidden, last), LOGS)), table)


def error_of(model, job):
    """On fresh rows, in units of the teacher's spread. Several scores count only by their differences."""
    fresh = ratio_table(3000, seed=5).values
    got, wanted = model.predict(fresh), job.teacher.margins(fresh)
    if wanted.shape[1] > 1:
        got, wanted = np.diff(got), np.diff(wanted)
    return np.abs(got - wanted).mean() / wanted.std()


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(distil, "_ROWS", 12_288)
    monkeypatch.setattr(distil, "_SEARCHED_ROWS", 4096)


def test_the_default_recipe_keeps_its_auc_in_few_luts_on_the_bundled_sample(monkeypatch):
    """The guard of distillation's strength, through `build` and with a real teacher."""
    monkeypatch.setattr(search, "_INPUTS_FOR_FULL_EFFORT", 50)
    report, _ = report_of("xgent", SAMPLE, max_luts=100)
    (chosen,) = (checkpoint for checkpoint in report.search.frontier if checkpoint.chosen)
    assert report.method == "distil" and 80 <= chosen.lut <= 100
    assert chosen.auc_loss < 0.024 and report.accuracy.auc > 0.82


@pytest.mark.parametrize("n_scores", [1, 3])
def test_a_folded_ratio_is_found_within_the_budget(n_scores):
    job = replace(bent_job(n_scores), max_luts=130)
    fitting = [model for model in distil.models(job) if job.cost_of(model).lut <= 130]
    assert min(error_of(model, job) for model in fitting) < 0.2


def test_a_tight_latency_gets_a_shallow_core_and_a_seed_the_same_again(tmp_path, monkeypatch):
    job = replace(bent_job(), max_luts=130, target=Target(budget_ns=8.4))
    models = distil.models(job)
    assert min(error_of(model, job) for model in models if job.cost_of(model).latency_cycles <= 3) < 0.3
    monkeypatch.setenv("TAGFORGE_CACHE", str(tmp_path))
    assert distil.models(job) == models


def test_a_circuit_before_the_ports_is_paid_once_and_only_if_it_is_read():
    upstream = Upstream(frozenset({0, 1}), 200), Upstream(frozenset({2}), 400)
    job = replace(bent_job(), max_luts=300, upstream=upstream)

    def read(model):
        return {wire for node in model.nodes for wire in node.operands if wire < len(job.ports)}

    fitting = [m for m in distil.models(job) if job.cost_of(m).lut + job.upstream_luts(read(m)) <= 300]
    assert read(min(fitting, key=lambda model: error_of(model, job))) & {0, 1, 2} == {0, 1}


def test_a_second_budget_needs_no_second_training(monkeypatch):
    distil.models(replace(bent_job(), max_luts=30))
    monkeypatch.setattr(distil, "descend", None)
    assert distil.models(replace(bent_job(), max_luts=40))


def test_a_faithful_ladder_reaches_a_smooth_teacher_and_gives_up_on_a_rough_one():
    linear = FloatLayer(np.array([[2.0], [-2], [1], [0], [0], [0]]), np.zeros(1), False)
    job = replace(
        bent_job(),
        faithful=True,
        teacher=FloatNetwork.of(Chain(bent_job().teacher.features, (linear,), LOGS)),
    )
    assert error_of(distil.models(job)[-1], job) < 0.02
    rng = np.random.default_rng(0)
    weights = rng.normal(size=(6, 300)) * np.array([4, 4, 2, 0, 6, 0])[:, None]
    hidden = FloatLayer(
        weights,
        -chain_view(job.teacher).first_layer_inputs(job.values[:300]).dot(weights).diagonal(),
        True,
        0.2,
    )
    rough = FloatNetwork.of(
        Chain(job.teacher.features, (hidden, FloatLayer(rng.normal(size=(300, 1)), np.zeros(1), False)), LOGS)
    )
    assert distil.models(replace(job, teacher=rough)) == []


def test_constant_inputs_give_no_models():
    assert distil.models(replace(bent_job(), values=np.ones_like(bent_job().values))) == []


@pytest.mark.parametrize(
    ("spelling", "centre", "spread"),
    [("ap_uint<12>", None, None), ("ap_uint<12>", 3000, 40), ("ap_int<12>", -100, 90), ("ap_int<3>", 0, 2)],
)
def test_every_address_is_built_as_it_was_judged_and_never_wraps(spelling, centre, spread):
    port, rng = FixedType.parse(spelling), np.random.default_rng(0)
    seen = rng.lognormal(4, 1, 2000) if centre is None else rng.normal(centre, spread, 2000)
    options = Addresses(port.range, port.to_words(seen), range(2, 8), centre is None).options
    words, builder = np.arange(port.range.low, port.range.high + 1), Builder([Port("x", port)])
    wires = [
        builder.table(address.build(builder, 0), address.of(address.first_words())) for address in options
    ]
    built = builder.finish("addresses", scores(wires, 0)).evaluate(words[:, None]).T
    np.testing.assert_array_equal(built, [address.of(words) for address in options])
    for cells in built:
        assert len(np.unique(cells)) == 1 + np.count_nonzero(np.diff(cells))


def test_entries_are_the_best_that_their_bits_can_read():
    errors, widths = np.random.default_rng(0).random((4, 8)), np.array([0, 1, 2])
    allowed = [
        words
        for words in product(range(8), repeat=4)
        if len({word >> 2 for word in words}) == 1
        and words[0] >> 1 == words[1] >> 1
        and words[2] >> 1 == words[3] >> 1
    ]
    best = min(allowed, key=lambda words: errors[range(4), words].sum())
    assert _best_words(errors, widths)[1].tolist() == list(best)


def test_a_table_that_matters_more_gets_more_bits():
    curve = np.log2(np.arange(1, 65))
    coarse, fine = (best_entries(curve, np.full(64, 0.1 / step**2), step, 1, 0) for step in (1 / 2, 1 / 16))
    assert coarse.words.max() < fine.words.max() / 4
    assert np.median(np.abs(fine.values - curve)) < 0.03


@pytest.mark.parametrize("slope", [1, -1])
def test_a_straight_line_takes_the_address_for_its_entries(slope):
    entries = best_entries(slope * np.arange(16.0), np.full(16, 10.0), 1.0, 1, 0)
    assert entries.words.tolist() == list(range(16))[::slope]
    assert entries.cost == pytest.approx(4 * LUTS_PER_TERM_BIT)


@pytest.mark.parametrize("worth", [0.01, 0.1, 1.0])
def test_entries_stay_constant_over_a_block_in_which_words_beyond_the_window_would_wrap(worth):
    entries = best_entries(np.minimum(np.arange(64.0), 60) / 2, np.full(64, worth), 1.0, 1, 2)
    assert len(set(entries.words[60:])) == 1


@cache
def a_student():
    job = bent_job()
    rows = TrainingSet.of(job, 0, 4000, np.random.default_rng(0))
    pruner = Pruner(distil._useful_inputs(job, rows), rows, 1.0)
    return rows, distil._trained(job, pruner)[0]


def test_slopes_match_finite_differences(monkeypatch):
    rows, checkpoint = a_student()
    monkeypatch.setattr(fitting, "_ROUGHNESS", 0)
    student = replace(checkpoint.student, weights=0.8 * checkpoint.student.weights)
    quadratic = expand(student, student.forward(), rows, student.weights != 0, student.is_read)
    measured = []
    for nudge in 0.002 * np.eye(len(student.parameters))[quadratic.indices]:
        up, down = (student.with_parameters(student.parameters + step).forward() for step in (nudge, -nudge))
        measured.append((rows.loss(up.margins) - rows.loss(down.margins)) / 0.004)
    assert np.linalg.norm(quadratic.slopes - measured) < 0.03 * np.linalg.norm(measured)


def test_rounded_weights_are_shifts_and_lose_little():
    rows, checkpoint = a_student()
    whole = rounded(checkpoint.student, rows, checkpoint.price, 1.0)
    rebuilt = whole.digits.sum(axis=0) * whole.sum_units[:, None] / whole.source_units
    np.testing.assert_allclose(rebuilt, whole.student.weights, rtol=1e-9)
    assert rows.loss(whole.student.forward().margins) < checkpoint.loss + 1e-3
