"""What a recipe says, and which rows and columns of a table it takes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import Any

from tagforge.dataset import JET_FEATURES, Dataset
from tagforge.errors import InputError
from tagforge.taggers.recipes.values import Reader, choice, flag, number, section, several, text, whole
from tagforge.taggers.selection import ANY, KINEMATICS, Selection, with_columns

MOST_FEATURES = 4096
MOST_CLASSES = 64


def _setting(default: Any, reader: Reader) -> Any:
    return field(default=default, metadata={"reader": reader})


def settings_reader(settings: type) -> Reader:
    return section({entry.name: entry.metadata["reader"] for entry in fields(settings)}, settings)


@dataclass(frozen=True)
class ForestSettings:
    """The defaults are XGBoost's. `patience` is in rounds, and 0 turns early stopping off."""

    rounds: int = _setting(100, whole(1, 20_000))
    max_depth: int = _setting(6, whole(1, 16))
    learning_rate: float = _setting(0.3, number(0, 1, low_allowed=False))
    subsample: float = _setting(1.0, number(0, 1, low_allowed=False))
    min_child_weight: float = _setting(1.0, number(0, 1e6))
    l2: float = _setting(1.0, number(0, 1e6))
    patience: int = _setting(0, whole(0, 20_000))


def _names_or_all(value: Any) -> bool | tuple[str, ...]:
    return several(text, MOST_FEATURES, least=0)(value) if isinstance(value, list) else flag(value)


@dataclass(frozen=True)
class NetworkSettings:
    """`patience` and `plateau` are in epochs, and a `patience` of 0 turns early stopping off."""

    hidden: tuple[int, ...] = _setting((64, 32), several(whole(1, 4096), 16, distinct=False, least=0))
    logarithms: bool | tuple[str, ...] = _setting(False, _names_or_all)
    scaling: str = _setting("standardise", choice("standardise", "background", "whiten", "none"))
    optimizer: str = _setting("adam", choice("adam", "rmsprop"))
    learning_rate: float = _setting(1e-3, number(0, 1, low_allowed=False))
    schedule: str = _setting("cosine", choice("cosine", "plateau", "constant"))
    plateau: int = _setting(3, whole(1, 10_000))
    weight_decay: float = _setting(0.0, number(0, 10))
    batch: int = _setting(256, whole(1, 1 << 20))
    epochs: int = _setting(50, whole(1, 10_000))
    patience: int = _setting(0, whole(0, 10_000))
    members: int = _setting(1, whole(1, 32))


@dataclass(frozen=True)
class DecorrelationSettings:
    """`pt` holds the lower edges of the bins in pT. Each is fitted on `fewest_jets` of background or more."""

    pt: tuple[float, ...] = _setting((0.0,), several(number(0, 1e9), 16))
    mass_bins: int = _setting(16, whole(1, 64))
    fewest_jets: int = _setting(300, whole(20, 10**8))


@dataclass(frozen=True)
class ConstituentSettings:
    """Of the `count` slots, only the `leading` ones can be axes, or enter τ by their pT."""

    count: int = _setting(32, whole(2, 64))
    axes: int = _setting(3, whole(1, 6))
    leading: int = _setting(16, whole(2, 64))


@dataclass(frozen=True)
class Recipe:
    """`features` of None takes the jet features or else all columns, and `signal_labels` every label.

    `sample` describes the jets that it is meant for. A `dedicated` tagger learns nothing useful from others.
    """

    name: str
    model: ForestSettings | NetworkSettings
    methods: tuple[str, ...]
    description: str = ""
    features: tuple[str, ...] | None = None
    signal_labels: tuple[int, ...] | None = None
    multiclass: bool = False
    balance_classes: bool = False
    attempts: int = 1
    mass: tuple[float, float] = ANY
    pt: tuple[float, float] = ANY
    balance: str = "none"
    sample: str = ""
    dedicated: bool = False
    decorrelation: DecorrelationSettings | None = None
    constituents: ConstituentSettings | None = None
    build_options: Mapping[str, Any] = field(default_factory=dict)

    @property
    def training_selection(self) -> Selection:
        return Selection(self.signal_labels, self.mass, self.pt, self.balance)

    @property
    def selection(self) -> Selection:
        """A decorrelated tagger is trained in a window, but fitted and judged at every mass."""
        if self.decorrelation:
            return Selection(self.signal_labels, pt=(min(self.decorrelation.pt), math.inf))
        return self.training_selection

    @property
    def columns(self) -> tuple[str, ...] | None:
        """What to read of a table. None is all of it."""
        return self.features and self.selection.columns(self._with_bins(self.features))

    @property
    def remedy(self) -> str:
        return self.sample and f"It is meant for {self.sample}."

    def inputs(self, table: Dataset) -> tuple[str, ...]:
        # The other columns of a jet table are truth and bookkeeping, which would give the label away.
        is_jet_table = set(JET_FEATURES) <= set(table.features)
        return self._with_bins(self.features or (JET_FEATURES if is_jet_table else table.features))

    def _with_bins(self, features: tuple[str, ...]) -> tuple[str, ...]:
        if not self.decorrelation:
            return features
        return (*(name for name in features if name not in KINEMATICS), *KINEMATICS)

    def select(self, table: Dataset, also: Sequence[str] = ()) -> Dataset:
        """The rows that this tagger is trained and judged on, with its inputs and then the columns `also`."""
        features = tuple(dict.fromkeys((*self.inputs(table), *also)))
        if missing := [name for name in self.selection.columns(features) if name not in table.features]:
            raise InputError(
                f"Recipe {self.name} needs the column {missing[0]}, which the table lacks. "
                "Add it, or change the recipe's features."
            )
        if table.labels is None:
            raise InputError(
                f"Recipe {self.name} needs labels, and the table has none. "
                "Add a column `label`, with 0 for the background."
            )
        return with_columns(self.selection.of(table, f"Recipe {self.name}", self.remedy), features)
