"""What a board asks of a tagger: the options of `tagforge board`."""

from dataclasses import dataclass
from typing import Any

from tagforge.system.options import option


def _count(default: int | None, least: int, help: str) -> Any:
    return option(default, help, "N", ge=least, le=10_000)


@dataclass(frozen=True)
class Traffic:
    jets_per_crossing: int = _count(1, 1, "jets to tag in each bunch crossing")
    tmux: int = _count(1, 1, "the time-multiplexing period: the board sees one crossing in every N")
    gap_frames: int = _count(0, 0, "idle frames that the links need between packets")
    links: int | None = _count(None, 1, "input links to spend (default: the fewest that keep the budget)")
    first_input_link: int = _count(0, 0, "the board's number for the first input link")
    first_output_link: int = _count(0, 0, "the board's number for the first output link")
