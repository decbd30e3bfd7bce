"""Seeded forests of each library, against that library, on rows on and beside the thresholds."""

import gzip
from pathlib import Path

import lightgbm
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import xgboost
from damage import capped, damaged
from onnx import TensorProto, helper, numpy_helper
from scipy.special import expit, softmax
from shared_data import SHARED_DATA, needs_shared_data
from skl2onnx import to_onnx
from sklearn import ensemble, tree
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, RobustScaler, StandardScaler

from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.frontends import float_model_text, load_tagger, read_tagger
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.ir.ops import LEAF
from tagforge.taggers import as_is
from tagforge.taggers.as_is.ties import keep_ties
from tagforge.taggers.ports import choose_ports

TMVA = Path(__file__).with_name("tmva")
NAMES = ["smooth", "tenths", "region", "sparse"]


def sample(seed, classes=2):
    """With `classes` of 0, the target is a number."""
    rng = np.random.default_rng(seed)
    smooth, tenths, sparse = rng.normal(size=(3, 400))
    rows = np.column_stack(
        [smooth, tenths.round(1), rng.integers(0, 7, 400), sparse * (rng.random(400) < 0.6)]
    )
    target = (
        rows[:, 0]
        + rows[:, 1]
        + 2 * np.isin(rows[:, 2], (0, 3, 5))
        + 2 * (rows[:, 3] == 0)
        + rng.normal(size=400)
    )
    return rows, np.digitize(
        target, np.quantile(target, np.arange(1, classes) / classes)
    ) if classes else target


def probes(forest, rows, precision=np.float64):
    """The rows, and copies of them with one feature at a threshold or a step from it in either precision."""
    rng, made = np.random.default_rng(0), [rows]
    splits = {split for each in forest.trees for split in zip(each.feature, each.threshold, strict=True)}
    for feature, cut in sorted(split for split in splits if split[0] != LEAF):
        near = [
            np.nextafter(kind(cut), kind(side))
            for kind in (np.float32, np.float64)
            for side in (-1e9, cut, 1e9)
        ]
        made.append(rows[rng.integers(0, len(rows), 18)])
        made[-1][:, feature] = near * 3
    return np.concatenate(made).astype(precision)


def assert_agrees(forest, rows, library):
    """So does the core, on ports that are finer than single precision, and the stored float model."""
    rows = probes(forest, rows)
    expected = np.reshape(library(rows), (len(rows), -1))
    assert np.ptp(expected) > 0.1
    for each in (forest, read_tagger(float_model_text(forest).encode(), "stored")):
        np.testing.assert_allclose(each.margins(rows), expected, atol=1e-5)
    model = as_is.convert(forest, [Port(name, FixedType(True, 40, 32)) for name in forest.features], "core")
    on_grid = np.floor(rows * 2**32) / 2**32
    assert np.abs(model.predict(on_grid) - np.reshape(library(on_grid), expected.shape)).max() <= 0.01


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (2, {"objective": "binary"}),
        (2, {"objective": "binary", "zero_as_missing": True}),
        (2, {"objective": "binary", "boosting": "dart", "drop_rate": 0.5, "skip_drop": 0}),
        (3, {"objective": "multiclass", "num_class": 3}),
        (0, {"objective": "regression", "max_cat_to_onehot": 10}),
        (0, {"objective": "regression", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.6}),
    ],
)
@pytest.mark.parametrize("seed", range(2))
def test_lightgbm(tmp_path, seed, classes, settings):
    rows, target = sample(seed, classes)
    settings = settings | {
        "verbose": -1,
        "num_threads": 1,
        "num_leaves": 12,
        "min_data_per_group": 5,
        "cat_smooth": 1,
    }
    booster = lightgbm.train(settings, lightgbm.Dataset(rows, target, categorical_feature=[2] * seed), 5)
    (tmp_path / "model.txt").write_text(booster.model_to_string(), newline="\r\n")
    forest = load_tagger(tmp_path / "model.txt")
    assert forest.is_classifier == bool(classes) and not forest.named
    assert_agrees(forest, rows, lambda rows: booster.predict(rows, raw_score=bool(classes)))


