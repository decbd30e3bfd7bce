import pytest

from tagforge.checks.budget import budget_check, budget_checks
from tagforge.results import Result, State
from tagforge.target import Target


@pytest.mark.parametrize(
    ("figures", "state"),
    [
        ({"origin": "estimate", "latency_cycles": 3, "lut": 10}, State.NOT_RUN),
        ({"origin": "estimate", "latency_cycles": 300, "lut": 10}, State.NOT_RUN),
        ({"origin": "csynth", "latency_cycles": None, "lut": 10}, State.NOT_RUN),
        ({"origin": "csynth", "latency_cycles": 36, "lut": 500, "ii": 1}, State.PASSED),
        ({"origin": "csynth", "latency_cycles": 37, "lut": 500}, State.FAILED),
        ({"origin": "csynth", "latency_cycles": 36, "lut": 501}, State.FAILED),
        ({"origin": "csynth", "latency_cycles": 36, "lut": 500, "ii": 2}, State.FAILED),
        ({"origin": "csynth", "latency_cycles": 36, "lut": 500, "slowest_path_ns": 2.78}, State.FAILED),
    ],
)
def test_the_budget_is_judged_on_the_design_s_own_measurements(figures, state):
    twin = Result("rtl", "yosys", latency_cycles=3, lut=10)
    assert budget_check("hls", [twin, Result("hls", **figures)], Target(max_luts=500)).state is state


def test_the_verdict_gives_the_budget_in_the_user_s_unit_too():
    check = budget_check("rtl", [Result("rtl", "yosys", latency_cycles=4)], Target(budget_ns=5))
    assert check.detail == "latency 4 cycles (yosys) exceeds 1, which is 5 ns at 360 MHz"


def test_a_later_step_overrules_an_earlier_one():
    results = [Result("hls", "routed", lut=400), Result("hls", "csynth", latency_cycles=9, lut=900)]
    assert budget_check("hls", results, Target(max_luts=500)).state is State.PASSED


@pytest.mark.parametrize(
    ("target", "given", "flag"),
    [
        (Target(), ["budget_ns"], "--budget-ns"),
        (Target(max_luts=50), [], "--max-luts"),
        (Target(latency_cycles=3), [], "--latency-cycles"),
    ],
)
def test_a_given_budget_fails_until_either_design_is_measured_against_it(target, given, flag):
    untimed = [Result("rtl", "estimate", 3, lut=10, slowest_path_ns=1), Result("rtl", "simulation", 3)]
    for results in ([], untimed):
        assert {check.state for check in budget_checks(results, Target(), [])} == {State.NOT_RUN}
        (failure,) = (check for check in budget_checks(results, target, given) if check.state is State.FAILED)
        assert f"measured against {flag}" in failure.detail
        checks = budget_checks([*results, Result("hls", "csynth", 3, lut=10)], target, given)
        assert [check.state for check in checks] == [State.NOT_RUN, State.PASSED]


@pytest.mark.parametrize(("cycles", "state"), [(4, State.FAILED), (5, State.PASSED), (6, State.FAILED)])
def test_a_fixed_latency_is_exact(cycles, state):
    twin = Result("rtl", "netlist", cycles, slowest_path_ns=1)
    assert budget_check("rtl", [twin], Target(latency_cycles=5)).state is state


@pytest.mark.parametrize(("origin", "state"), [("netlist", State.FAILED), ("routed", State.PASSED)])
def test_the_margin_binds_only_the_modelled_path(origin, state):
    twin = Result("rtl", origin, 5, slowest_path_ns=2.7)
    assert budget_check("rtl", [twin], Target(timing_margin=0.1)).state is state
