"""Tables that are already in memory: matrices, records, dictionaries, data frames and Arrow tables."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.tables.arrays import Column, columns_of, source_of
from tagforge.tables.definition import JET_DEFINITION_NAME, arrow_definition, parse_definition
from tagforge.tables.source import Source

NAME = "the table"


def memory_source(table: Any, wanted: Sequence[str]) -> Source:
    """A bare matrix or row has no names, so its columns are the wanted ones in order."""
    if isinstance(table, Dataset):
        return source_of(NAME, _matrix_columns(table.values, table.features), table.jet_definition)
    names = list(table) if isinstance(table, Mapping) else _column_names(table)
    if names is not None:
        vectors = [(str(name), _vector(table[name])) for name in names]
        columns = [column for name, vector in vectors for column in columns_of({name: vector})]
        return source_of(NAME, columns, _definition(table))
    matrix = np.atleast_2d(_vector(table))
    if matrix.ndim != 2 or matrix.shape[1] != len(wanted):
        raise InputError(
            f"{NAME}: an array of shape {matrix.shape} does not fit {len(wanted)} features. "
            "Give one row per jet and one column per feature, or name the columns."
        )
    return source_of(NAME, _matrix_columns(matrix, wanted), {})


def is_bare_matrix(table: Any) -> bool:
    return not isinstance(table, str | os.PathLike | Dataset | Mapping) and _column_names(table) is None


def _definition(table: Any) -> dict[str, str]:
    """pandas and Awkward keep it in `attrs`, and Arrow in its schema."""
    if isinstance(attributes := getattr(table, "attrs", None), Mapping):
        return parse_definition(attributes.get(JET_DEFINITION_NAME), NAME)
    return arrow_definition(getattr(getattr(table, "schema", None), "metadata", None), NAME)


def _column_names(table: Any) -> list | None:
    for holder, attribute in (
        (table, "column_names"),
        (table, "columns"),
        (table, "fields"),
        (getattr(table, "dtype", None), "names"),
    ):
        names = getattr(holder, attribute, None)
        if names is not None and len(names):
            return list(names)
    return list(table.keys()) if hasattr(table, "keys") else None


def _vector(column: Any) -> NDArray:
    if np.ma.isMaskedArray(column):
        return np.ma.filled(column.astype(np.result_type(column.dtype, np.float32)), np.nan)
    try:
        array = np.atleast_1d(np.asarray(column))
    except ValueError:
        return np.fromiter(column, dtype=object)
    if array.dtype == object and all(x is None or isinstance(x, int | float) for x in array.flat):
        return array.astype(np.float64)
    return array


def _matrix_columns(matrix: NDArray, names: Sequence[str]) -> list[Column]:
    return [Column(name, matrix, np.s_[:, k], matrix.dtype.kind in "biuf") for k, name in enumerate(names)]
