from pathlib import Path

import numpy as np
import pytest

from tagforge.frontends import load_tagger
from tagforge.taggers.ports import choose_ports

FOLDER = Path(__file__).parent / "older_releases"
X = np.load(FOLDER / "inputs.npy")


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("xgboost-*.npy")))
def test_a_forest_gives_the_margins_of_the_release_that_saved_it(name):
    assert np.abs(load_tagger(FOLDER / name).margins(X) - np.load(FOLDER / f"{name}.npy")).max() < 1e-5


@pytest.mark.parametrize("name", ["qkeras-0.9.h5", "qkeras-0.9.keras"])
def test_googles_qkeras_is_kept_bit_for_bit(name):
    tagger = load_tagger(FOLDER / name)
    model, _ = tagger.convert(choose_ports(tagger.features, None, (), tagger), "core")
    expected = np.load(FOLDER / f"{name}.npy")
    assert len(np.unique(expected)) > 50
    assert (model.to_values(model.evaluate(model.to_words(X))) == expected).all()
