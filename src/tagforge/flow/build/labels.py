"""Whether a table's labels mean what a tagger and its decisions take them to mean."""

import re

import numpy as np

from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.flow.build.task import Rows, Source, float_margins, keeps_structure
from tagforge.frontends import Tagger
from tagforge.ir.model import Model
from tagforge.metrics import class_indices, class_rocs, effective_rows
from tagforge.options import Options
from tagforge.tables.labels import BACKGROUND_NAMES
from tagforge.tables.source import folded
from tagforge.taggers.recipes import Recipe

FEWEST_PER_CLASS = 5
_ROWS_PER_CLASS = 1000
# A model that has merely learnt nothing stays above this AUC.
_REVERSED_AUC = 0.4
_MOST_LISTED = 10


def count_scores(source: Source, table: Dataset | None) -> int:
    if not isinstance(source, Recipe):
        return source.n_scores
    assert table is not None and table.labels is not None
    return len(np.unique(table.labels)) if source.multiclass else 1


def with_usable_labels(source: Source, rows: Rows, options: Options, notes: list[str]) -> Rows:
    """Labels that do not fit the tagger are dropped, or refused where an option relies on them."""
    table, n_scores = rows.table, count_scores(source, rows.table)
    relying = [*options.cuts, *["--retrain"] * options.retrain]
    if table is None or table.labels is None:
        if relying:
            raise InputError(f"has no column `label`, which {relying[0]} needs. Add one, with 0 for QCD.")
        return rows
    relying += ["--max-auc-loss"] * (options.max_auc_loss is not None)
    if options.cuts and table.class_names and folded(table.class_names[0]) not in BACKGROUND_NAMES:
        raise InputError(
            f"{relying[0]} needs to know the background, and no class is named "
            f"{' or '.join(BACKGROUND_NAMES)}. Rename that class, or number the labels with 0 for it."
        )
    is_compressed = not keeps_structure(source, options)
    if not isinstance(source, Recipe) and (
        fault := _misfit(source, table, rows.test or table, bool(relying or options.rate_khz))
    ):
        has_other_classes = n_scores > 1 and len(np.unique(table.labels)) not in (1, n_scores)
        if relying or (is_compressed and has_other_classes and getattr(source, "is_classifier", False)):
            raise InputError(f"{fault}. Correct the labels{'' if relying else ', or give --as-is'}.")
        notes.append(f"The labels are not used: {fault}.")
        return rows.without_labels()
    if not isinstance(source, Recipe | Model) and (fault := _contradiction(source, table)):
        if relying or is_compressed:
            raise InputError(f"{fault}. Correct the table.")
        notes.append(f"Check the table: {fault}.")
    notes += _class_notes(table, n_scores)
    return rows


def require_one_background(table: Dataset, has_one_score: bool) -> None:
    """One score tells the first class from all others, so none of those may be named like a background."""
    if has_one_score and table.labels is not None and table.class_names:
        first, *others = (table.class_names[label] for label in np.unique(table.labels))
        for name in others:
            if re.split(r"[^a-z]", folded(name))[0] in BACKGROUND_NAMES:
                raise InputError(
                    f"the class {name!r} would count as signal, since one score tells {first!r} from all "
                    "others. Name every background row 'QCD', or number the labels with 0 for those."
                )


def has_every_class(part: Dataset, table: Dataset, n_scores: int, fewest: int = FEWEST_PER_CLASS) -> bool:
    assert part.labels is not None and table.labels is not None
    if len(part) < fewest:
        return False
    labels, all_labels = np.unique(part.labels), np.unique(table.labels)
    if labels[0] != all_labels[0] or (n_scores > 1 and len(np.setxor1d(labels, all_labels))):
        return False
    counts = np.bincount(class_indices(part.labels, n_scores)[part.weights > 0], minlength=max(2, n_scores))
    return bool(counts.min() >= fewest)


def _misfit(tagger: Tagger | Model, table: Dataset, test: Dataset, is_relied_on: bool) -> str | None:
    assert table.labels is not None
    n_classes = len(np.unique(table.labels))
    # A classifier with a custom loss is saved as a regressor, and an option that needs labels says so.
    if not (isinstance(tagger, Model) or tagger.is_classifier or is_relied_on):
        return "the model is no classifier"
    if len(np.unique(table.labels[table.weights > 0])) < 2:
        return "all rows are of one class"
    if tagger.n_scores not in (1, n_classes):
        return f"the model has {tagger.n_scores} scores and the table {n_classes} classes"
    if not all(has_every_class(part, table, tagger.n_scores, 1) for part in (table, test)):
        return "a class has no rows with a weight, or the two tables' classes differ"
    return None


def _contradiction(tagger: Tagger, table: Dataset) -> str | None:
    """Says so if the tagger scores some class clearly lower than the others, where it should be higher."""
    assert table.labels is not None
    classes, rng = class_indices(table.labels, tagger.n_scores), np.random.default_rng(0)
    members = [np.flatnonzero((classes == k) & (table.weights > 0)) for k in range(classes.max() + 1)]
    chosen = np.concatenate([rng.permutation(rows)[:_ROWS_PER_CLASS] for rows in members])
    classes, weights = classes[chosen], table.weights[chosen]
    for k, curve in enumerate(class_rocs(float_margins(tagger, table.rows(chosen)), classes, weights)):
        is_own = classes == (k if tagger.n_scores > 1 else 1)
        error = np.sqrt((1 / effective_rows(weights[is_own]) + 1 / effective_rows(weights[~is_own])) / 12)
        if curve.auc < min(_REVERSED_AUC, 0.5 - 4 * error):
            return (
                f"the model's score_{k} has an AUC of {curve.auc:.2f} on these labels, so they number the "
                "classes otherwise than its training did, or the columns are in another order"
            )
    return None


def _class_notes(table: Dataset, n_scores: int) -> list[str]:
    """Which name became which class."""
    if table.labels is None or not table.class_names:
        return []
    if n_scores == 1:
        return [f"The class {table.class_names[0]!r} is the background, and high scores mean any other."]
    names = [table.class_names[label] for label in np.unique(table.labels)[:_MOST_LISTED]]
    return [f"The scores are those of {', '.join(map(repr, names))}{', …' * (n_scores > len(names))}."]
