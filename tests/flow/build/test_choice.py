from dataclasses import replace

from tagforge.compiler.cost import Cost
from tagforge.flow.build.candidates import Candidate
from tagforge.flow.build.choice import Core, choose_core
from tagforge.flow.build.task import Goal, Rows, Task
from tagforge.options import Options


def core(lut, auc, cycles=5, error=None, faults=(), tolerance=None):
    cost = Cost(
        lut=lut, ff=0, latency_cycles=cycles, lut_by_part={}, lut_sites=lut, slowest_path_ns=0, lanes=1
    )
    return Core(Candidate("prune", None, tolerance), None, cost, faults, error or 1 - auc, auc)


def chosen(cores, goal=Goal.WITHIN_AUC_LOSS, is_trained=True, **options):
    notes = []
    found = choose_core(cores, Task(None, is_trained, (), (), Rows(), goal, Options(**options)), notes)
    return cores.index(found), " ".join(notes)


def test_without_a_lut_limit_the_smallest_within_the_latency_wins():
    assert chosen([core(300, 0.83), core(100, 0.81, cycles=37), core(200, 0.82)]) == (2, "")


def test_with_a_lut_limit_the_best_within_it_wins():
    cores = [core(100, 0.81), core(500, 0.83), core(400, 0.82), core(600, 0.84)]
    assert chosen(cores, Goal.BEST_WITHIN_LUTS, max_luts=500) == (1, "")


def test_the_best_core_of_a_user_s_model_is_the_closest_whatever_its_auc():
    cores = [core(400, 0.85, error=0.4), core(450, 0.80, error=0.1)]
    assert chosen(cores, Goal.BEST_WITHIN_LUTS, is_trained=False, max_luts=500) == (1, "")


def test_the_budget_goes_before_the_power_and_the_note_names_the_budget_that_keeps_it():
    weak = core(100, 0.80, faults=("it is weak",))
    cores = [weak, replace(weak, auc=0.82), core(300, 0.83, cycles=40)]
    index, note = chosen(cores)
    assert index == 1 and "it is weak" in note and "--budget-ns 111.2" in note
    assert chosen(cores, budget_ns=112) == (2, "")


def test_a_faithful_core_that_cannot_fit_names_the_options_that_accept_a_loss():
    index, note = chosen([core(900, 0.83, cycles=40, tolerance=0.01)], Goal.FAITHFUL)
    assert index == 0 and "--max-auc-loss" in note


def test_an_impossible_budget_gives_the_nearest_core():
    assert chosen([core(300, 0.83), core(110, 0.80), core(105, 0.81)], max_luts=20)[0] == 2
    assert chosen([core(100, 0.8, cycles=6), core(300, 0.8, cycles=4)], budget_ns=5)[0] == 1


def test_a_core_that_beats_its_model_is_taken_only_if_none_is_level_with_it():
    stronger = [
        replace(core(lut, 0.85, error=error, faults=("it gains",)), only_gains=True)
        for lut, error in ((100, 0.5), (200, 0.3))
    ]
    index, note = chosen([*stronger, core(50, 0.7, error=0.2, faults=("it is weak",))])
    assert index == 1 and "overtrained" in note
    assert chosen([*stronger, core(900, 0.83, cycles=40)])[0] == 1
    assert chosen([*stronger, core(900, 0.83)]) == (2, "")
