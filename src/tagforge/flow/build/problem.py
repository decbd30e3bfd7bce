"""What a build starts from: a tagger, its ports, and the rows to fit, choose and report on."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from tagforge.circuits.slots import count_slots
from tagforge.dataset import Dataset
from tagforge.decisions import prongs
from tagforge.errors import InputError, naming
from tagforge.flow.build.classes import class_notes, contradiction, require_background
from tagforge.flow.build.problem_ports import all_ports, cut_ports, with_cut_columns
from tagforge.flow.build.problem_rows import (
    count_classes,
    has_every_class,
    label_fault,
    read_tables,
    read_test,
    recipe_rows,
    split_rows,
    too_few_rows,
)
from tagforge.flow.build.stage_budget import SharedBudget, share_budget
from tagforge.frontends import (
    QuantizedTagger,
    Tagger,
    float_model_text,
    load_tagger,
    name_features,
    read_tagger,
)
from tagforge.ir.model import Model, Port
from tagforge.jets.slot_tables import read_slots
from tagforge.options import Options
from tagforge.system.cache import remember
from tagforge.tables import columns_for_unnamed, read_table
from tagforge.tables.reading import name_of
from tagforge.taggers.constituents import StagedTagger, features_of
from tagforge.taggers.floats import FloatModel
from tagforge.taggers.recipes import Recipe
from tagforge.taggers.selection import with_columns


@dataclass(frozen=True)
class Problem:
    """`table` is all of --data. `train` is None where nothing is fitted, and nothing is then held out.

    A core that takes constituents has `behind_stage`: the problem of its tagger, and that one's budget.
    The last `extra_ports` ports, and columns of each table, are read by a flat cut and not by the tagger.
    """

    name: str
    tagger: Tagger | StagedTagger | Model
    ports: tuple[Port, ...]
    compress: bool
    table: Dataset | None
    train: Dataset | None
    validation: Dataset | None
    test: Dataset | None
    notes: tuple[str, ...]
    preferred_methods: tuple[str, ...] = ()
    behind_stage: "tuple[Problem, SharedBudget] | None" = None
    extra_ports: int = 0

    def margins(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        assert not isinstance(self.tagger, Model)
        return self.tagger.margins(values[:, : len(self.ports) - self.extra_ports])

    def without_extra_ports(self) -> "Problem":
        if not self.extra_ports:
            return self
        ports = self.ports[: -self.extra_ports]
        narrow = partial(with_columns, features=[port.name for port in ports])
        tables = (self.table, self.train, self.validation, self.test)
        # The same table may serve twice, which others tell by its identity.
        made = {id(rows): rows and narrow(rows) for rows in tables}
        table, train, validation, test = (made[id(rows)] for rows in tables)
        return replace(
            self, ports=ports, table=table, train=train, validation=validation, test=test, extra_ports=0
        )

    def p_min(self, options: Options) -> float | None:
        stored = self.tagger.p_min if isinstance(self.tagger, FloatModel) else None
        return stored if options.p_min is None else options.p_min


def make_problem(source: Any, data: Any, test_data: Any, options: Options) -> Problem:
    assert options.name is not None
    is_staged = (
        source.constituents
        if isinstance(source, Recipe)
        else isinstance(source, Model) and count_slots(source.inputs)
    )
    if is_staged and options.flat_efficiency is not None:
        raise InputError(
            "--flat-efficiency reads the ports mass and pt, and this core takes constituents. "
            "Use --trigger-efficiency."
        )
    if isinstance(source, Recipe) and source.constituents:
        return _staged_problem(options.name, source, data, test_data, options)
    if isinstance(source, Recipe):
        return _trained_problem(options.name, source, data, test_data, options)
    if isinstance(source, Model):
        return _stored_problem(options.name, source, data, test_data, options)
    return _imported_problem(options.name, source, data, test_data, options)


def _trained_problem(name: str, recipe: Recipe, data: Any, test_data: Any, options: Options) -> Problem:
    selected = partial(recipe_rows, recipe, also=with_cut_columns((), options))
    whole = read_table(data, recipe.columns and with_cut_columns(recipe.columns, options))
    table = selected(data, whole)
    test = None if test_data is None else selected(test_data, read_test(test_data, whole))
    del whole
    return _fitted_problem(name, recipe, table, test, options, too_few_rows(data, test_data))


def _staged_problem(name: str, recipe: Recipe, data: Any, test_data: Any, options: Options) -> Problem:
    assert recipe.constituents is not None
    count, of_slots = recipe.constituents.count, replace(recipe, features=None)
    table = recipe_rows(of_slots, data, read_slots(data, count))
    test = None if test_data is None else of_slots.select(read_test(test_data, table, count))
    budget = share_budget(recipe, options)
    stage = budget.stage
    features, test_features = (rows and recipe.select(features_of(stage, rows)) for rows in (table, test))
    assert features is not None
    types = (f"{out.name}={stage.output_type(out)}" for out in stage.outputs)
    typed, too_few = replace(budget.options, input_types=tuple(types)), too_few_rows(data, test_data)
    inner = _fitted_problem(name, recipe, features, test_features, typed, too_few)
    tagger = StagedTagger(stage, cast(Tagger, inner.tagger))
    parts, notes = split_rows(table, test, options.seed), (*budget.notes, *inner.notes)
    return Problem(name, tagger, stage.inputs, inner.compress, table, *parts, notes, (), (inner, budget))


def _fitted_problem(
    name: str, recipe: Recipe, table: Dataset, test: Dataset | None, options: Options, too_few: InputError
) -> Problem:
    features = recipe.inputs(table)
    all_ports(features, table, options)
    n_scores = len(np.unique(np.asarray(table.labels))) if recipe.multiclass else 1
    _require_decision_inputs(options, n_scores, table)
    parts = split_rows(table, test, options.seed)
    if not all(has_every_class(part, table, n_scores) for part in parts):
        raise too_few
    tagger = _train(recipe, with_columns(parts[0], features), with_columns(parts[1], features), options.seed)
    ports = all_ports(features, table, options, tagger)
    notes = (*tagger.notes, *class_notes(table, n_scores))
    problem = Problem(name, tagger, ports, not options.as_is, table, *parts, notes, recipe.methods)
    return replace(problem, extra_ports=len(ports) - len(features))


def _imported_problem(name: str, source: Any, data: Any, test_data: Any, options: Options) -> Problem:
    tagger = load_tagger(source)
    if data is not None and not tagger.named:
        tagger = name_features(tagger, columns_for_unnamed(data, tagger.features))
    table, test = read_tables(tagger, data, test_data, options)
    ports = all_ports(tagger.features, table, options, tagger)
    problem = partial(Problem, name, tagger, ports, extra_ports=len(ports) - len(tagger.features))

    compress = not options.as_is and (options.asks_to_compress or not isinstance(tagger, QuantizedTagger))
    notes = list(tagger.notes)
    if table is not None:
        with naming(name_of(data)):
            table, test, said = _with_usable_labels(tagger, table, test, compress, options)
        notes += said
    _require_decision_inputs(options, tagger.n_scores, table)
    notes += class_notes(table, tagger.n_scores)
    if table is None or table.labels is None:
        if options.methods:
            raise InputError(
                "--method needs a classifier and a table with a column `label`. Give one with --data."
            )
        if compress and options.asks_to_compress:
            notes.append("Compression needs a classifier and labelled rows, so the model is kept as it is.")
        return problem(False, table, None, table, test or table, tuple(notes))
    if compress:
        parts = split_rows(table, test, options.seed)
        if all(has_every_class(part, table, tagger.n_scores) for part in parts):
            seen = "validation" if test else "validation and test"
            notes.append(f"If the model was trained on this table, its {seen} figures here are too good.")
            return problem(True, table, *parts, tuple(notes))
        if options.asks_to_compress:
            raise too_few_rows(data, test_data)
        notes.append(
            "The table has too few rows of some class to compress on, so the model is kept as it is."
        )
    if test is None:
        notes.append(
            "The figures are from the whole table. If the model was trained on it, they are too good."
        )
    return problem(False, table, None, table, test or table, tuple(notes))


def _with_usable_labels(
    tagger: Tagger, table: Dataset, test: Dataset | None, compress: bool, options: Options
) -> tuple[Dataset, Dataset | None, list[str]]:
    """Both tables, without labels that do not fit the tagger, and the notes on them."""
    if table.labels is None:
        note = "The table has no column `label` to compress on, so the model is kept as it is."
        return table, test, [note] * (compress and not options.asks_to_compress)
    if fault := label_fault(tagger.n_scores, table, test, tagger.is_classifier):
        if compress and tagger.is_classifier and tagger.n_scores > 1 and count_classes(table) > 1:
            raise InputError(f"{fault}. Correct the labels, or give --as-is.")
        return _without_labels(table, test, fault)
    if fault := contradiction(tagger, table):
        # Compression also learns from the labels, and would turn the model round.
        if compress or options.cuts:
            raise InputError(f"{fault}. Correct the table.")
        return table, test, [f"Check the table: {fault}."]
    return table, test, []


def _without_labels(
    table: Dataset, test: Dataset | None, fault: str
) -> tuple[Dataset, Dataset | None, list[str]]:
    return (
        replace(table, labels=None),
        test and replace(test, labels=None),
        [f"The labels are not used: {fault}."],
    )


def _stored_problem(name: str, model: Model, data: Any, test_data: Any, options: Options) -> Problem:
    """An integer model from an earlier build, for another target or with another trigger."""
    if options.input_types or options.methods or options.max_auc_loss is not None:
        raise InputError(
            "An integer model is built as it is, so --input-type, --method and --max-auc-loss do not apply. "
            "Leave them out, or build from the float model."
        )
    table, test = read_tables(model, data, test_data, options)
    notes: list[str] = []
    if table is not None and (fault := label_fault(model.n_scores, table, test)):
        table, test, notes = _without_labels(table, test, fault)
    _require_decision_inputs(options, model.n_scores, table)
    extra = cut_ports(model.features, table, options)
    problem = Problem(
        name, model, model.inputs + extra, False, table, None, table, test or table, tuple(notes)
    )
    return replace(problem, extra_ports=len(extra))


def _require_decision_inputs(options: Options, n_scores: int, table: Dataset | None) -> None:
    if options.p_min is not None and n_scores != len(prongs.LABELS):
        raise InputError(
            f"--p-min decides among four scores (QCD, 2, 3 and 4 prongs) and the model has {n_scores}. "
            "Leave it out."
        )
    for flag in options.cuts:
        if n_scores > 1:
            raise InputError(f"{flag} cuts on one score and the model has {n_scores}. Leave it out.")
        if table is None or table.labels is None:
            raise InputError(f"{flag} needs labelled QCD and signal rows. Give a table with --data.")
        require_background(table, flag)


def _train(recipe: Recipe, training: Dataset, validation: Dataset, seed: int) -> Tagger:
    def saved() -> str:
        from tagforge.training import train

        return float_model_text(train(recipe, training, validation, seed))

    settings = replace(recipe, name="", build_options={})
    text = remember("train", (settings, training, validation, seed), saved)
    return read_tagger(text.encode(), f"The tagger of recipe {recipe.name}")
