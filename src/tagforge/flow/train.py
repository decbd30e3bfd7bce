"""Trains a recipe's float tagger and saves it for `build`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tagforge import training
from tagforge.errors import InputError, naming
from tagforge.flow.build.rows import HELD_OUT, recipe_columns, recipe_rows
from tagforge.frontends.saved import is_saved_float_model, save_float_model
from tagforge.metrics import auc
from tagforge.options import Options
from tagforge.system.files import atomic_output
from tagforge.tables import read_table
from tagforge.tables.reading import name_of
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.recipes import Recipe, load_recipe


@dataclass(frozen=True)
class Trained:
    model: FloatModel
    training_rows: int
    validation_rows: int
    validation_auc: float


def train(
    recipe: str | Path | Recipe, data: Any, output: str | Path | None = None, seed: int | None = None
) -> Trained:
    """`recipe` is a built-in name or a YAML file. A fifth of `data` is held out for validation."""
    if not isinstance(recipe, Recipe):
        recipe = load_recipe(recipe)
    if recipe.constituents:
        raise InputError(
            f"Recipe {recipe.name} computes its features on the chip, and a float model cannot hold that. "
            "Give the recipe to `tagforge build`."
        )
    seed = Options(seed=recipe.build_options.get("seed", 0) if seed is None else seed).seed
    if output is None:
        return _train(recipe, data, seed)
    # Entered first, so that an unusable output is refused before any training.
    with atomic_output(Path(output), is_saved_float_model) as scratch:
        trained = _train(recipe, data, seed)
        save_float_model(trained.model, scratch)
    return trained


def _train(recipe: Recipe, data: Any, seed: int) -> Trained:
    table = recipe_rows(recipe, data, read_table(data, recipe_columns(recipe, data)))
    with naming(name_of(data)):
        rows, validation = table.split(HELD_OUT, seed)
        del table
        model = training.train(recipe, rows, validation, seed)
    assert validation.labels is not None
    power = auc(model.margins(validation.values), validation.labels, validation.weights)
    return Trained(model, len(rows), len(validation), power)
