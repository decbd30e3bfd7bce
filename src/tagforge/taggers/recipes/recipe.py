"""What a recipe says, and which rows and columns of a table it takes."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

from annotated_types import Interval

from tagforge.circuits.constituents.settings import ConstituentSettings
from tagforge.dataset import JET_FEATURES, Dataset
from tagforge.errors import InputError
from tagforge.options import Method
from tagforge.system.options import option
from tagforge.taggers.selection import ANY, KINEMATICS, Selection, with_columns

MOST_FEATURES = 4096
MOST_CLASSES = 64

GeV = Annotated[float, Interval(ge=0)]


@dataclass(frozen=True)
class ForestSettings:
    """The defaults are XGBoost's. `patience` is in rounds, and 0 turns early stopping off."""

    rounds: int = option(100, ge=1, le=20_000)
    max_depth: int = option(6, ge=1, le=16)
    learning_rate: float = option(0.3, gt=0, le=1)
    subsample: float = option(1.0, gt=0, le=1)
    min_child_weight: float = option(1.0, ge=0, le=1e6)
    l2: float = option(1.0, ge=0, le=1e6)
    patience: int = option(0, ge=0, le=20_000)


@dataclass(frozen=True)
class NetworkSettings:
    """`patience` and `plateau` are in epochs, and a `patience` of 0 turns early stopping off."""

    hidden: tuple[Annotated[int, Interval(ge=1, le=4096)], ...] = option((64, 32), max_length=16)
    logarithms: bool | tuple[str, ...] = False
    scaling: Literal["standardise", "background", "whiten", "none"] = "standardise"
    optimizer: Literal["adam", "rmsprop"] = "adam"
    learning_rate: float = option(1e-3, gt=0, le=1)
    schedule: Literal["cosine", "plateau", "constant"] = "cosine"
    plateau: int = option(3, ge=1, le=10_000)
    weight_decay: float = option(0.0, ge=0, le=10)
    batch: int = option(256, ge=1, le=1 << 20)
    epochs: int = option(50, ge=1, le=10_000)
    patience: int = option(0, ge=0, le=10_000)
    members: int = option(1, ge=1, le=32)


@dataclass(frozen=True)
class DecorrelationSettings:
    """`pt` holds the lower edges of the bins in pT. Each is fitted on `fewest_jets` of background or more."""

    pt: tuple[GeV, ...] = option((0.0,), min_length=1, max_length=16)
    mass_bins: int = option(16, ge=1, le=64)
    fewest_jets: int = option(300, ge=20, le=10**8)


@dataclass(frozen=True)
class Recipe:
    """`features` of None takes the jet features, and `signal_labels` every label.

    `sample` describes the jets that it is meant for. A `dedicated` tagger learns nothing useful from others.
    """

    name: str
    model: ForestSettings | NetworkSettings
    methods: tuple[Method, ...]
    description: str = ""
    features: tuple[str, ...] | None = option(None, min_length=1, max_length=MOST_FEATURES)
    signal_labels: tuple[int, ...] | None = option(None, min_length=1, max_length=MOST_CLASSES)
    multiclass: bool = False
    balance_classes: bool = False
    attempts: int = option(1, ge=1, le=100)
    ensemble: int = option(0, ge=0, le=16)
    mass: tuple[GeV, GeV] = ANY
    pt: tuple[GeV, GeV] = ANY
    balance: Literal["none", "labels", "fine", "2305.04957"] = "none"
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

    def columns(self, available: Sequence[str]) -> tuple[str, ...]:
        """What to read of a table that has the `available` columns."""
        return self.selection.columns(self.inputs(available))

    @property
    def remedy(self) -> str:
        return self.sample and f"It is meant for {self.sample}."

    def inputs(self, available: Sequence[str]) -> tuple[str, ...]:
        # A table's other columns may be truth and bookkeeping, which would give the label away.
        if not (self.features or set(JET_FEATURES) <= set(available)):
            raise InputError(
                f"Recipe {self.name} names no features, and the table lacks the 17 τ, mass and pt. List the "
                f"inputs under `features:`, from: {', '.join(available[:MOST_CLASSES])}."
            )
        return self._with_bins(self.features or JET_FEATURES)

    def _with_bins(self, features: tuple[str, ...]) -> tuple[str, ...]:
        if not self.decorrelation:
            return features
        return (*(name for name in features if name not in KINEMATICS), *KINEMATICS)

    def select(self, table: Dataset, also: Sequence[str] = ()) -> Dataset:
        """The rows that this tagger is trained and judged on, with its inputs and then the columns `also`."""
        features = tuple(dict.fromkeys((*self.inputs(table.features), *also)))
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
