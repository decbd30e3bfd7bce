"""NumPy's NPZ archives, read a slice at a time and without pickle."""

import math
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.tables.arrays import Column, columns_of, source_of
from tagforge.tables.choice import TableFile
from tagforge.tables.definition import JET_DEFINITION_NAME, parse_definition
from tagforge.tables.source import Source


class _Member:
    def __init__(self, place: str, stream: IO[bytes]) -> None:
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        self.shape, self._by_columns, self.dtype = read_header(stream)
        self._place, self._stream, self._start = place, stream, stream.tell()
        self._whole: NDArray | None = None

    def __getitem__(self, rows: slice) -> NDArray:
        if self.dtype.hasobject:
            raise InputError(
                f"{self._place} is pickled, and tagforge loads no pickle. "
                "Save it as numbers, or as text with astype(str)."
            )
        if self._by_columns:
            return self.whole()[rows]
        start, stop, _ = rows.indices(self.shape[0])
        row_bytes = self.dtype.itemsize * math.prod(self.shape[1:])
        self._stream.seek(self._start + start * row_bytes)
        content = self._stream.read((stop - start) * row_bytes)
        return np.frombuffer(content, self.dtype).reshape(stop - start, *self.shape[1:])

    def whole(self) -> NDArray:
        if self._whole is None:
            self._stream.seek(0)
            self._whole = npy.read_array(self._stream, allow_pickle=False)
        return self._whole


@contextmanager
def open_source(table: TableFile, wanted: Sequence[str]) -> Iterator[Source]:
    path = Path(table)
    with open_columns(path) as (columns, definition):
        yield source_of(path, columns, definition)


@contextmanager
def open_columns(path: Path) -> Iterator[tuple[list[Column], dict[str, str]]]:
    """The columns, and the file's jet definition."""
    with zipfile.ZipFile(path) as archive, ExitStack() as streams:
        members = {
            name[:-4]: _Member(f"{path}: array {name[:-4]!r}", streams.enter_context(archive.open(name)))
            for name in archive.namelist()
            if name.endswith(".npy")
        }
        if not members:
            raise InputError(
                f"{path}: is a spreadsheet or another archive without NumPy arrays. "
                "Save it as CSV or Parquet."
            )
        stated = members.pop(JET_DEFINITION_NAME, None)
        definition = parse_definition(stated.whole().item() if stated else None, str(path))
        yield columns_of(members), definition
