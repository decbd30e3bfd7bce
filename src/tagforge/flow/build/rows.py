"""The rows of a build: read, and split into a training, a validation and a test set."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tagforge.circuits.slots import slots_of
from tagforge.dataset import Dataset
from tagforge.errors import InputError, naming
from tagforge.flow.build.constituents import with_features
from tagforge.flow.build.events import read_events
from tagforge.flow.build.labels import (
    FEWEST_PER_CLASS,
    count_scores,
    has_every_class,
    require_one_background,
)
from tagforge.flow.build.ports import needed_by_decisions
from tagforge.flow.build.task import Goal, Rows, Source
from tagforge.ir.model import Model
from tagforge.jets.slot_tables import read_slots
from tagforge.options import Options
from tagforge.tables import feature_columns, memory, read_table, require_same_jets
from tagforge.tables.reading import column_names, name_of
from tagforge.tables.source import spelling
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.recipes import Recipe
from tagforge.taggers.selection import Selection

HELD_OUT = 0.2
_IS_HELD_OUT = "in a held-out event"


class Tables(NamedTuple):
    """Each is a file, a table in memory or None."""

    data: Any = None
    test_data: Any = None
    rate_data: Any = None


def read_rows(
    source: Source, extractor: Model | None, tables: Tables, options: Options, notes: list[str]
) -> Rows:
    """`table`, and whatever is apart from it: the test set, and the events of a rate."""
    data, test_data, rate_data = tables
    if data is None:
        if test_data is not None or rate_data is not None:
            raise InputError("--test-data and --rate-data add to --data. Give --data too, or instead.")
        if needing := [*options.cuts, *["--retrain"] * options.retrain]:
            raise InputError(f"{needing[0]} needs labelled rows. Give a table with --data.")
        if options.rate_khz is not None:
            raise InputError("--rate-khz needs background events. Give a table with --data.")
        return Rows()
    read = _reader(source, extractor, tables, options, notes)
    whole, whole_test = read(data), None if test_data is None else read(test_data)
    if whole_test is not None and np.array_equal(whole_test.values, whole.values):
        notes.append("--test-data has the rows of --data, so it is not used.")
        tables, whole_test = tables._replace(test_data=None), None
    if not isinstance(source, Recipe):
        notes += require_same_jets(source.jet_definition, whole.jet_definition, name_of(data))
    test = None
    if whole_test is not None:
        test = _selected(source, test_data, _like(whole, whole_test, test_data, notes))
    rows = Rows(test=test, is_test_apart=test is not None)
    if options.rate_khz is not None:
        rows, whole = _with_events(rows, whole, whole_test, read, tables, options, notes)
    elif rate_data is not None:
        raise InputError("--rate-data is for --rate-khz. Give that too, or leave it out.")
    return replace(rows, table=_selected(source, data, whole))


def _recipe_columns(recipe: Recipe, data: Any) -> tuple[str, ...]:
    available = recipe.features or feature_columns(data)
    with naming(name_of(data)):
        return recipe.columns(available)


def split_rows(source: Source, rows: Rows, goal: Goal, options: Options, notes: list[str]) -> Rows:
    """Whatever is fitted, be it only a cut, is fitted without the test set."""
    table, is_trained = rows.table, isinstance(source, Recipe) or options.retrain
    if table is None:
        return rows
    if goal is Goal.KEEP and not (is_trained or options.cuts or rows.events):
        if rows.test is None and not isinstance(source, Model):
            notes.append("The figures are from the whole table, and too good if the model was trained on it.")
        return replace(rows, test=rows.test or table)
    if rows.test:
        rest, test = table, rows.test
    elif _IS_HELD_OUT in table.features:
        is_held_out = table.columns([_IS_HELD_OUT])[:, 0] > 0
        rest, test = table.rows(~is_held_out), table.rows(is_held_out)
    else:
        rest, test = table.split(HELD_OUT, options.seed)
    parts = (*rest.split(HELD_OUT, options.seed), test)
    split = replace(rows, training=parts[0], validation=parts[1], test=test)
    if not isinstance(source, Recipe | Model):
        seen = "validation" if rows.test else "validation and test"
        notes.append(f"If the model was trained on this table, its {seen} figures here are too good.")
    if table.labels is None or all(has_every_class(p, table, count_scores(source, table)) for p in parts):
        return split
    if is_trained or options.cuts or goal is Goal.WITHIN_AUC_LOSS:
        raise InputError(
            "has too few rows of some class to train, validate and test on (each part needs "
            f"{FEWEST_PER_CLASS} of each, and at least two classes). Give more rows."
        )
    notes.append("The labels are not used: some class has too few rows to test on.")
    return split.without_labels()


def _reader(
    source: Source, extractor: Model | None, tables: Tables, options: Options, notes: list[str]
) -> Callable[[Any], Dataset]:
    """Of all rows, with the tagger's features and what its selection, its decisions and the report read."""
    ported = extractor or source
    if isinstance(ported, Model) and (slots := slots_of(ported.inputs)):
        if extractor:
            return lambda given: with_features(extractor, read_slots(given, slots))
        if options.flat_efficiency is not None:
            raise InputError("--flat-efficiency needs the features of this core. Build it from its recipe.")
        return lambda given: read_slots(given, slots)
    given = [table for table in tables if table is not None]
    holds_pt = options.rate_khz is not None and all(_has_column(table, "pt") for table in given)
    own = (
        _recipe_columns(source, tables.data)
        if isinstance(source, Recipe)
        else _selection(source).columns(source.features)
    )
    also = dict.fromkeys((*needed_by_decisions(options), *["pt"] * holds_pt))
    return partial(_read, (*own, *(name for name in also if not spelling(name, own))), notes)


