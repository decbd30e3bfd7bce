"""What a study may ask for: jets, and taggers that score them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from tagforge.metrics import class_log_odds
from tagforge.studies.jets import Jets
from tagforge.studies.settings import Settings
from tagforge.taggers.recipes import Recipe

Outputs = Mapping[str, NDArray[np.float64]]


@dataclass(frozen=True)
class Scorer:
    """A float tagger or its core, which share their `name`. The outputs are named as by `predict`.

    `trigger_efficiency` is the QCD efficiency that a core's `trigger` was built for.
    """

    name: str
    outputs: Callable[[Jets], Outputs]
    is_core: bool = False
    trigger_efficiency: float | None = None

    @property
    def label(self) -> str:
        return f"{self.name} core" if self.is_core else self.name

    def score(self, jets: Jets) -> NDArray[np.float64]:
        """Higher for signal. Of several classes, the odds against the first."""
        margins = margins_in(self.outputs(jets))
        return margins[:, 0] if margins.shape[1] == 1 else -class_log_odds(margins, 0)


def margins_in(outputs: Outputs) -> NDArray[np.float64]:
    return np.column_stack([values for name, values in outputs.items() if name.startswith("score_")])


def outputs_of(margins: NDArray[np.float64]) -> Outputs:
    return {f"score_{k}": column for k, column in enumerate(margins.T)}


@dataclass(frozen=True)
class TimedTraining:
    """`scorer` is the tagger as the library that trained it evaluates it."""

    cpu_seconds: float
    jets: int
    attempts: int
    scorer: Scorer


class Lab(Protocol):
    settings: Settings

    def test_jets(self, *samples: str, grooming: str = "none") -> Jets:
        """The jets of these samples, or of the user's test tables in their place."""

    def training_jets(self, *samples: str, grooming: str = "none") -> Jets:
        """The jets of these samples, or of the user's training tables in their place."""

    def sample(self, name: str) -> Jets:
        """The jets of a sample for which no table of the user's stands in."""

    def features(self, jets: Jets, names: Sequence[str], grooming: str = "none") -> NDArray[np.floating]:
        """Jets × features."""

    def can_groom(self, jets: Jets, grooming: str) -> bool:
        """Otherwise the tables' own mass and pT stand in for the groomed ones."""

    def train(self, name: str, recipe: Recipe, jets: Jets, grooming: str = "none") -> list[Scorer]:
        """The float tagger, followed by its core if the user asked for cores."""

    def given(self) -> list[Scorer]:
        """The user's own taggers and cores."""

    def subjects(self, with_cores: bool = False) -> list[Scorer]:
        """The user's own taggers and cores, or else the default tagger."""

    def retrained(
        self,
        recipe: Recipe,
        jets: Jets,
        grooming: str,
        test: Jets,
        measure: Callable[[NDArray], Any],
        key: str,
    ) -> NDArray[np.float64]:
        """`measure` of the margins on `test`, for each forest of a resampled set. `key` names it."""

    def timed_training(self, name: str, recipe: Recipe, jets: Jets, grooming: str) -> TimedTraining:
        """A cached training keeps the time that it first took."""
