"""What every importer asks of the names, numbers and trees in a file."""

import gzip
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tarfile import TarError
from typing import Any
from zipfile import BadZipFile
from zlib import error as ZlibError

import numpy as np
from numpy.typing import NDArray

from tagforge.errors import InputError, naming
from tagforge.frontends.foreign import refuse_folder
from tagforge.ir.ops import LEAF
from tagforge.system.files import read_limited
from tagforge.taggers.trees import FloatTree

MAX_FILE_BYTES = 1 << 30
MAX_FEATURES = 10_000
MAX_SCORES = 1_000
MAX_DEPTH = 200

_DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RuntimeError, OSError)


@contextmanager
def reading(source: object) -> Iterator[None]:
    """Name `source` in each refusal, and turn whatever a damaged file provokes into one."""
    try:
        with naming(source), np.errstate(all="ignore"):
            yield
    except (*_DAMAGE, EOFError, BadZipFile, TarError, ZlibError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        raise InputError(
            f"{source}: the model is damaged or incomplete ({cause[:200]}). Save or copy it again."
        ) from error


def file_bytes(path: Path) -> bytes:
    if path.is_dir():
        refuse_folder(path)
    return read_limited(path, MAX_FILE_BYTES, "Check that it is a model, or train a smaller one.")


def unpacked(data: bytes) -> bytes:
    """Without any gzip around it, as hls4ml saves a model and CMS ships those of TMVA."""
    if data.startswith(b"\x1f\x8b"):
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError("it unpacks to more than 1 GiB. Train a smaller model.")
    return data


def count(value: Any, what: str, limit: int) -> int:
    number = int(value)
    if not 1 <= number <= limit:
        raise InputError(f"the model has {number} {what}. Give one with 1 to {limit:,}.")
    return number


def feature_names(names: Sequence[str] | None, n_features: Any) -> tuple[str, ...]:
    """The names, or f0, f1, … where there are none."""
    n_features = count(n_features, "features", MAX_FEATURES)
    if not names:
        return tuple(f"f{k}" for k in range(n_features))
    if len(names) != n_features or not all(isinstance(name, str) and name for name in names):
        raise ValueError(f"it does not have one name for each of its {n_features} features")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"{times} features are named {name!r}. Give each its own name.")
    return tuple(names)


def finite(values: Any, what: str) -> NDArray[np.float64]:
    array = np.asarray(values, dtype=np.float64)
    if not np.isfinite(array).all():
        raise InputError(f"there is a NaN or an infinity in {what}. Train the model again.")
    return array


def integers(values: Any) -> NDArray[np.int64]:
    array = np.asarray(values)
    if array.ndim != 1 or (len(array) and array.dtype.kind not in "iub"):
        raise ValueError("a list of indices holds something else")
    return array.astype(np.int64)


def reachable_nodes(left: NDArray[np.int64], right: NDArray[np.int64]) -> NDArray[np.int64]:
    """The nodes below node 0, level by level. A `left` of -1 marks a leaf."""
    if not 0 < len(left) == len(right):
        raise ValueError("a tree's lists are empty or differ in length")
    children = np.stack([left, right], axis=1)
    levels, total = [np.zeros(1, dtype=np.int64)], 1
    while len(level := children[levels[-1][left[levels[-1]] != -1]].ravel()):
        levels.append(level)
        total += len(level)
        if total > len(left) or level.min() < 1 or level.max() >= len(left):
            raise ValueError("a tree's branches loop or lead outside it")
        if len(levels) > MAX_DEPTH + 1:
            raise InputError(f"a tree is deeper than {MAX_DEPTH} levels. Train with a smaller depth.")
    nodes = np.concatenate(levels)
    if np.bincount(nodes).max() > 1:
        raise ValueError("two branches of a tree lead to one node")
    return nodes


def ordered_tree(
    output: int, nodes: NDArray, left: NDArray, feature: Any, threshold: Any, value: Any, n_features: int
) -> FloatTree:
    """The tree made of `nodes`, as `reachable_nodes` lists them."""
    feature, threshold, value = integers(feature), np.asarray(threshold, float), np.asarray(value, float)
    if not left.shape == feature.shape == threshold.shape == value.shape:
        raise ValueError("a tree's lists differ in length")
    splits = left[nodes] != -1
    tested, threshold = feature[nodes][splits], np.where(splits, threshold[nodes], 0.0)
    if ((tested < 0) | (tested >= n_features)).any() or np.isnan(threshold).any():
        raise ValueError("a split has no valid feature or threshold")
    first_child = 2 * np.cumsum(splits) - 1
    return FloatTree(
        output,
        np.where(splits, feature[nodes], LEAF).astype(np.int32),
        threshold,
        np.where(splits, first_child, LEAF).astype(np.int32),
        np.where(splits, first_child + 1, LEAF).astype(np.int32),
        finite(np.where(splits, 0.0, value[nodes]), "the leaves"),
    )
