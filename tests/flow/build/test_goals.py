"""Builds that really compress, without their firmware."""

from dataclasses import replace

import numpy as np
import pytest
import xgboost
from designs import design_of, report_of, scores_of
from small_taggers import FEATURES, small_booster, small_table

from tagforge.checks.agreement import lossy_check
from tagforge.errors import InputError
from tagforge.fidelity import Agreement
from tagforge.flow.build.candidates import Candidate
from tagforge.flow.build.choice import make_cores
from tagforge.flow.build.steps import describe
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.reports.physics_summary import how_made, physics_lines

TABLE = small_table(8000)


@pytest.fixture(scope="module")
def booster():
    return small_booster(TABLE, rounds=10)


def chosen(report):
    (point,) = (point for point in report.search.frontier if point.chosen)
    return point


def test_a_user_s_model_gets_a_smaller_core_that_is_faithful_on_fresh_rows():
    booster = small_booster(TABLE, rounds=30)
    report, model = report_of(booster, TABLE)
    assert report.search.rule == "faithful" and not report.failures
    assert chosen(report).lut < design_of(booster, TABLE, as_is=True).core.lut
    fresh = small_table(200_000, seed=1)
    theirs = booster.predict(xgboost.DMatrix(fresh[list(FEATURES)]), output_margin=True)
    ours, qcd = scores_of(model, fresh)[:, 0], (fresh.label == 0).to_numpy()
    for point in report.fidelity.agreement.working_points:
        for rows in (qcd, ~qcd):
            passes, by_model = ours[rows] >= point.threshold, theirs[rows] >= point.threshold
            assert passes.sum() == pytest.approx(by_model.sum(), rel=0.1)
            assert (passes & by_model).sum() >= 0.9 * by_model.sum()
    assert {"Fidelity", "Mass spectrum"} <= physics_lines(report).keys()


def test_labels_never_shape_a_core(booster):
    noise = TABLE.assign(label=np.random.default_rng(0).permutation(TABLE.label))
    models = [
        design_of(booster, table, methods="prune", max_luts=60).model
        for table in (TABLE, noise, TABLE.drop(columns="label"))
    ]
    assert models[0] == models[1] == models[2]


def test_a_lut_limit_gives_the_closest_core_within_it(booster):
    report = report_of(booster, TABLE, methods="prune", max_luts=60)[0]
    within = [point for point in report.search.frontier if point.lut <= 60]
    assert len(within) > 1 and chosen(report).relative_error == min(point.relative_error for point in within)
    assert report.rows == {"train": 5120, "validation": 1280, "test": 1600}
    assert report.checks["float_agreement"] == "passed"


def shifted(model, shift):
    builder, (output,) = Builder(model.inputs), model.outputs
    (wire,) = builder.include(model, builder.inputs)
    moved = builder.add(wire, builder.constant(round(shift * 2.0**output.frac)))
    return builder.finish("moved", scores([moved], output.frac))


@pytest.mark.parametrize("options", [{}, {"as_is": True}, {"max_luts": 60, "methods": "prune"}])
@pytest.mark.parametrize("shift", [-2, 2])
def test_a_core_on_another_scale_fails_float_agreement(booster, options, shift):
    design = design_of(booster, TABLE, **options)
    model = shifted(design.model, shift)
    report = describe(
        replace(design, model=model, core=replace(design.core, model=model)), design.task.options
    )
    assert report.checks["float_agreement"] == "failed"


def test_a_small_validation_set_rules_out_the_rates_that_a_larger_test_set_would_fail(booster, monkeypatch):
    close = design_of(booster, TABLE, as_is=True).model
    candidates = [Candidate("prune", model) for model in (shifted(close, 0.7), close)]
    monkeypatch.setattr("tagforge.flow.build.choice.compressed", lambda task: candidates)
    task = design_of(booster, TABLE[:2000], TABLE[2000:], max_luts=10_000).task
    moved, unmoved = make_cores(task)[:2]
    assert "10% threshold passes" in moved.faults[0] and not unmoved.faults


