"""Columns that hold a list or an array in each row. Column X also offers X_0, X_1, … in C order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.tables.source import Source

_MOST_VALUES = 1 << 16


def with_elements(table: str, source: Source, positions: Sequence[int]) -> Source:
    """Each column of numbers among those at `positions` is replaced by its elements."""
    widths = {k: _width(source, k) for k in positions if not source.numeric[k] and source.may_nest}
    places = [(k, i) for k in range(len(source.columns)) for i in range(widths.get(k) or 1)]

    def chunks(wanted: Sequence[int]) -> Iterator[list[NDArray]]:
        needed = list(dict.fromkeys(places[position][0] for position in wanted))
        for parts in source.chunks(needed):
            read = dict(zip(needed, parts, strict=True))
            for k in filter(widths.get, needed):
                if (rows := _as_matrix(read[k])) is None or rows.shape[1] != widths[k]:
                    raise InputError(
                        f"{table}: column {source.columns[k]!r} does not have {widths[k]} numbers in every "
                        "row. Pad its lists to one length."
                    )
                read[k] = rows
            yield [read[k][:, i] if widths.get(k) else read[k] for k, i in map(places.__getitem__, wanted)]

    return replace(
        source,
        columns=tuple(source.columns[k] + (f"_{i}" if widths.get(k) else "") for k, i in places),
        numeric=tuple(bool(widths.get(k)) or source.numeric[k] for k, _ in places),
        chunks=chunks,
        unordered=source.unordered
        | {f"{source.columns[k]}_0" for k in widths if source.columns[k] in source.unordered},
    )


def _width(source: Source, position: int) -> int:
    first = next(source.chunks([position]), None)
    rows = _as_matrix(first[0][:1]) if first and len(first[0]) else None
    return rows.shape[1] if rows is not None and rows.shape[1] <= _MOST_VALUES else 0


def _as_matrix(column: NDArray) -> NDArray | None:
    def nested(cell: object) -> object:
        return [*map(nested, cell)] if isinstance(cell, np.ndarray) and cell.dtype == object else cell

    try:
        array = np.array(nested(column))
    except ValueError:
        return None
    return (
        array.reshape(len(array), -1)
        if array.ndim > 1 and array.size and array.dtype.kind in "biuf"
        else None
    )
