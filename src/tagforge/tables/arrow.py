"""Between Arrow and NumPy. Arrow's own conversions import pandas, which takes up to a second."""

from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray


def is_numeric(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_numeric(kind.value_type)
    tests = (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean, pa.types.is_decimal)
    return any(test(kind) for test in tests)


def to_numpy(column: pa.Array) -> NDArray:
    if pa.types.is_floating(column.type) and not column.null_count:
        return np.from_dlpack(column)
    if pa.types.is_dictionary(column.type):
        column = column.dictionary_decode()
    if hasattr(column, "value_lengths") and len(column) and not column.null_count:
        lengths = to_numpy(column.value_lengths())
        if lengths.min() == lengths.max() > 0:
            values = to_numpy(column.flatten())
            return values.reshape(len(column), lengths[0], *values.shape[1:])
    if not is_numeric(column.type):
        return np.array(column.to_pylist() + [None], dtype=object)[:-1]  # noqa: RUF005
    if pa.types.is_boolean(column.type):
        column = column.cast(pa.uint8())
    elif pa.types.is_decimal(column.type):
        column = column.cast(pa.string()).cast(pa.float64())
    if column.null_count:
        return np.array(column.to_pylist(), dtype=np.float64)
    return np.from_dlpack(column)


def typed_numpy(column: pa.Array | pa.ChunkedArray) -> NDArray:
    """What Arrow's own `to_numpy` gives."""
    if isinstance(column, pa.ChunkedArray):
        column = column.combine_chunks()
    kind, is_whole = column.type, len(column) and not column.null_count
    if is_whole and pa.types.is_boolean(kind):
        return to_numpy(column).astype(bool)
    if is_whole and (pa.types.is_floating(kind) or pa.types.is_integer(kind)):
        return to_numpy(column)
    return column.to_numpy(zero_copy_only=False)


def to_arrow(values: Any) -> pa.Array | pa.ChunkedArray:
    """What `pa.array` gives. Arrow's own columns stay as they are."""
    if isinstance(values, pa.Array | pa.ChunkedArray):
        return values
    if type(values) is not np.ndarray or values.ndim != 1 or not values.dtype.isnative:
        return pa.array(values)
    if values.dtype.kind in "iuf":
        buffers = [np.ascontiguousarray(values)]
    elif values.dtype.kind == "b":
        buffers = [np.packbits(values, bitorder="little")]
    elif values.dtype.kind == "U":
        texts = [text.encode() for text in values.tolist()]
        buffers = [np.cumsum([0, *map(len, texts)], dtype=np.int32), np.frombuffer(b"".join(texts), np.uint8)]
    else:
        return pa.array(values)
    kind = pa.from_numpy_dtype(values.dtype)
    return pa.Array.from_buffers(kind, len(values), [None, *map(pa.py_buffer, buffers)])
