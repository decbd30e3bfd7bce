"""Fixed-point types with the rounding and overflow modes of `ap_fixed`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tagforge.errors import InputError

# Every word is then exact in a float64, and any sum of two fits an int64.
MAX_BITS = 53
MAX_FRAC = 128


class Rounding(StrEnum):
    TRN = "AP_TRN"
    TRN_ZERO = "AP_TRN_ZERO"
    RND = "AP_RND"
    RND_ZERO = "AP_RND_ZERO"
    RND_MIN_INF = "AP_RND_MIN_INF"
    RND_INF = "AP_RND_INF"
    RND_CONV = "AP_RND_CONV"


class Overflow(StrEnum):
    WRAP = "AP_WRAP"
    SAT = "AP_SAT"
    SAT_ZERO = "AP_SAT_ZERO"
    SAT_SYM = "AP_SAT_SYM"


class Range(NamedTuple):
    """The integers from `low` to `high`, both included."""

    low: int
    high: int

    @staticmethod
    def of_word(signed: bool, bits: int) -> "Range":
        return Range(-(1 << bits - 1), (1 << bits - 1) - 1) if signed else Range(0, (1 << bits) - 1)

    @property
    def signed(self) -> bool:
        return self.low < 0

    @property
    def bits(self) -> int:
        """The shortest word that holds the range, in two's complement if it is signed."""
        if self.signed:
            return 1 + max((~self.low).bit_length(), max(self.high, 0).bit_length())
        return max(1, self.high.bit_length())

    def covers(self, other: "Range") -> bool:
        return self.low <= other.low and other.high <= self.high


def rounds_up(rounding: Rounding, floor: Any, remainder: Any, half: Any) -> Any:
    """Whether a value `remainder` above `floor` goes to the next step. Takes scalars or arrays."""
    if rounding is Rounding.TRN:
        return False
    if rounding is Rounding.TRN_ZERO:
        return (floor < 0) & (remainder > 0)
    tie_goes_up = {
        Rounding.RND: True,
        Rounding.RND_MIN_INF: False,
        Rounding.RND_ZERO: floor < 0,
        Rounding.RND_INF: floor >= 0,
        Rounding.RND_CONV: floor % 2 == 1,
    }[rounding]
    return (remainder > half) | ((remainder == half) & tie_goes_up)


def rounded(values: NDArray, rounding: Rounding) -> NDArray:
    if rounding is Rounding.RND_CONV:
        return np.round(values)
    floor = np.floor(values)
    return floor + rounds_up(rounding, floor, values - floor, 0.5)


def drop_bits(words: Any, count: int, rounding: Rounding) -> Any:
    if count == 0:
        return words
    floor = words >> count
    return floor + rounds_up(rounding, floor, words - (floor << count), 1 << count - 1)


def word_range(signed: bool, bits: int, overflow: Overflow) -> Range:
    """The words that an overflow mode can produce."""
    low, high = Range.of_word(signed, bits)
    return Range(-high if signed and overflow is Overflow.SAT_SYM and bits > 1 else low, high)


def fit_word(words: Any, signed: bool, bits: int, overflow: Overflow) -> Any:
    low, high = word_range(signed, bits, overflow)
    if overflow is Overflow.WRAP:
        wrapped = words % (1 << bits)
        return wrapped - (wrapped > high) * (1 << bits)
    if overflow is Overflow.SAT_ZERO:
        return np.where((words < low) | (words > high), 0, words)
    return np.clip(words, low, high)


_SPELLING = re.compile(r"ap_(u?)(fixed|int)<(\d{1,4})(?:,(-?\d{1,4}))?(?:,(\w+))?(?:,(\w+))?(?:,0)?>", re.I)


@dataclass(frozen=True)
class FixedType:
    """A word of `bits` bits whose value is the integer times 2**-frac."""

    signed: bool
    bits: int
    frac: int
    rounding: Rounding = Rounding.TRN
    overflow: Overflow = Overflow.SAT

    def __post_init__(self) -> None:
        if not 1 <= self.bits <= MAX_BITS or abs(self.frac) > MAX_FRAC:
            raise InputError(
                f"{self} is out of range. Use 1 to {MAX_BITS} bits, "
                f"with the binary point at most {MAX_FRAC} places from the last."
            )

    @staticmethod
    def parse(spelling: str, overflow: Overflow = Overflow.SAT) -> "FixedType":
        """Read `ap_ufixed<16,2>` or `ap_int<8>`. `overflow` applies where the spelling names none."""
        match = _SPELLING.fullmatch(re.sub(r"\s", "", spelling))
        try:
            if match is None or (match[2].lower() == "fixed") != (match[4] is not None):
                raise ValueError
            rounding = Rounding((match[5] or Rounding.TRN).upper())
            overflow = Overflow((match[6] or overflow).upper())
        except ValueError:
            raise InputError(
                f"{spelling!r} is not a fixed-point type. "
                "Write one such as ap_ufixed<16,2>, ap_fixed<12,4,AP_RND,AP_SAT> or ap_int<8>."
            ) from None
        bits = int(match[3])
        return FixedType(not match[1], bits, bits - int(match[4] or bits), rounding, overflow)

    def __str__(self) -> str:
        kind = "ap_fixed" if self.signed else "ap_ufixed"
        return f"{kind}<{self.bits},{self.bits - self.frac},{self.rounding},{self.overflow}>"

    @property
    def range(self) -> Range:
        """Every word that the wires of this type can carry."""
        return Range.of_word(self.signed, self.bits)

    @property
    def step(self) -> float:
        return 2.0**-self.frac

    def to_words(self, values: ArrayLike) -> NDArray[np.int64]:
        scaled = np.ldexp(np.asarray(values, dtype=np.float64), self.frac)
        scaled = np.clip(scaled, -(2.0**200), 2.0**200)
        words = rounded(scaled, self.rounding)
        return np.asarray(fit_word(words, self.signed, self.bits, self.overflow)).astype(np.int64)

    def to_values(self, words: ArrayLike) -> NDArray[np.float64]:
        return np.ldexp(np.asarray(words, dtype=np.float64), -self.frac)


def parse_port_types(
    flag: str, options: Sequence[str], ports: Sequence[str]
) -> tuple[dict[str, FixedType], FixedType | None]:
    """Read options of the form `[NAME=]TYPE` into the types by name, and the one for all other ports."""
    types: dict[str | None, FixedType] = {}
    for option in [options] if isinstance(options, str) else options:
        name, equals, spelling = option.rpartition("=")
        key = (name if name in ports else name.strip()) if equals else None
        if key is not None and key not in ports:
            if "=" in key:
                raise InputError(f"{flag} {option}: give the option once for each port.")
            raise InputError(
                f"{flag} {option}: the model has no port {key!r}. Name one of {', '.join(ports)}."
            )
        parsed = FixedType.parse(spelling)
        if types.setdefault(key, parsed) != parsed:
            raise InputError(f"{flag} gives two types for {key or 'all ports'}. Keep one.")
    return {name: chosen for name, chosen in types.items() if name is not None}, types.get(None)


def common_type(grids: Sequence[tuple[Range, int]]) -> tuple[bool, int, int]:
    """(signed, bits, frac) of the narrowest type that holds every (range of words, frac) exactly."""
    frac = max(own for _, own in grids)
    ends = [end << frac - own for bounds, own in grids for end in bounds]
    bounds = Range(min(ends), max(ends))
    return bounds.signed, bounds.bits, frac
