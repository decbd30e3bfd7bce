"""Assembles the board/ folder: a core's pattern files and its wrappers."""

from collections.abc import Sequence

import numpy as np

from tagforge.backends.board import emp
from tagforge.backends.board.links import LinkLayout, input_widths, output_widths, pack_words
from tagforge.backends.board.wrappers import wrapper_files
from tagforge.backends.project import Project
from tagforge.backends.top import Top
from tagforge.errors import InputError
from tagforge.ir.model import Model
from tagforge.ir.ops import Words
from tagforge.target import Target

INPUT_FILE, EXPECTED_FILE = "board/input.txt", "board/expected.txt"
# Left free at the end of a capture, for the board's own latency.
_SPARE_FRAMES = 128
_IDLE_PERIOD = 2


def packet_starts(layout: LinkLayout) -> list[int]:
    """As many packets as a capture buffer holds. One period stays idle, so that there is always a gap."""
    last_start = emp.BUFFER_FRAMES - _SPARE_FRAMES - layout.crossing_latency - 1
    if last_start < 0:
        raise InputError(
            f"A crossing takes {layout.crossing_latency} cycles, too many for a capture buffer of "
            f"{emp.BUFFER_FRAMES} frames. Raise --links or lower --jets-per-crossing."
        )
    starts = range(0, last_start + 1, layout.period_frames)
    return [start for period, start in enumerate(starts) if period != _IDLE_PERIOD]


def jets_in_patterns(layout: LinkLayout) -> int:
    return len(packet_starts(layout)) * layout.jets_per_core * layout.cores


def board_project(model: Model, target: Target, layout: LinkLayout, words: Words, verilog: str) -> Project:
    """`words` has `jets_in_patterns` rows. `verilog` is the folder of the core that a board gets."""
    wrappers = wrapper_files(Top.of(model), layout, target, verilog)
    sent = _pattern(layout, layout.input_links, words, input_widths(model))
    expected = _pattern(layout, layout.output_links, model.evaluate(words), output_widths(model))
    patterns = {INPUT_FILE: emp.pattern_text(sent), EXPECTED_FILE: emp.pattern_text(expected)}
    return Project(patterns | {f"board/firmware/{name}": text for name, text in wrappers.items()})


def _pattern(layout: LinkLayout, links: range, words: Words, widths: Sequence[int]) -> emp.Pattern:
    """Consecutive jets go to the cores in turn."""
    starts, length = packet_starts(layout), layout.packet_frames
    packed = pack_words(words, widths, len(links) // layout.cores, layout.frames_per_jet)
    by_core = packed.reshape(len(starts), layout.jets_per_core, layout.cores, layout.frames_per_jet, -1)
    packets = by_core.swapaxes(2, 3).reshape(len(starts), length, len(links))
    data = np.zeros((starts[-1] + length, len(links)), dtype=np.uint64)
    flags = np.zeros(data.shape, dtype=np.uint8)
    flags[0] = emp.START_OF_ORBIT
    for start, packet in zip(starts, packets, strict=True):
        data[start : start + length] = packet
        flags[start : start + length] |= emp.VALID
        flags[start] |= emp.START_OF_PACKET
        flags[start + length - 1] |= emp.END_OF_PACKET
    return emp.Pattern(tuple(links), flags, data)
