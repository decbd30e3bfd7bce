"""The results of slow steps, kept as text under a hash of their inputs and of the code."""

import contextlib
import fcntl
import hashlib
import io
import os
import pickle
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from tagforge.errors import InputError
from tagforge.system.files import atomic_output, file_hash

_MOST_BYTES = 512 << 20
_LIBRARIES = ("conifer", "hls4ml", "keras", "numba", "numpy", "pyosys", "qkeras-v3", "xgboost", "xgboost-cpu")


def digest(*inputs: object) -> str:
    """Pickle only spells the inputs out for hashing: nothing is ever loaded from it."""
    spelled = io.BytesIO()
    pickler = pickle.Pickler(spelled, protocol=4)
    pickler.fast = True  # equal inputs then give equal bytes, whichever objects they share
    pickler.dump((_code_hash(), inputs))
    return hashlib.sha256(spelled.getbuffer()).hexdigest()


def remember(step: str, inputs: object, compute: Callable[[], str]) -> str:
    """A cache that is damaged, full or read-only costs time and nothing else."""
    path = _folder() / f"{step}-{digest(inputs)}.step"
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
    record = _folder() / f"output-{hashlib.sha256(os.fsencode(path.resolve())).hexdigest()}.step"
    with atomic_output(path, lambda _: True) as scratch:
        yield scratch
        harmless = [new := str(file_hash(scratch)), hashlib.sha256().hexdigest()]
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


def _folder() -> Path:
    home = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("TAGFORGE_CACHE") or Path(home, "tagforge")) / "steps"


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
