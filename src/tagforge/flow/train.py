"""Trains a recipe's float tagger and saves it for `build`."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tagforge import training
from tagforge.errors import naming
from tagforge.flow.build.constituents import extractor_for, with_quick_features
from tagforge.flow.build.rows import read_for_training
from tagforge.flow.build.unseen import remembered
from tagforge.frontends.saved import is_saved_float_model, save_float_model
from tagforge.metrics import auc
from tagforge.options import Options
from tagforge.system.files import atomic_output
from tagforge.tables.reading import name_of
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.recipes import Recipe, load_recipe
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
    """With constituents it reads all the features that the latency allows. A build chooses among them."""
    options = Options.of({}, recipe.build_options)
    _, extractor = extractor_for(recipe, options)
    if extractor:
        recipe = replace(recipe, features=with_quick_features(recipe, extractor, options).features)
    rows, validation, prints = read_for_training(recipe, extractor, data)
    with naming(name_of(data)):
        model = training.train(recipe, rows, validation, seed)
    model = replace(model, selection=replace(model.selection, learnt_from=remembered(prints)))
    assert validation.labels is not None
    power = auc(model.margins(validation.values), validation.labels, validation.weights)
    return Trained(behind(extractor, model) if extractor else model, len(rows), len(validation), power)
