import json
from dataclasses import replace

import numpy as np
import pytest
from shared_data import SHARED_DATA, needs_shared_data

import tagforge
from tagforge.backends.board.emp import VALID, Pattern, pattern_text
from tagforge.backends.board.links import pack_words, plan_links
from tagforge.backends.board.traffic import Traffic
from tagforge.checks.capture import compare_capture
from tagforge.cli import main
from tagforge.errors import InputError
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.system.files import file_hash
from tagforge.system.options import from_keywords
from tagforge.target import Target
from tagforge.tools.emp import read_pattern

EXAMPLES = SHARED_DATA / "reports" / "cmssw-emp"
CORE_OF_300_BITS = Builder([Port(f"x{k}", FixedType(False, 20, 0)) for k in range(15)]).finish(
    "core", scores([0], 0)
)


def pattern(links=(4, 5)):
    flags = np.tile(np.uint8([5, 1, 1, 3, 0]), (2, 6)).T
    return Pattern(links, flags, np.random.default_rng(0).integers(1, 9, flags.shape).astype(np.uint64))


def captured(expected, offset, frames=200):
    """With noise in the frames that are not valid, and another link beside."""
    shape = (frames + 50, len(expected.links) + 1)
    flags, data = (
        np.zeros(shape, np.uint8),
        np.random.default_rng(1).integers(9, size=shape).astype(np.uint64),
    )
    rows = slice(50 + offset, 50 + offset + len(expected.flags))
    flags[rows, 1:], flags[:, 0] = expected.flags, VALID
    data[rows, 1:] = np.where(expected.flags & VALID, expected.data, data[rows, 1:])
    return Pattern((999, *expected.links), flags[50:], data[50:])


@pytest.mark.parametrize(
    ("traffic", "cores", "inputs", "frames"),
    [
        (Traffic(), 1, 1, 5),
        (Traffic(9), 1, 5, 1),
        (Traffic(10), 2, 10, 1),
        (from_keywords(Traffic, {"jets_per_crossing": 12, "tmux": np.int64(6)}), 1, 2, 3),
        (Traffic(10, 6), 1, 1, 5),
        (Traffic(10, 6, gap_frames=6), 1, 2, 3),
        (Traffic(12, 6, links=4), 1, 3, 2),
        (Traffic(12, 6, links=50), 1, 5, 1),
    ],
)
def test_links_needed(traffic, cores, inputs, frames):
    layout = plan_links(CORE_OF_300_BITS, 9, Target(), traffic)
    assert (layout.cores, len(layout.input_links), layout.frames_per_jet) == (cores, inputs, frames)
    assert layout.packet_frames + traffic.gap_frames <= layout.period_frames == 9 * traffic.tmux


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tmux": 0}, "--tmux is 0"),
        ({"gap_frames": 9}, "leaves 0"),
        ({"jets_per_crossing": 9, "links": 4}, "need 5"),
        ({"jets_per_crossing": 9000}, "end at 999"),
    ],
)
def test_impossible_traffic_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        plan_links(CORE_OF_300_BITS, 9, Target(), from_keywords(Traffic, options))


@pytest.mark.parametrize(
    ("traffic", "cores", "inputs", "frames", "latency"),
    [(Traffic(), 1, 1, 5, 14), (Traffic(3), 2, 4, 4, 12), (Traffic(2, links=5), 1, 5, 4, 10)],
)
def test_jets_keep_the_cores_interval(traffic, cores, inputs, frames, latency):
    layout = plan_links(CORE_OF_300_BITS, 9, Target(ii=4), traffic)
    assert (layout.cores, len(layout.input_links)) == (cores, inputs)
    assert (layout.frames_per_jet, layout.jet_latency) == (frames, latency)
    with pytest.raises(InputError, match="needs 10 per jet"):
        plan_links(CORE_OF_300_BITS, 9, Target(ii=10), traffic)


@pytest.mark.parametrize(
    ("core", "links", "latency"), [(31, 1, 36), (32, 2, 35), (34, 3, 36), (35, 5, 36), (36, 1, 41)]
)
def test_more_links_keep_a_core_within_its_36_cycles_where_they_can(core, links, latency):
    layout = plan_links(CORE_OF_300_BITS, core, Target(), Traffic())
    assert (len(layout.input_links), layout.jet_latency) == (links, latency)
    assert len(plan_links(CORE_OF_300_BITS, core, Target(), Traffic(links=1)).input_links) == 1


def test_the_first_port_takes_the_lowest_bits_of_the_first_link():
    packed = pack_words(np.array([[0xAB, -2, 0x123, -1]]), [8, 52, 12, 53], links=2, frames=2)
    assert packed.tolist() == [[[0x3FFFFFFFFFFFFEAB, 0x1FFFFFFFFFFFFF12], [0, 0]]]


@needs_shared_data
def test_cmssws_files_are_read_and_written_back():
    current, older = (read_pattern(EXAMPLES / f"example_vertex_{name}.txt") for name in ("empV2", "emp"))
    assert current.flags.shape == (172, 1) and current.data.sum() == 14
    assert np.flatnonzero(current.flags & 4).tolist() == [10, 64, 118]
    assert (older.data == current.data).all() and (older.flags == current.flags & VALID).all()
    ours, theirs = pattern_text(current, "CMSSW"), (EXAMPLES / "example_vertex_empV2.txt").read_text()
    assert ours.split() == theirs.split() and ours.splitlines()[4:] == theirs.splitlines()[4:]
    assert compare_capture(current, older).check.state == "passed"


