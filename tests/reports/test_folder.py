"""The build folder under users' files, kills, a full disk and a second build."""

import errno
import itertools
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import tagforge
from tagforge.backends.project import Project
from tagforge.reports.build_folder import save_report
from tagforge.reports.folder import changed_files, finish_moving
from tagforge.reports.report import Report, load_report
from tagforge.system.cache import remember
from tagforge.system.files import file_hashes


@pytest.fixture
def quick_build(small, without_firmware, monkeypatch):
    """The firmware is one file that holds the core's name, and the report has no data sheet."""

    def write(stage, model, *others):
        Project({f"rtl/{model.name}.v": model.name, f"{model.name}/only/here.txt": ""}).write(stage)

    monkeypatch.setattr("tagforge.flow.firmware._write_designs", write)
    monkeypatch.setattr("tagforge.reports.datasheet.data_sheet", lambda report: report.top)
    return lambda folder, name: tagforge.build(small / "forest.json", output=folder, name=name)


@pytest.mark.parametrize("way", ["beside", "working directory", "link"])
def test_a_new_build_replaces_its_own_files_and_no_others(way, quick_build, tmp_path, monkeypatch):
    folder = output = tmp_path / "my core"
    quick_build(folder, "first")
    Project({"notes.txt": "a", "rtl/wrapper.v": "b", "plots/old/roc.txt": "c"}).write(folder)
    (folder / "link").symlink_to("plots")
    if way == "working directory":
        monkeypatch.chdir(folder)
        output = Path()
    elif way == "link":
        (output := tmp_path / "shortcut").symlink_to(folder)
    quick_build(output, "second")
    assert sorted(path.name for path in (output / "rtl").iterdir()) == ["second.v", "wrapper.v"]
    assert [(folder / name).read_text() for name in ("notes.txt", "rtl/wrapper.v", "link/old/roc.txt")] == [
        *"abc"
    ]
    assert not (folder / "first").exists()
    assert (folder / "link").is_symlink() and not list(tmp_path.rglob(".tagforge*"))


@pytest.mark.parametrize("name", ["model.json", "report.json", "report.html", "rtl", "rtl/first.v"])
def test_a_user_s_file_in_the_way_is_refused(name, quick_build, tmp_path):
    Project({name: "{}"}).write(tmp_path)
    before = file_hashes(tmp_path)
    with pytest.raises(tagforge.InputError, match=name):
        quick_build(tmp_path, "first")
    assert file_hashes(tmp_path) == before


def test_a_full_disk_leaves_the_previous_build_whole(quick_build, tmp_path, monkeypatch):
    quick_build(tmp_path / "core", "first")
    before, write_text = file_hashes(tmp_path), Path.write_text
    for room in range(6):
        written = []

        def write_until_full(path, *arguments, written=written, room=room, **options):
            if len(written) == room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
            written.append(write_text(path, *arguments, **options))

        monkeypatch.setattr(Path, "write_text", write_until_full)
        with pytest.raises(tagforge.InputError, match="No space left"):
            quick_build(tmp_path / "core", "second")
        assert file_hashes(tmp_path) == before


