"""The choice among candidates, with a stand-in for Yosys that knows each one's true size."""

import numpy as np
import pytest

from tagforge.backends.project import Project
from tagforge.checks.twin import Twin
from tagforge.compiler.cost import Cost
from tagforge.dataset import Dataset
from tagforge.decisions.trigger import Trigger, efficiencies
from tagforge.flow.build.search import Point, choose, decide
from tagforge.options import Options
from tagforge.results import Result
from tagforge.target import Target


def point(lut, auc, true_lut=None, cycles=5, true_cycles=None, path_ns=2.0, **figures):
    mapped = Result("rtl", "yosys", lut=true_lut or lut, slowest_path_ns=path_ns)
    figures = {"loss": 0.0, "loss_error": 0.0, "tail_kept": 1.0} | figures
    return Point(
        "prune",
        Twin(Project({}), Cost(lut, 0, true_cycles or cycles, {}), mapped),
        Cost(lut, 0, cycles, {}),
        auc,
        **figures,
    )


def chosen(points, **limits):
    found = choose(points, Target(**limits), lambda twin: twin, best="max_luts" in limits)
    assert found.twin is not None
    return points.index(found)


def test_without_a_lut_limit_the_smallest_within_the_latency_wins():
    assert chosen([point(300, 0.83), point(100, 0.81, cycles=37), point(200, 0.82)]) == 2


def test_with_a_lut_limit_the_best_within_it_wins():
    assert chosen([point(100, 0.81), point(500, 0.83), point(400, 0.82), point(600, 0.84)], max_luts=500) == 1


@pytest.mark.parametrize("miss", [{"true_lut": 520}, {"true_cycles": 37}, {"path_ns": 3.0}])
def test_a_candidate_that_misses_under_yosys_gives_way(miss):
    assert chosen([point(400, 0.82), point(490, 0.83, **miss)], max_luts=500) == 0


def test_many_candidates_that_lose_a_cycle_do_not_hide_one_in_time():
    points = [point(400 + k, 0.83, cycles=36, true_cycles=37) for k in range(30)]
    assert chosen([*points, point(300, 0.82, cycles=35)], max_luts=500) == 30
    assert sum(point.twin is not None for point in points) == 6


def test_yosys_maps_only_the_choice_where_it_agrees_with_the_estimate():
    points = [point(400, 0.81), point(480, 0.82), point(450, 0.83, cycles=37), point(510, 0.84)]
    assert chosen(points, max_luts=500) == 1
    assert [point.twin is not None for point in points] == [False, True, False, False]


def test_the_budget_goes_before_the_power_and_the_note_names_the_budget_that_keeps_it():
    points = [point(100, 0.80, loss=0.03), point(150, 0.82, loss=0.01), point(300, 0.83, cycles=40)]
    built, rule, (note,) = decide(points, Options(), lambda twin: twin)
    assert (built, rule) == (points[1], "best") and "--budget-ns 111.2 (yosys)" in note
    assert decide(points, Options(budget_ns=112), lambda twin: twin) == (points[2], "smallest", ())
    assert decide(points, Options(max_luts=120), lambda twin: twin) == (points[0], "best", ())


def test_an_impossible_budget_gives_the_nearest_confirmed_candidate():
    assert chosen([point(300, 0.83), point(100, 0.80, 110), point(105, 0.81)], max_luts=20) == 2
    assert chosen([point(100, 0.8, cycles=6), point(300, 0.8, cycles=4)], budget_ns=5) == 1


def test_power_must_be_kept_by_a_standard_error_and_in_the_tail():
    assert point(1, 0.8, loss=0.003, loss_error=0.001).keeps_power(0.005)
    assert not point(1, 0.8, loss=0.0045, loss_error=0.001).keeps_power(0.005)
    assert not point(1, 0.8, tail_kept=0.94).keeps_power(0.005)


@pytest.mark.parametrize("efficiency", [0.001, 0.01, 0.1, 0.5, 0.99])
def test_the_trigger_takes_the_loosest_cut_within_the_efficiency(efficiency):
    rng = np.random.default_rng(0)
    table = Dataset((), np.zeros((3000, 0)), rng.choice([0, 2, 3], 3000), rng.exponential(size=3000))
    scores = 3 * np.rint(rng.normal(table.labels, 2)).astype(np.int64)
    qcd = table.labels == 0
    passing = {
        cut: table.weights[qcd & (scores >= cut)].sum() / table.weights[qcd].sum() for cut in range(-50, 50)
    }
    trigger = Trigger.loosest(scores, table, efficiency)
    assert trigger.cut == min(cut for cut in passing if passing[cut] <= efficiency)
    assert efficiencies(scores >= trigger.cut, table)["background_efficiency"] == pytest.approx(
        passing[trigger.cut]
    )
