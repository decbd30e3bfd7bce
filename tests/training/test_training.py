from dataclasses import replace

import numpy as np
import pytest
from compression_jobs import ratio_table

import tagforge
from tagforge.cli import main
from tagforge.errors import InputError
from tagforge.frontends import load_tagger, save_float_model
from tagforge.ir.model import values_on, words_on
from tagforge.metrics import auc
from tagforge.taggers import as_is
from tagforge.taggers.ports import choose_ports
from tagforge.taggers.recipes import ForestSettings, NetworkSettings, Recipe
from tagforge.training import retrain, train
from tagforge.training.scaling import input_scaling

FOREST = ForestSettings(rounds=30, max_depth=4)
NETWORK = NetworkSettings((8,), ("wide", "narrow"), "whiten", learning_rate=0.02, epochs=15, patience=5)


def trained(settings, table, seed=0, **options):
    if isinstance(settings, NetworkSettings):
        pytest.importorskip("qkeras", reason="needs the networks extra")
    return train(Recipe("small", settings, (), **options), *table.split(0.3, 0), seed)


@pytest.mark.parametrize(("settings", "least"), [(FOREST, 0.78), (NETWORK, 0.85)])
def test_a_tagger_learns_and_its_seed_repeats_it(settings, least):
    table, fresh = ratio_table(3000), ratio_table(3000, seed=1)
    if settings is FOREST:
        settings = replace(settings, subsample=0.8)
    first, again, other = (trained(settings, table, seed).margins(fresh.values) for seed in (0, 0, 1))
    assert auc(first, fresh.labels, fresh.weights) > least
    np.testing.assert_array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_rows_weights_count_but_not_their_unit():
    table = ratio_table(2000)
    usual = trained(FOREST, table).margins(table.values)
    tiny = trained(FOREST, replace(table, weights=table.weights * 2.0**-40)).margins(table.values)
    np.testing.assert_array_equal(usual, tiny)
    heavy = replace(table, weights=table.weights * (1 + 9 * table.labels))
    assert trained(FOREST, heavy).margins(table.values).mean() > usual.mean() + 1
    assert abs(trained(FOREST, heavy, balance_classes=True).margins(table.values).mean()) < 0.3


@pytest.mark.parametrize("classes", [2, 3])
def test_a_class_with_tiny_weights_is_learnt_and_keeps_its_odds(classes):
    table, settings = ratio_table(2000, classes), replace(FOREST, min_child_weight=10, l2=10)
    faint = replace(table, weights=table.weights * np.where(table.labels == 1, 1e-3, 1))
    usual, lifted = (
        trained(settings, rows, multiclass=classes > 2).margins(table.values) for rows in (table, faint)
    )
    shifts = (lifted - usual).mean(axis=0)
    assert auc(lifted - shifts, table.labels, table.weights) > auc(usual, table.labels, table.weights) - 0.01
    assert shifts[classes - 2] == pytest.approx(np.log(1e-3), abs=0.3)


def test_an_ensemble_beats_its_forest_and_is_saved_and_built_whole(tmp_path):
    table, fresh = ratio_table(1500), ratio_table(3000, seed=1)
    ensemble = trained(FOREST, table, ensemble=2)
    margins = ensemble.margins(fresh.values)
    alone = auc(ensemble.members[0].margins(fresh.values), fresh.labels, fresh.weights)
    assert auc(margins, fresh.labels, fresh.weights) > alone + 0.02
    save_float_model(ensemble, tmp_path / "float.json")
    np.testing.assert_array_equal(load_tagger(tmp_path / "float.json").margins(fresh.values), margins)
    ports = choose_ports(table.features, table, (), ensemble)
    values = values_on(ports, words_on(ports, table.values))
    model = as_is.convert(ensemble, ports, "whole", table)
    assert np.abs(model.predict(values) - ensemble.margins(values)).max() <= as_is.TOLERANCE


def test_retraining_learns_from_the_labels_what_the_model_lacks():
    table, fresh = ratio_table(1500), ratio_table(3000, seed=1)
    weak = trained(ForestSettings(rounds=3, max_depth=1), table)
    weak = replace(weak, base=weak.base + 3)
    margins = retrain(weak, *table.split(0.3, 0), 0).margins(fresh.values)
    assert (
        auc(margins, fresh.labels, fresh.weights)
        > auc(weak.margins(fresh.values), fresh.labels, fresh.weights) + 0.05
    )
    assert abs(margins.mean()) < 0.4
    with pytest.raises(InputError, match="is a regressor"):
        retrain(replace(weak, is_classifier=False), table, table, 0)


def test_early_stopping_leaves_out_the_trees_that_overfit():
    assert len(trained(ForestSettings(rounds=300, patience=5), ratio_table(1000)).trees) < 50


def test_several_signal_labels_are_one_class_unless_the_recipe_says_otherwise():
    table = ratio_table(600, classes=3)
    assert trained(FOREST, table).n_scores == 1
    assert trained(FOREST, table, multiclass=True).n_scores == 3


def test_unusable_tables_are_refused():
    table = ratio_table(200)
    with pytest.raises(InputError, match="background and of signal"):
        trained(FOREST, replace(table, labels=0 * table.labels))
    with pytest.raises(InputError, match="logarithm of signed, which has negative values"):
        trained(replace(NETWORK, logarithms=("signed",)), table)


def test_whitening_removes_correlations_and_ignores_a_constant():
    values = ratio_table(2000).values
    mean, matrix = input_scaling(values, whiten=True)
    np.testing.assert_allclose(np.cov(((values - mean) @ matrix).T), np.diag([1] * 5 + [0]), atol=0.05)


@pytest.fixture
def recipe(tmp_path):
    path = tmp_path / "mine.yaml"
    path.write_text("format: 1\nfeatures: [tau1_b1, tau2_b1, mass]\nforest: {rounds: 3, max_depth: 2}\n")
    return path


def test_the_train_verb_saves_the_model_that_build_loads(recipe, small, tmp_path, capsys):
    output, data = tmp_path / "float.json", small / "jets.parquet"
    for _ in range(2):
        assert main(["train", str(recipe), "--data", str(data), "-o", str(output)]) == 0
    result = tagforge.train(recipe, data)
    assert (
        f"AUC {result.validation_auc:.4f} on {result.validation_rows} validation" in capsys.readouterr().out
    )
    assert result.validation_rows == pytest.approx(600, abs=60)
    values = np.random.default_rng(0).random((200, 3)) * [0.6, 0.4, 200]
    np.testing.assert_array_equal(load_tagger(output).margins(values), result.model.margins(values))
    assert load_tagger(output).features == ("tau1_b1", "tau2_b1", "mass")


def test_the_train_verb_replaces_no_other_file_and_leaves_nothing_on_failure(recipe, small, tmp_path, capsys):
    before = recipe.read_text()
    assert main(["train", str(recipe), "--data", str(small / "jets.parquet"), "-o", str(recipe)]) == 2
    assert "tagforge did not write it" in capsys.readouterr().err
    assert (
        main(["train", "xgent", "--data", str(small / "jets.parquet"), "-o", str(tmp_path / "x.json")]) == 2
    )
    assert "tau1_b05" in capsys.readouterr().err
    assert recipe.read_text() == before and list(tmp_path.iterdir()) == [recipe]
