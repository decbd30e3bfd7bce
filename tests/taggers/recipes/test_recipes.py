import codecs
import re
from dataclasses import fields, replace
from pathlib import Path

import numpy as np
import pytest
from compression_jobs import ratio_table

from tagforge.dataset import JET_FEATURES, Dataset
from tagforge.errors import InputError
from tagforge.taggers.recipes import BUILTIN_NAMES, ForestSettings, NetworkSettings, Recipe, load_recipe
from tagforge.taggers.recipes.recipe import DecorrelationSettings

PLAIN = "format: 1\nfeatures: [a, b]\nforest:\n  max_depth: 3\n  learning_rate: 0.01\n"
MANUAL = Path(__file__).parents[3] / "docs" / "recipes.md"


@pytest.fixture
def load(tmp_path):
    def from_text(text):
        path = tmp_path / "mine.yaml"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_recipe(path)

    return from_text


@pytest.mark.parametrize("name", BUILTIN_NAMES)
def test_a_built_in_recipe_loads_in_any_letter_case_and_is_documented(name):
    assert load_recipe(name.upper()).name == name
    assert f"`{name}`" in MANUAL.read_text(encoding="utf-8")


def test_the_manual_names_every_setting_and_its_example_loads(load):
    manual = MANUAL.read_text(encoding="utf-8")
    for setting in (*fields(ForestSettings), *fields(NetworkSettings), *fields(DecorrelationSettings)):
        assert f"`{setting.name}`" in manual
    for example in re.findall(r"```yaml\n(.*?)```", manual, re.S):
        assert load(example).features


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        PLAIN.replace("\n", "\r\n"),
        codecs.BOM_UTF8 + PLAIN.encode(),
        PLAIN.encode("utf-16"),
        "# Mine\n---\n\n" + PLAIN.replace("max_depth", "Max-Depth").replace("0.01", "1e-2"),
        PLAIN.replace("[a, b]", "\n- a\n- 'b'").replace("3", "'03'"),
    ],
)
def test_a_recipe_means_the_same_however_it_is_typed(load, text):
    settings = ForestSettings(max_depth=3, learning_rate=0.01)
    assert load(text) == Recipe("mine", settings, ("prune", "distil"), features=("a", "b"))


def test_a_recipe_sets_any_option_of_build(load):
    recipe = load(PLAIN + "build: {II: 4, Max-LUTs: 500, hls: Flat}\n")
    assert recipe.build_options == {"ii": 4, "max_luts": 500, "hls": "flat"}


def test_feature_names_stay_text(load):
    assert load(PLAIN.replace("a, b", "no, 010, 1e3, null")).features == ("no", "010", "1e3", "null")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must state its version"),
        ("format: 2\nnovelty: 1", "Upgrade tagforge"),
        ("format: 1", "either a `forest:` or a `network:`"),
        (PLAIN + "network:\n", "either a `forest:` or a `network:`"),
        (
            PLAIN.replace("max_depth", "max_dept"),
            "forest.max_dept is not a known option. Did you mean max_depth",
        ),
        (PLAIN.replace("0.01", "0,01"), "forest.learning_rate is '0,01'"),
        (PLAIN.replace("0.01", "nan"), "forest.learning_rate is 'nan'"),
        (PLAIN.replace("3", "300"), "less than or equal to 16"),
        (PLAIN.replace("a, b", "a, a"), "names a twice"),
        (PLAIN + "  max_depth: 4\n", "line 6: max_depth is given twice"),
        (PLAIN.replace("  ", "\t"), "Indent with spaces"),
        (PLAIN + "mass: [105, 65]\n", "mass is no window"),
        (PLAIN + "pt: 500\n", "pt lacks a value"),
        (PLAIN + "decorrelation:\n", "decorrelation needs a network"),
        (PLAIN + "build: {ii: 0}\n", "build.ii is '0'. It should be greater than 0"),
        (PLAIN + "methods: qat\n", "does not compress a forest"),
        (PLAIN + "name: !!python/name:os.getcwd\n", "plain values"),
        (PLAIN + "name: &a x\ndescription: *a\n", "plain values"),
        ("format: " + "[" * 5000, "levels deep"),
        (PLAIN + "#" * 200_000, "over the limit of 128 KiB"),
        (PLAIN.encode() + b"name: \xe9", "not UTF-8"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_recipe_is_refused_with_its_file_and_cause(load, text, message):
    with pytest.raises(InputError, match=rf"mine\.yaml: .*{re.escape(message)}"):
        load(text)


def test_a_mistyped_name_gets_a_suggestion():
    with pytest.raises(InputError, match="Did you mean xgent"):
        load_recipe("xgemt")


def test_a_jet_tables_truth_columns_are_not_features_by_default():
    table = Dataset(("resonance_mass", *JET_FEATURES), np.ones((2, 20)), np.arange(2), np.ones(2))
    assert Recipe("r", ForestSettings(), ()).select(table).features == JET_FEATURES


def test_a_recipe_selects_its_columns_and_signal_labels():
    table = ratio_table(300, classes=3)
    recipe = Recipe("r", ForestSettings(), (), features=("noise", "wide"), signal_labels=(2,))
    selected = recipe.select(recipe.select(table))
    np.testing.assert_array_equal(selected.values, table.values[table.labels != 1][:, [4, 0]])
    with pytest.raises(InputError, match="takes label 5 as signal"):
        replace(recipe, signal_labels=(5,)).select(table)
    with pytest.raises(InputError, match="needs the column tau"):
        replace(recipe, features=("tau",)).select(table)
