"""The float tagger that a core imitates: imported, or trained on the labels."""

from dataclasses import replace
from typing import Any

from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.flow.build.task import Rows, Source
from tagforge.frontends import (
    Tagger,
    float_model_text,
    load_tagger,
    name_features,
    read_tagger,
)
from tagforge.ir.model import Model
from tagforge.options import Options
from tagforge.system.cache import remember
from tagforge.tables import columns_for_unnamed
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.quantized import teacher_of
from tagforge.taggers.recipes import Recipe
from tagforge.taggers.selection import with_columns


def imported(given: Any, data: Any, options: Options, notes: list[str]) -> Source:
    if isinstance(given, Recipe | Model) and options.weights is None:
        return given
    tagger = load_tagger(given, options.weights)
    if data is not None and not tagger.named:
        model = teacher_of(tagger)
        inputs = list(model.graph.inputs) if isinstance(model, FloatNetwork) else []
        tagger = name_features(tagger, columns_for_unnamed(data, tagger.features, inputs))
    notes += tagger.notes
    return tagger


def float_tagger(source: Source, rows: Rows, options: Options) -> Tagger | Model:
    """This is the only step that learns from labels."""
    if isinstance(source, Model) or not (isinstance(source, Recipe) or options.retrain):
        return source
    assert rows.training is not None and rows.validation is not None
    features = source.inputs(rows.training.features) if isinstance(source, Recipe) else source.features
    sets = with_columns(rows.training, features), with_columns(rows.validation, features)
    if isinstance(source, Recipe):
        return _trained(source, *sets, options.seed)
    if source.n_scores > 1 and not source.is_classifier:
        raise InputError("--retrain trains a classifier, and the model is a regressor. Leave it out.")
    from tagforge.training import retrain

    return retrain(teacher_of(source), *sets, options.seed)


def _trained(recipe: Recipe, training: Dataset, validation: Dataset, seed: int) -> Tagger:
    def saved() -> str:
        from tagforge.training import train

        return float_model_text(train(recipe, training, validation, seed))

    settings = replace(recipe, name="", build_options={})
    text = remember("train", (settings, training, validation, seed), saved)
    return read_tagger(text.encode(), f"The tagger of recipe {recipe.name}")
