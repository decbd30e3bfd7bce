from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np
import pytest
from compression_jobs import auc_loss, job_for, ratio_table

from tagforge.compression import prune
from tagforge.compression.prune import kernels
from tagforge.compression.prune.thresholds import roundest, snap
from tagforge.ir.ops import LEAF, Forest
from tagforge.taggers import as_is
from tagforge.taggers.recipes import ForestSettings, Recipe
from tagforge.training import train


@cache
def forest_job(classes=2):
    table = ratio_table(classes=classes)
    settings = ForestSettings(rounds=40, max_depth=4, learning_rate=0.2)
    teacher = train(Recipe("small", settings, (), multiclass=classes > 2), *table.split(0.3, 0), 0)
    return job_for(teacher, table)


def test_the_roundest_word_has_the_most_trailing_zeros():
    for low, high in product(range(-20, 21), repeat=2):
        if low <= high:
            assert roundest(low, high) == max(range(low, high + 1), key=lambda word: word & -word or 99)


def test_a_snapped_threshold_passes_few_rows_and_never_a_crowded_value():
    words = np.sort(np.random.default_rng(0).integers(60_000, size=10_000))
    thresholds = np.arange(100, 59_000, 37)
    snapped = snap(thresholds, words, 0.02)
    assert np.abs(np.searchsorted(words, snapped) - np.searchsorted(words, thresholds)).max() <= 100
    assert len(np.unique(snapped)) < len(thresholds) / 8
    assert snap(np.array([6, 7]), np.repeat([5, 6, 7], 1000), 0.02).tolist() == [6, 7]


def test_the_best_pruning_sees_the_gain_below_a_useless_split():
    right = np.array([4, 3, LEAF, LEAF, 6, LEAF, LEAF], np.int32)
    sums = np.zeros((7, 2))
    sums[[2, 3, 5, 6]] = [(30, 98), (-30, 98), (1, 98), (-1, 98)]
    gain, luts, splits = kernels.best_pruning(sums, right, np.ones(7), np.full(4, 5.0), 0.1)
    assert np.flatnonzero(splits).tolist() == [0, 1]
    assert (gain, luts) == pytest.approx((9, 7))


@pytest.mark.parametrize("classes", [2, 3])
def test_a_far_smaller_forest_keeps_the_teachers_power(classes):
    job = forest_job(classes)
    models = prune.models(job)
    smallest = next(model for model in models if auc_loss(job, model) <= job.max_auc_loss)
    whole = as_is.convert(job.teacher, job.ports, "whole")
    assert smallest.n_scores == job.teacher.n_scores
    assert job.cost_of(smallest).lut < job.cost_of(whole).lut / 4
    assert auc_loss(job, models[0]) > job.max_auc_loss


def test_scores_stay_on_the_scale_of_the_teachers_margins():
    job = forest_job()
    model, values = prune.models(job)[-1], job.values
    margins = job.teacher.margins(values)
    assert np.std(model.to_values(model.evaluate(model.to_words(values))) - margins) < 0.3 * margins.std()


@pytest.mark.parametrize("limit", [100, 400])
def test_a_candidate_lies_just_below_the_lut_limit(limit):
    job = replace(forest_job(), max_luts=limit)
    sizes = [job.cost_of(found).lut for found in prune.models(job)]
    assert 0.9 * limit <= max(size for size in sizes if size <= limit)


def test_a_seed_gives_the_same_candidates():
    job = replace(forest_job(), max_luts=60)
    assert prune.models(job) == prune.models(job)


def test_a_forest_without_splits_gives_a_constant():
    job = forest_job()
    (found, *_) = prune.models(replace(job, teacher=replace(job.teacher, trees=())))
    assert not any(isinstance(node, Forest) for node in found.nodes)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_faithful_ladder_climbs_to_the_teachers_own_scores(classes):
    job = replace(forest_job(classes), faithful=True)
    fresh = ratio_table(2000, classes, seed=9).values
    wanted = job.teacher.margins(fresh)
    errors = [np.abs(model.predict(fresh) - wanted).mean() / wanted.std() for model in prune.models(job)]
    assert errors[-1] < 0.02 < errors[0]
