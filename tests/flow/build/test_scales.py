"""Models whose scores are tiny, huge, crowded or shifted, against the model on fresh rows."""

import numpy as np
import pytest
import xgboost
from designs import report_of, scores_of
from small_taggers import FEATURES, small_table

from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.graph.chain import Chain, FloatLayer

TABLE, FRESH = small_table(2000), small_table(20_000, seed=1)
HIDDEN = FloatLayer(np.array([[5.1, -2.7], [-9.3, 4.5], [0.003, -0.007]]), np.array([0.3, 1.1]), True)


def network(weights, is_classifier):
    last = FloatLayer(np.array(weights), np.zeros(len(weights[0])), False)
    return FloatNetwork.of(Chain(FEATURES, (HIDDEN, last)), is_classifier=is_classifier)


def relative_errors(model, theirs):
    return np.sqrt(np.square(scores_of(model, FRESH) - theirs).mean(axis=0)) / theirs.std(axis=0)


@pytest.mark.parametrize("scales", [(1e-6, 1e-6), (1e9, 1e9), (1000, 0.1)])
def test_a_network_of_any_scale_is_kept(scales):
    tagger = network(np.array([[1.3, -0.7], [-1.1, 0.9]]) * scales, is_classifier=False)
    report, model = report_of(tagger, TABLE)
    assert not report.failures
    assert relative_errors(model, tagger.margins(FRESH[list(FEATURES)].to_numpy())).max() < 0.01


def test_each_output_of_a_forest_is_kept_on_its_own_scale():
    def matrix(table):
        targets = np.column_stack([table.tau2_b1 / 100, 1e3 * table.tau1_b1, np.ones(len(table))])
        return xgboost.DMatrix(table[list(FEATURES[:2])], targets, nthread=1)

    booster = xgboost.train({"max_depth": 3, "nthread": 1}, matrix(TABLE), 5)
    report, model = report_of(booster, TABLE)
    theirs = booster.predict(matrix(FRESH))[:, :2]
    errors = np.sqrt(np.square(scores_of(model, FRESH)[:, :2] - theirs).mean(axis=0))
    assert (errors < 0.02 * theirs.std(axis=0)).all() and not report.failures


def test_scores_that_crowd_in_the_tail_get_a_finer_tolerance():
    ramps = FloatLayer(np.array([[-20.0, 1.0], [0, 0], [0, 0]]), np.array([8.0, 0.0]), True)
    last = FloatLayer(np.array([[-1.0], [0.037]]), np.zeros(1), False)
    tagger = FloatNetwork.of(Chain(FEATURES, (ramps, last)))
    report, model = report_of(tagger, TABLE.drop(columns="label"))
    theirs = tagger.margins(FRESH[list(FEATURES)].to_numpy())
    for share in (0.1, 0.01):
        passing = scores_of(model, FRESH) >= np.quantile(theirs, 1 - share)
        assert passing.mean() == pytest.approx(share, rel=0.15)
    assert not report.failures


@pytest.mark.parametrize(("classes", "rate"), [(2, 1e-4), (2, 0.02), (3, 1e-3)])
def test_a_classifier_with_tiny_margins_is_followed_closely_within_a_budget(classes, rate):
    labels = np.digitize(
        TABLE.tau2_b1 / TABLE.tau1_b1, np.quantile(TABLE.tau2_b1 / TABLE.tau1_b1, [0.1, 0.4])
    )
    labels = np.minimum(labels, classes - 1)
    objective = (
        {"objective": "binary:logistic"} if classes == 2 else {"objective": "multi:softprob", "num_class": 3}
    )
    matrix = xgboost.DMatrix(TABLE[list(FEATURES)], labels)
    booster = xgboost.train(
        {"max_depth": 4, "eta": rate, "subsample": 0.5, "nthread": 1} | objective, matrix, 12
    )
    report, model = report_of(booster, TABLE.assign(label=labels), max_luts=200)
    theirs = booster.predict(xgboost.DMatrix(FRESH[list(FEATURES)]), output_margin=True).reshape(
        len(FRESH), -1
    )
    ours = scores_of(model, FRESH)
    if classes > 2:
        ours, theirs = np.diff(ours), np.diff(theirs)
    assert (np.sqrt(np.square(ours - theirs).mean(axis=0)) < 0.3 * theirs.std(axis=0)).all()
    assert not report.failures
