"""A build folder runs from one `make` or Tcl command, against the stand-ins."""

import os
import shutil
import subprocess

import pytest

PROGRAMS = "sh make g++ as ld mkdir rm find grep sort xargs cat sha256sum"


@pytest.fixture(autouse=True)
def no_python(tools, tmp_path, monkeypatch):
    (tmp_path / "bin").mkdir()
    for name in (*PROGRAMS.split(), "vitis-run", "vivado"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))


def run(*command, cwd=None):
    return subprocess.run(command, cwd=cwd, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_make_runs_every_step_once(tools, build):
    finished = run("make", "-C", build, "csim", "all", "IP_VERSION=3.1.4")
    assert finished.returncode == 0 and "PASSED: 0 of" in finished.stdout, finished.stdout
    assert tools.long_commands() == ["csynth", "cosim", "export", "route", "archive_core", "route"]
    assert "tagforge:tagger:forest:3.1.4" in (build / "synth/ip/forest.zip").read_text()
    assert run("make", "-C", build, "all").returncode == 0 and tools.long_commands() == []
    os.utime(build / "hls/forest.cpp")
    assert run("make", "-C", build, "cosim").returncode == 0 and tools.long_commands() == ["csynth", "cosim"]
    assert not (build / "synth/ip/forest.zip").exists()


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("latency 37", "latency in cycles is 37, above 36"),
        ("ii 2", "interval is 2"),
        ("estimate 2.8", "estimated clock period"),
        ("cosim Fail", "expected words"),
        ("cosim_design quit", "cosim.result"),
        ("csynth_design crash", "csynth.result"),
        ("omit forest_csynth.xml", "did not write"),
        ("setup -0.01", "setup slack"),
        ("pulse -0.01", "timing is not met"),
    ],
)
def test_make_fails_and_stays_failed_whatever_the_exit_status(fault, cause, tools, build):
    tools.behave(f"{fault} status 0")
    for _ in range(2):
        finished = run("make", "-s", "-C", build, "route")
        assert finished.returncode != 0 and cause in finished.stdout


def test_each_script_runs_alone_from_any_folder(tools, build, tmp_path):
    hls = ("vitis-run", "--mode", "hls", "--tcl", build / "tcl/hls.tcl")
    assert run(*hls, cwd=tmp_path).returncode == 0
    assert run("vivado", "-mode", "batch", "-source", "tcl/vivado.tcl", cwd=build).returncode == 0
    assert sorted(path.name for path in (build / "synth/ip").iterdir()) == ["forest.zip", "forest_rtl.zip"]
    tools.behave("latency 37")
    assert run(*hls, cwd=tmp_path).returncode == 1
