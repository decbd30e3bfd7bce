"""A Parquet file made of shards, which an interrupted run does not make again."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tagforge.errors import InputError
from tagforge.jets.table import describe, parquet_writer, provenance_of
from tagforge.jets.workers import run_all
from tagforge.system.files import atomic_output, claim, write_errors
from tagforge.system.progress import progress

Tables = Callable[[], Iterator[pa.Table]]
_SETTINGS_FILE = "_settings.json"
_ROW_GROUP_BYTES = 16 << 20


def write_sharded(
    output: Path,
    make_shard: Callable[..., pa.Table],
    count: int,
    *,
    definition: Mapping[str, str],
    provenance: Mapping[str, Any],
    workers: int | None = None,
    scheduler: str | None = None,
    inputs: Iterable[bytes] | None = None,
    finish: Callable[[Tables], Iterable[pa.Table]] | None = None,
) -> int:
    """Write shards 0 to `count` - 1, which share one schema, in order. Returns the number of rows.

    `provenance` names the `command` and holds all that decides the rows. `finish` may change the tables on
    their way into the file; its argument reads them, as often as it is called. With `inputs`, `make_shard`
    gets each shard's own after its index.
    """
    metadata = describe(definition, provenance)
    folder = output.with_name(output.name + ".shards")

    def replaceable(path: Path) -> bool:
        return provenance_of(path).get("command") == provenance["command"]

    with _claimed(folder, json.dumps([provenance, definition, count])):
        if output.exists() and not replaceable(output):
            raise InputError(
                f"{output}: exists and `tagforge {provenance['command']}` did not write it. "
                "Move it or choose another name."
            )
        paths = [folder / f"{index:06d}.parquet" for index in range(count)]
        missing = {index for index, path in enumerate(paths) if not path.exists()}
        every_task = zip(range(count)) if inputs is None else enumerate(inputs)
        tasks = (task for task in every_task if task[0] in missing)
        work = partial(_encoded, make_shard)
        with closing(run_all(work, tasks, len(missing), workers, scheduler)) as finished:
            for index, content in progress("Shards", finished, len(missing)):
                _store(paths[index], content)

        def tables() -> Iterator[pa.Table]:
            return (pq.ParquetFile(path).read(use_threads=False) for path in paths)

        with atomic_output(output, replaceable) as scratch:
            rows = _merge(scratch, finish(tables) if finish else tables(), metadata)
            with scratch.open("rb") as file:
                os.fsync(file.fileno())
        shutil.rmtree(folder)
    return rows


@contextmanager
def _claimed(folder: Path, settings: str) -> Iterator[None]:
    """Hold the folder for one run. It survives a failure only if it has a finished shard."""
    record = folder / _SETTINGS_FILE
    with write_errors(folder):
        if folder.exists() and not record.is_file() and any(folder.iterdir()):
            raise InputError(
                f"{folder}: exists and tagforge did not write it. Move it or choose another name."
            )
        folder.mkdir(parents=True, exist_ok=True)
        with record.open("a+") as file:
            if not claim(file):
                raise InputError(f"{folder}: another run is writing it. Wait, or choose another name.")
            file.seek(0)
            if file.read() != settings:
                if any(folder.glob("*.parquet")):
                    raise InputError(
                        f"{folder}: holds an unfinished run with other settings or inputs "
                        f"(see {_SETTINGS_FILE}). Repeat that run, delete the folder, or change --output."
                    )
                file.truncate(0)
                file.write(settings)
                file.flush()
                os.fsync(file.fileno())
            try:
                yield
            finally:
                if not any(folder.glob("*.parquet")):
                    shutil.rmtree(folder, ignore_errors=True)


def _encoded(make_shard: Callable[..., pa.Table], *task: Any) -> bytes:
    """Shards travel as bytes, so that a cluster's workers need not see the output's folder."""
    table, sink = make_shard(*task), pa.BufferOutputStream()
    with parquet_writer(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def _store(path: Path, content: bytes) -> None:
    scratch = path.with_name(".incomplete")
    with scratch.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    scratch.replace(path)


def _merge(path: Path, tables: Iterable[pa.Table], metadata: dict[bytes, bytes]) -> int:
    remaining = iter(tables)
    group = [next(remaining)]
    rows, size = len(group[0]), group[0].nbytes
    with parquet_writer(path, group[0].schema.with_metadata(metadata)) as writer:
        for table in remaining:
            if size >= _ROW_GROUP_BYTES:
                writer.write_table(pa.concat_tables(group))
                group, size = [], 0
            group.append(table)
            rows, size = rows + len(table), size + table.nbytes
        writer.write_table(pa.concat_tables(group))
    return rows
