import numpy as np
import pytest

from tagforge.dataset import Dataset
from tagforge.training.feature_selection import select_features

PARTS = {
    "noise": frozenset({"noise"}),
    "cheap": frozenset({"cheap"}),
    "dear": frozenset({"dear"}),
    "a": frozenset({"shared", "a"}),
    "b": frozenset({"shared", "b"}),
}
PRICES = {"noise": 10, "cheap": 10, "dear": 300, "shared": 200, "a": 5, "b": 5}


@pytest.mark.parametrize(
    ("most", "kept", "chosen"),
    [
        (530, (), set(PARTS)),
        (225, (), {"cheap", "a", "b"}),
        (15, (), {"cheap"}),
        (315, ("dear",), {"cheap", "dear"}),
    ],
)
def test_what_tells_most_for_its_luts_is_kept_even_where_only_a_product_tells(most, kept, chosen):
    rng = np.random.default_rng(0)
    noise, cheap, dear, a, b = values = rng.normal(size=(5, 20_000))
    labels = (cheap + dear + 2 * a * b + rng.normal(size=len(noise)) > 0).astype(int)
    rows = Dataset(tuple(PARTS), values.T, labels, np.ones(len(labels)))
    assert set(select_features(rows, PARTS, PRICES, most, kept)) == chosen
