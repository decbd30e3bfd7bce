from dataclasses import replace

import numpy as np
import pytest
from compression_jobs import ratio_table

import tagforge
from tagforge.cli import main
from tagforge.errors import InputError
from tagforge.frontends import load_tagger
from tagforge.metrics import auc
from tagforge.taggers.recipes import ForestSettings, NetworkSettings, Recipe
from tagforge.training import train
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
    path.write_text("format: 1\nforest: {rounds: 3, max_depth: 2}\n")
    return path


def test_the_train_verb_saves_the_model_that_build_loads(recipe, small, tmp_path, capsys):
    output, data = tmp_path / "float.json", small / "jets.parquet"
    for _ in range(2):
        assert main(["train", str(recipe), "--data", str(data), "-o", str(output)]) == 0
    result = tagforge.train(recipe, data)
    assert f"AUC {result.validation_auc:.4f} on 600 validation rows" in capsys.readouterr().out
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