def test_decimals_that_equal_a_double_threshold_keep_their_branch_on_the_default_ports():
    rows, target = sample(0)
    booster = lightgbm.LGBMClassifier(n_estimators=8, verbose=-1, n_jobs=1).fit(rows[:, 1:2], target)
    forest, fresh = load_tagger(booster), np.repeat(np.arange(-40, 40) / 20, 5)[:, None]
    table = Dataset(forest.features, fresh, None, np.ones(len(fresh)))
    ports = choose_ports(forest.features, table, (), forest)
    model = as_is.convert(keep_ties(forest, ports, table), ports, "core", table)
    assert np.abs(model.predict(fresh)[:, 0] - booster.booster_.predict(fresh, raw_score=True)).max() <= 0.01


@pytest.mark.parametrize(
    "make",
    [
        lambda: lightgbm.LGBMClassifier(n_estimators=4, verbose=-1, n_jobs=1, min_data_per_group=5),
        lambda: xgboost.XGBClassifier(n_estimators=4, enable_categorical=True, max_cat_to_onehot=1, n_jobs=1),
        lambda: ensemble.HistGradientBoostingClassifier(max_iter=4),
    ],
)
def test_a_table_holds_the_values_of_pandas_categories_and_not_their_codes(make):
    rows, target = sample(1)
    rows[:, 2] = 3 * rows[:, 2] + 2
    frame = pd.DataFrame(rows, columns=NAMES).astype({"region": int}).astype({"region": "category"})
    model = make().fit(frame, target)
    forest = load_tagger(model)
    assert list(forest.features) == NAMES
    np.testing.assert_allclose(expit(forest.margins(rows)[:, 0]), model.predict_proba(frame)[:, 1], atol=1e-6)


@pytest.mark.parametrize(("classes", "one_hot"), [(2, 1), (2, 10), (3, 1)])
def test_xgboosts_categories(classes, one_hot):
    rows, target = sample(one_hot, classes)
    model = xgboost.XGBClassifier(
        n_estimators=4,
        max_depth=4,
        enable_categorical=True,
        feature_types=list("qqcq"),
        max_cat_to_onehot=one_hot,
        n_jobs=1,
    ).fit(rows, target)
    assert_agrees(load_tagger(model), rows, lambda rows: model.predict(rows, output_margin=True))


SKLEARN = [
    *((ensemble.GradientBoostingClassifier(n_estimators=4), classes) for classes in (2, 3)),
    *((ensemble.RandomForestClassifier(3, max_depth=4), classes) for classes in (2, 3)),
    (ensemble.GradientBoostingRegressor(n_estimators=4, loss="huber"), 0),
    (ensemble.ExtraTreesRegressor(3, max_depth=4), 0),
    (tree.DecisionTreeClassifier(max_depth=4, class_weight="balanced"), 2),
    *((ensemble.HistGradientBoostingClassifier(max_iter=3, max_depth=3), classes) for classes in (2, 3)),
    *(
        (ensemble.AdaBoostClassifier(tree.DecisionTreeClassifier(max_depth=2), n_estimators=4), k)
        for k in (2, 3)
    ),
    (ensemble.BaggingClassifier(tree.DecisionTreeClassifier(max_depth=3), 3, max_features=3), 3),
]


@pytest.mark.parametrize(("model", "classes"), SKLEARN, ids=lambda each: str(each)[:24])
def test_scikit_learn(model, classes):
    rows, target = sample(classes, classes)
    model.set_params(random_state=0).fit(rows, target)

    def scores(rows):
        if hasattr(model, "decision_function") or not classes:
            return getattr(model, "decision_function", model.predict)(rows)
        return model.predict_proba(rows)[:, int(classes == 2) :]

    assert_agrees(load_tagger(model), rows, scores)


