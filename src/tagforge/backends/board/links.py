"""How a crossing's jets travel on 64-bit links that carry one frame per clock cycle."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tagforge.backends.board.traffic import Traffic
from tagforge.errors import InputError
from tagforge.ir.model import Model
from tagforge.ir.ops import Words
from tagforge.target import BUNCH_CROSSING_NS, Target

LINK_BITS = 64
# A pattern file numbers its links with three digits.
MOST_LINKS = 1000


@dataclass(frozen=True)
class LinkLayout:
    """Each of `cores` has links of its own, on which a jet and its result take `frames_per_jet` frames.

    A jet's bits fill the first `filled_frames`. Only a core with an interval above 1 leaves any empty.
    """

    traffic: Traffic
    period_frames: int
    cores: int
    frames_per_jet: int
    filled_frames: int
    input_links_per_core: int
    output_links_per_core: int
    core_latency: int
    core_interval: int

    @property
    def input_links(self) -> range:
        first = self.traffic.first_input_link
        return range(first, first + self.cores * self.input_links_per_core)

    @property
    def output_links(self) -> range:
        first = self.traffic.first_output_link
        return range(first, first + self.cores * self.output_links_per_core)

    @property
    def jets_per_core(self) -> int:
        return math.ceil(self.traffic.jets_per_crossing / self.cores)

    @property
    def packet_frames(self) -> int:
        return self.jets_per_core * self.frames_per_jet

    @property
    def jet_latency(self) -> int:
        """Cycles from a jet's first frame in to its result's first frame out."""
        return self.filled_frames + self.core_latency

    @property
    def crossing_latency(self) -> int:
        """Cycles from a packet's first frame in to its last frame out."""
        return self.jet_latency + self.packet_frames - 1


def input_widths(model: Model) -> list[int]:
    return [port.type.bits for port in model.inputs]


def output_widths(model: Model) -> list[int]:
    return [model.output_type(output).bits for output in model.outputs]


def plan_links(model: Model, core_latency: int, target: Target, traffic: Traffic) -> LinkLayout:
    """The fewest cores; then those of `traffic.links` that shorten a jet, or the fewest within budget."""
    period = math.floor(traffic.tmux * BUNCH_CROSSING_NS * target.clock_mhz / 1000 + 1e-6)
    usable = period - traffic.gap_frames
    if usable < target.ii:
        raise InputError(
            f"A period of {period} frames leaves {max(usable, 0)} after a gap of {traffic.gap_frames}, and "
            f"the core needs {target.ii} per jet. Raise --tmux or lower --gap-frames."
        )
    cores = math.ceil(traffic.jets_per_crossing / (usable // target.ii))
    most_frames = usable // math.ceil(traffic.jets_per_crossing / cores)
    jet_words, result_words = (
        math.ceil(sum(widths(model)) / LINK_BITS) for widths in (input_widths, output_widths)
    )
    links = math.ceil(jet_words / most_frames)
    if traffic.links is not None:
        if traffic.links < cores * links:
            raise InputError(
                f"--links is {traffic.links}, and {traffic.jets_per_crossing} jets of {jet_words} words in "
                f"{usable} frames need {cores * links}. Raise --links or --tmux."
            )
        links = traffic.links // cores
    elif (spare_cycles := target.budget_cycles - core_latency) > 0:
        links = max(links, math.ceil(jet_words / spare_cycles))
    filled = math.ceil(jet_words / links)
    frames = max(filled, target.ii)
    layout = LinkLayout(
        traffic=traffic,
        period_frames=period,
        cores=cores,
        frames_per_jet=frames,
        filled_frames=filled,
        input_links_per_core=math.ceil(jet_words / filled),
        output_links_per_core=math.ceil(result_words / frames),
        core_latency=core_latency,
        core_interval=target.ii,
    )
    if (last := max(layout.input_links[-1], layout.output_links[-1])) >= MOST_LINKS:
        raise InputError(
            f"The links would be numbered up to {last}, and pattern files end at {MOST_LINKS - 1}. "
            "Raise --tmux, or lower --jets-per-crossing or the first link."
        )
    return layout


def pack_words(words: Words, widths: Sequence[int], links: int, frames: int) -> NDArray[np.uint64]:
    """Rows × frames × links. The first port takes the lowest bits; a frame fills its links in order."""
    bits = np.zeros((len(words), frames * links * LINK_BITS), dtype=np.uint8)
    places = np.concatenate([np.arange(width) for width in widths])
    bits[:, : len(places)] = np.repeat(words, widths, axis=1) >> places & 1
    return np.packbits(bits, axis=1, bitorder="little").view("<u8").reshape(len(words), frames, links)
