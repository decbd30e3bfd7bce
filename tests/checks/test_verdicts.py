import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tagforge.checks.accuracy import Comparison
from tagforge.dataset import Dataset
from tagforge.metrics import Power
from tagforge.results import State


def scored(rng, rows, classes=2):
    labels = rng.integers(classes, size=rows)
    margins = rng.normal(size=(rows, classes)) + 1.2 * np.eye(classes)[labels]
    table = Dataset(("x",), np.zeros((rows, 1)), labels, rng.exponential(size=rows))
    return margins[:, 1:] - 0.6 if classes == 2 else margins, table


@pytest.mark.parametrize("classes", [2, 3])
def test_the_paired_error_is_the_spread_over_fresh_samples(classes):
    rng = np.random.default_rng(0)
    losses = []
    for _ in range(300):
        margins, table = scored(rng, 600, classes)
        losses.append(Power(np.floor(margins), table).loss_from(Power(margins, table)))
    loss, error = np.array(losses).T
    assert error.mean() == pytest.approx(loss.std(), rel=0.15)


def test_the_comparison_reports_what_others_compute():
    margins, table = scored(np.random.default_rng(1), 2000)
    core = np.floor(margins * 2) / 2
    section = Comparison(table, core, margins, core, True).to_json()
    assert section["auc"] == pytest.approx(roc_auc_score(table.labels, core, sample_weight=table.weights))
    assert section["float_on_quantized_inputs"]["max_score_error"] == 0
    assert section["float_on_unquantized_inputs"]["max_score_error"] == pytest.approx(0.5, abs=0.01)
    assert (
        section["float_on_unquantized_inputs"]["changed_decisions"] == ((margins > 0) & (margins < 0.5)).sum()
    )


def test_each_float_check_can_fail():
    rng = np.random.default_rng(2)
    margins, table = scored(rng, 4000)

    def against(core, quantized=margins, rows=table):
        return Comparison(rows, core, margins, quantized, True)

    assert against(margins + 0.009).margin_check(0.01).state is State.PASSED
    assert against(margins + 0.011).margin_check(0.01).state is State.FAILED
    assert against(margins + rng.normal(0, 0.05, margins.shape)).loss_check(0.005).state is State.PASSED
    assert against(margins + rng.normal(0, 0.6, margins.shape)).loss_check(0.005).state is State.FAILED
    unlabelled = Dataset(table.features, table.values, None, table.weights)
    for rows in (table, unlabelled):
        for misfits, state in ((2, State.PASSED), (400, State.FAILED)):
            check = against(margins, -margins, rows).port_check(np.arange(4000) < misfits, ["x"], 0.005, 0.01)
            assert check.state is state
            assert f"{misfits} of 4,000 rows" in check.detail