@pytest.mark.parametrize("share", [1.0, 0.75])
def test_an_isolation_forest_of_scikit_learn(share):
    rows = sample(5)[0]
    model = ensemble.IsolationForest(n_estimators=3, max_samples=16, max_features=share, random_state=0).fit(
        rows
    )
    assert_agrees(load_tagger(model), rows, lambda rows: np.log2(-model.score_samples(rows)))


@pytest.mark.parametrize("scalers", [[StandardScaler()], [RobustScaler(), MinMaxScaler()]])
@pytest.mark.parametrize(
    "last",
    [xgboost.XGBRegressor(n_estimators=3, max_depth=3, n_jobs=1), tree.DecisionTreeRegressor(max_depth=4)],
)
def test_the_best_pipeline_of_a_search_keeps_every_branch(scalers, last):
    rows, target = sample(6, 0)
    model = GridSearchCV(make_pipeline(*scalers, last), {}, cv=2).fit(
        pd.DataFrame(rows, columns=NAMES), target
    )
    forest = load_tagger(model)
    assert list(forest.features) == NAMES
    assert_agrees(forest, rows, lambda rows: model.predict(pd.DataFrame(rows, columns=NAMES)))


def run_onnx(model, feeds):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[-1]


@pytest.mark.parametrize(("model", "classes"), SKLEARN[:7], ids=lambda each: str(each)[:24])
@pytest.mark.parametrize("scalers", [[], [StandardScaler()], [MinMaxScaler(), RobustScaler()]])
def test_onnx_from_scikit_learn(model, classes, scalers):
    rows, target = sample(3, classes)
    model = make_pipeline(*scalers, model.set_params(random_state=0)).fit(rows, target)
    exported = to_onnx(model, rows[:1].astype(np.float32))
    forest = load_tagger(exported)
    rows = probes(forest, rows, np.float32)
    expected, scores = run_onnx(exported, {"X": rows}), forest.margins(rows)
    if classes:
        expected = pd.DataFrame(expected).to_numpy()[:, int(classes == 2) :]
        if hasattr(model, "decision_function"):
            scores = expit(scores) if classes == 2 else softmax(scores, axis=1)
    np.testing.assert_allclose(scores, expected, atol=1e-5)


def test_onnx_of_a_sum_of_trees_that_is_divided_afterwards():
    rows, target = sample(3, 0)
    exported = to_onnx(tree.DecisionTreeRegressor(max_depth=3).fit(rows, target), rows[:1].astype(np.float32))
    graph = exported.graph
    graph.initializer.append(numpy_helper.from_array(np.float32([4]), "count"))
    graph.node.append(helper.make_node("Div", [graph.output[0].name, "count"], ["mean"]))
    graph.output[0].name = "mean"
    expected = run_onnx(exported, {"X": rows.astype(np.float32)})
    np.testing.assert_allclose(load_tagger(exported).margins(rows), expected, atol=1e-5)


def onnx_graph(node, kind, opset):
    ports = [helper.make_tensor_value_info(name, kind, [None, width]) for name, width in (("x", 4), ("y", 2))]
    if opset < 5:
        ports[1].type.tensor_type.elem_type = TensorProto.FLOAT
    opsets = [helper.make_opsetid("ai.onnx.ml", opset)]
    return helper.make_model(
        helper.make_graph([node], "g", ports[:1], ports[1:]), opset_imports=opsets, ir_version=10
    )