@pytest.mark.parametrize(("moved", "ending"), [(0, KeyboardInterrupt), (1, SystemExit), (5, SystemExit)])
def test_files_that_began_to_move_in_all_arrive(moved, ending, quick_build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    quick_build(tmp_path, "first")
    replace, calls = os.replace, itertools.count()

    def interrupted(source, target):
        if ".tagforge-" not in str(target) and next(calls) == moved:
            raise ending
        replace(source, target)

    monkeypatch.setattr(os, "replace", interrupted)
    with pytest.raises(ending):
        quick_build(tmp_path, "second")
    if ending is SystemExit:
        # As after a kill, the rest is left to the next build.
        assert load_report(tmp_path).top == "first"
        finish_moving(tmp_path)
    assert [path.name for path in (tmp_path / "rtl").iterdir()] == ["second.v"]
    report = load_report(tmp_path)
    assert report.top == "second" and not changed_files(tmp_path, report.files)


def test_builds_into_one_folder_leave_one_whole_build(quick_build, tmp_path):
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(quick_build, [tmp_path / "core"] * 3, "abc"))
    report = load_report(tmp_path / "core")
    assert not changed_files(tmp_path / "core", report.files)
    assert [path.stem for path in (tmp_path / "core/rtl").iterdir()] == [report.top]
    assert [path.name for path in tmp_path.iterdir()] == ["core"]


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_an_ended_build_leaves_the_previous_one_whole(ending, quick_build, small, tmp_path):
    folder, compiler, started = tmp_path / "out/core", tmp_path / "compiler", tmp_path / "pid"
    compiler.write_text(
        f"#!/bin/sh\necho $$ > '{started}.new'; mv '{started}.new' '{started}'; exec sleep 100\n"
    )
    compiler.chmod(0o755)
    quick_build(folder, "first")
    before = file_hashes(folder)
    command = [
        sys.executable,
        "-m",
        "tagforge",
        "build",
        small / "forest.json",
        "-o",
        folder,
        "--hls",
        "flat",
    ]
    environment = os.environ | {"TAGFORGE_GXX": str(compiler), "TMPDIR": str(tmp_path)}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as build:
        while not started.exists():
            assert build.poll() is None, build.stderr.read()
            time.sleep(0.05)
        build.send_signal(ending)
        error = build.stderr.read()
    assert file_hashes(folder) == before
    if ending == signal.SIGTERM:
        assert (build.returncode, error) == (143, "tagforge: interrupted\n")
        with pytest.raises(ProcessLookupError):
            os.kill(int(started.read_text()), 0)
    else:
        os.kill(int(started.read_text()), signal.SIGKILL)
        quick_build(folder, "second")
    assert [path.name for path in folder.parent.iterdir()] == ["core"]


def test_a_step_is_computed_once_unless_its_cache_is_damaged_or_unusable(tmp_path, monkeypatch):
    answers = iter("abcde")
    monkeypatch.setenv("TAGFORGE_CACHE", str(tmp_path))
    assert [remember("step", inputs, answers.__next__) for inputs in (1, 1, 2)] == ["a", "a", "b"]
    for path in tmp_path.rglob("*.step"):
        path.write_bytes(path.read_bytes() + b"x")
    assert remember("step", 1, answers.__next__) == "c"
    monkeypatch.setenv("TAGFORGE_CACHE", str(path))
    assert [remember("step", 1, answers.__next__) for _ in range(2)] == ["d", "e"]


def test_the_help_imports_nothing_heavy():
    code = "import sys, tagforge.cli; tagforge.cli.command_parser(); "
    code += "print({'numpy', 'numba', 'tqdm'} & set(sys.modules))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


@pytest.mark.parametrize("name", ["summary.md", "junit.xml", "report.html", "report.json", "rtl/first.v"])
def test_an_edit_to_any_generated_file_is_kept_by_a_build(name, quick_build, tmp_path):
    quick_build(tmp_path, "first")
    text = (tmp_path / name).read_text().replace("first", "mine")
    (tmp_path / name).write_text(text)
    assert name in quick_build(tmp_path, "first")["notes"][-1]
    assert [path.read_text() for path in tmp_path.rglob("*.edited")] == [text]
    assert "mine" not in (tmp_path / name).read_text()


@pytest.mark.parametrize("lists_its_views", [True, False])
def test_edits_to_a_view_are_kept_whenever_the_report_is_saved(
    lists_its_views, quick_build, tmp_path, monkeypatch
):
    with monkeypatch.context() as patch:
        if not lists_its_views:
            to_json = Report.to_json
            patch.setattr(Report, "to_json", lambda self: {**to_json(self), "views": {}})
        quick_build(tmp_path / "edited", "first"), quick_build(tmp_path / "plain", "first")
    for text in ("mine", "mine too"):
        (tmp_path / "edited/summary.md").write_text(text)
        for folder in tmp_path.iterdir():
            save_report(folder, load_report(folder))
    kept = sorted(tmp_path.glob("edited/summary.md.edited*"))
    assert [path.read_text() for path in kept] == ["mine", "mine too"] and not list(
        tmp_path.glob("plain/*.edited*")
    )
