"""Puts a finished build in its place in one step, and keeps whatever else the user has there."""

import contextlib
import ctypes
import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from tagforge.errors import InputError
from tagforge.reports.report import REPORT_FILES, Report, load_report
from tagforge.system.files import file_hash, file_hashes, write_errors

_STAGE_PREFIX = ".tagforge-build-"
_INCOMING, _PLAN = ".tagforge-incoming", ".plan.json"
_GENERATED = ("model.json", "hls", "rtl", *REPORT_FILES)
Hashes = dict[str, str | None]
_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def previous_report(folder: Path) -> Report | None:
    """None for a folder without a build. Refuses early one whose files a build would have to replace."""
    if os.path.lexists(folder) and not folder.is_dir():
        raise InputError(f"{folder}: exists and is not a folder. Choose another with -o.")
    finish_moving(folder)
    if (folder / "report.json").exists():
        return load_report(folder)
    for name in _GENERATED:
        if (folder / name).is_file():
            raise _in_the_way(folder / name)
    return None


def edited_files(folder: Path, report: Report) -> list[str]:
    """The generated files that have been changed or removed."""
    return [name for name, digest in report.files.items() if file_hash(folder / name) != digest]


@contextlib.contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """An empty scratch folder on the same file system as `folder`."""
    place = folder if _must_stay(folder) else folder.parent
    with write_errors(folder):
        place.mkdir(parents=True, exist_ok=True)
        _remove_abandoned(place)
        with tempfile.TemporaryDirectory(
            prefix=_STAGE_PREFIX, dir=place, ignore_cleanup_errors=True
        ) as scratch:
            descriptor = os.open(scratch, os.O_RDONLY)
            try:
                with contextlib.suppress(OSError):
                    fcntl.flock(descriptor, fcntl.LOCK_EX)
                Path(scratch, "new").mkdir()
                yield Path(scratch, "new")
            finally:
                os.close(descriptor)


def publish(stage: Path, folder: Path) -> None:
    """Call under the folder's lock. A generated file that has been edited is kept as NAME.edited."""
    previous = previous_report(folder)
    swap_in(stage, folder, previous.files if previous else None, REPORT_FILES)


def swap_in(stage: Path, folder: Path, previous: Hashes | None, index: Sequence[str]) -> None:
    """`previous` has the hashes of the folder's files. The `index` files are tagforge's too."""
    owned = {*previous, *index} if previous is not None else set()
    fresh = file_hashes(stage)
    for name in fresh:
        blockers = [path for path in Path(name).parents[:-1] if (folder / path).is_file()]
        if blockers or (name not in owned and os.path.lexists(folder / name)):
            if blockers or file_hash(folder / name) != fresh[name]:
                raise _in_the_way(folder / (blockers[0] if blockers else name))
            owned.add(name)
    for name, digest in (previous or {}).items():
        if (folder / name).is_file() and file_hash(folder / name) != digest:
            _keep_edited(folder, stage, name)
    if not folder.exists():
        os.rename(stage, folder)
    elif previous is None or _must_stay(folder):
        _move_in(stage, folder, owned, index)
    else:
        _copy_extras(folder, stage, owned)
        _exchange(stage, folder)


def _in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path}: exists and tagforge did not write it. Move it or choose another folder with -o."
    )


def _must_stay(folder: Path) -> bool:
    """A working directory or a mount point cannot be swapped for another folder."""
    if not folder.is_dir():
        return False
    return Path.cwd().is_relative_to(folder) or folder.is_mount() or not os.access(folder.parent, os.W_OK)


def _remove_abandoned(place: Path) -> None:
    """A killed build leaves its scratch folder behind, and no longer holds its lock."""
    for scratch in place.glob(f"{_STAGE_PREFIX}*"):
        # `new` is made after the lock is taken. `old` may hold the only copy of the previous folder.
        if (scratch / "new").exists() and not (scratch / "old").exists():
            with contextlib.suppress(OSError):
                descriptor = os.open(scratch, os.O_RDONLY)
                try:
                    fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(scratch)
                finally:
                    os.close(descriptor)


def _keep_edited(folder: Path, stage: Path, name: str) -> None:
    kept, copies = f"{name}.edited", 1
    while os.path.lexists(folder / kept):
        copies += 1
        kept = f"{name}.edited{copies}"
    (stage / kept).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(folder / name, stage / kept)


def _copy_extras(folder: Path, stage: Path, owned: set[str]) -> None:
    owned_folders = {parent.as_posix() for name in owned for parent in Path(name).parents}

    def copy(relative: Path) -> None:
        for path in (folder / relative).iterdir():
            name, target = (relative / path.name).as_posix(), stage / relative / path.name
            if name in owned_folders and path.is_dir():
                copy(relative / path.name)
            elif name not in owned:
                target.parent.mkdir(parents=True, exist_ok=True)
                if path.is_dir() and not path.is_symlink():
                    shutil.copytree(path, target, symlinks=True, copy_function=_link, dirs_exist_ok=True)
                else:
                    _link(path, target)

    copy(Path())
    shutil.copymode(folder, stage)


def _link(source: str | Path, target: str | Path) -> None:
    try:
        os.link(source, target, follow_symlinks=False)
    except OSError:
        shutil.copy2(source, target, follow_symlinks=False)


def _move_in(stage: Path, folder: Path, owned: set[str], index: Sequence[str]) -> None:
    """File by file. The index goes first and comes last, so that a partial folder never looks finished."""
    fresh = sorted(file_hashes(stage), key=lambda name: (name == index[0], name in index))
    stale = [*(name for name in index if name in owned), *sorted(owned.difference(fresh, index))]
    (stage / _PLAN).write_text(json.dumps([stale, fresh]))
    os.rename(stage, folder / _INCOMING)
    try:
        finish_moving(folder)
    except KeyboardInterrupt:
        finish_moving(folder)
        raise


def finish_moving(folder: Path) -> None:
    """Move in whatever waits to, as after a kill. Call under the folder's lock."""
    incoming = folder / _INCOMING
    with write_errors(folder):
        if os.path.isfile(incoming / _PLAN):
            stale, fresh = _read_plan(incoming / _PLAN)
            waiting = [name for name in fresh if (incoming / name).exists()]
            for name in stale:
                if name in waiting or name not in fresh:
                    (folder / name).unlink(missing_ok=True)
            for name in waiting:
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                os.replace(incoming / name, folder / name)
        shutil.rmtree(incoming, ignore_errors=True)


def _read_plan(path: Path) -> tuple[list[str], list[str]]:
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        stale, fresh = json.loads(path.read_bytes())
        if not any(Path(name).is_absolute() or ".." in Path(name).parts for name in stale + fresh):
            return stale, fresh
    raise InputError(f"{path}: is damaged. Build again into a new folder.")


def _exchange(stage: Path, folder: Path) -> None:
    exchange = getattr(ctypes.CDLL(None), "renameat2", None)
    if exchange and exchange(_AT_FDCWD, bytes(stage), _AT_FDCWD, bytes(folder), _RENAME_EXCHANGE) == 0:
        return
    # Without Linux's atomic exchange the folder is absent for an instant, but never partial.
    old = stage.with_name("old")
    try:
        os.rename(folder, old)
        os.rename(stage, folder)
    finally:
        if old.exists() and not folder.exists():
            os.rename(old, folder)
