import json

import numpy as np
import pytest
import xgboost

from tagforge.circuits.constituents.features import feature_extractor
from tagforge.circuits.constituents.settings import ConstituentSettings
from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.frontends import float_model_text, load_tagger, read_tagger
from tagforge.ir.model import values_on, word_limits
from tagforge.taggers import as_is
from tagforge.taggers.floats import FloatEnsemble, FloatNetwork
from tagforge.taggers.graph.chain import Chain, FloatLayer
from tagforge.taggers.stages import apart, behind, features_of, stage_of

NAMES = ("tau1", "mass", "girth")
STAGE = feature_extractor(ConstituentSettings(3, 1, 2))


@pytest.fixture(scope="module")
def slots():
    low, high = word_limits(STAGE.inputs)
    words = np.random.default_rng(0).integers(low >> 3, high >> 3, (400, len(low)))
    return Dataset(STAGE.features, values_on(STAGE.inputs, words), None, np.ones(400))


@pytest.fixture(scope="module", params=["forest", "network", "ensemble"])
def tagger(request, slots):
    rng, x = np.random.default_rng(1), features_of(STAGE, slots).columns(NAMES)
    rows = xgboost.DMatrix(x, x[:, 0] + rng.normal(0, 30, len(x)) > x[:, 1], feature_names=NAMES, nthread=1)
    forest = load_tagger(xgboost.train({"objective": "binary:logistic", "nthread": 1}, rows, 3))
    layers = [FloatLayer(rng.normal(size=(a, b)) / a, rng.normal(size=b), b > 1) for a, b in ((3, 4), (4, 1))]
    network = FloatNetwork.of(Chain(NAMES, tuple(layers), dict.fromkeys(NAMES, 1.0)))
    ensemble = FloatEnsemble(NAMES, (forest, network), (0.25, 0.75), jet_definition={"radius": "0.8"})
    return {"forest": forest, "network": network, "ensemble": ensemble}[request.param]


def test_the_graph_gives_the_tagger_s_margins_and_its_file_comes_apart_again(tagger, slots):
    whole = read_tagger(float_model_text(behind(STAGE, tagger)).encode(), "saved")
    expected = tagger.margins(features_of(STAGE, slots).columns(NAMES))
    assert np.ptp(expected) > 0.2 and whole.margins(slots.values) == pytest.approx(expected, abs=1e-12)
    assert stage_of(whole) == STAGE and stage_of(tagger) is None
    assert float_model_text(apart(whole)) == float_model_text(tagger)


def test_the_whole_graph_becomes_one_integer_model(tagger, slots):
    whole = behind(STAGE, tagger)
    model = as_is.convert(whole, STAGE.inputs, "whole", slots)
    assert model.predict(slots.values) == pytest.approx(whole.margins(slots.values), abs=0.01)


@pytest.mark.parametrize("tagger", ["forest"], indirect=True)
@pytest.mark.parametrize(
    "damage",
    [
        lambda nodes: nodes[0]["results"].__setitem__(0, "tau9"),
        lambda nodes: nodes[0]["model"]["nodes"].pop(3),
        lambda nodes: nodes[1]["trees"][0]["feature"].__setitem__(0, 3),
    ],
)
def test_a_damaged_stage_or_tree_is_refused(tagger, damage):
    document = json.loads(float_model_text(behind(STAGE, tagger)))
    damage(document["graph"]["nodes"])
    with pytest.raises(InputError, match=r"^saved: "):
        read_tagger(json.dumps(document).encode(), "saved")