def test_a_capture_as_an_editor_saves_it(tmp_path):
    text = "Run 7\n# note\n" + pattern_text(pattern()).upper().replace("  ", "\t").replace("\n", "\r\n\r\n")
    (tmp_path / "capture").write_text(text.replace("0011 ", "00011 ", 1), encoding="utf-8-sig")
    read = read_pattern(tmp_path / "capture")
    assert (read.data == pattern().data).all()
    assert np.argwhere(read.flags != pattern().flags).tolist() == [[3, 0]], "only the frame with a low strobe"


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-5], "line 34 should give flags"),
        (lambda text: text.replace("Frame 0003", "Frame 0004"), "line 8 should start with 'Frame 0003'"),
        (lambda text: text.replace("005   ", "004   ", 1), "twice"),
        (lambda text: text[: text.index("Frame")], "no frames"),
        (lambda text: "", "not an EMP pattern file"),
    ],
)
def test_a_damaged_capture_is_refused(damage, cause, tmp_path):
    (tmp_path / "capture").write_text(damage(pattern_text(pattern())))
    with pytest.raises(InputError, match=cause):
        read_pattern(tmp_path / "capture")


def test_mangled_captures_get_a_verdict_or_one_error(tmp_path):
    rng, good = np.random.default_rng(0), pattern_text(captured(pattern(), 3, 40)).encode()
    pieces = [
        b"",
        b" ",
        b"\n",
        b"\r",
        b"\0",
        b"\xff",
        b"1v",
        b"0s",
        b"f" * 17,
        b"Link 4",
        "٣".encode(),
        b"9" * 5000,
    ]
    outcomes = set()
    for _ in range(400):
        at = rng.integers(len(good))
        (tmp_path / "capture").write_bytes(
            good[:at] + pieces[rng.integers(12)] + good[at + rng.integers(3) :]
        )
        try:
            seen = read_pattern(tmp_path / "capture")
        except InputError:
            outcomes.add("refused")
            continue
        if {4, 5} <= set(seen.links):
            outcomes.add(compare_capture(pattern(), seen).check.state)
    assert {"refused", "passed"} <= outcomes


@pytest.mark.parametrize("offset", [0, 1, 5, 37, 170])
def test_the_offset_is_found(offset):
    comparison = compare_capture(pattern(), captured(pattern(), offset))
    assert (comparison.check.state, comparison.offset) == ("passed", offset)


def test_every_kind_of_difference_fails():
    def fault(seen):
        comparison = compare_capture(pattern(), seen)
        assert comparison.check.state == "failed"
        return comparison.check.detail

    good = captured(pattern(), 20)
    for field, frame, bit in (("data", 26, 1 << 63), ("flags", 26, 1), ("flags", 28, 2), ("flags", 150, 1)):
        changed = getattr(good, field).copy()
        changed[frame, 2] ^= bit
        assert f"captured frame {frame} (expected frame {frame - 20}), link 5" in fault(
            replace(good, **{field: changed})
        )
    assert "misses 4 of 24" in fault(replace(good, flags=good.flags[:45], data=good.data[:45]))
    assert "misses 2 of 24" in fault(captured(pattern(), -2))
    assert "no captured frame" in fault(replace(good, flags=good.flags * 0))
    assert "no offset" in fault(replace(good, data=good.data + 100))


def test_from_build_to_capture_on_the_command_line(forest_copy, small, tmp_path, capsys):
    capture = tmp_path / "capture.txt"
    verify = ["verify", str(forest_copy), "--captured", str(capture)]
    assert main(verify) == 2 and "`tagforge board` writes it" in capsys.readouterr().err
    assert main(["board", str(forest_copy), "--jets-per-crossing", "12", "--tmux", "6"]) == 0
    assert "Link to link" in capsys.readouterr().out
    seen = captured(read_pattern(forest_copy / "board/expected.txt"), 77, 1024)
    capture.write_text(pattern_text(seen))
    assert main(verify) == 0 and "offset of 77 frames" in capsys.readouterr().out
    seen.data[77, 1] ^= np.uint64(1)
    capture.write_text(pattern_text(seen))
    assert main(verify) == 1 and "captured frame 77" in capsys.readouterr().err
    assert "board_capture" in (forest_copy / "junit.xml").read_text()

    assert tagforge.board(forest_copy, first_output_link=8)["checks"]["board_capture"] == "not run"
    assert main(verify) == 2 and "has no link 8" in capsys.readouterr().err
    (forest_copy / "board/firmware/rtl/forest_core.v").write_text("// mine")
    with pytest.raises(InputError, match="not as tagforge wrote it"):
        tagforge.board(forest_copy)
    tagforge.build(small / "forest.json", small / "jets.parquet", forest_copy, as_is=True, clock_mhz=240)
    assert [path.name for path in (forest_copy / "board").rglob("*.*")] == ["forest_core.v.edited"]


def test_wrappers_that_an_earlier_run_wrote_under_other_names_are_removed(forest_copy):
    old, report = forest_copy / "board/tagforge_core.v", json.loads((forest_copy / "report.json").read_text())
    old.parent.mkdir()
    old.write_text("// old")
    report["files"]["board/tagforge_core.v"] = file_hash(old)
    (forest_copy / "report.json").write_text(json.dumps(report))
    assert "board/tagforge_core.v" not in tagforge.board(forest_copy)["files"] and not old.exists()


def test_a_netlist_that_failed_its_proof_goes_onto_no_board(forest_copy):
    report = json.loads((forest_copy / "report.json").read_text())
    report["checks"]["proof"] = "failed"
    (forest_copy / "report.json").write_text(json.dumps(report))
    with pytest.raises(InputError, match="passed its checks"):
        tagforge.board(forest_copy)
