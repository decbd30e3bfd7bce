"""The trainings of a study, cached."""

import json
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge import training
from tagforge.dataset import Dataset
from tagforge.flow.build import options_for
from tagforge.flow.build.task import Rows, Task, choose_goal
from tagforge.frontends import Tagger, float_model_text, read_tagger
from tagforge.ir import storage
from tagforge.ir.model import Model
from tagforge.system.cache import remember
from tagforge.system.extras import has_extra
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.ports import choose_ports
from tagforge.taggers.recipes import ForestSettings, Recipe
from tagforge.training.examples import Margins

QUICK_ROWS = 5000
_QUICK_ROUNDS, _QUICK_EPOCHS = 20, 8


@dataclass(frozen=True)
class Training:
    recipe: Recipe
    rows: Dataset
    validation: Dataset
    seed: int

    def fitted(self) -> tuple[Tagger, float]:
        """With the CPU seconds that the fit took."""

        def saved() -> str:
            _load_library(self.recipe)
            started = time.process_time()
            model = training.train(self.recipe, self.rows, self.validation, self.seed)
            return f"{time.process_time() - started}\n{float_model_text(model)}"

        seconds, _, text = remember("study", self._key(), saved).partition("\n")
        return read_tagger(text.encode(), "The trained tagger"), float(seconds)

    def resampled(self, number: int, test: NDArray, measure: Callable[[NDArray], Any], key: str) -> NDArray:
        """Only the result is cached, as a hundred forests would crowd everything else out."""

        def measured() -> str:
            margins_of = self._in_xgboost(np.random.default_rng([self.seed, number]))
            return json.dumps(np.asarray(measure(margins_of(test))).tolist())

        return np.array(json.loads(remember("retraining", (self._key(), number, test, key), measured)))

    def in_library(self) -> tuple[str, Margins]:
        """The name of the library that trains this tagger, and its own evaluation of it."""
        if isinstance(self.recipe.model, ForestSettings):
            return "XGBoost", self._in_xgboost()
        network = self.fitted()[0]
        assert isinstance(network, FloatNetwork)
        from tagforge.training.network import in_keras

        return "Keras", in_keras(network)

    def core_of(self, tagger: Tagger) -> Model:
        """The integer model that `build` would choose, without its firmware."""
        from tagforge.flow.build.choice import choose_core, make_cores

        options = options_for(self.recipe, {"name": "core", "seed": self.seed})
        ports = choose_ports(tagger.features, self.rows, options.input_types, tagger)
        rows, goal = (
            Rows(self.rows, self.rows, self.validation),
            choose_goal(self.recipe, self.rows, options, []),
        )
        task = Task(tagger, True, ports, (), rows, goal, options)

        def saved() -> str:
            return storage.dumps(choose_core(make_cores(task), task, []).model)

        return storage.loads(remember("study-core", (self._key(), options, self.recipe.methods), saved))

    def _in_xgboost(self, resampling: np.random.Generator | None = None) -> Margins:
        return training.train_in_xgboost(self.recipe, self.rows, self.validation, self.seed, resampling)

    def _key(self) -> object:
        return (
            replace(self.recipe, name="", description="", build_options={}),
            self.rows,
            self.validation,
            self.seed,
        )


def shortened(recipe: Recipe) -> Recipe:
    model = recipe.model
    if isinstance(model, ForestSettings):
        return replace(recipe, attempts=1, model=replace(model, rounds=min(model.rounds, _QUICK_ROUNDS)))
    return replace(recipe, attempts=1, model=replace(model, epochs=min(model.epochs, _QUICK_EPOCHS)))


def _load_library(recipe: Recipe) -> None:
    """Its seconds of loading are no part of a fit."""
    if isinstance(recipe.model, ForestSettings):
        import_module("tagforge.training.forest")
    elif has_extra("networks"):
        import_module("tagforge.training.network")
