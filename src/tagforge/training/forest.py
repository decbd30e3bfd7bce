"""Gradient-boosted trees, by XGBoost."""

from dataclasses import replace
from typing import Any

import xgboost
from tqdm import tqdm

from tagforge.frontends import from_xgboost
from tagforge.system.progress import progress
from tagforge.taggers.floats import FloatForest
from tagforge.taggers.recipes import ForestSettings
from tagforge.training.examples import Examples, Margins


class _Advance(xgboost.callback.TrainingCallback):
    def __init__(self, bar: tqdm) -> None:
        super().__init__()
        self.bar = bar

    def after_iteration(self, model: Any, epoch: int, evals_log: Any) -> bool:
        self.bar.update()
        return False


def fit_forest(settings: ForestSettings, train: Examples, validation: Examples, seed: int) -> FloatForest:
    forest = from_xgboost(_fit_booster(settings, train, validation, seed))
    return replace(forest, base=forest.base + train.offsets)


def in_xgboost(settings: ForestSettings, train: Examples, validation: Examples, seed: int) -> Margins:
    """The same forest, evaluated by XGBoost itself."""
    booster = _fit_booster(settings, train, validation, seed)
    return lambda values: (
        booster.inplace_predict(values, predict_type="margin").reshape(len(values), -1) + train.offsets
    )


def _fit_booster(
    settings: ForestSettings, train: Examples, validation: Examples, seed: int
) -> xgboost.Booster:
    parameters = {
        "objective": "binary:logistic",
        "max_depth": settings.max_depth,
        "learning_rate": settings.learning_rate,
        "subsample": settings.subsample,
        "min_child_weight": settings.min_child_weight,
        "reg_lambda": settings.l2,
        "seed": seed,
        "verbosity": 0,
    }
    if train.n_scores > 1:
        parameters |= {"objective": "multi:softprob", "num_class": train.n_scores}
    rows = xgboost.QuantileDMatrix(train.values, train.classes, weight=train.weights)
    watched = []
    if settings.patience:
        held_out = xgboost.DMatrix(validation.values, validation.classes, weight=validation.weights)
        watched = [(held_out, "validation")]
    with progress("Training the forest", total=settings.rounds) as bar:
        booster = xgboost.train(
            parameters,
            rows,
            settings.rounds,
            evals=watched,
            early_stopping_rounds=settings.patience or None,
            verbose_eval=False,
            callbacks=[_Advance(bar)],
        )
    return booster[: booster.best_iteration + 1] if settings.patience else booster
