"""The shard runner, on shards that cost nothing."""

import os
import subprocess
import sys
import time

import cloudpickle
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tagforge.errors import InputError, ToolError
from tagforge.jets.shards import write_sharded
from tagforge.jets.table import provenance_of

cloudpickle.register_pickle_by_value(sys.modules[__name__])


def shard(index):
    return pa.table({"row": pa.array(range(3 * index, 3 * index + 3), pa.int64())})


def write(output, make_shard=shard, count=6, seed=1, **options):
    options = {"workers": 1} | options
    provenance = {"command": "test", "seed": seed}
    return write_sharded(output, make_shard, count, definition={}, provenance=provenance, **options)


def rows_of(path):
    return pq.read_table(path)["row"].to_pylist()


def failing_at_four(index):
    if index == 4:
        raise InputError("shard 4 is bad")
    return shard(index)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_failed_run_resumes_with_the_missing_shards_only(tmp_path):
    output, made = tmp_path / "out.parquet", []
    with pytest.raises(InputError, match="shard 4"):
        write(output, failing_at_four)
    assert not output.exists()
    with pytest.raises(InputError, match="unfinished run with other settings"):
        write(output, seed=2)
    assert write(output, lambda index: made.append(index) or shard(index)) == 18
    assert made == [4, 5] and rows_of(output) == list(range(18))
    assert provenance_of(output)["seed"] == 1
    assert os.listdir(tmp_path) == ["out.parquet"]


def test_inputs_stay_with_their_shards_on_resuming(tmp_path):
    def checked(index, content):
        assert content == b"%d" % index
        return shard(index)

    inputs = [b"%d" % index for index in range(6)]
    with pytest.raises(InputError):
        write(tmp_path / "out.parquet", lambda index, _: failing_at_four(index), inputs=inputs)
    assert write(tmp_path / "out.parquet", checked, inputs=inputs) == 18


@pytest.mark.parametrize("name", ["out.parquet", "out.parquet.shards/notes.txt"])
def test_other_peoples_files_are_kept(tmp_path, name):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match="did not write it"):
        write(tmp_path / "out.parquet", pytest.fail)
    assert (tmp_path / name).read_text() == "mine" and len(os.listdir(tmp_path)) == 1


def test_two_runs_cannot_share_an_output(tmp_path):
    with pytest.raises(InputError, match="another run"):
        write(tmp_path / "out.parquet", lambda _: write(tmp_path / "out.parquet"))


def test_a_workers_error_reaches_the_caller(tmp_path):
    with pytest.raises(InputError, match="shard 4 is bad"):
        write(tmp_path / "out.parquet", failing_at_four, workers=2)


def test_a_dead_worker_gets_a_message(tmp_path):
    with pytest.raises(ToolError, match="worker process died"):
        write(tmp_path / "out.parquet", lambda _: os._exit(9), workers=2)


def test_a_killed_run_leaves_no_worker_and_resumes(tmp_path):
    psutil = pytest.importorskip("psutil")
    script = """
import pathlib, time, pyarrow as pa
from tagforge.jets.shards import write_sharded
def shard(index):
    time.sleep(600 * (index >= 3))
    return pa.table({"row": range(3 * index, 3 * index + 3)})
provenance = {"command": "test", "seed": 1}
write_sharded(pathlib.Path("out.parquet"), shard, 6, definition={}, provenance=provenance, workers=2)
"""
    (tmp_path / "tmp").mkdir()
    environment = os.environ | {"TMPDIR": str(tmp_path / "tmp")}
    with subprocess.Popen([sys.executable, "-c", script], cwd=tmp_path, env=environment) as run:
        try:
            wait_until(lambda: len(list(tmp_path.glob("*.shards/0*.parquet"))) == 3)
            children = psutil.Process(run.pid).children()
        finally:
            run.kill()

    def ended(child):
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    assert len(children) >= 2
    wait_until(lambda: all(map(ended, children)))
    assert not os.listdir(tmp_path / "tmp")
    write(tmp_path / "out.parquet", lambda index: shard(index) if index >= 3 else pytest.fail("made twice"))
    assert rows_of(tmp_path / "out.parquet") == list(range(18))


def test_a_bad_scheduler_address_gets_a_message(tmp_path):
    pytest.importorskip("distributed")
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        write(tmp_path / "out.parquet", workers=None, scheduler="nonsense://")
    assert not os.listdir(tmp_path)
