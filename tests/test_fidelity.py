import numpy as np
import pytest

from tagforge.dataset import Dataset
from tagforge.fidelity import Reference


def table(count, labelled=True):
    rng = np.random.default_rng(count)
    labels = rng.integers(0, 2, count)
    values = rng.normal(size=(count, 3)) + labels[:, None] * [2, 0, 0]
    return Dataset(("a", "b", "noise"), values, labels if labelled else None, np.ones(count))


def model(rows):
    return rows.values[:, :1] + 0.3 * rows.values[:, 1:2]


def faults(other, rows, is_classifier=True, of=model):
    return Reference(of, rows, is_classifier).agreement(other).faults(2)


@pytest.mark.parametrize("count", [30, 3000, 300_000])
@pytest.mark.parametrize("labelled", [True, False])
def test_a_close_copy_is_faithful_at_all_five_thresholds(count, labelled):
    agreement = Reference(model, table(count, labelled), True).agreement(lambda rows: model(rows) + 1e-4)
    assert [point.background_share for point in agreement.working_points] == [0.5, 0.1, 0.01, 1e-3, 1e-4]
    assert not agreement.faults(0)


def test_the_thresholds_are_the_background_s_quantiles():
    rows = table(300_000)
    points = Reference(model, rows, True).agreement(model).working_points
    right = np.hypot(1, 0.3) * np.array([0, 1.282, 2.326, 3.090, 3.719])
    assert [point.threshold for point in points] == pytest.approx(right, abs=0.15)
    assert [point.on_generated_rows for point in points] == [False] * 4 + [True]


@pytest.mark.parametrize("shift", [-0.2, 0.2])
def test_a_shift_either_way_is_unfaithful_though_the_ranking_is_kept(shift):
    assert "rate of background" in faults(lambda rows: model(rows) + shift, table(20_000))[0]


def test_other_rows_at_the_same_rate_are_unfaithful():
    found = faults(lambda rows: rows.values[:, :1] + 0.3 * rows.values[:, 2:], table(20_000))
    assert "background rows still pass" in found[0]


def test_a_tail_beyond_the_table_s_resolution_is_judged():
    found = faults(lambda rows: np.minimum(model(rows), 2.8), table(4000))
    assert found and all("0.1%" in fault or "0.01%" in fault for fault in found)


def test_a_tie_does_not_sit_on_a_threshold():
    def stepped(rows):
        return np.round(model(rows))

    assert not faults(lambda rows: stepped(rows) - 0.01, table(20_000), of=stepped)


def test_a_regressor_and_several_classes_have_their_own_limits():
    rows = table(20_000, labelled=False)
    assert "of the spread" in faults(lambda rows: model(rows) + 0.05 * rows.values[:, 2:], rows, False)[0]
    found = faults(lambda rows: rows.values + np.array([0.1, 0, 0]), rows, of=lambda rows: rows.values)
    assert "likeliest class" in found[0]


def test_a_tolerance_excuses_nothing_that_is_large_beside_the_spread():
    reference = Reference(lambda rows: model(rows) / 1000, table(3000), True)
    assert reference.agreement(lambda rows: 0 * model(rows), tolerance=0.01).faults(2)


def test_an_offset_that_all_classes_share_is_no_error():
    reference = Reference(lambda rows: rows.values, table(3000, labelled=False), True)
    agreement = reference.agreement(lambda rows: rows.values - 3 * rows.values[:, :1])
    assert agreement.relative_error < 1e-9 and not agreement.faults(0)


@pytest.mark.parametrize(("moved", "holds"), [(0, True), (3, False), (4, False)])
def test_a_block_of_equal_scores_may_not_cross_where_other_rows_would_put_a_threshold(moved, holds):
    counts = [5000, 4000, 850, 48, 102]
    rows = Dataset(("a",), np.repeat(np.arange(5.0), counts)[:, None], None, np.ones(10_000))
    reference = Reference(lambda rows: rows.values, rows, True)

    def other(rows):
        return rows.values - (0.6 if moved else 0.4) * (rows.values == moved)

    assert reference.holds_near_thresholds(other) == holds
    assert bool(reference.agreement(other).faults(0)) == (moved == 4)
