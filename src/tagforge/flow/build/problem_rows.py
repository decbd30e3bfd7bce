"""The rows of a build: read, split three ways, and checked for enough of each class."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tagforge.circuits.slots import count_slots
from tagforge.dataset import Dataset
from tagforge.errors import InputError, naming
from tagforge.flow.build.classes import require_one_background
from tagforge.flow.build.problem_ports import with_cut_columns
from tagforge.frontends import Tagger
from tagforge.ir.model import Model
from tagforge.jets.slot_tables import read_slots
from tagforge.metrics import class_indices
from tagforge.options import Options
from tagforge.tables import read_table, require_same_jets
from tagforge.tables.reading import name_of
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.recipes import Recipe
from tagforge.taggers.selection import Selection, with_columns

HELD_OUT = 0.2
_FEWEST_PER_CLASS = 5


def recipe_rows(recipe: Recipe, given: Any, rows: Dataset, also: Sequence[str] = ()) -> Dataset:
    """What a recipe selects of `rows`, which were read from the table `given`."""
    with naming(name_of(given)):
        require_one_background(rows, not recipe.multiclass)
        return recipe.select(rows, also)


def read_tables(
    tagger: Tagger | Model, data: Any, test_data: Any, options: Options
) -> tuple[Dataset | None, Dataset | None]:
    if data is None:
        if test_data is not None:
            raise InputError("--test-data replaces the test rows of --data. Give --data too, or instead.")
        return None, None
    slots = count_slots(tagger.inputs) if isinstance(tagger, Model) else 0
    features = with_cut_columns(tagger.features, options)
    selection = tagger.selection if isinstance(tagger, FloatModel) else Selection()

    def selected(given: Any, rows: Dataset) -> Dataset:
        require_same_jets(tagger.jet_definition, rows.jet_definition, name_of(given))
        with naming(name_of(given)):
            require_one_background(rows, tagger.n_scores == 1)
            return with_columns(
                selection.of(rows, "The model", "Give a table like its training's."), features
            )

    whole = read_slots(data, slots) if slots else read_table(data, selection.columns(features))
    table = selected(data, whole)
    return table, None if test_data is None else selected(test_data, read_test(test_data, whole, slots))


def read_test(test_data: Any, table: Dataset, slots: int = 0) -> Dataset:
    test = read_slots(test_data, slots) if slots else read_table(test_data, table.features)
    require_same_jets(table.jet_definition, test.jet_definition, name_of(test_data))
    if table.labels is None:
        return replace(test, labels=None)
    if test.labels is None or test.class_names != table.class_names:
        raise InputError(f"{name_of(test_data)}: needs a column `label` with the same classes as --data.")
    return test


def split_rows(table: Dataset, test: Dataset | None, seed: int) -> tuple[Dataset, Dataset, Dataset]:
    rest, test = (table, test) if test else table.split(HELD_OUT, seed)
    return *rest.split(HELD_OUT, seed), test


def count_classes(table: Dataset) -> int:
    return 0 if table.labels is None else len(np.unique(table.labels[table.weights > 0]))


def label_fault(
    n_scores: int, table: Dataset, test: Dataset | None, is_classifier: bool = True
) -> str | None:
    if table.labels is None:
        return None
    if not is_classifier:
        return "the model is no classifier"
    if count_classes(table) < 2:
        return "all rows are of one class"
    if n_scores not in (1, len(np.unique(table.labels))):
        return f"the model has {n_scores} scores and the table {len(np.unique(table.labels))} classes"
    if not all(has_every_class(part, table, n_scores, 1) for part in (table, test or table)):
        return "a class has no rows with a weight, or the two tables' classes differ"
    return None


def has_every_class(part: Dataset, table: Dataset, n_scores: int, fewest: int = _FEWEST_PER_CLASS) -> bool:
    assert part.labels is not None and table.labels is not None
    if len(part) < fewest:
        return False
    labels, all_labels = np.unique(part.labels), np.unique(table.labels)
    if labels[0] != all_labels[0] or (n_scores > 1 and len(np.setxor1d(labels, all_labels))):
        return False
    counts = np.bincount(class_indices(part.labels, n_scores)[part.weights > 0], minlength=max(2, n_scores))
    return bool(counts.min() >= fewest)


def too_few_rows(data: Any, test_data: Any) -> InputError:
    tables = " and ".join(name_of(table) for table in (data, test_data) if table is not None)
    return InputError(
        f"{tables}: too few rows of some class to train, validate and test on "
        f"(each part needs {_FEWEST_PER_CLASS} of each, and at least two classes). Give more rows."
    )