def test_retraining_says_that_the_tagger_is_new_and_shows_the_given_model(monkeypatch):
    monkeypatch.setattr("tagforge.flow.build.choice.cost_of", lambda *arguments: None)
    blind = xgboost.DMatrix(TABLE[list(FEATURES)].assign(tau2_b1=0.1), TABLE.label > 0, nthread=1)
    weak = xgboost.train({"objective": "binary:logistic", "max_depth": 2, "nthread": 1}, blind, 3)
    report = report_of(weak, TABLE, retrain=True, as_is=True)[0]
    assert report.accuracy.auc > report.retrained_from.power.auc + 0.1
    assert "a new tagger" in how_made(report) and "Your model" in physics_lines(report)


def test_a_recipe_with_its_own_limit_keeps_to_its_methods(tmp_path):
    recipe = tmp_path / "tiny.yaml"
    recipe.write_text(
        f"format: 1\nfeatures: [{', '.join(FEATURES)}]\nforest: {{rounds: 3, max_depth: 2}}\n"
        "methods: [prune]\nbuild: {max_luts: 30}"
    )
    assert {point.method for point in report_of(recipe, TABLE)[0].search.frontier} <= {"prune", "as-is"}


def test_a_recipe_does_not_guess_its_features(tmp_path):
    (tmp_path / "any.yaml").write_text("format: 1\nforest: {rounds: 3}")
    with pytest.raises(InputError, match="names no features"):
        design_of(tmp_path / "any.yaml", TABLE.assign(truth=TABLE.label))


def test_a_latency_too_short_for_the_power_gives_the_best_core_in_time_and_fails(booster):
    report = report_of(booster, TABLE, methods="prune", budget_ns=5.6, max_auc_loss=0.0)[0]
    assert chosen(report).latency_cycles == 2 and report.checks["float_agreement"] == "failed"
    assert "The nearest budget that keeps the power is --budget-ns" in report.notes[-1]


def test_rows_that_set_a_cut_are_not_test_rows(booster):
    report = report_of(booster, TABLE, as_is=True, trigger_efficiency=0.05)[0]
    assert report.rows == {"train": 5120, "validation": 1280, "test": 1600}
    assert report.trigger.test.background_efficiency_error == pytest.approx(0.008, abs=0.002)


def test_a_constant_core_fails():
    builder = Builder([Port("mass", FixedType(False, 8, -12))])
    report = report_of(builder.finish("blind", scores(builder.inputs, 0)), TABLE)[0]
    assert report.checks["constant_core"] == "failed"


def test_an_output_type_that_changes_the_tagger_fails(booster):
    states = [
        report_of(booster, TABLE, as_is=True, output_types=kind)[0].checks["float_agreement"]
        for kind in ("ap_fixed<18,6>", "ap_fixed<4,2>")
    ]
    assert states == ["passed", "failed"]


@pytest.mark.parametrize("background", [0, 10])
def test_a_table_without_enough_background_compresses_nothing(booster, background):
    table = TABLE[(TABLE.label > 0) | ((TABLE.label == 0).cumsum() <= background)]
    assert design_of(booster, table).core.candidate.method == "as-is"


def test_the_table_itself_is_no_test_set(booster):
    report = report_of(booster, TABLE, TABLE.copy(), as_is=True, trigger_efficiency=0.05)[0]
    assert report.rows == {"train": 5120, "validation": 1280, "test": 1600}


def test_a_cut_that_does_not_hold_on_the_test_set_fails(booster):
    test = small_table(4000, seed=1)
    harder = test.assign(tau2_b1=0.7 * test.tau2_b1)
    checks = [
        report_of(booster, TABLE, each, as_is=True, trigger_efficiency=0.05)[0].checks
        for each in (test, harder)
    ]
    assert [each.get("trigger") for each in checks] == [None, "failed"]


def test_a_gain_in_auc_fails_unless_the_core_was_chosen_with_it():
    same = Agreement((), 0.3, 0.0, 0.9, True)
    states = [
        lossy_check(same, (loss, 0.001), 0.005, may_gain).state
        for loss, may_gain in ((-0.02, False), (-0.02, True), (0.02, True))
    ]
    assert states == ["failed", "passed", "failed"]
