"""The core's outputs for each row of a table, in bounded memory."""

import csv
import io
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError
from tagforge.ir import ops, storage
from tagforge.ir.emulator import Emulator
from tagforge.ir.model import Model
from tagforge.jets.port_values import port_values
from tagforge.system.cache import recorded_output
from tagforge.tables.csv_output import exact_rows

# A small job stays in NumPy, so that it never waits for the emulator to be compiled. In operations on a word:
_LOADING_OPERATIONS, _OPERATIONS_PER_LEVEL, _OPERATIONS_PER_NODE_TRANSLATED = 5_000_000, 8, 600
_NUMPY_ROWS, _NUMPY_WORDS = 4096, 1 << 21
_CELLS_PER_WRITE, _CHUNKS_IN_ONE_THREAD = 1 << 16, 16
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

    `build` is a build folder, its model.json or a model. A recipe that takes constituents gives its features.
    `table` is a file, or a table in memory.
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
    if not path.exists() or path.suffix.lower() in (".yaml", ".yml"):
        # Imported late, as a core needs neither.
        from tagforge.circuits.constituents.features import feature_extractor
        from tagforge.taggers.recipes import is_recipe, load_recipe

        if is_recipe(path) and (settings := load_recipe(path).constituents):
            return feature_extractor(settings)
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
    """In NumPy, until so many rows have come that the compiled emulator pays."""
    emulator, rows = Emulator(model, threads), _rows_in_numpy(model)
    step = min(_NUMPY_ROWS, 1 + _NUMPY_WORDS // len(model.ranges))
    for values in chunks:
        if (rows := rows - len(values)) < 0:
            yield emulator.predict(values)
            yield from map(
                emulator.predict, _counted(_read_ahead(chunks) if emulator.threads > 1 else chunks)
            )
            return
        yield from (model.predict(values[start : start + step]) for start in range(0, len(values), step))


def _rows_in_numpy(model: Model) -> int:
    sizes = [len(tree.feature) for node in model.nodes if isinstance(node, ops.Forest) for tree in node.trees]
    weights = sum(
        len(node.biases) * len(node.operands) for node in model.nodes if isinstance(node, ops.Dense)
    )
    levels = len(model.ranges) + sum(size.bit_length() for size in sizes)
    loading = _LOADING_OPERATIONS + _OPERATIONS_PER_NODE_TRANSLATED * sum(sizes)
    return loading // (weights + _OPERATIONS_PER_LEVEL * levels)


def _counted(chunks: Chunks) -> Chunks:
    if not sys.stderr.isatty():
        # Importing the bar takes as long as 200,000 rows.
        yield from chunks
        return
    from tagforge.system.progress import progress

    with progress("Predicting") as bar:
        for values in chunks:
            yield values
            bar.update(len(values))


def _read_ahead(chunks: Chunks) -> Chunks:
    """A second thread pays only for a long table."""
    yield from islice(chunks, _CHUNKS_IN_ONE_THREAD)
    if (values := next(chunks, None)) is None:
        return
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(1) as reader:
        while values is not None:
            coming = reader.submit(next, chunks, None)
            yield values
            values = coming.result()


def _header(model: Model) -> bytes:
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(output.name for output in model.outputs)
    return line.getvalue().encode()
