import errno
import os

import numba
import numpy as np
import pytest

from tagforge.errors import InputError
from tagforge.system import files
from tagforge.system.cache import digest
from tagforge.system.jit import jit


def test_a_pipe_is_read_and_limited_like_a_file():
    def through_pipe(content):
        reading, writing = os.pipe()
        with open(reading, "rb"):
            with open(writing, "wb") as pipe:
                pipe.write(content)
            return files.read_limited(f"/dev/fd/{reading}", 1024, "Send less.")

    assert through_pipe(bytes(1024)) == bytes(1024)
    with pytest.raises(InputError, match="over the limit of 1 KiB"):
        through_pipe(bytes(1025))


def test_a_claim_fails_only_if_another_holds_it(tmp_path, monkeypatch):
    def no_locks(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    with (tmp_path / "lock").open("a") as first, (tmp_path / "lock").open("a") as second:
        assert files.claim(first) and not files.claim(second)
        monkeypatch.setattr(files.fcntl, "flock", no_locks)
        assert files.claim(second)


def test_compiling_needs_no_folder_for_its_cache():
    """Numba finds no such folder for a function without a source file, as for one in a read-only image."""
    successor = eval("lambda x: x + 1")
    with pytest.raises(RuntimeError, match="cannot cache"):
        numba.njit(cache=True)(successor)
    assert jit()(successor)(1) == 2


def test_a_digest_follows_the_values_and_not_which_objects_they_share():
    shared, row = np.arange(3), (1, 2.0, "a")
    assert digest([shared, shared], {"k": (row, row)}) == digest(
        [np.arange(3), np.arange(3)], {"k": (row, (*row,))}
    )
    others = [
        1,
        1.0,
        True,
        "1",
        (1,),
        {1: 1},
        [(1, 1)],
        np.array([1]),
        np.array([1.0]),
        np.array([[1]]),
        None,
    ]
    assert len({digest(each) for each in others}) == len(others)
