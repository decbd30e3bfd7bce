"""Whether a table's labels mean what a tagger and its trigger take them to mean."""

import re

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.frontends import Tagger
from tagforge.metrics import class_indices, class_rocs
from tagforge.tables.labels import BACKGROUND_NAMES
from tagforge.tables.source import folded

_ROWS_PER_CLASS = 1000
# A model that has merely learnt nothing stays above this AUC.
_REVERSED_AUC = 0.4
_MOST_LISTED = 10


def class_notes(table: Dataset | None, n_scores: int) -> tuple[str, ...]:
    """Which name became which class."""
    if table is None or table.labels is None or not table.class_names:
        return ()
    if n_scores == 1:
        return (f"The class {table.class_names[0]!r} is the background, and high scores mean any other.",)
    names = [table.class_names[label] for label in np.unique(table.labels)[:_MOST_LISTED]]
    return (f"The scores are those of {', '.join(map(repr, names))}{', …' * (n_scores > len(names))}.",)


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


def require_background(table: Dataset, flag: str) -> None:
    if table.class_names and folded(table.class_names[0]) not in BACKGROUND_NAMES:
        raise InputError(
            f"{flag} needs to know the background, and no class is named {' or '.join(BACKGROUND_NAMES)}. "
            "Rename that class, or number the labels with 0 for it."
        )


def contradiction(tagger: Tagger, table: Dataset) -> str | None:
    """Says so if the tagger scores some class clearly lower than the others, where it should be higher."""
    assert table.labels is not None
    classes, rng = class_indices(table.labels, tagger.n_scores), np.random.default_rng(0)
    members = [np.flatnonzero((classes == k) & (table.weights > 0)) for k in range(classes.max() + 1)]
    chosen = np.concatenate([rng.permutation(rows)[:_ROWS_PER_CLASS] for rows in members])
    classes, weights = classes[chosen], table.weights[chosen]
    margins = tagger.margins(table.values[chosen, : len(tagger.features)])
    for k, curve in enumerate(class_rocs(margins, classes, weights)):
        is_own = classes == (k if tagger.n_scores > 1 else 1)
        error = np.sqrt((_inverse_count(weights[is_own]) + _inverse_count(weights[~is_own])) / 12)
        if curve.auc < min(_REVERSED_AUC, 0.5 - 4 * error):
            return (
                f"the model's score_{k} has an AUC of {curve.auc:.2f} on these labels, so they number the "
                "classes otherwise than its training did, or the columns are in another order"
            )
    return None


def _inverse_count(weights: NDArray[np.float64]) -> float:
    return float(np.square(weights / weights.sum()).sum())
