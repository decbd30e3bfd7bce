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
from tagforge.flow.build.task import Rows
from tagforge.options import Options

Fingerprints = NDArray[np.uint64]

HELD_OUT = 0.2
# Of the background beside the test set, a tagger with a threshold learns from a share within these.
_LEARNT_SHARES = (0.1, 0.5)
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


def has_learnt(learnt_from: Sequence[int], prints: Fingerprints, drawn: NDArray, name: str) -> bool:
    """Whether some of a table's rows trained the tagger. None may be among those that `train` holds out."""
    known = drawn[np.isin(prints, np.array(learnt_from, np.uint64))]
    if (known < HELD_OUT).any():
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


def has_draws(rows: Dataset) -> bool:
    return _DRAW in rows.features


def unseen_share(table: Dataset, is_test_apart: bool) -> float:
    """The draw from which background trains. More of it than there is signal would teach little."""
    signal, background = np.bincount(table.is_background[table.weights != 0], minlength=2)
    share = float(np.clip(signal / max(background, 1), *_LEARNT_SHARES))
    return 1 - share * (1 if is_test_apart else 1 - HELD_OUT)


def split_by_draws(rows: Rows, is_trained: bool, options: Options) -> Rows:
    """With rising draws come the test set, the validation set, and the other rows that do not train."""
    assert rows.table is not None
    table = rows.table.rows(np.argsort(rows.table.columns([_DRAW])[:, 0]))
    drawn, is_background = table.columns([_DRAW])[:, 0], table.is_background
    needs_unseen = is_trained or options.cuts or rows.events
    tested = 0 if rows.test else tested_share(rows.unseen) if needs_unseen else HELD_OUT
    validated = tested + HELD_OUT * (1 - tested)
    validated = min(validated, rows.unseen) if tested < rows.unseen else validated
    is_unseen, trains = is_background & (drawn >= tested) & (drawn < rows.unseen), drawn >= validated
    training = table.rows(trains)
    if is_trained:
        # The background that is left weighs for all, so that the scores keep their meaning.
        factors = np.where(is_background, (1 - validated) / (1 - rows.unseen), 1)
        training = replace(table, weights=table.weights * factors).rows(trains & ~is_unseen)
    return replace(
        rows,
        training=training,
        validation=table.rows((drawn >= tested) & ~trains),
        test=rows.test or table.rows(drawn < tested),
        cutting=table.rows(is_unseen),
    )


def tested_share(unseen: float) -> float:
    return min(HELD_OUT, unseen / 3)


def with_outside(
    rows: Rows, whole: Dataset, whole_test: Dataset | None, drawn: NDArray, features: Sequence[str]
) -> Rows:
    """With the background that the tagger's selection left out, none of which can have trained it."""

    def outside(table: Dataset, selected: Dataset | None) -> NDArray[np.bool_]:
        assert selected is not None
        return table.is_background & ~np.isin(fingerprints(table, features), fingerprints(selected, features))

    is_outside = outside(whole, rows.table)
    if whole_test:
        tested = whole_test.rows(outside(whole_test, rows.test))
    else:
        is_tested = drawn < tested_share(rows.unseen)
        tested, is_outside = whole.rows(is_outside & is_tested), is_outside & ~is_tested
    return replace(rows, cutting=whole.rows(is_outside), test_outside=tested)


def _mixed(words: Fingerprints) -> Fingerprints:
    """SplitMix64's finaliser: every bit comes to depend on all."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        words = (words ^ words >> np.uint64(shift)) * np.uint64(factor)
    return words ^ words >> np.uint64(31)
