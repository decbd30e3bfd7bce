"""The results of slow steps, kept as text under a hash of their inputs and of the code."""

import contextlib
import fcntl
import hashlib
import os
import pickle
from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from pathlib import Path

from tagforge.errors import InputError
from tagforge.system.files import atomic_output, file_hash, text_hash

_MOST_BYTES = 512 << 20
_PLAIN = {bool, int, float, str, bytes, type(None)}
_LIBRARIES = ("conifer", "hls4ml", "keras", "numba", "numpy", "pyosys", "qkeras-v3", "xgboost", "xgboost-cpu")


def digest(*inputs: object) -> str:
    return text_hash(repr((_code_hash(), _plain(inputs))))


def _plain(item: object) -> object:
    """Equal for equal inputs, whichever objects they share, which a pickle of them is not."""
    if type(item) in _PLAIN or (isinstance(item, tuple | list) and set(map(type, item)) <= _PLAIN):
        return item
    if isinstance(item, tuple | list):
        return [_plain(each) for each in item]
    if isinstance(item, set | frozenset):
        return sorted(repr(_plain(each)) for each in item)
    if isinstance(item, Mapping):
        return "mapping", _plain(list(item.items()))
    if is_dataclass(item):
        return type(item).__qualname__, [_plain(getattr(item, field.name)) for field in fields(item)]
    # An array, an enumeration or a path. Nothing is ever loaded from the pickle.
    return hashlib.sha256(pickle.dumps(item, protocol=4)).digest()


def remember(step: str, inputs: object, compute: Callable[[], str]) -> str:
    """A cache that is damaged, full or read-only costs time and nothing else."""
    path = cache_folder() / "steps" / f"{step}-{digest(inputs)}.step"
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):
            path.parent.mkdir(parents=True, exist_ok=True)
            # Builds that run side by side wait for one of them to do a step that they share.
            fcntl.flock(stack.enter_context(path.open("ab")), fcntl.LOCK_EX)
        with contextlib.suppress(OSError):
            checksum, _, kept = path.read_bytes().partition(b"\n")
            if checksum == _checksum(kept):
                os.utime(path)
                return kept.decode()
        text = compute()
        with contextlib.suppress(OSError):
            path.write_bytes(_checksum(text.encode()) + b"\n" + text.encode())
            _trim(path.parent)
        return text


@contextlib.contextmanager
def recorded_output(path: Path) -> Iterator[Path]:
    """`atomic_output` for a file whose contents cannot show who wrote it, so the cache keeps its hash.

    Any other file there is replaced only if it is empty, or equal to the new one.
    """
    record = (
        cache_folder() / "steps" / f"output-{hashlib.sha256(os.fsencode(path.resolve())).hexdigest()}.step"
    )
    with atomic_output(path, lambda _: True) as scratch:
        yield scratch
        harmless = [new := str(file_hash(scratch)), text_hash("")]
        with contextlib.suppress(OSError):
            harmless.append(record.read_text())
        if path.exists() and file_hash(path) not in harmless:
            raise InputError(
                f"{path}: exists and tagforge did not write it, or it was edited since. "
                "Move it or choose another name."
            )
    with contextlib.suppress(OSError):
        record.parent.mkdir(parents=True, exist_ok=True)
        record.write_text(new)


def cache_folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("TAGFORGE_CACHE") or Path(home, "tagforge"))


def _checksum(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _trim(folder: Path) -> None:
    kept = 0
    for path in sorted(folder.glob("*.step"), key=lambda path: -path.stat().st_mtime):
        kept += path.stat().st_size
        if kept > _MOST_BYTES:
            path.unlink()


@cache
def _code_hash() -> str:
    from importlib import metadata  # slow to import

    total = hashlib.sha256()
    for path in sorted(Path(__file__).parents[1].rglob("*")):
        if "__pycache__" not in path.parts and path.suffix != ".parquet" and path.is_file():
            total.update(path.read_bytes())
    for library in _LIBRARIES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            total.update(f"{library} {metadata.version(library)}".encode())
    return total.hexdigest()
