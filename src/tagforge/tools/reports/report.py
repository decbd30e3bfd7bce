"""What a vendor's report says."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from tagforge.results import Check, Result, State


@dataclass(frozen=True)
class Span:
    """The least and the greatest number of cycles. `unknown` is the report's own word for a missing end."""

    least: int | None
    most: int | None
    unknown: str = "?"

    @property
    def text(self) -> str:
        least, most = (self.unknown if end is None else str(end) for end in (self.least, self.most))
        return least if least == most else f"{least} to {most}"


@dataclass(frozen=True)
class VendorReport:
    """A figure that the file does not give is None."""

    path: Path
    kind: str
    origin: str | None = None
    design_state: str | None = None
    tool: str | None = None
    top: str | None = None
    part: str | None = None
    clock_ns: float | None = None
    slowest_path_ns: float | None = None
    latency: Span | None = None
    interval: Span | None = None
    lut: int | None = None
    ff: int | None = None
    dsp: int | None = None
    bram18: int | None = None
    uram: int | None = None
    wns_ns: float | None = None
    tns_ns: float | None = None
    whs_ns: float | None = None
    wpws_ns: float | None = None
    failing_endpoints: int | None = None
    endpoints: int | None = None
    checks: tuple[Check, ...] = ()

    def result(self, design: str = "hls") -> Result:
        """Latency and interval are the worst case."""
        if self.origin is None:
            raise ValueError(f"{self.path} is a log, which has no figures")
        return Result(
            design,
            self.origin,
            latency_cycles=self.latency.most if self.latency else None,
            ii=self.interval.most if self.interval else None,
            clock_ns=self.clock_ns,
            lut=self.lut,
            ff=self.ff,
            dsp=self.dsp,
            bram18=self.bram18,
            slowest_path_ns=self.slowest_path_ns,
            tool=self.tool,
        )


def merge(*several: VendorReport) -> VendorReport:
    """The first known value of each figure, and all checks."""
    merged: dict[str, Any] = {}
    for field in fields(VendorReport):
        values = (getattr(report, field.name) for report in several)
        merged[field.name] = next((value for value in values if value is not None), None)
    merged["checks"] = tuple(check for report in several for check in report.checks)
    return VendorReport(**merged)


def period_check(period: float | None, clock: float | None, how: str) -> Check:
    if period is None or clock is None:
        return Check("timing", State.NOT_RUN, f"the report has no {how} clock period")
    return Check.of("timing", period <= clock, f"{how} period {period:g} ns for a clock of {clock:g} ns")
