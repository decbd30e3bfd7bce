import json
import pickle

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from shared_data import SHARED_DATA, needs_shared_data

from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.frontends import load_tagger, name_features, save_float_model
from tagforge.taggers import as_is
from tagforge.taggers.ports import choose_ports

BOOSTERS = SHARED_DATA / "boosters"
RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 4)).astype(np.float32)
SIGNAL = X[:, 0] + X[:, 1] * X[:, 2] + RNG.normal(size=300)
BINARY, POSITIVE, CLASSES = SIGNAL > 0.7, np.exp(SIGNAL / 2), np.digitize(SIGNAL, [-1.5, 0.5])


def train(labels, rounds=4, **parameters):
    matrix = xgb.DMatrix(X, labels)
    if parameters.get("objective") == "survival:aft":
        matrix.set_info(label_lower_bound=labels, label_upper_bound=labels)
    return xgb.train({"max_depth": 3, "nthread": 1, **parameters}, matrix, rounds)


def margins(booster):
    return booster.predict(xgb.DMatrix(X), output_margin=True).reshape(len(X), -1)


@needs_shared_data
@pytest.mark.parametrize("case", sorted(path.parent.name for path in BOOSTERS.glob("*/expected.csv")))
def test_reference_boosters_give_their_margins_on_ports_typed_from_the_data(case):
    forest = load_tagger(next((BOOSTERS / case).glob("model.*")))
    values = pd.read_csv(BOOSTERS / case / "inputs.csv")[list(forest.features)].to_numpy()
    expected = pd.read_csv(BOOSTERS / case / "expected.csv").to_numpy()
    assert np.abs(forest.margins(values) - expected).max() < 1e-5
    table = Dataset(forest.features, values, None, np.ones(len(values)))
    model = as_is.convert(forest, choose_ports(forest.features, table, (), forest), "core", table)
    assert np.abs(model.to_values(model.evaluate(model.to_words(values))) - expected).max() <= 0.01


@needs_shared_data
def test_the_reference_booster_with_categories_is_read_and_the_linear_one_refused():
    path = BOOSTERS / "categorical_splits/model.json"
    forest = load_tagger(path)
    values = pd.read_csv(path.with_name("inputs.csv"))[list(forest.features)].to_numpy()
    expected = xgb.Booster(model_file=path).inplace_predict(values, predict_type="margin")
    assert np.abs(forest.margins(values)[:, 0] - expected).max() < 1e-5
    with pytest.raises(InputError, match=r"model\.json: .*gblinear"):
        load_tagger(BOOSTERS / "gblinear/model.json")


@pytest.mark.parametrize(
    ("labels", "parameters"),
    [
        *[(BINARY, {"objective": f"binary:{name}"}) for name in ("logistic", "logitraw", "hinge")],
        *[(BINARY, {"objective": f"rank:{name}"}) for name in ("pairwise", "ndcg", "map")],
        *[
            (POSITIVE, {"objective": f"reg:{name}"})
            for name in (
                "squarederror",
                "squaredlogerror",
                "pseudohubererror",
                "absoluteerror",
                "gamma",
                "tweedie",
            )
        ],
        *[(POSITIVE, {"objective": name}) for name in ("count:poisson", "survival:cox", "survival:aft")],
        (BINARY, {"objective": "reg:logistic"}),
        (BINARY, {"objective": "binary:logistic", "base_score": 0.9999999}),
        (SIGNAL, {"objective": "reg:quantileerror", "quantile_alpha": [0.2, 0.8]}),
        (BINARY, {"objective": "multi:softprob", "num_class": 2}),
        (CLASSES, {"objective": "multi:softmax", "num_class": 3, "booster": "dart", "rate_drop": 0.5}),
        (CLASSES, {"objective": "multi:softprob", "num_class": 3, "multi_strategy": "multi_output_tree"}),
        (np.c_[BINARY, SIGNAL > 0], {"objective": "binary:logistic"}),
        (np.c_[SIGNAL, POSITIVE], {"multi_strategy": "multi_output_tree"}),
        (SIGNAL, {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 40}),
    ],
)
def test_every_objective_and_save_form_matches_xgboost(labels, parameters, tmp_path):
    booster = train(labels, **parameters)
    booster.save_model(tmp_path / "model.json")
    booster.save_model(tmp_path / "model.ubj")
    (tmp_path / "snapshot").write_bytes(booster.__getstate__()["handle"])
    for source in (booster, *tmp_path.iterdir()):
        assert np.abs(load_tagger(source).margins(X) - margins(booster)).max() < 1e-4


