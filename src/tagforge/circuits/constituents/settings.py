"""What a recipe says about the features that a core computes."""

from dataclasses import dataclass
from typing import Literal

from tagforge.circuits.slots import Slots
from tagforge.errors import InputError
from tagforge.system.options import option


@dataclass(frozen=True)
class ConstituentSettings:
    """Of `count` sorted slots, only the `leading` ones can be axes, or enter τ by their pT.

    Without a `precision` the features are fine, unless a build's budget needs them coarse.
    """

    count: int = option(32, ge=2, le=64)
    axes: int = option(3, ge=1, le=6)
    leading: int = option(16, ge=2, le=64)
    words: Literal["sorted", "puppi"] = "sorted"
    precision: Literal["fine", "coarse", "lean"] | None = None

    def __post_init__(self) -> None:
        if self.precision == "lean" and self.words != "puppi":
            raise InputError("`precision: lean` is for PUPPI words. Add `words: puppi`, or choose another.")

    @property
    def slots(self) -> Slots:
        return Slots(self.count, self.words == "puppi")
