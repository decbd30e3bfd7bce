"""Keeps the rows that train a tagger away from its thresholds, which would pass too much of any others.

Each event gets a *draw* from 0 to 1, which its jets share. Only those from some draw up may train.
The draw follows from the jets' values, so a later build finds the same one.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.errors import InputError

Fingerprints = NDArray[np.uint64]

_DRAW = "draw of the event"
# So many notice a table that holds one in fifty of the rows that trained.
_REMEMBERED = 256


def fingerprints(rows: Dataset, features: Sequence[str]) -> Fingerprints:
    """The same for the same row in any table. Equal rows are told apart by their order."""
    prints = np.zeros(len(rows), np.uint64)
    for column in rows.columns(features).T:
        prints = _mixed(prints + column.astype(np.float32).view(np.uint32))
    order = np.argsort(prints, kind="stable")
    prints[order] += (np.arange(len(rows)) - np.searchsorted(prints[order], prints[order])).astype(np.uint64)
    return _mixed(prints) >> np.uint64(1)


def remembered(prints: Fingerprints) -> tuple[int, ...]:
    """A random few, for a trained tagger's file."""
    return tuple(np.sort(prints)[:_REMEMBERED].tolist())


def has_learnt(
    learnt_from: Sequence[int], prints: Fingerprints, drawn: NDArray, unseen: float, name: str
) -> bool:
    """Whether some of a table's rows trained the tagger. None of those may have a draw below `unseen`."""
    known = drawn[np.isin(prints, np.array(learnt_from, np.uint64))]
    if (known < unseen).any():
        raise InputError(
            f"{name}: has jets that trained the tagger, but not in the same events, so the others cannot "
            "be told from them. Give the table that trained it, or one with none of its jets."
        )
    return len(known) > 0


def draws(prints: Fingerprints, event: NDArray[np.intp], seed: int) -> NDArray[np.float32]:
    """For each jet. `event` numbers the jets' events from 0."""
    least = np.full(event.max() + 1, prints.max())
    np.minimum.at(least, event, prints)
    return (_mixed(_mixed(least) + np.uint64(seed))[event] >> np.uint64(40)).astype(np.float32) * np.float32(
        2**-24
    )


def with_draws(rows: Dataset, values: NDArray[np.float32]) -> Dataset:
    """As a last column, which stays with the rows through a selection."""
    return replace(rows, features=(*rows.features, _DRAW), values=np.column_stack([rows.values, values]))


def draws_of(rows: Dataset) -> NDArray[np.floating] | None:
    return rows.columns([_DRAW])[:, 0] if _DRAW in rows.features else None


def _mixed(words: Fingerprints) -> Fingerprints:
    """SplitMix64's finaliser: every bit comes to depend on all."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words = (words ^ words >> np.uint64(shift)) * np.uint64(factor)
    return words ^ words >> np.uint64(31)