def test_early_stopping_counts_rounds_of_parallel_trees():
    classifier = xgb.XGBClassifier(num_parallel_tree=2, early_stopping_rounds=3, learning_rate=1, n_jobs=1)
    classifier.fit(X[:200], CLASSES[:200], eval_set=[(X[200:], CLASSES[200:])], verbose=False)
    forest = load_tagger(classifier)
    assert "Early stopping" in forest.notes[0]
    assert np.abs(forest.margins(X) - classifier.predict(X, output_margin=True)).max() < 1e-4


def test_logitraw_took_a_probability_until_1_3_0(tmp_path):
    document = json.loads(train(BINARY, 0, objective="binary:logitraw", base_score=0.5).save_raw("json"))
    document["learner"]["learner_model_param"]["num_feature"] = "4"
    for version, base in (([1, 3, 0], 0.0), ([1, 3, 1], 0.5)):
        (tmp_path / "model.json").write_text(json.dumps({**document, "version": version}))
        assert load_tagger(tmp_path / "model.json").base == [base]


def test_a_sentinel_for_missing_values_is_refused():
    classifier = xgb.XGBClassifier(n_estimators=3, missing=0.0, n_jobs=1).fit(np.round(X), BINARY)
    with pytest.raises(InputError, match="reads 0 as a missing value"):
        load_tagger(classifier)


def test_other_things_that_xgboost_saves_are_refused_with_the_remedy(tmp_path):
    booster = train(BINARY)
    booster.dump_model(tmp_path / "dump.json", dump_format="json")
    booster.dump_model(tmp_path / "dump.txt")
    (tmp_path / "config.json").write_text(booster.save_config())
    (tmp_path / "model.pkl").write_bytes(pickle.dumps(booster))
    (tmp_path / "model.bin").write_bytes(b"binf" + bytes(200))
    (tmp_path / "empty.json").touch()
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=f"{path.name}: .*save_model"):
            load_tagger(path)
    with pytest.raises(InputError, match="Fit it first"):
        load_tagger(xgb.XGBClassifier())


@pytest.mark.parametrize("form", ["json", "ubj"])
def test_a_damaged_file_is_read_or_refused_but_never_crashes(form, tmp_path):
    data, path, rng = train(BINARY, 2).save_raw(form), tmp_path / "model", np.random.default_rng(1)
    refused = 0
    for trial in range(400):
        damaged = bytearray(data)
        damaged[rng.integers(len(data))] = rng.choice(list(b'0123456789-"[]{}$#L\xff\x7f'))
        path.write_bytes(damaged if trial % 4 else damaged[: rng.integers(len(data))])
        try:
            assert np.isfinite(load_tagger(path).margins(np.zeros((1, 10)))).all()
        except InputError:
            refused += 1
    assert refused > 150


@pytest.mark.parametrize("children", [[0] * 15, [1] * 15, [99] * 15, [-5] * 15, [1.5] * 15, []])
def test_trees_that_are_not_trees_are_refused(children, tmp_path):
    document = json.loads(train(SIGNAL, 1).save_raw("json"))
    document["learner"]["gradient_booster"]["model"]["trees"][0]["left_children"] = children
    (tmp_path / "model.json").write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        load_tagger(tmp_path / "model.json")


def test_a_model_without_names_takes_the_columns_in_order():
    forest = load_tagger(train(BINARY))
    assert not forest.named
    named = name_features(forest, list("abcd"))
    assert named.features == tuple("abcd") and "a, b, c, d" in named.notes[-1]
    assert name_features(forest, forest.features) is forest


def test_a_saved_forest_loads_exactly_and_replaces_only_its_own_kind(tmp_path):
    booster = train(CLASSES, objective="multi:softprob", num_class=3)
    forest = load_tagger(booster)
    for _ in range(2):
        save_float_model(forest, tmp_path / "forest.json")
    assert (load_tagger(tmp_path / "forest.json").margins(X) == forest.margins(X)).all()
    booster.save_model(tmp_path / "theirs.json")
    with pytest.raises(InputError, match="did not write"):
        save_float_model(forest, tmp_path / "theirs.json")


@pytest.mark.parametrize(
    ("objective", "is_classifier"),
    [("binary:logistic", True), ("reg:logistic", False), ("reg:squarederror", False), ("rank:map", False)],
)
def test_only_an_objective_of_classification_makes_a_classifier(objective, is_classifier):
    booster = xgb.train({"objective": objective, "nthread": 1}, xgb.DMatrix(X, BINARY), 1)
    assert load_tagger(booster).is_classifier == is_classifier
