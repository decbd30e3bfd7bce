"""Puts finished files in their place in a folder, and keeps whatever else the user has there.

The files are made in a scratch folder, which enters the real one in one step with a plan of the moves.
They then only change their names, and whoever writes next completes the plan of a run that was killed.
"""

import contextlib
import fcntl
import json
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from tagforge.errors import InputError
from tagforge.system.files import file_hash, file_hashes, locked, write_errors

_SCRATCH_PREFIX = ".tagforge-build-"
_INCOMING, _PLAN = ".tagforge-incoming", ".plan.json"
# The SHA-256 of files, by their paths inside a folder. None is that of a file that is not there.
Hashes = Mapping[str, str | None]


def changed_files(folder: Path, hashes: Hashes) -> list[str]:
    """Whatever was made from files, or said about them, holds for as long as this is empty."""
    return [name for name, digest in hashes.items() if file_hash(folder / name) != digest]


def is_inside(name: str) -> bool:
    return not (Path(name).is_absolute() or ".." in Path(name).parts or "\0" in name)


def in_the_way(path: Path) -> InputError:
    return InputError(
        f"{path}: exists and tagforge did not write it. Move it or choose another folder with -o."
    )


@contextlib.contextmanager
def staging(folder: Path) -> Iterator[Path]:
    """An empty scratch folder on the same file system as `folder`, and beside it if possible."""
    real = folder.resolve()
    has_no_beside = real.is_mount() or Path.cwd().is_relative_to(real) or not os.access(real.parent, os.W_OK)
    place = real if real.is_dir() and has_no_beside else real.parent
    with write_errors(folder):
        place.mkdir(parents=True, exist_ok=True)
        for scratch in place.glob(f"{_SCRATCH_PREFIX}*/new"):
            # A killed run leaves its scratch folder behind, and no longer holds its lock.
            with locked(scratch.parent, fcntl.LOCK_NB) as is_abandoned:
                if is_abandoned:
                    shutil.rmtree(scratch.parent, ignore_errors=True)
        with (
            tempfile.TemporaryDirectory(prefix=_SCRATCH_PREFIX, dir=place, ignore_cleanup_errors=True) as own,
            locked(Path(own)),
        ):
            Path(own, "new").mkdir()
            yield Path(own, "new")


def publish(staged: Path, folder: Path, replaced: Hashes, index: str) -> None:
    """The `staged` files take the place of those `replaced`, of which an edited one is kept as NAME.edited.

    The `index` lists the files' hashes, and comes last. Call under the folder's lock.
    """
    if not folder.exists():
        os.rename(staged, folder)
        return
    for name, digest in file_hashes(staged).items():
        parents = [folder / path for path in Path(name).parents[:-1]]
        blockers = [path for path in parents if os.path.lexists(path) and not path.is_dir()]
        is_foreign = name not in replaced and file_hash(folder / name) != digest
        if blockers or (folder / name).is_dir() or (is_foreign and os.path.lexists(folder / name)):
            raise in_the_way([*blockers, folder / name][0])
    for name in changed_files(folder, replaced):
        if (folder / name).is_file():
            _keep_edited(folder, staged, name)
    fresh = sorted(file_hashes(staged), key=lambda name: name == index)
    (staged / _PLAN).write_text(json.dumps([sorted(replaced.keys() - fresh), fresh]))
    os.rename(staged, folder / _INCOMING)
    try:
        finish_moving(folder)
    except KeyboardInterrupt:
        finish_moving(folder)
        raise


def _keep_edited(folder: Path, staged: Path, name: str) -> None:
    kept, copies = f"{name}.edited", 1
    while os.path.lexists(folder / kept):
        copies += 1
        kept = f"{name}.edited{copies}"
    (staged / kept).parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(folder / name, staged / kept)


def finish_moving(folder: Path) -> None:
    """Move in whatever waits to, as after a kill. Call under the folder's lock."""
    incoming = folder / _INCOMING
    with write_errors(folder):
        if os.path.isfile(incoming / _PLAN):
            obsolete, fresh = _read_plan(incoming / _PLAN)
            for name in obsolete:
                if name not in fresh and (folder / name).is_file():
                    (folder / name).unlink()
                    with contextlib.suppress(OSError):
                        for emptied in Path(name).parents[:-1]:
                            (folder / emptied).rmdir()
            for name in fresh:
                if (incoming / name).exists():
                    (folder / name).parent.mkdir(parents=True, exist_ok=True)
                    os.replace(incoming / name, folder / name)
        shutil.rmtree(incoming, ignore_errors=True)


def _read_plan(path: Path) -> tuple[list[str], list[str]]:
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        obsolete, fresh = json.loads(path.read_bytes())
        if all(map(is_inside, obsolete + fresh)):
            return obsolete, fresh
    raise InputError(f"{path}: is damaged. Build again into a new folder.")