def _read(needed: tuple[str, ...], notes: list[str], table: Any) -> Dataset:
    """With `mass` for the report's spectrum, unless that column alone is at fault."""
    if spelling("mass", needed) or not _has_column(table, "mass"):
        return read_table(table, needed)
    try:
        return read_table(table, (*needed, "mass"))
    except InputError as error:
        rows = read_table(table, needed)
        notes.append(f"The mass spectrum is not shown. {error}")
        return rows


def _has_column(table: Any, name: str) -> bool:
    return not memory.is_bare_matrix(table) and spelling(name, column_names(table)) is not None


def _with_events(
    rows: Rows,
    whole: Dataset,
    whole_test: Dataset | None,
    read: Callable[[Any], Dataset],
    tables: Tables,
    options: Options,
    notes: list[str],
) -> tuple[Rows, Dataset]:
    """A test table with cross sections measures the rate. Otherwise a fifth of the events does."""
    given = tables.data if tables.rate_data is None else tables.rate_data
    jets = whole if tables.rate_data is None else read(given)
    is_apart = not np.array_equal(jets.values, whole.values)
    notes += require_same_jets(whole.jet_definition, jets.jet_definition, name_of(given))
    events = read_events(given, jets, options)
    if not is_apart and whole_test is not None and options.minimum_bias_events is None:
        apart = read_events(tables.test_data, whole_test, options)
        return replace(rows, events=events.background(), test_events=apart.background()), whole
    held_out = np.random.default_rng(options.seed).random(len(events.khz)) < HELD_OUT
    if not is_apart:
        values = np.column_stack([whole.values, held_out[events.event]])
        whole = replace(whole, features=(*whole.features, _IS_HELD_OUT), values=values)
    events = events.background()
    return replace(rows, events=events.part(~held_out), test_events=events.part(held_out)), whole


def _selection(source: Source) -> Selection:
    return source.selection if isinstance(source, FloatModel) else Selection()


def _selected(source: Source, given: Any, rows: Dataset) -> Dataset:
    with naming(name_of(given)):
        if isinstance(source, Recipe):
            require_one_background(rows, not source.multiclass)
            recipe = replace(source, features=rows.features) if source.constituents else source
            return recipe.select(rows, rows.features)
        require_one_background(rows, source.n_scores == 1)
        return _selection(source).of(rows, "The model", "Give a table like its training's.")


def _like(table: Dataset, test: Dataset, given: Any, notes: list[str]) -> Dataset:
    notes += require_same_jets(table.jet_definition, test.jet_definition, name_of(given))
    if table.labels is None:
        return replace(test, labels=None)
    if test.labels is None or test.class_names != table.class_names:
        raise InputError(f"{name_of(given)}: needs a column `label` with the same classes as --data.")
    return test
