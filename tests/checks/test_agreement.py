import numpy as np
import pytest

from tagforge.checks.agreement import lossy_check
from tagforge.dataset import Dataset
from tagforge.fidelity import Reference


@pytest.mark.parametrize(("shift", "state"), [(0.1, "passed"), (1.0, "failed")])
def test_a_lossy_core_of_several_classes_is_judged_at_each_class_s_thresholds(shift, state):
    rng = np.random.default_rng(0)
    labels = rng.integers(3, size=20_000)
    rows = Dataset(tuple("abc"), rng.normal(2 * np.eye(3)[labels], 1), labels, np.ones(len(labels)))
    reference = Reference(lambda some: some.values, rows, is_classifier=True, into_the_tail=False)
    check = lossy_check(
        reference.agreement(lambda some: some.values + np.array([0, shift, 0])), None, 0, False
    )
    assert check.state == state and ("on score_1" in check.detail) == (state == "failed")
