"""Class labels as integers."""

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.tables.arrays import text_of
from tagforge.tables.source import folded

BACKGROUND_NAMES = ("qcd", "background", "bkg", "bg")
_MISSING = ("", "none", "nan", "<na>", "n/a", "na", "null")
_NO_CLASS = ("unmatched", "unknown", "undefined", "unlabelled", "unlabeled", "?", "-1")


def number_classes(table: object, labels: NDArray) -> tuple[NDArray[np.int64], tuple[str, ...]]:
    """Whole numbers stay as they are. Names are numbered in sorted order, the background's first."""
    if labels.ndim != 1 or isinstance(labels[0], list | dict | np.ndarray):
        raise InputError(f"{table}: column 'label' holds several values per row. Give one class per row.")
    if labels.dtype.kind not in "biuf":
        spellings, chosen = np.unique([text_of(label).strip() for label in labels], return_inverse=True)
        missing = np.array([folded(spelling) in _MISSING for spelling in spellings])[chosen]
        _refuse(table, missing, "the class is missing. Fill it in or remove the row")
        try:
            labels = spellings.astype(np.float64)[chosen]
        except ValueError:
            for spelling in spellings[[folded(spelling) in _NO_CLASS for spelling in spellings]]:
                raise InputError(
                    f"{table}: column 'label' has {str(spelling)!r}, which would count as a signal. "
                    "Remove those rows, or give them a class."
                ) from None
            names = {folded(spelling): str(spelling) for spelling in spellings[::-1]}
            order = sorted(names, key=lambda key: (key not in BACKGROUND_NAMES, names[key]))
            numbers = {key: number for number, key in enumerate(order)}
            indices = np.array([numbers[folded(spelling)] for spelling in spellings], dtype=np.int64)
            return indices[chosen], tuple(names[key] for key in order)
    if labels.dtype.kind == "f":
        _refuse(table, ~np.isfinite(labels), "the class is missing. Fill it in or remove the row")
        _refuse(
            table,
            (labels != np.floor(labels)) | (np.abs(labels) > np.float64(2**53)),
            "a class is a whole number or a name. If the column holds no classes, rename it",
        )
    # An unsigned column stores -1 as its largest value.
    is_wrapped = labels.dtype.kind == "u" and labels.max() == np.iinfo(labels.dtype).max
    if is_wrapped or (labels.min() < 0 and not np.isin(labels, (-1, 1)).all()):
        mark = labels.max() if is_wrapped else labels.min()
        raise InputError(
            f"{table}: column 'label' has {int(mark)} on {np.count_nonzero(labels == mark):,} rows, which "
            "usually marks jets without a class, and 0 stands for the background. Remove those rows, or "
            "number the classes from 0."
        )
    return labels.astype(np.int64), ()


def _refuse(table: object, bad: NDArray[np.bool_], fault: str) -> None:
    if bad.any():
        raise InputError(f"{table}: row {bad.argmax() + 1}, column 'label': {fault}.")
