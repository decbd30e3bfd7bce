import errno
import os
import subprocess
import sys

import numba
import pytest

from tagforge.errors import InputError
from tagforge.system import files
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


def test_our_functions_load_no_extension_of_numba_and_the_users_own_still_do(tmp_path):
    (tmp_path / "probe.py").write_text("def init():\n    print('extension')\n")
    (tmp_path / "probe-1.dist-info").mkdir()
    (tmp_path / "probe-1.dist-info/METADATA").write_text("Name: probe\n")
    (tmp_path / "probe-1.dist-info/entry_points.txt").write_text("[numba_extensions]\ninit = probe:init\n")
    script = (
        "import numba; from tagforge.system.jit import jit;"
        "print(jit()(lambda x: x + 1)(1), jit('i8(i8)')(lambda x: x + 2)(1));"
        "print(numba.njit(lambda x: x + 3)(1))"
    )
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert done.stdout == "2 3\nextension\n4\n", done.stderr
