"""All that learns from labels: a recipe's float tagger, and the retraining of a user's."""

from dataclasses import replace

import numpy as np

from tagforge.dataset import Dataset
from tagforge.decisions import prongs
from tagforge.errors import InputError
from tagforge.frontends import float_model_text, read_tagger
from tagforge.metrics import auc
from tagforge.system.cache import remember
from tagforge.system.extras import require_extra
from tagforge.taggers.floats import FloatEnsemble, FloatModel, FloatNetwork, chain_view
from tagforge.taggers.pca.transform import BinnedMap
from tagforge.taggers.recipes import ForestSettings, Recipe
from tagforge.taggers.recipes.recipe import MOST_CLASSES
from tagforge.training.ensemble import with_networks
from tagforge.training.examples import Examples, Margins
from tagforge.training.pca import fit_decorrelation

_NETWORKS = 4
# A user's model may have been trained on the validation rows, and would then seem better than it is.
_MOST_RETAINED = 5 / 8


def train(recipe: Recipe, train: Dataset, validation: Dataset, seed: int) -> FloatModel:
    """Both tables come from `recipe.select`."""
    if recipe.decorrelation and recipe.ensemble:
        raise InputError(f"The ensemble of recipe {recipe.name} would undo its decorrelation. Leave one out.")
    if recipe.decorrelation:
        binned = fit_decorrelation(recipe.decorrelation, train.background().values)
        inside = [_decorrelated(recipe, binned, table) for table in (train, validation)]
        network = _best(recipe, inside[0], inside[1], seed)
        chain = chain_view(network)
        assert chain is not None
        model: FloatModel = FloatNetwork.of(replace(chain, features=train.features, decorrelation=binned))
    else:
        model = _best(recipe, train, validation, seed)
    if recipe.ensemble:
        rows, held_out = _examples(recipe, train, validation)
        model = with_networks(replace(model, features=train.features), recipe.ensemble, rows, held_out, seed)
    return replace(
        model,
        features=train.features,
        named=True,
        notes=(),
        jet_definition=train.jet_definition,
        selection=recipe.selection,
        p_min=recipe.build_options.get("p_min") if model.n_scores == len(prongs.LABELS) else None,
    )


def retrain(tagger: FloatModel, training: Dataset, validation: Dataset, seed: int) -> FloatModel:
    """A new tagger: the classifier given, blended with networks that are trained on the labels."""
    if not tagger.is_classifier:
        raise InputError("--retrain learns classes from labels, and the model is a regressor. Leave it out.")

    def saved() -> str:
        rows = Examples.of(training, tagger.n_scores)
        held_out = Examples.of(validation, tagger.n_scores, lifts=rows.lifts)
        return float_model_text(with_networks(tagger, _NETWORKS, rows, held_out, seed, _MOST_RETAINED))

    text = remember("retrain", (tagger, training, validation, seed), saved)
    blended = read_tagger(text.encode(), "The retrained tagger")
    assert isinstance(blended, FloatEnsemble)
    kept = ("jet_definition", "named", "notes", "selection", "p_min")
    return replace(blended, **{name: getattr(tagger, name) for name in kept})


def train_in_xgboost(
    recipe: Recipe,
    train: Dataset,
    validation: Dataset,
    seed: int,
    resampling: np.random.Generator | None = None,
) -> Margins:
    """The first attempt at a forest, as XGBoost itself evaluates it."""
    from tagforge.training.forest import in_xgboost

    assert isinstance(recipe.model, ForestSettings)
    rows, held_out = _examples(recipe, train, validation)
    rows = rows.resampled(resampling) if resampling else rows
    return in_xgboost(recipe.model, rows, held_out, _seeds(recipe, seed)[0])


def _seeds(recipe: Recipe, seed: int) -> list[int]:
    return np.random.SeedSequence(seed).generate_state(recipe.attempts).tolist()


def _examples(recipe: Recipe, train: Dataset, validation: Dataset) -> list[Examples]:
    n_scores = _count_scores(recipe, train, validation)
    rows = Examples.of(train, n_scores, recipe.balance_classes)
    return [rows, Examples.of(validation, n_scores, recipe.balance_classes, rows.lifts)]


def _decorrelated(recipe: Recipe, binned: BinnedMap, table: Dataset) -> Dataset:
    rows = recipe.training_selection.of(table, f"Training of recipe {recipe.name}", recipe.remedy)
    return replace(rows, features=rows.features[:-2], values=binned.of(rows.values).astype(np.float32))


def _best(recipe: Recipe, train: Dataset, validation: Dataset, seed: int) -> FloatModel:
    """Of several attempts, the one with the best AUC on `validation`, which also stops each early."""
    parts, seeds = _examples(recipe, train, validation), _seeds(recipe, seed)
    models = [_fit(recipe, train.features, parts[0], parts[1], attempt) for attempt in seeds]

    def power(model: FloatModel) -> float:
        return auc(model.margins(validation.values), parts[1].classes, validation.weights)

    return max(models, key=power) if len(models) > 1 else models[0]


def _fit(
    recipe: Recipe, features: tuple[str, ...], train: Examples, validation: Examples, seed: int
) -> FloatModel:
    if isinstance(recipe.model, ForestSettings):
        from tagforge.training.forest import fit_forest

        return fit_forest(recipe.model, train, validation, seed)
    require_extra("networks", f"Training the network of recipe {recipe.name}")
    from tagforge.training.network import fit_network

    return fit_network(recipe.model, features, train, validation, seed)


def _count_scores(recipe: Recipe, train: Dataset, validation: Dataset) -> int:
    assert train.labels is not None and validation.labels is not None
    labels = np.union1d(train.labels, validation.labels)
    if recipe.multiclass and len(labels) > MOST_CLASSES:
        raise InputError(
            f"The table has {len(labels)} different labels and recipe {recipe.name} takes at most "
            f"{MOST_CLASSES}. Check that the column `label` holds classes."
        )
    for name, table in (("training", train), ("validation", validation)):
        assert table.labels is not None
        present = np.unique(table.labels[table.weights > 0])
        if len(present) < 2 or present[0] != labels[0] or (recipe.multiclass and len(present) < len(labels)):
            raise InputError(
                f"Recipe {recipe.name} needs weighted {name} rows of background and of "
                f"{'every other class' if recipe.multiclass else 'signal'}, and their labels are "
                f"{', '.join(map(str, present[:MOST_CLASSES])) or 'none'}. Give more rows of each class."
            )
    return len(labels) if recipe.multiclass else 1
