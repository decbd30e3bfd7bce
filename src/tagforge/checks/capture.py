"""A board's captured output against the expected pattern."""

from dataclasses import dataclass

import numpy as np

from tagforge.backends.board.emp import END_OF_PACKET, START_OF_PACKET, VALID, Pattern
from tagforge.results import Check

CHECK = "board_capture"


@dataclass(frozen=True)
class Comparison:
    """Expected frame f is captured frame f + `offset`. That is None where nothing lines up."""

    check: Check
    offset: int | None


def compare_capture(expected: Pattern, captured: Pattern) -> Comparison:
    """At the offset that fits best, each expected frame must be there and no other may be valid.

    Other links, and the data of frames that are not valid, are ignored.
    """
    columns = [captured.links.index(link) for link in expected.links]
    marks = VALID | (START_OF_PACKET | END_OF_PACKET if captured.has_packet_marks else 0)
    flags, data = captured.flags[:, columns] & marks, captured.data[:, columns]
    if not (flags & VALID).any():
        return Comparison(Check.of(CHECK, False, "no captured frame on the output links is valid"), None)
    offset = _best_offset(expected, flags & VALID != 0, data)
    if offset is None:
        return Comparison(
            Check.of(CHECK, False, "no offset lines the capture up with the expected frames"), None
        )

    frames = np.arange(len(expected.flags)) + offset
    seen = (frames >= 0) & (frames < len(flags))
    wanted_flags, wanted_data = np.zeros_like(flags), np.zeros_like(data)
    wanted_flags[frames[seen]], wanted_data[frames[seen]] = expected.flags[seen] & marks, expected.data[seen]
    differs = (flags != wanted_flags) | ((wanted_flags & VALID != 0) & (data != wanted_data))
    is_valid = (expected.flags & VALID).any(axis=1)
    faults = []
    if differs.any():
        frame, column = np.argwhere(differs)[0]
        faults += [
            f"{differs.any(axis=1).sum():,} of {len(flags):,} frames differ",
            f"first in captured frame {frame} (expected frame {frame - offset}), "
            f"link {expected.links[column]}",
            f"expected {wanted_flags[frame, column]:04b} {wanted_data[frame, column]:016x}",
            f"got      {flags[frame, column]:04b} {data[frame, column]:016x}",
        ]
    if missed := (is_valid & ~seen).sum():
        faults.append(
            f"the capture misses {missed:,} of {is_valid.sum():,} valid frames; start or end it in time"
        )
    at = f"at an offset of {offset} frames"
    if faults:
        return Comparison(Check.of(CHECK, False, f"{at}, " + "\n".join(faults)), offset)
    return Comparison(
        Check.of(CHECK, True, f"every bit of {is_valid.sum():,} valid frames agrees {at}"), offset
    )


def _best_offset(expected: Pattern, valid: np.ndarray, data: np.ndarray) -> int | None:
    """The most equal words, each counting less the more often it occurs: padding says nothing."""
    votes = np.zeros(len(expected.flags) + len(data))
    for column in range(len(expected.links)):
        wanted = np.flatnonzero(expected.flags[:, column] & VALID)
        for word in np.unique(expected.data[wanted, column]):
            found = np.flatnonzero(valid[:, column] & (data[:, column] == word))
            frames = wanted[expected.data[wanted, column] == word]
            for frame in frames:
                votes[found - frame + len(expected.flags)] += 1 / len(frames)
    return int(votes.argmax()) - len(expected.flags) if votes.any() else None
