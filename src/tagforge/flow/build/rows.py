"""The rows of a build: read, and split into a training, a validation and a test set."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.slots import Slots, slots_of
from tagforge.dataset import Dataset
from tagforge.decisions.rate import Events
from tagforge.errors import InputError, naming
from tagforge.flow.build.constituents import with_features
from tagforge.flow.build.events import event_of, has_cross_sections, read_events
from tagforge.flow.build.labels import (
    FEWEST_PER_CLASS,
    count_scores,
    has_every_class,
    require_one_background,
)
from tagforge.flow.build.ports import needed_by_decisions
from tagforge.flow.build.task import Goal, Rows, Source, trains
from tagforge.flow.build.unseen import (
    HELD_OUT,
    Fingerprints,
    draws,
    fingerprints,
    has_draws,
    has_learnt,
    split_by_draws,
    tested_share,
    unseen_share,
    with_draws,
    with_outside,
)
from tagforge.ir.model import Model
from tagforge.jets.slot_tables import read_slots
from tagforge.options import Options
from tagforge.tables import feature_columns, memory, read_table, require_same_jets
from tagforge.tables.reading import column_names, name_of
from tagforge.tables.source import spelling
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.recipes import Recipe
from tagforge.taggers.selection import Selection, with_columns


class Tables(NamedTuple):
    """Each is a file, a table in memory or None."""

    data: Any = None
    test_data: Any = None
    rate_data: Any = None


class _Read(NamedTuple):
    """All rows of each table. Without --rate-data, `rate_data` is `data`."""

    data: Dataset
    test_data: Dataset | None
    rate_data: Dataset
    are_slots: bool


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
    if options.rate_khz is None and rate_data is not None:
        raise InputError("--rate-data is for --rate-khz. Give that too, or leave it out.")
    selection = _selection(source)
    needs_draws = options.cuts and (trains(source, options) or selection != Selection())
    if not (options.rate_khz or selection.learnt_from or needs_draws):
        return replace(rows, table=_selected(source, data, whole))
    jets = whole if rate_data is None else read(rate_data)
    notes += require_same_jets(whole.jet_definition, jets.jet_definition, name_of(rate_data))
    are_slots = _slots(source, extractor) is not None
    return _with_unseen(rows, source, tables, _Read(whole, whole_test, jets, are_slots), options)


def read_for_training(
    recipe: Recipe, extractor: Model | None, data: Any
) -> tuple[Dataset, Dataset, Fingerprints]:
    """The recipe's inputs in the training and the validation set, and the fingerprints of the former."""
    whole = _reader(recipe, extractor, Tables(data), Options(), [])(data)
    features = recipe.inputs(whole.features)
    prints = fingerprints(whole, features)
    drawn = draws(prints, event_of(data, len(whole), extractor is not None), 0)
    table = _selected(recipe, data, with_draws(whole, drawn))
    kept = table.values[:, -1]
    table, is_held_out = with_columns(table, features).rows(np.argsort(kept)), np.sort(kept) < HELD_OUT
    return table.rows(~is_held_out), table.rows(is_held_out), prints[np.isin(drawn, kept[kept >= HELD_OUT])]


def _recipe_columns(recipe: Recipe, data: Any) -> tuple[str, ...]:
    available = recipe.features or feature_columns(data)
    with naming(name_of(data)):
        return recipe.columns(available)


def split_rows(source: Source, rows: Rows, goal: Goal, options: Options, notes: list[str]) -> Rows:
    """Whatever is fitted, be it only a cut, is fitted without the test set."""
    table, is_trained = rows.table, trains(source, options)
    if table is None:
        return rows
    is_drawn, is_known = has_draws(table), bool(_selection(source).learnt_from)
    if goal is Goal.KEEP and not (is_trained or options.cuts or rows.events or is_drawn):
        if rows.test is None and not (isinstance(source, Model) or is_known):
            notes.append("The figures are from the whole table, and too good if the model was trained on it.")
        return replace(rows, test=rows.test or table)
    if not is_drawn:
        rest, test = (table, rows.test) if rows.test else table.split(HELD_OUT, options.seed)
        training, validation = rest.split(HELD_OUT, options.seed)
        split = replace(rows, training=training, validation=validation, test=test, cutting=rest.background())
    else:
        split = split_by_draws(rows, is_trained, options)
    cutting = split.cutting.joined(rows.cutting) if split.cutting and rows.cutting else split.cutting
    split = replace(split, cutting=cutting if options.cuts else None)
    parts = [part for part in (split.training, split.validation, split.test) if part is not None]
    if not (isinstance(source, Recipe | Model) or is_known):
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


