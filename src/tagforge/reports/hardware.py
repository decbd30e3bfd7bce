"""The sections of a report on the core's ports, its test vectors and its links."""

from typing import Annotated

from pydantic import Field

from tagforge.reports.record import Omitted, Record


class Port(Record):
    """`name` is the port's in the firmware, and `column` the table's. The counts are of test rows."""

    name: str
    signed: bool
    bits: Annotated[int, Field(ge=1, le=64)]
    frac: Annotated[int, Field(ge=-128, le=128)]
    column: str
    type: str
    saturated: Omitted[int] = None
    underflowed: Omitted[int] = None


class Coverage(Record):
    reached: int
    of: int


class VectorCounts(Record):
    count: int
    kinds: dict[str, int]
    coverage: dict[str, Coverage]


class LinkLatency(Record):
    cycles: int
    ns: float
    crossings: float


class Board(Record):
    traffic: dict[str, int | None]
    jet_bits: int
    result_bits: int
    cores: int
    input_links: int
    output_links: int
    frames_per_jet: int
    packet_frames: int
    period_frames: int
    jet_latency: LinkLatency
    crossing_latency: LinkLatency
    pattern_jets: int
    summary: str
