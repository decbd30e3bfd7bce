import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from tagforge.dataset import Dataset
from tagforge.metrics import Power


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


def test_the_auc_is_that_of_scikit_learn():
    margins, table = scored(np.random.default_rng(1), 2000)
    tied = np.floor(margins * 2)
    assert Power(tied, table).auc == pytest.approx(
        roc_auc_score(table.labels, tied, sample_weight=table.weights)
    )


def test_the_error_of_a_point_on_the_roc_curve_is_its_spread_over_fresh_samples():
    rng = np.random.default_rng(0)
    powers = [Power(*scored(rng, 3000)) for _ in range(200)]
    for measured in (
        [power.signal_at(0.05) for power in powers],
        [power.background_at(0.5) for power in powers],
    ):
        values, errors = np.transpose(measured)
        assert errors.mean() == pytest.approx(values.std(), rel=0.2)
