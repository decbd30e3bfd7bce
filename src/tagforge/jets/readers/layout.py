"""What the readers of each kind of file share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.jets.events import offsets_of
from tagforge.jets.readers.stores import Columns
from tagforge.jets.table import Jets
from tagforge.tables.arrow import typed_numpy
from tagforge.tables.opening import read_errors


class Unusable(Exception):
    """A cause and its remedy, to which the caller adds the file's name."""


@dataclass(frozen=True)
class JetLayout:
    """How `names` become jets. With `whole_events`, `convert` gives events, which are yet to be clustered."""

    names: Sequence[str]
    convert: Callable[[Columns], Jets]
    chunk_rows: int
    radius: float | None = None
    whole_events: bool = False


def flattened(columns: Columns, names: Sequence[str]) -> tuple[NDArray[np.int64], list[NDArray]]:
    """The shared offsets and the values of some list columns. A missing number is NaN."""
    counts, values = [], []
    for name in names:
        column = columns[name]
        kind = getattr(column.type, "value_type", pa.string())
        numeric = pa.types.is_floating(kind) or pa.types.is_integer(kind) or pa.types.is_null(kind)
        if not (hasattr(column, "flatten") and (numeric or pa.types.is_boolean(kind))):
            raise Unusable(f"column {name!r} holds {column.type}. Give a list of numbers in each row")
        lengths = pc.list_value_length(column)
        counts.append(typed_numpy(lengths.fill_null(0) if lengths.null_count else lengths))
        flat = column.flatten()
        values.append(typed_numpy(flat.cast(pa.float64()) if pa.types.is_null(kind) else flat))
        if not np.array_equal(counts[0], counts[-1]):
            raise Unusable(
                f"the lists in {names[0]!r} and {name!r} differ in length. Give each one value per particle"
            )
    return offsets_of(counts[0]), values


@contextmanager
def explained(path: Path) -> Iterator[None]:
    with read_errors(path):
        try:
            yield
        except Unusable as error:
            raise InputError(f"{path}: {error}.") from None
