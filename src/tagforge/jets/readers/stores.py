"""Parquet, ROOT, HDF5 and NPZ files as named Arrow columns, read a range of rows at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.tables import npz, root
from tagforge.tables.arrays import Column, read_rows
from tagforge.tables.choice import TableFile
from tagforge.tables.definition import arrow_definition
from tagforge.tables.opening import signed_format

Columns = dict[str, pa.Array]
# These pick the table of jets or events in a file that holds several.
_TELLING_NAMES = ("px", "part_px", "part_pt", "PX_0", "FatJet_pt", "EFlowTrack.PT", "jetConstituentList")
# A compressed NPZ member can only be read from its start.
_NPZ_STRIDE = 500_000


@dataclass(frozen=True)
class Store:
    """`read(names, start, stop, step)` yields at most `step` rows at a time.

    Where `starts` is given, a range must begin and end at one of those rows, or at the end.
    """

    names: tuple[str, ...]
    rows: int
    read: Callable[[Sequence[str], int, int, int], Iterator[Columns]]
    jet_definition: Mapping[str, str] = field(default_factory=dict)
    starts: Sequence[int] | None = None


def open_store(file: TableFile) -> AbstractContextManager[Store] | None:
    """None if the file is in none of the four formats."""
    kind = signed_format(Path(file))
    if kind in ("root", "hdf5"):
        return _root(file) if kind == "root" else _hdf5(file)
    if file.tree is not None:
        raise InputError(f"{file.path}: --tree chooses within a ROOT or HDF5 file. Leave it out.")
    return {"parquet": _parquet, "npz": _npz}[kind](Path(file)) if kind else None


@contextmanager
def _parquet(path: Path) -> Iterator[Store]:
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        sizes = [file.metadata.row_group(group).num_rows for group in range(file.num_row_groups)]
        starts = list(accumulate(sizes, initial=0))[:-1]

        def read(names: Sequence[str], start: int, stop: int, step: int) -> Iterator[Columns]:
            groups = [group for group, first in enumerate(starts) if start <= first < stop]
            for batch in file.iter_batches(step, groups, list(names), use_threads=False):
                start += len(batch)
                yield {name: batch[name] for name in names}
            if start != stop:
                raise ValueError(f"the rows end at {start} instead of {stop}")

        schema = file.schema_arrow
        definition = arrow_definition(schema.metadata, str(path))
        yield Store(tuple(schema.names), sum(sizes), read, definition, starts)


@contextmanager
def _root(file: TableFile) -> Iterator[Store]:
    with root.open_tree(file, [*_TELLING_NAMES, *file.columns.values()]) as (tree, definition):
        import awkward as ak

        def read(wanted: Sequence[str], start: int, stop: int, step: int) -> Iterator[Columns]:
            for first in range(start, stop, step):
                entries = {"entry_start": first, "entry_stop": min(first + step, stop)}
                yield {
                    name: ak.to_arrow(tree[name].array(**entries), extensionarray=False) for name in wanted
                }

        yield Store(tuple(tree.keys(full_paths=False)), tree.num_entries, read, definition)


@contextmanager
def _hdf5(file: TableFile) -> Iterator[Store]:
    from tagforge.tables import hdf5

    with hdf5.open_columns(file, [*_TELLING_NAMES, *file.columns.values()]) as (columns, definition, _):
        yield _of_arrays(Path(file), columns, definition)


@contextmanager
def _npz(path: Path) -> Iterator[Store]:
    with npz.open_columns(path) as (columns, definition):
        yield _of_arrays(path, columns, definition, _NPZ_STRIDE)


def _of_arrays(
    path: Path, columns: Sequence[Column], definition: Mapping[str, str], stride: int | None = None
) -> Store:
    by_name = {column.name: column for column in columns}
    rows = max((each.array.shape[0] for each in columns if not each.name.endswith("Names")), default=0)

    def read(names: Sequence[str], start: int, stop: int, step: int) -> Iterator[Columns]:
        for parts in read_rows(path, [by_name[name] for name in names], step, start, stop):
            yield dict(zip(names, map(_to_arrow, parts), strict=True))

    names = tuple(column.name for column in columns)
    return Store(names, rows, read, definition, range(0, rows, stride) if stride else None)


def _to_arrow(values: NDArray) -> pa.Array:
    if values.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(
            _to_arrow(values.reshape(-1, *values.shape[2:])), values.shape[1]
        )
    return pa.array(np.ascontiguousarray(values, values.dtype.newbyteorder("=")))
