"""Whatever the method, a core keeps what its teacher was made to do."""

from dataclasses import replace

import numpy as np
import pytest
from compression_jobs import job_for, ratio_table
from shared_data import SHARED_DATA, needs_shared_data

from tagforge.compression import candidates, choose_methods, distil
from tagforge.compression.distil import descent, search
from tagforge.compression.generated_rows import jittered, with_more_prongs
from tagforge.errors import InputError
from tagforge.frontends import load_tagger
from tagforge.tables import read_table
from tagforge.taggers.floats import FloatForest, FloatNetwork
from tagforge.taggers.graph.chain import Chain, FloatLayer


@pytest.fixture(autouse=True)
def short_search(monkeypatch):
    monkeypatch.setattr(distil, "_SEARCHED_ROWS", 4096)
    monkeypatch.setattr(descent, "_MOST_WEIGHTS_TO_PERTURB", 0)
    monkeypatch.setattr(search, "_INPUTS_FOR_FULL_EFFORT", 100)


def fault(name, **limits):
    """The job, and fresh rows."""
    teacher = load_tagger(SHARED_DATA / "faults" / name / "model.json")
    table = read_table(SHARED_DATA / "faults" / name / "table.parquet", teacher.features)
    return job_for(teacher, table, **limits), read_table(
        SHARED_DATA / "benchmark/test.parquet", teacher.features
    )


def largest(job, method):
    models = [found.model for found in candidates(job, [method])]
    fitting = [model for model in models if job.cost_of(model).lut <= job.max_luts]
    return max(fitting, key=lambda model: job.cost_of(model).lut)


@needs_shared_data
@pytest.mark.parametrize("method", ["prune", "distil"])
def test_a_class_weight_keeps_its_thresholds(method):
    job, fresh = fault("imbalance", max_luts=200)
    qcd = fresh.values[fresh.labels == 0]
    wanted, scores = job.teacher.margins(qcd), largest(job, method).predict(qcd)
    for rate in (0.5, 0.1, 0.01):
        assert np.mean(scores > np.quantile(wanted, 1 - rate)) == pytest.approx(rate, rel=0.3)


@needs_shared_data
def test_a_faithful_ladder_keeps_a_decorrelation_where_the_table_has_no_signal():
    job, fresh = fault("decorrelation", faithful=True)
    mass, is_qcd = fresh.columns(["mass"])[:, 0], fresh.labels == 0
    wanted = job.teacher.margins(fresh.values)[:, 0]
    scores = candidates(job)[3].model.predict(fresh.values)[:, 0]
    cut = np.quantile(wanted[is_qcd], 0.95)
    for low, high, kind in ((65, 105, is_qcd), (150, 250, is_qcd), (250, 500, ~is_qcd)):
        rows = kind & (low <= mass) & (mass < high)
        assert np.mean(scores[rows] > cut) == pytest.approx(np.mean(wanted[rows] > cut), rel=0.1)


@needs_shared_data
def test_a_small_core_keeps_a_decorrelation_too():
    job, fresh = fault("decorrelation", max_luts=250)
    mass, is_qcd = fresh.columns(["mass"])[:, 0], fresh.labels == 0
    cut = np.quantile(job.teacher.margins(fresh.values[is_qcd]), 0.95)
    passes = largest(job, "distil").predict(fresh.values)[:, 0] > cut
    for low, high, kind, rate in (
        (65, 105, is_qcd, 0.059),
        (150, 250, is_qcd, 0.046),
        (250, 500, ~is_qcd, 0.2),
    ):
        assert passes[kind & (low <= mass) & (mass < high)].mean() == pytest.approx(rate, rel=0.35)


def test_a_regressor_keeps_its_offset_and_its_unit():
    table = ratio_table(3000)
    layer = FloatLayer(np.array([[40.0], [-40], [25], [0], [0], [0]]), np.array([5000.0]), False)
    teacher = FloatNetwork.of(
        Chain(table.features, (layer,), {"wide": 1e-4, "narrow": 1e-4}), is_classifier=False
    )
    wanted = teacher.margins(table.values)
    errors = largest(job_for(teacher, table, max_luts=150), "distil").predict(table.values) - wanted
    assert np.sqrt(np.mean(errors**2)) < 0.15 * wanted.std()


def test_a_method_that_does_not_apply_is_refused():
    forest = FloatForest(("x",), (), np.zeros(1))
    assert choose_methods(forest) == ("prune", "distil")
    with pytest.raises(InputError, match=r"qat does not compress a forest\. Choose prune or distil"):
        choose_methods(forest, ["qat"])


def test_jittered_rows_keep_each_columns_values_and_the_correlations():
    table, rng = ratio_table(3000), np.random.default_rng(0)
    table = replace(table, values=np.column_stack([table.values[:, :2], table.labels]))
    rows = jittered(table.values, np.arange(3000), np.zeros(3000), rng)
    assert set(rows[:, 2]) == {0, 1} and np.mean(rows[:, 0] == table.values[:, 0]) < 0.02
    before, after = (np.log(values[:, 0] / values[:, 1]).std() for values in (table.values, rows))
    assert after == pytest.approx(before, rel=0.1)


def test_invented_jets_fall_more_slowly_than_those_of_the_most_prongs():
    rng = np.random.default_rng(2)
    prongs = rng.choice([1, 1, 2, 4], 4000)
    falls = np.where(np.arange(1, 6) <= prongs[:, None], 0.4, 0.8) * rng.lognormal(0, 0.1, (4000, 5))
    taus, names = np.cumprod(falls, axis=1), [f"tau{n}_b1" for n in range(1, 6)]
    invented = with_more_prongs(names, taus, 1.0 * (prongs > 1), 500, rng)
    ratios = np.median(invented, axis=0) / np.median(taus[prongs == 4], axis=0)
    assert ratios[0] == pytest.approx(1, abs=0.05) and (ratios[1:] > 1.2).all()
    assert not len(with_more_prongs(list("abcde"), taus, np.ones(4000), 10, rng))


@pytest.mark.parametrize("factor", [1e-3, 1e3])
def test_a_classifier_whose_margins_are_no_log_odds_is_followed_too(factor):
    table = ratio_table(3000)
    layer = FloatLayer(factor * np.array([[3.0], [-3], [1], [0], [0], [0]]), np.array([9 * factor]), False)
    teacher = FloatNetwork.of(Chain(table.features, (layer,), {"wide": 1e-4, "narrow": 1e-4}))
    wanted = teacher.margins(table.values)
    errors = largest(job_for(teacher, table, max_luts=100), "distil").predict(table.values) - wanted
    assert np.sqrt(np.mean(errors**2)) < 0.15 * wanted.std()
