"""What a core is made from, and what it is to achieve."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property

import numpy as np

from tagforge.dataset import Dataset
from tagforge.decisions.rate import Events
from tagforge.errors import InputError
from tagforge.fidelity import Agreement, Margins, Reference
from tagforge.frontends import QuantizedTagger, Tagger
from tagforge.ir.emulator import Emulator
from tagforge.ir.model import Model, Port, values_on, word_limits
from tagforge.ir.ops import Words
from tagforge.options import Options
from tagforge.taggers.ports import on_ports
from tagforge.taggers.recipes import Recipe

Source = Recipe | Tagger | Model

# Fewer rows cannot show that a smaller core is faithful, nor compare lossy ones.
FEWEST_FAITHFUL_ROWS, _FEWEST_BACKGROUND_ROWS, _FEWEST_ROWS = 2500, 500, 100


class Goal(Enum):
    KEEP = auto()
    FAITHFUL = auto()
    WITHIN_AUC_LOSS = auto()
    BEST_WITHIN_LUTS = auto()


@dataclass(frozen=True)
class Rows:
    """`table` is all of --data. `training` is None where nothing is fitted, and nothing is then held out.

    Each has the tagger's features and any other columns that the build reads, which are found by name.
    `is_test_apart` says that the test set is no part of `table`. `events` set a rate, and the background
    `cutting` sets an efficiency. Neither has trained the tagger, as far as can be known: only the events
    whose draw reaches `unseen` may have. A flat cut must also hold outside the tagger's selection of rows, so
    `cutting` and `test_outside` then have the background there.
    """

    table: Dataset | None = None
    training: Dataset | None = None
    validation: Dataset | None = None
    test: Dataset | None = None
    is_test_apart: bool = False
    events: Events | None = None
    test_events: Events | None = None
    cutting: Dataset | None = None
    unseen: float = 1.0
    test_outside: Dataset | None = None

    def without_labels(self) -> "Rows":
        sets = {name: rows for name, rows in vars(self).items() if isinstance(rows, Dataset)}
        return replace(self, **{name: replace(rows, labels=None) for name, rows in sets.items()})  # type: ignore[arg-type]


@dataclass(frozen=True)
class Task:
    """`is_trained` says that this build trained the tagger, so that it is nobody's agreed model yet.

    `cut_ports` follow the tagger's `ports`, and only its decisions read them. An `extractor` feeds all those
    ports from a jet's constituents, and counts in the core's size and latency.
    """

    tagger: Tagger | Model
    is_trained: bool
    ports: tuple[Port, ...]
    cut_ports: tuple[Port, ...]
    rows: Rows
    goal: Goal
    options: Options
    extractor: Model | None = None

    def margins(self, rows: Dataset) -> Margins:
        assert not isinstance(self.tagger, Model)
        return float_margins(self.tagger, rows)

    @cached_property
    def test_reference(self) -> Reference:
        assert self.rows.test and not isinstance(self.tagger, Model)
        return Reference(self.margins, self.rows.test, self.tagger.is_classifier)

    def binding(self, agreement: Agreement) -> Agreement:
        """Without the thresholds that a core may miss.

        Nobody has set any on a new tagger's classes, and no offset could make a small core keep them all.
        """
        is_free = self.is_trained and self.goal is Goal.BEST_WITHIN_LUTS and agreement.same_class is not None
        return replace(agreement, working_points=()) if is_free else agreement


def trains(source: Source, options: Options) -> bool:
    return isinstance(source, Recipe) or options.retrain


def float_margins(tagger: Tagger, rows: Dataset) -> Margins:
    return tagger.margins(rows.columns(tagger.features))


def output_words(model: Model, rows: Dataset) -> Words:
    return Emulator(model).run(model.to_words(rows.columns(model.features)))


def core_margins(model: Model, rows: Dataset) -> Margins:
    """Rows × scores, without the decisions."""
    return model.to_values(output_words(model, rows))[:, : model.n_scores]


def as_on_chip(rows: Dataset, ports: Sequence[Port]) -> Dataset:
    """The ports' columns, as the chip sees them."""
    names = tuple(port.name for port in ports)
    return replace(rows, features=names, values=on_ports(ports, rows.columns(names)))


def random_rows(ports: Sequence[Port], count: int) -> Dataset:
    low, high = word_limits(ports)
    words = np.random.default_rng(0).integers(low, high + 1, (count, len(ports)))
    return Dataset(tuple(port.name for port in ports), values_on(ports, words), None, np.ones(count))


def keeps_structure(source: Source, options: Options) -> bool:
    is_quantized = isinstance(source, QuantizedTagger) and not options.asks_to_compress
    return isinstance(source, Model) or options.as_is or is_quantized


def choose_goal(source: Source, table: Dataset | None, options: Options, notes: list[str]) -> Goal:
    reshapes = options.input_types or options.methods or options.retrain or options.max_auc_loss is not None
    if isinstance(source, Model) and reshapes:
        raise InputError(
            "An integer model is built as it is, so --input-type, --method, --max-auc-loss and "
            "--retrain do not apply. Leave them out, or build from the float model."
        )
    if keeps_structure(source, options):
        return Goal.KEEP
    if table is None and options.methods:
        raise InputError("--method fits a core to the model's scores on a table. Give one with --data.")
    goal = _asked_goal(isinstance(source, Recipe), table is not None and table.labels is not None, options)
    fewest = FEWEST_FAITHFUL_ROWS if goal is Goal.FAITHFUL else _FEWEST_ROWS
    if table is None or (len(table) < fewest and not trains(source, options)):
        if table is not None or options.asks_to_compress:
            notes.append(f"Compression needs a table of {fewest:,} rows, so the model is kept as it is.")
        return Goal.KEEP
    if goal is Goal.FAITHFUL and options.max_auc_loss is not None:
        notes.append("Without labels there is no AUC to give up, so the core must be faithful to the model.")
    return goal


def unless_background_lacks(goal: Goal, source: Source, table: Dataset | None, notes: list[str]) -> Goal:
    """A table of signal cannot show that a core is faithful where the background lies."""
    if (
        goal is not Goal.FAITHFUL
        or table is None
        or table.labels is None
        or isinstance(source, Recipe | Model)
    ):
        return goal
    is_all_signal = table.labels[0] != 0 and table.is_background.all()
    count = 0 if is_all_signal else np.count_nonzero(table.background().weights)
    if count >= _FEWEST_BACKGROUND_ROWS or source.n_scores > 1 or not source.is_classifier:
        return goal
    notes.append(
        f"Compression needs {_FEWEST_BACKGROUND_ROWS} rows of background, so the model is kept as it is."
    )
    return Goal.KEEP


def _asked_goal(is_recipe: bool, has_labels: bool, options: Options) -> Goal:
    if options.max_luts is not None and options.max_auc_loss is None:
        return Goal.BEST_WITHIN_LUTS
    return Goal.WITHIN_AUC_LOSS if has_labels and (is_recipe or options.asks_to_compress) else Goal.FAITHFUL
