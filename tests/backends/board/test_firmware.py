"""The hand-written wrappers, simulated with Verilator around freshly built cores."""

import json
import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from shared_data import ROOT

import tagforge
from tagforge.backends.board.emp import START_OF_PACKET, VALID, pattern_text
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.tools.emp import read_pattern

FIRMWARE = ROOT / "firmware"
pytestmark = pytest.mark.skipif(
    not (shutil.which("verilator") and shutil.which("make")), reason="needs verilator and make"
)


def make(folder, work, *targets):
    command = ["make", "-s", "-f", FIRMWARE / "Makefile", f"BUILD={folder}", f"WORK={work}", *targets]
    return subprocess.run(command, capture_output=True, text=True)


def passes(finished, times=1):
    assert finished.returncode == 0, finished.stdout + finished.stderr
    return finished.stdout.count("PASSED") == times


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    """Shared, so that Verilator's own library is compiled once."""
    return tmp_path_factory.mktemp("verilator")


@pytest.fixture(scope="module")
def wide_build(tmp_path_factory):
    """A small core whose every input bit shows in a result of three link words."""
    builder = Builder([Port(f"x{k}", FixedType(k % 2 == 1, 31 + k, 3)) for k in range(6)])
    sums = [builder.subtract(builder.inputs[k], builder.inputs[k + 1]) for k in range(5)]
    folder = tmp_path_factory.mktemp("wide") / "build"
    tagforge.build(builder.finish("wide", scores(sums, 3)), output=folder, hls="flat")
    return folder


def test_a_tagger_passes_on_links_and_under_back_pressure(forest_copy, work):
    plan = tagforge.board(forest_copy, jets_per_crossing=12, tmux=6, first_output_link=40)["board"]
    assert passes(make(forest_copy, work), times=2)
    report = tagforge.verify_capture(forest_copy, work / "captured.txt")
    assert report["capture_offset_frames"] == plan["jet_latency"]["cycles"]
    valid = np.flatnonzero(read_pattern(work / "captured.txt").flags[:, 0] & VALID)
    assert valid[plan["packet_frames"] - 1] == plan["crossing_latency"]["cycles"]


def test_several_cores_take_a_jet_every_cycle(wide_build, work):
    assert tagforge.board(wide_build, jets_per_crossing=18)["board"]["cores"] == 2
    assert passes(make(wide_build, work, "lint", "links"))


def test_long_results_short_packets_and_faults(wide_build, work, tmp_path):
    assert tagforge.board(wide_build, jets_per_crossing=4, tmux=1)["board"]["frames_per_jet"] == 2
    assert passes(make(wide_build, work, "lint", "links"))
    sent, expected = (read_pattern(wide_build / "board" / name) for name in ("input.txt", "expected.txt"))

    def play(sent, expected):
        (tmp_path / "input").write_text(pattern_text(sent))
        (tmp_path / "expected").write_text(pattern_text(expected))
        files = [f"+{name}={tmp_path / name}" for name in ("input", "expected", "captured")]
        return subprocess.run([work / "Vwide_links_tb", *files], capture_output=True, text=True)

    def spliced(pattern, frames, flags):
        return replace(
            pattern,
            flags=np.insert(pattern.flags, frames, flags, 0),
            data=np.insert(pattern.data, frames, 0, 0),
        )

    # Idle frames between the jets of a packet, and half a jet just before a packet and before a gap.
    for frames, flags in (([2, 4, 4, 4], 0), ([9], VALID | START_OF_PACKET), ([8], VALID)):
        assert passes(play(spliced(sent, frames, flags), spliced(expected, frames, flags)))
    sent.data[5, 1] ^= np.uint64(1)
    failed = play(sent, expected)
    assert failed.returncode != 0 and "FAILED" in failed.stdout


def test_the_stream_testbench_catches_a_queue_that_overflows(wide_build, work, tmp_path):
    tagforge.board(wide_build)
    broken = shutil.copytree(wide_build, tmp_path / "broken")
    source = broken / "board/firmware/rtl/wide_axis.v"
    source.write_text(source.read_text().replace("&& !is_full", ""))
    failed = make(broken, work, "axis")
    assert failed.returncode != 0 and "a result is wrong" in failed.stdout


def test_a_hundred_ports_and_an_interval_of_three(work, tmp_path):
    builder = Builder([Port(f"x{k}", FixedType(k % 2 == 1, 5 + k % 4, 0)) for k in range(100)])
    folder = tmp_path / "build"
    tagforge.build(builder.finish("many", scores(builder.inputs[::-3], 0)), output=folder, hls="flat")
    # A core that takes a jet every cycle also takes one in three. The testbenches watch the spacing.
    report = json.loads((folder / "report.json").read_text())
    report["target"]["ii"] = 3
    (folder / "report.json").write_text(json.dumps(report))
    plan = tagforge.board(folder, jets_per_crossing=6, links=12)["board"]
    assert (plan["cores"], plan["input_links"], plan["frames_per_jet"]) == (2, 12, 3)
    assert passes(make(folder, work), times=2)
    offset = tagforge.verify_capture(folder, work / "captured.txt")["capture_offset_frames"]
    assert offset == 2 + report["results"][0]["latency_cycles"]
