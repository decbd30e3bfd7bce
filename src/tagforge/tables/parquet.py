"""Parquet files."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.tables.arrow import is_numeric, to_numpy
from tagforge.tables.choice import TableFile
from tagforge.tables.definition import arrow_definition
from tagforge.tables.source import CHUNK_ROWS, Source


@contextmanager
def open_source(table: TableFile, wanted: Sequence[str]) -> Iterator[Source]:
    path = Path(table)
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        schema = file.schema_arrow
        index = (schema.pandas_metadata or {}).get("index_columns", [])
        fields = [field for field in schema if field.name not in index or field.name in wanted]

        def chunks(positions: Sequence[int]) -> Iterator[list[NDArray]]:
            names = [fields[position].name for position in positions]
            rows = 0
            for batch in file.iter_batches(CHUNK_ROWS, columns=names, use_threads=False):
                rows += len(batch)
                yield [to_numpy(batch[name]) for name in names]
            if rows != file.metadata.num_rows:
                raise InputError(f"{path}: gave {rows} of its {file.metadata.num_rows} rows. Save it again.")

        yield Source(
            tuple(field.name for field in fields),
            tuple(is_numeric(field.type) for field in fields),
            chunks,
            arrow_definition(schema.metadata, str(path)),
        )
