"""Adds a link layout and pattern files to a build, and checks a board's capture against them."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from tagforge.backends.board.links import LinkLayout, input_widths, output_widths, plan_links
from tagforge.backends.board.project import EXPECTED_FILE, board_project, jets_in_patterns
from tagforge.backends.board.traffic import Traffic
from tagforge.checks import capture
from tagforge.checks.budget import best_figure
from tagforge.checks.golden import load_jets
from tagforge.checks.vectors import make_vectors
from tagforge.errors import CheckError, InputError
from tagforge.ir import storage
from tagforge.ir.model import Model
from tagforge.ir.ops import Words
from tagforge.reports.build_folder import save_report
from tagforge.reports.freshness import current_report
from tagforge.reports.hardware import Board, LinkLatency
from tagforge.reports.report import Document, Report
from tagforge.results import Check, State
from tagforge.system.files import file_hash, folder_lock, text_hash
from tagforge.system.options import from_keywords
from tagforge.target import BUNCH_CROSSING_NS
from tagforge.tools.emp import read_pattern


def board(folder: str | os.PathLike, **traffic: Any) -> Document:
    """Write the folder's board/ for the Verilog core, and return the report with its `board` section.

    The options are the command's, as in `jets_per_crossing=12, tmux=6`.
    """
    folder, wanted = Path(folder), from_keywords(Traffic, traffic)
    with folder_lock(folder):
        report = _current_report(folder)
        latency = best_figure(report.results, "rtl", "latency_cycles")[0]
        is_right = report.checks.get("rtl_sim") == State.PASSED and report.checks.get("proof") != State.FAILED
        if not is_right or latency is None:
            raise InputError(
                f"{folder}: has no Verilog core that passed its checks. "
                "Run `tagforge verify` on it, or build it again."
            )
        model, target = storage.load(folder / "model.json"), report.target
        layout = plan_links(model, int(latency), target, wanted)
        words = _pattern_jets(folder, model, jets_in_patterns(layout))
        verilog = "netlist" if f"netlist/{report.top}.v" in report.files else "rtl"
        files = board_project(model, target, layout, words, verilog).files
        hashes = {name: text_hash(text) for name, text in files.items()}
        for name, digest in hashes.items():
            ours = (report.files.get(name, ""), digest)
            if os.path.lexists(folder / name) and file_hash(folder / name) not in ours:
                raise InputError(f"{folder / name}: is not as tagforge wrote it. Move or remove it.")
        before = report.files.get(EXPECTED_FILE)
        stale = {
            name: report.files.pop(name)
            for name in list(report.files)
            if name.startswith("board/") and name not in files
        }
        report.files |= hashes
        report.board = _section(model, layout, target.clock_ns, len(words))
        if report.files[EXPECTED_FILE] != before:
            report.record(checks=[Check(capture.CHECK, State.NOT_RUN, "no capture has been compared")])
            report.capture_offset_frames = None
        save_report(folder, report, files)
        for name in stale:
            if file_hash(folder / name) == stale[name]:
                (folder / name).unlink()
    return report.to_json()


def verify_capture(folder: str | os.PathLike, captured: str | os.PathLike, *, check: bool = True) -> Document:
    """Compare a board's output with board/expected.txt. The report gains `capture_offset_frames`.

    With `check`, a difference raises CheckError once the report is written.
    """
    folder, captured = Path(folder), Path(captured)
    with folder_lock(folder):
        report = _current_report(folder)
        if EXPECTED_FILE not in report.files or EXPECTED_FILE in (report.edited_files or ()):
            raise InputError(
                f"{folder / EXPECTED_FILE}: is missing or edited. `tagforge board` writes it, "
                "with the input pattern for the board."
            )
        expected, seen = read_pattern(folder / EXPECTED_FILE), read_pattern(captured)
        if captured.samefile(folder / EXPECTED_FILE):
            raise InputError(f"{captured}: is the expected file itself. Give what the board captured.")
        if absent := [link for link in expected.links if link not in seen.links]:
            raise InputError(
                f"{captured}: has no link {absent[0]}; it has links {min(seen.links)} to {max(seen.links)}. "
                "Capture that link, or run `tagforge board` with the board's --first-output-link."
            )
        comparison = capture.compare_capture(expected, seen)
        report.capture_offset_frames = comparison.offset
        report.record(checks=[comparison.check])
        save_report(folder, report)
    if check and comparison.check.state is State.FAILED:
        raise CheckError(f"{captured}: {comparison.check.detail}")
    return report.to_json()


def _current_report(folder: Path) -> Report:
    report = current_report(folder)
    if "model.json" in (report.edited_files or ()):
        raise InputError(f"{folder / 'model.json'}: has changed since the build. Build again.")
    return report


def _pattern_jets(folder: Path, model: Model, count: int) -> Words:
    """Real jets alternate with the build's extreme, directed and random vectors."""
    rng, jets = np.random.default_rng(0), load_jets(folder, model)
    vectors = make_vectors(model, jets)
    words = np.resize(rng.permutation(vectors.words[vectors.counts["jets"] :]), (count, len(model.inputs)))
    if jets is not None and len(jets):
        words[::2] = np.resize(rng.permutation(jets), words[::2].shape)
    return words


def _section(model: Model, layout: LinkLayout, clock_ns: float, pattern_jets: int) -> Board:
    def latency(cycles: int) -> LinkLatency:
        ns = cycles * clock_ns
        return LinkLatency(cycles=cycles, ns=round(ns, 3), crossings=round(ns / BUNCH_CROSSING_NS, 3))

    links = len(layout.input_links), len(layout.output_links)
    return Board(
        traffic=asdict(layout.traffic),
        jet_bits=sum(input_widths(model)),
        result_bits=sum(output_widths(model)),
        cores=layout.cores,
        input_links=links[0],
        output_links=links[1],
        frames_per_jet=layout.frames_per_jet,
        packet_frames=layout.packet_frames,
        period_frames=layout.period_frames,
        jet_latency=latency(layout.jet_latency),
        crossing_latency=latency(layout.crossing_latency),
        pattern_jets=pattern_jets,
        summary=f"links in/out {links[0]}/{links[1]} at {layout.traffic.jets_per_crossing} jets per "
        f"crossing and TMUX {layout.traffic.tmux}; {layout.jet_latency * clock_ns:.1f} ns from link to link, "
        f"{layout.crossing_latency * clock_ns:.1f} ns to a crossing's last frame (Verilog twin)",
    )
