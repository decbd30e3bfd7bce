"""Layers and wirings that the random graphs leave out."""

import pytest
from network_checks import assert_follows

from tagforge.frontends import load_tagger

keras = pytest.importorskip("keras", reason="the networks extra is not installed")
qkeras = pytest.importorskip("qkeras", reason="the networks extra is not installed")
from random_keras import SPECIAL_CASES, special_model  # noqa: E402

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")


@pytest.mark.parametrize("case", SPECIAL_CASES)
def test_it_gives_the_outputs_of_keras(case, tmp_path):
    model, inputs, outputs = special_model(case)
    model.save(tmp_path / "model.keras")
    assert_follows(load_tagger(tmp_path / "model.keras"), inputs, outputs, 0.01)