def _slots(source: Source, extractor: Model | None) -> Slots | None:
    ported = extractor or source
    return slots_of(ported.inputs) if isinstance(ported, Model) else None


def _reader(
    source: Source, extractor: Model | None, tables: Tables, options: Options, notes: list[str]
) -> Callable[[Any], Dataset]:
    """Of all rows, with the tagger's features and what its selection, its decisions and the report read."""
    if slots := _slots(source, extractor):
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


def _with_unseen(rows: Rows, source: Source, tables: Tables, read: _Read, options: Options) -> Rows:
    """With the table, the share of it that the tagger does not see, and the events of a rate."""
    features, learnt = source.features or read.data.features, _selection(source).learnt_from
    # `train` drew its rows with this seed.
    seed, prints = 0 if learnt else options.seed, fingerprints(read.data, features)
    drawn, is_shared = draws(prints, event_of(tables.data, len(prints), read.are_slots), seed), False
    if options.rate_khz is not None:
        given = tables.data if tables.rate_data is None else tables.rate_data
        events = read_events(given, read.rate_data, read.are_slots, options)
        of_events = fingerprints(read.rate_data, features)
        events_drawn = draws(of_events, events.event, seed)
        _, own, theirs = np.intersect1d(prints, of_events, assume_unique=True, return_indices=True)
        drawn[own], is_shared = events_drawn[theirs], len(own) > 0
    table = _selected(source, tables.data, with_draws(read.data, drawn))
    if has_learnt(learnt, prints, drawn, name_of(tables.data)):
        rows = replace(rows, table=table, unseen=HELD_OUT)
    elif trains(source, options) and (options.cuts or is_shared):
        rows = replace(rows, table=table, unseen=unseen_share(table, rows.is_test_apart))
    else:
        rows = replace(rows, table=table if is_shared else with_columns(table, table.features[:-1]))
    if options.flat_efficiency is not None:
        rows = with_outside(rows, read.data, read.test_data, drawn, features)
    if options.rate_khz is None:
        return rows
    unseen = rows.unseen if is_shared else 1.0
    unseen = HELD_OUT if has_learnt(learnt, of_events, events_drawn, name_of(given)) else unseen
    fitted, tested = _parted(events, events_drawn, unseen, tables, read, options)
    if options.flat_efficiency is not None:
        # The rate comes from the softest jets, where the table for training may have none.
        jets = replace(fitted.jets, weights=np.sign(fitted.khz[fitted.event]))
        jets = jets.rows(~np.isin(fingerprints(jets, features), prints))
        rows = replace(rows, cutting=rows.cutting.joined(jets) if rows.cutting else jets)
    return replace(rows, events=fitted, test_events=tested)


def _parted(
    events: Events, drawn: NDArray, unseen: float, tables: Tables, read: _Read, options: Options
) -> tuple[Events, Events]:
    """The background that sets a rate, and that which measures it: the test table's, if it can."""
    events, drawn = events.background(), drawn[events.jets.is_background]
    is_weighted = options.minimum_bias_events is None and tables.rate_data is None
    if read.test_data and is_weighted and has_cross_sections(tables.test_data, read.are_slots):
        apart = read_events(tables.test_data, read.test_data, read.are_slots, options)
        return events.part(drawn < unseen), apart.background()
    is_tested = drawn < tested_share(unseen)
    return events.part((drawn < unseen) & ~is_tested), events.part(is_tested)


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
