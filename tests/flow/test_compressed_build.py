"""Builds that really compress. The cost model stands in for Yosys, and nothing is simulated."""

import numpy as np
import pytest
from small_taggers import small_booster, small_table

import tagforge
from tagforge.backends.project import Project
from tagforge.checks.twin import Twin
from tagforge.compiler.cost import estimate
from tagforge.flow.build import core
from tagforge.reports.report import load_report
from tagforge.results import Result


def estimated_twin(model, target):
    cost = estimate(model, target.clock_ns)
    return Twin(Project({}), cost, Result("rtl", "yosys", lut=cost.lut, slowest_path_ns=2.0))


@pytest.fixture
def build(tmp_path, monkeypatch):
    monkeypatch.setattr("tagforge.flow.firmware._write_designs", lambda *arguments: None)
    monkeypatch.setattr("tagforge.flow.check._check_designs", lambda *arguments: None)
    monkeypatch.setattr(core, "fit_twin", estimated_twin)
    monkeypatch.setattr("tagforge.reports.datasheet.data_sheet", lambda report: "")
    table = small_table(8000)
    booster = small_booster(table, rounds=10)

    def chosen(**options):
        tagforge.build(booster, table, tmp_path / "core", methods="prune", check=False, **options)
        report = load_report(tmp_path / "core").to_json()
        (point,) = (point for point in report["search"]["frontier"] if point["chosen"])
        assert point["origin"] == "yosys"
        return report, point

    return chosen


def test_a_lut_limit_gives_the_best_core_within_it_and_a_seed_the_same_again(build, tmp_path, monkeypatch):
    report, point = build(max_luts=60)
    smaller = [other for other in report["search"]["frontier"] if other["lut"] <= point["lut"]]
    assert 30 < point["lut"] <= 60 and len(smaller) > 1
    assert point["validation_auc"] == max(other["validation_auc"] for other in smaller)
    assert report["rows"] == {"train": 5120, "validation": 1280, "test": 1600}
    monkeypatch.setenv("TAGFORGE_CACHE", str(tmp_path / "empty"))
    assert build(max_luts=np.int64(60))[0]["sources"] == report["sources"]


def test_a_recipe_with_its_own_limit_keeps_to_its_methods(build, tmp_path):
    recipe = tmp_path / "tiny.yaml"
    recipe.write_text("format: 1\nforest: {rounds: 3, max_depth: 2}\nmethods: [prune]\nbuild: {max_luts: 30}")
    report = tagforge.build(recipe, small_table(), tmp_path / "core")
    assert {point["method"] for point in report["search"]["frontier"]} <= {"prune", "as-is"}


def test_a_latency_too_short_for_the_power_gives_the_best_core_in_time_and_fails(build):
    report, point = build(budget_ns=8.4, max_auc_loss=0.0)
    assert point["latency_cycles"] <= 3
    in_time = [other for other in report["search"]["frontier"] if other["latency_cycles"] <= 3]
    assert point["validation_auc"] == max(other["validation_auc"] for other in in_time)
    assert report["checks"]["float_agreement"] == "failed"
    assert "The nearest budget that keeps the power is --budget-ns" in report["notes"][-1]
