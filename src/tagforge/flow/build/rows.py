"""The rows of a build: read, and split into a training, a validation and a test set."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tagforge.circuits.slots import count_slots
from tagforge.dataset import Dataset
from tagforge.errors import InputError, naming
from tagforge.flow.build.labels import (
    FEWEST_PER_CLASS,
    count_scores,
    has_every_class,
    require_one_background,
)
from tagforge.flow.build.ports import with_cut_columns
from tagforge.flow.build.task import Goal, Rows, Source
from tagforge.ir.model import Model
from tagforge.jets.slot_tables import read_slots
from tagforge.options import Options
from tagforge.tables import feature_columns, memory, read_table, require_same_jets
from tagforge.tables.reading import name_of
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.recipes import Recipe
from tagforge.taggers.selection import Selection, with_columns

HELD_OUT = 0.2


def read_rows(source: Source, data: Any, test_data: Any, options: Options, notes: list[str]) -> Rows:
    """`table` and, with `test_data`, `test`."""
    if data is None:
        if test_data is not None:
            raise InputError("--test-data replaces the test rows of --data. Give --data too, or instead.")
        if relying := [*options.cuts, *["--retrain"] * options.retrain]:
            raise InputError(f"{relying[0]} needs labelled rows. Give a table with --data.")
        return Rows()
    slots = _count_slots(source)
    if slots and options.flat_efficiency is not None:
        raise InputError(
            "--flat-efficiency reads the ports mass and pt, and this core takes constituents. "
            "Use --trigger-efficiency."
        )
    also = () if slots else with_cut_columns(_mass_column(data, test_data), options)
    whole = read_slots(data, slots) if slots else read_table(data, _columns(source, data, also))
    if not isinstance(source, Recipe):
        notes += require_same_jets(source.jet_definition, whole.jet_definition, name_of(data))
    test = None if test_data is None else _read_test(test_data, whole, slots, notes)
    table, test = _selected(source, data, whole, also), test and _selected(source, test_data, test, also)
    return Rows(table, test=test, is_test_apart=test is not None)


def recipe_columns(recipe: Recipe, data: Any) -> tuple[str, ...]:
    available = recipe.features or feature_columns(data)
    with naming(name_of(data)):
        return recipe.columns(available)


def recipe_rows(recipe: Recipe, given: Any, rows: Dataset, also: Sequence[str] = ()) -> Dataset:
    """What a recipe selects of `rows`, which were read from the table `given`."""
    with naming(name_of(given)):
        require_one_background(rows, not recipe.multiclass)
        return recipe.select(rows, also)


def split_rows(source: Source, rows: Rows, goal: Goal, options: Options, notes: list[str]) -> Rows:
    """Whatever is fitted, be it only a cut, is fitted without the test set."""
    table, is_trained = rows.table, isinstance(source, Recipe) or options.retrain
    if table is None:
        return rows
    if goal is Goal.KEEP and not (is_trained or options.cuts):
        if rows.test is None and not isinstance(source, Model):
            notes.append("The figures are from the whole table, and too good if the model was trained on it.")
        return replace(rows, test=rows.test or table)
    rest, test = (table, rows.test) if rows.test else table.split(HELD_OUT, options.seed)
    parts = (*rest.split(HELD_OUT, options.seed), test)
    if not isinstance(source, Recipe | Model):
        seen = "validation" if rows.test else "validation and test"
        notes.append(f"If the model was trained on this table, its {seen} figures here are too good.")
    if table.labels is None or all(has_every_class(p, table, count_scores(source, table)) for p in parts):
        return Rows(table, *parts, rows.is_test_apart)
    if is_trained or options.cuts or goal is Goal.WITHIN_AUC_LOSS:
        raise InputError(
            "has too few rows of some class to train, validate and test on (each part needs "
            f"{FEWEST_PER_CLASS} of each, and at least two classes). Give more rows."
        )
    notes.append("The labels are not used: some class has too few rows to test on.")
    return Rows(table, *parts, rows.is_test_apart).without_labels()


def _count_slots(source: Source) -> int:
    if isinstance(source, Recipe):
        return source.constituents.count if source.constituents else 0
    return count_slots(source.inputs) if isinstance(source, Model) else 0


def _mass_column(*tables: Any) -> tuple[str, ...]:
    """Read where the tables have it, to show the mass spectrum that passes."""
    given = [table for table in tables if table is not None]
    has_mass = all(not memory.is_bare_matrix(table) and "mass" in feature_columns(table) for table in given)
    return ("mass",) * has_mass


def _columns(source: Source, data: Any, also: tuple[str, ...]) -> tuple[str, ...]:
    if isinstance(source, Recipe):
        return _with(recipe_columns(source, data), also)
    return _selection(source).columns(_with(source.features, also))


def _with(features: tuple[str, ...], also: tuple[str, ...]) -> tuple[str, ...]:
    """A model's own `Mass` is the table's one column of that name."""
    taken = {name.casefold() for name in features}
    return (*features, *(name for name in also if name not in taken))


def _selection(source: Source) -> Selection:
    return source.selection if isinstance(source, FloatModel) else Selection()


def _selected(source: Source, given: Any, rows: Dataset, also: tuple[str, ...]) -> Dataset:
    if isinstance(source, Recipe):
        recipe = replace(source, features=rows.features) if source.constituents else source
        return recipe_rows(recipe, given, rows, [name for name in also if name in rows.features])
    with naming(name_of(given)):
        require_one_background(rows, source.n_scores == 1)
        selected = _selection(source).of(rows, "The model", "Give a table like its training's.")
    return with_columns(selected, _with(source.features, also))


def _read_test(test_data: Any, table: Dataset, slots: int, notes: list[str]) -> Dataset:
    test = read_slots(test_data, slots) if slots else read_table(test_data, table.features)
    notes += require_same_jets(table.jet_definition, test.jet_definition, name_of(test_data))
    if table.labels is None:
        return replace(test, labels=None)
    if test.labels is None or test.class_names != table.class_names:
        raise InputError(f"{name_of(test_data)}: needs a column `label` with the same classes as --data.")
    return test
