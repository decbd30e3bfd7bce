"""A copy of a build, with the stand-ins for the vendor's tools on PATH."""

import os
import shutil

import pytest
import vendor_stand_ins


class StandIns:
    def __init__(self, home, monkeypatch):
        self.home, self.monkeypatch = home, monkeypatch

    def behave(self, settings):
        self.monkeypatch.setenv("STAND_IN", settings)

    def hide(self, *tools):
        for tool in tools:
            self.monkeypatch.setenv(f"TAGFORGE_{tool.upper().replace('-', '_')}", "no-such-program")

    def long_commands(self):
        """Those that have run since the last call."""
        calls = self.home / "calls.txt"
        names = calls.read_text().split() if calls.exists() else []
        calls.unlink(missing_ok=True)
        kept = ("csynth_design", "cosim_design", "export_design", "route_design", "ipx::archive_core")
        return [name.removesuffix("_design").removeprefix("ipx::") for name in names if name in kept]


@pytest.fixture
def tools(made_once, tmp_path, monkeypatch):
    if missing := [name for name in vendor_stand_ins.NEEDED if not shutil.which(name)]:
        pytest.skip(f"needs {', '.join(missing)}")
    installed = made_once("stand-ins", vendor_stand_ins.install)
    monkeypatch.setenv("PATH", f"{installed / 'bin'}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("STAND_IN_NOTES", str(tmp_path))
    return StandIns(tmp_path, monkeypatch)


@pytest.fixture
def build(forest_build, tmp_path):
    return shutil.copytree(forest_build, tmp_path / "build")
