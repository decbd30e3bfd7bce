"""Tables made of named arrays, as HDF5, NPZ and dictionaries hold them.

An array here needs only `shape`, `dtype` and slicing by rows.
"""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.tables.source import CHUNK_ROWS, Source, folded

_NAME_LISTS = ("names", "columns", "features")


class Column(NamedTuple):
    """`part` picks the column out of a slice of its array, or of that slice's `block` of fields."""

    name: str
    array: Any
    part: Any
    numeric: bool
    block: str | None = None

    def out_of(self, rows: NDArray) -> NDArray:
        return (rows if self.block is None else rows[self.block].reshape(len(rows), -1))[self.part]


def columns_of(arrays: Mapping[str, Any]) -> list[Column]:
    """Vectors are columns, and so are the fields of records and the columns of a matrix with names."""
    arrays = {name: array for name, array in arrays.items() if array.shape}
    matrices = [name for name, array in arrays.items() if len(array.shape) == 2 and array.shape[1] > 1]
    lists = {matrix: key for matrix in matrices if (key := _name_list(matrix, arrays))}
    columns = []
    for name, array in arrays.items():
        numeric = array.dtype.kind in "biuf"
        if name in lists:
            names = [text_of(entry) for entry in arrays[lists[name]][:]]
            columns += [Column(entry, array, np.s_[:, k], numeric) for k, entry in enumerate(names)]
        elif array.dtype.names and len(array.shape) == 1:
            fields = array.dtype.names
            columns += [Column(field, array, field, array.dtype[field].kind in "biuf") for field in fields]
        elif array.shape[1:] == (1,) and not array.dtype.names:
            key = _name_list(name, arrays)
            columns.append(Column(text_of(arrays[key][0:1][0]) if key else name, array, np.s_[:, 0], numeric))
        elif name not in lists.values():
            columns.append(Column(name, array, ..., numeric and len(array.shape) == 1))
    return columns


def _name_list(matrix: str, arrays: Mapping[str, Any]) -> str | None:
    """The one array of text that names a matrix's columns."""
    pandas_block = matrix.removesuffix("_values") + "_items"
    found = [
        name
        for name, array in arrays.items()
        if array.shape == arrays[matrix].shape[1:]
        and (name == pandas_block or (array.dtype.kind in "SUO" and folded(name).endswith(_NAME_LISTS)))
    ]
    return found[0] if len(found) == 1 else None


def text_of(entry: object) -> str:
    return entry.decode(errors="replace") if isinstance(entry, bytes) else str(entry)


def read_rows(
    table: object, columns: Sequence[Column], step: int, start: int = 0, stop: int | None = None
) -> Iterator[list[NDArray]]:
    """An array that several columns share is read once."""
    rows = columns[0].array.shape[0]
    for column in columns:
        if column.array.shape[0] != rows:
            raise InputError(
                f"{table}: column {column.name!r} has {column.array.shape[0]} rows and "
                f"{columns[0].name!r} has {rows}. Give every column one value per row."
            )
    arrays = {id(column.array): column.array for column in columns}
    stop = rows if stop is None else min(stop, rows)
    for first in range(start, stop, step):
        slices = {key: array[first : min(first + step, stop)] for key, array in arrays.items()}
        yield [column.out_of(slices[id(column.array)]) for column in columns]


def source_of(table: object, columns: Sequence[Column], jet_definition: Mapping[str, str]) -> Source:
    def chunks(positions: Sequence[int]) -> Iterator[list[NDArray]]:
        return read_rows(table, [columns[position] for position in positions], CHUNK_ROWS)

    names, numeric = tuple(column.name for column in columns), tuple(column.numeric for column in columns)
    return Source(names, numeric, chunks, jet_definition)
