"""Groups a table's jets into events, each with the rate that it stands for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.decisions.rate import CROSSING_KHZ, KHZ_PER_PB, Events
from tagforge.errors import InputError
from tagforge.jets.slot_tables import jet_columns
from tagforge.options import Options
from tagforge.tables.reading import name_of, read_columns

_CROSS_SECTION = "cross_section_pb"
_KEYS = ("run", "luminosityBlock", "event")
_MOST_JETS_PER_EVENT = 100


def event_of(table: Any, count: int, are_slots: bool) -> NDArray[np.intp]:
    """Each row's event, numbered from 0. Where the table does not tell, each row is one."""
    columns = _columns(table, (*_KEYS, _CROSS_SECTION), are_slots)
    first, event = _grouped(columns) if "event" in columns else (np.arange(count),) * 2
    return event if len(first) * _MOST_JETS_PER_EVENT >= count else np.arange(count)


def has_cross_sections(table: Any, are_slots: bool) -> bool:
    return len(_columns(table, ("event", _CROSS_SECTION), are_slots)) == 2


def read_events(table: Any, jets: Dataset, are_slots: bool, options: Options) -> Events:
    """`jets` are all the table's rows, whatever windows and weights the tagger trains with."""
    is_weighted = options.minimum_bias_events is None
    columns = _columns(table, (*_KEYS, _CROSS_SECTION), are_slots)
    if missing := [name for name in ("event", *[_CROSS_SECTION] * is_weighted) if name not in columns]:
        raise InputError(
            f"{name_of(table)}: has no column `{missing[0]}`, which --rate-khz needs. `tagforge simulate` "
            "writes `event` and `cross_section_pb`; unweighted crossings need --minimum-bias-events instead."
        )
    first, event = _grouped(columns)
    signs = columns[_CROSS_SECTION] if is_weighted else np.ones(len(jets))
    if signs.dtype.kind in "iuf" and ((jets.weights < 0) & (signs > 0)).any():
        raise InputError(
            f"{name_of(table)}: has events of negative weight, which the rate would count as positive. "
            f"Give each its signed share of the cross section in a column `{_CROSS_SECTION}`."
        )
    if options.minimum_bias_events is not None:
        if options.minimum_bias_events < len(first):
            raise InputError(
                f"{name_of(table)}: has {len(first):,} events, more than --minimum-bias-events. "
                "Give the number of all crossings, with those that have no jet."
            )
        return Events(jets, event, np.full(len(first), CROSSING_KHZ / options.minimum_bias_events))
    cross_sections = columns[_CROSS_SECTION][first]
    if cross_sections.dtype.kind not in "iuf" or not np.isfinite(cross_sections).all():
        raise InputError(f"{name_of(table)}: `{_CROSS_SECTION}` is not a number in every row. Correct it.")
    return Events(jets, event, cross_sections.astype(np.float64) * options.luminosity * KHZ_PER_PB)


def _columns(table: Any, names: tuple[str, ...], are_slots: bool) -> dict[str, NDArray]:
    return (jet_columns if are_slots else read_columns)(table, names)


def _grouped(columns: dict[str, NDArray]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Each event's first row, and each row's event."""
    # Joined tables may repeat an event's number, and its cross section then tells them apart.
    keys = np.column_stack([np.unique(column, return_inverse=True)[1] for column in columns.values()])
    return np.unique(keys, axis=0, return_index=True, return_inverse=True)[1:]
