import numpy as np
import pytest

from tagforge.dataset import Dataset
from tagforge.decisions.trigger import Trigger, efficiencies, require_resolved
from tagforge.errors import InputError


def rows(count, rng):
    return Dataset((), np.zeros((count, 0)), rng.choice([0, 2, 3], count), rng.exponential(size=count))


@pytest.mark.parametrize("efficiency", [0.001, 0.01, 0.1, 0.5, 0.99])
def test_the_trigger_takes_the_loosest_cut_within_the_efficiency(efficiency):
    table = rows(3000, rng := np.random.default_rng(0))
    scores, qcd = 3 * np.rint(rng.normal(table.labels, 2)).astype(np.int64), table.labels == 0
    passing = {cut: np.average(scores[qcd] >= cut, weights=table.weights[qcd]) for cut in range(-50, 50)}
    cut = Trigger.fitted(scores[qcd], table.weights[qcd], efficiency).cut
    assert cut == min(cut for cut in passing if passing[cut] <= efficiency)
    assert efficiencies(scores >= cut, table)["background_efficiency"] == pytest.approx(passing[cut])


def test_an_efficiency_s_error_is_its_spread_over_fresh_samples():
    rng = np.random.default_rng(0)
    found = [efficiencies(rng.random(1500) < 0.1, rows(1500, rng)) for _ in range(300)]
    spread = np.std([each["background_efficiency"] for each in found])
    assert np.mean([each["background_efficiency_error"] for each in found]) == pytest.approx(spread, rel=0.15)


def test_a_cut_that_the_table_cannot_resolve_is_refused_with_a_size_that_can():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match=r"a table of (6\d),\d\d\d rows"):
        require_resolved(rows(6000, rng).background().weights, 0.001, 6000, "--trigger-efficiency")
    require_resolved(rows(64_000, rng).background().weights, 0.001, 64_000, "--trigger-efficiency")
