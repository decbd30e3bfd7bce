"""The core's outputs for each row of a table, in bounded memory."""

import csv
import io
import os
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.ir import storage
from tagforge.ir.emulator import Emulator
from tagforge.ir.model import Model
from tagforge.jets.port_values import port_values
from tagforge.system.cache import recorded_output
from tagforge.system.progress import progress
from tagforge.tables.csv_output import exact_rows
from tagforge.tables.source import CHUNK_ROWS

_LOADING_SECONDS = 0.5
_NUMPY_ROWS, _NUMPY_WORDS = 4096, 1 << 21
_CELLS_PER_WRITE = 1 << 16
_OTHER_FORMATS = (".parquet", ".root", ".h5", ".hdf5", ".npz", ".npy", ".json", ".gz", ".xlsx")
Note = Callable[[str], None]
Chunks = Iterator[NDArray[np.floating]]


def predict(
    build: str | os.PathLike | Model,
    table: Any,
    output: str | os.PathLike | None = None,
    threads: int | None = None,
    note: Note = warnings.warn,
    any_conditions: bool = False,
) -> dict[str, NDArray[np.float64]] | None:
    """Each output's exact value for each row, by name. With `output`, write them there as CSV instead.

    `build` is a build folder, its model.json or a model. `table` is a file, or a table in memory.
    `any_conditions` accepts jets whose pile-up, detector or particle threshold is not the model's.
    """
    model = load_model(build)
    chunks = port_values(model, table, note, any_conditions)
    if output is None:
        blocks = [np.empty((0, len(model.outputs))), *_outputs(model, chunks, threads)]
        return dict(zip((out.name for out in model.outputs), np.concatenate(blocks).T, strict=True))
    path = Path(output)
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path}: predict writes CSV. Give a name that ends in .csv.")
    with recorded_output(path) as scratch, scratch.open("wb") as file:
        write_csv(model, chunks, file, threads)
    return None


def load_model(build: str | os.PathLike | Model) -> Model:
    if isinstance(build, Model):
        return build
    path = Path(build)
    return storage.load(path / "model.json" if path.is_dir() else path)


def write_csv(model: Model, chunks: Chunks, file: IO[bytes], threads: int | None) -> None:
    fracs = [output.frac for output in model.outputs]
    header, step = _header(model), 1 + _CELLS_PER_WRITE // len(fracs)
    for values in _outputs(model, chunks, threads):
        # Not before the first rows, so that a table which cannot be read prints nothing.
        file.write(header)
        header = b""
        for start in range(0, len(values), step):
            file.write(exact_rows(np.ldexp(values[start : start + step], fracs).astype(np.int64), fracs))
    file.write(header)


def _outputs(model: Model, chunks: Chunks, threads: int | None) -> Iterator[NDArray[np.float64]]:
    emulator = Emulator(model, threads)
    with progress("Predicting") as bar:
        for number, values in enumerate(_read_ahead(chunks) if emulator.threads > 1 else chunks):
            may_be_all = number == 0 and len(values) < CHUNK_ROWS
            yield _without_loading(emulator, values) if may_be_all else emulator.predict(values)
            bar.update(len(values))


def _read_ahead(chunks: Chunks) -> Chunks:
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, chunks, None)
        while (values := coming.result()) is not None:
            coming = reader.submit(next, chunks, None)
            yield values


def _without_loading(emulator: Emulator, values: NDArray[np.floating]) -> NDArray[np.float64]:
    """In NumPy, unless the first rows show that loading the compiled emulator pays."""
    model = emulator.model
    step = min(_NUMPY_ROWS, 1 + _NUMPY_WORDS // len(model.ranges))
    started = time.thread_time()
    first, rest = model.predict(values[:step]), range(step, len(values), step)
    if (time.thread_time() - started) * len(rest) > _LOADING_SECONDS:
        return emulator.predict(values)
    return np.concatenate([first, *(model.predict(values[start : start + step]) for start in rest)])


def _header(model: Model) -> bytes:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(output.name for output in model.outputs)
    return line.getvalue().encode()