@pytest.mark.parametrize("precision", [np.float32, np.float64])
@pytest.mark.parametrize("seed", range(4))
def test_every_comparison_of_onnx_in_both_of_its_forms(seed, precision):
    rng, rows, kind = (
        np.random.default_rng(seed),
        sample(seed)[0],
        helper.np_dtype_to_tensor_dtype(np.dtype(precision)),
    )
    # Two full trees of seven splits and eight leaves each.
    feature, modes = rng.integers(0, 4, 14), rng.permutation(14) % 6
    cuts, weights = (
        each.astype(precision) for each in (rows[rng.integers(0, 400, 14), feature], rng.normal(size=16))
    )
    tensor, within = numpy_helper.from_array, np.tile(np.arange(7), 2)
    splits, leaves = np.tile(np.arange(15), 2) < 7, np.tile(np.arange(7, 15), 2)

    def per_node(values, fill=0):
        spread = np.full(30, fill, np.asarray(values).dtype)
        spread[splits] = values
        return spread

    names = np.array([f"BRANCH_{mode}" for mode in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ")])
    by_id = helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=2,
        aggregate_function=("SUM", "AVERAGE")[seed % 2],
        base_values=[0.5, -1.0],
        nodes_treeids=np.arange(30) // 15,
        nodes_nodeids=np.arange(30) % 15,
        nodes_featureids=per_node(feature),
        nodes_modes=per_node(names[modes], "LEAF").tolist(),
        nodes_truenodeids=per_node(2 * within + 1),
        nodes_falsenodeids=per_node(2 * within + 2),
        target_treeids=np.arange(16) // 8,
        target_nodeids=leaves,
        target_ids=np.arange(16) // 8,
        target_weights=weights.astype(np.float32),
        **{"nodes_values_as_tensor": tensor(per_node(cuts))}
        if precision is np.float64
        else {"nodes_values": per_node(cuts)},
    )
    modes[0], feature[0], is_last, second = 6, 2, within >= 3, np.arange(14) // 7
    child = 2 * within + 1 + np.where(is_last, 8 * second - 7, 7 * second)
    by_index = helper.make_node(
        "TreeEnsemble",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=2,
        aggregate_function=seed % 2,
        tree_roots=[0, 7],
        nodes_featureids=feature,
        nodes_modes=tensor(modes.astype(np.uint8)),
        nodes_splits=tensor(cuts),
        nodes_truenodeids=child,
        nodes_falsenodeids=child + 1,
        nodes_trueleafs=is_last * 1,
        nodes_falseleafs=is_last * 1,
        leaf_targetids=np.arange(16) % 2,
        leaf_weights=tensor(weights),
        membership_values=tensor(np.array([1, 4, 5, np.nan], precision)),
    )
    for model in (onnx_graph(by_id, kind, 3), onnx_graph(by_index, kind, 5)):
        forest = load_tagger(model)
        near = probes(forest, rows, precision)
        # ONNX Runtime truncates a value that it tests for membership of a set of small whole numbers.
        near[:, 2] = near[:, 2].round()
        np.testing.assert_allclose(forest.margins(near), run_onnx(model, {"x": near}), atol=1e-5)


@pytest.mark.parametrize(
    ("learner", "classes", "settings"),
    [
        ("GradientBoostedTrees", 2, {}),
        ("GradientBoostedTrees", 3, {"discretize_numerical_columns": True}),
        ("GradientBoostedTrees", 0, {}),
        ("RandomForest", 2, {}),
        ("RandomForest", 3, {"winner_take_all": False}),
        ("RandomForest", 0, {}),
    ],
)
def test_ydf(tmp_path, learner, classes, settings):
    ydf = pytest.importorskip("ydf")
    rows, target = sample(4, classes)

    def frame(rows):
        columns = dict(zip(NAMES, rows.astype(np.float32).T, strict=True))
        return columns | {
            "region": np.floor(columns["region"]).astype(int),
            "sparse": columns["sparse"] >= 0.5,
        }

    kinds = [("region", ydf.Semantic.CATEGORICAL)]
    model = getattr(ydf, f"{learner}Learner")(
        "y",
        task=ydf.Task.CLASSIFICATION if classes else ydf.Task.REGRESSION,
        features=kinds,
        include_all_columns=True,
        num_trees=4,
        max_depth=5,
        num_threads=1,
        **settings,
    ).train(frame(rows) | {"y": target}, verbose=0)
    model.save(str(tmp_path / "model"))
    forest = load_tagger(tmp_path / "model" if classes else model)
    order = [NAMES.index(name) for name in forest.features]
    near = probes(forest, rows[:, order])
    expected, scores = model.predict(frame(near[:, np.argsort(order)])), forest.margins(near)
    if classes and learner == "GradientBoostedTrees":
        scores = expit(scores) if classes == 2 else softmax(scores, axis=1)
    np.testing.assert_allclose(scores, expected.reshape(len(near), -1), atol=1e-5)


def test_an_isolation_forest_of_ydf():
    ydf = pytest.importorskip("ydf")
    columns = dict(zip(NAMES, sample(4)[0].astype(np.float32).T, strict=True))
    model = ydf.IsolationForestLearner(num_trees=3, subsample_count=32, num_threads=1).train(
        columns, verbose=0
    )
    forest = load_tagger(model)
    scores = forest.margins(np.column_stack([columns[name] for name in forest.features]))
    np.testing.assert_allclose(2 ** scores[:, 0], model.predict(columns), atol=1e-5)


def tmva_file(name):
    return gzip.decompress((TMVA / f"{name}.xml.gz").read_bytes())


@pytest.mark.parametrize("name", np.load(TMVA / "responses.npz").files)
def test_tmva(name):
    rows, expected = np.hsplit(np.load(TMVA / "responses.npz")[name], [3])
    forest = load_tagger(TMVA / f"{name}.xml.gz")
    scores = forest.margins(rows)
    responses = {"grad": np.tanh(scores), "multiclass": softmax(scores, axis=1)}.get(
        name.split("_")[0], scores
    )
    assert forest.features == ("a", "b", "c") and forest.is_classifier == (name != "regression")
    np.testing.assert_allclose(responses, expected, atol=1e-6)


def test_what_is_not_a_plain_forest_is_refused_with_its_causes():
    rows, target = sample(0)
    linear = lightgbm.LGBMRegressor(n_estimators=3, linear_tree=True, verbose=-1, n_jobs=1).fit(rows, target)
    pipeline = make_pipeline(Normalizer(), tree.DecisionTreeRegressor(max_depth=2)).fit(rows, target)
    for model, cause in [
        (linear, "linear_tree"),
        (pipeline, "Pipeline: .*Normalizer cannot be kept"),
        (LogisticRegression(), "give a decision tree"),
        (ensemble.RandomForestClassifier(), "Fit it first"),
        (to_onnx(pipeline, rows[:1].astype(np.float32)), "the operator Normalizer"),
    ]:
        with pytest.raises(InputError, match=cause):
            load_tagger(model)
    for name, cause in (
        ("refused_decorrelated", "Decorrelation.* and cuts on sums"),
        ("refused_median", "median"),
    ):
        with pytest.raises(InputError, match=cause):
            read_tagger(tmva_file(name).replace(b'NCoef="0"', b'NCoef="4"', 1), name)


@needs_shared_data
def test_conifers_file_of_a_random_forest_is_refused_for_the_classes_that_it_lacks():
    with pytest.raises(InputError, match="leaves of only one of its 3 classes"):
        load_tagger(SHARED_DATA / "models/c_random_forest/model.json")


def test_a_damaged_file_is_a_forest_or_gets_one_message():
    (rows, target), rng = sample(0), np.random.default_rng(0)
    booster = lightgbm.train(
        {"verbose": -1, "num_leaves": 4}, lightgbm.Dataset(rows, target, categorical_feature=[2]), 2
    )
    exported = to_onnx(
        ensemble.RandomForestClassifier(2, max_depth=2, random_state=0).fit(rows, target),
        rows[:1].astype(np.float32),
    )
    for content in [
        booster.model_to_string().encode(),
        exported.SerializeToString(),
        tmva_file("grad_normalised"),
    ] * 150:
        with capped(megabytes=4000):
            try:
                forest = read_tagger(damaged(content, rng), "model")
                assert np.isfinite(forest.margins(np.zeros((2, len(forest.features))))).all()
            except InputError as error:
                assert str(error).startswith("model: ") and len(str(error)) < 600
