"""Reading within a limit, hashing, writing whole or not at all, and locking."""

import errno
import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from tagforge.errors import InputError, ToolError

_LEAST_FREE_BYTES = 1 << 16


def read_limited(path: str | os.PathLike, most_bytes: int, remedy: str) -> bytes:
    """`remedy` is for a file that is too large. A pipe or a device, which states no size, is limited too."""
    try:
        with open(path, "rb") as file:
            size = os.fstat(file.fileno()).st_size
            content = b"" if size > most_bytes else file.read(size or most_bytes + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error
    if max(size, len(content)) > most_bytes:
        limit = f"{most_bytes >> 20:,} MiB" if most_bytes >> 20 else f"{most_bytes >> 10} KiB"
        raise InputError(f"{path}: is over the limit of {limit}. {remedy}")
    return content


def text_hash(text: str) -> str:
    """That of a file which holds this text."""
    return hashlib.sha256(text.encode()).hexdigest()


def file_hash(path: Path) -> str | None:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def file_hashes(folder: Path) -> dict[str, str | None]:
    paths = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): file_hash(path) for path in paths}


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    """Name `path` and the remedy for a full disk or a missing permission. A closed pipe is neither."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(
            f"{path}: cannot be written ({error.strerror or error}). "
            "Check the folder, its permissions and the free space."
        ) from error


@contextmanager
def atomic_output(path: Path, written_by_tagforge: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield a scratch path that becomes `path` when the block ends without an error.

    An existing file is replaced only if `written_by_tagforge` recognises it.
    """
    with write_errors(path):
        if path.exists() and not (path.is_file() and written_by_tagforge(path)):
            raise InputError(f"{path}: exists and tagforge did not write it. Move it or choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".tagforge-", dir=path.parent) as folder:
            scratch = Path(folder) / path.name
            yield scratch
            os.replace(scratch, path)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    """A temporary folder. On a full disk, tools fail in ways that would pass for a fault of the design."""
    with tempfile.TemporaryDirectory(prefix="tagforge-") as name:
        full = ToolError(f"{Path(name).parent}: is full. Make room, or set TMPDIR to another folder.")
        try:
            yield Path(name)
        except Exception as error:
            is_said = any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT))
            if is_said or _is_full(name):
                raise full from error
            raise
        # Yosys, for one, cuts its output short without a word.
        if _is_full(name):
            raise full


def _is_full(folder: str) -> bool:
    usage = shutil.disk_usage(folder)
    return usage.free < min(_LEAST_FREE_BYTES, usage.total)


def claim(file: IO) -> bool:
    """Lock a file until it is closed. False if another run holds it. Some file systems cannot tell."""
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)
    return True


@contextmanager
def locked(folder: Path, flags: int = 0) -> Iterator[bool]:
    """False if another run holds the lock, or if the file system has none."""
    with ExitStack() as stack:
        is_held = False
        with suppress(OSError):
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | flags)
            is_held = True
        yield is_held


def folder_lock(folder: Path) -> AbstractContextManager[bool]:
    """Locks the parent, since a new folder may take this one's place. Not reentrant.

    Some network file systems cannot lock a folder. Each write is still atomic there.
    """
    return locked(folder.resolve().parent)
