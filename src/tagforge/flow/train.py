"""Trains a recipe's float tagger and saves it for `build`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tagforge import training
from tagforge.errors import naming
from tagforge.flow.build.constituents import extractor_for, share_budget
from tagforge.flow.build.rows import HELD_OUT, Tables, read_rows
from tagforge.flow.build.task import Rows
from tagforge.frontends.saved import is_saved_float_model, save_float_model
from tagforge.metrics import auc
from tagforge.options import Options
from tagforge.system.files import atomic_output
from tagforge.tables.reading import name_of
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.recipes import Recipe, load_recipe
from tagforge.taggers.selection import with_columns
from tagforge.taggers.stages import behind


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
    seed = Options(seed=recipe.build_options.get("seed", 0) if seed is None else seed).seed
    if output is None:
        return _train(recipe, data, seed)
    # Entered first, so that an unusable output is refused before any training.
    with atomic_output(Path(output), is_saved_float_model) as scratch:
        trained = _train(recipe, data, seed)
        save_float_model(trained.model, scratch)
    return trained


def _train(recipe: Recipe, data: Any, seed: int) -> Trained:
    """With constituents, the features are those that the recipe's own budget would choose."""
    options, settings = Options.of({"seed": seed}, recipe.build_options), recipe.constituents
    if settings:
        settings = replace(settings, precision=settings.precision or "fine")
        recipe = replace(recipe, constituents=settings)
    _, extractor = extractor_for(recipe, options)
    table = read_rows(recipe, extractor, Tables(data), Options(), []).table
    assert table is not None
    with naming(name_of(data)):
        rows, validation = table.split(HELD_OUT, seed)
        del table
        if extractor:
            chosen, _ = share_budget(recipe, extractor, Rows(training=rows), options, [])
            recipe = replace(recipe, features=chosen.features)
        rows, validation = (with_columns(each, recipe.inputs(each.features)) for each in (rows, validation))
        model = training.train(recipe, rows, validation, seed)
    assert validation.labels is not None
    power = auc(model.margins(validation.values), validation.labels, validation.weights)
    return Trained(behind(extractor, model) if extractor else model, len(rows), len(validation), power)
