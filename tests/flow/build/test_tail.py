import numpy as np
import pytest
from scipy.special import expit

from tagforge.dataset import Dataset
from tagforge.flow.build.tail import shares_kept
from tagforge.metrics import Power


def powers(rows, seed, core_noise, model_noise=0.0):
    """Of a core and its model, which add that noise to the true log odds."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(0, 1.6, (rows, 1))
    labels = (rng.random(rows) < expit(truth[:, 0])).astype(int)
    table = Dataset(("x",), truth, labels, np.ones(rows))
    return [Power(truth + rng.normal(0, noise, truth.shape), table) for noise in (core_noise, model_noise)]


def test_the_share_kept_is_that_of_a_large_sample_with_little_of_a_small_one_s_noise():
    core, model = powers(1_000_000, 0, 0.4)
    true = core.signal_at(0.001)[0] / model.signal_at(0.001)[0]
    samples = [powers(15_000, seed, 0.4) for seed in range(8)]
    fitted = [shares_kept(*sample)[0.001] for sample in samples]
    counted = [core.signal_at(0.001)[0] / model.signal_at(0.001)[0] for core, model in samples]
    assert np.mean(fitted) == pytest.approx(true, abs=0.05) and np.mean(fitted) < 0.95
    assert np.std(fitted) < np.std(counted) / 4


def test_a_core_loses_nothing_by_missing_its_model_s_noise():
    assert min(shares_kept(*powers(15_000, 0, 0.1, model_noise=0.5)).values()) > 1


def test_a_small_table_is_judged_at_the_loose_cut_only():
    assert list(shares_kept(*powers(2000, 0, 0.1))) == [0.01]
