"""Builds that all tests share, also across pytest-xdist's workers. Copy one before changing it."""

import fcntl
import os
import shutil

import pytest
from small_taggers import write_small_taggers

import tagforge


@pytest.fixture(scope="session")
def shared_folder(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    return base.parent if "PYTEST_XDIST_WORKER" in os.environ else base


@pytest.fixture(scope="session", autouse=True)
def step_cache(shared_folder):
    """Tests neither read nor fill the user's cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TAGFORGE_CACHE", str(shared_folder / "cache"))
        yield shared_folder / "cache"


@pytest.fixture(scope="session")
def made_once(shared_folder):
    def folder_from(name, make):
        folder = shared_folder / f"shared-{name}"
        with (shared_folder / f"{name}.lock").open("a+") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not os.fstat(lock.fileno()).st_size:
                folder.mkdir(exist_ok=True)
                make(folder)
                lock.write("made")
        return folder

    return folder_from


@pytest.fixture(scope="session")
def small(made_once):
    """A folder with jets.parquet, forest.json and network.json."""
    return made_once("taggers", write_small_taggers)


@pytest.fixture(scope="session")
def forest_build(made_once, small):
    data = small / "jets.parquet"
    return made_once("forest", lambda folder: tagforge.build(small / "forest.json", data, folder, as_is=True))


@pytest.fixture(scope="session")
def network_build(made_once, small):
    data = small / "jets.parquet"
    return made_once(
        "network", lambda folder: tagforge.build(small / "network.json", data, folder, as_is=True)
    )


@pytest.fixture
def without_firmware(monkeypatch):
    """For tests of what precedes the compilers: a build writes and checks no design."""
    monkeypatch.setattr("tagforge.flow.firmware._write_designs", lambda *arguments: None)
    monkeypatch.setattr("tagforge.flow.check._check_designs", lambda *arguments: None)
    monkeypatch.setattr("tagforge.checks.budget.unmeasured", lambda check, flags: check)


@pytest.fixture
def forest_copy(forest_build, tmp_path):
    return shutil.copytree(forest_build, tmp_path / "copy of forest")
