"""Groups a table's jets into events, each with the rate that it stands for."""

from typing import Any

import numpy as np

from tagforge.dataset import Dataset
from tagforge.decisions.rate import CROSSING_KHZ, KHZ_PER_PB, Events
from tagforge.errors import InputError
from tagforge.options import Options
from tagforge.tables.reading import name_of, read_columns

_CROSS_SECTION = "cross_section_pb"
_KEYS = ("run", "luminosityBlock", "event")


def read_events(table: Any, jets: Dataset, options: Options) -> Events:
    """`jets` are all the table's rows, whatever windows and weights the tagger trains with."""
    is_weighted = options.minimum_bias_events is None
    columns = read_columns(table, (*_KEYS, *[_CROSS_SECTION] * is_weighted))
    if missing := [name for name in ("event", *[_CROSS_SECTION] * is_weighted) if name not in columns]:
        raise InputError(
            f"{name_of(table)}: has no column `{missing[0]}`, which --rate-khz needs. `tagforge simulate` "
            "writes `event` and `cross_section_pb`; unweighted crossings need --minimum-bias-events instead."
        )
    # Joined tables may repeat an event's number, and its cross section then tells them apart.
    keys = np.column_stack([np.unique(column, return_inverse=True)[1] for column in columns.values()])
    _, first, event = np.unique(keys, axis=0, return_index=True, return_inverse=True)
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
