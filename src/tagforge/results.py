"""Figures with their origin, and checks with their state."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated

from annotated_types import Interval

DESIGNS = {"hls": "HLS core", "rtl": "Verilog twin"}
# From the least to the most trustworthy.
ORIGINS = ("estimate", "simulation", "yosys", "netlist", "csynth", "cosim", "synth", "routed")
Count = Annotated[int, Interval(ge=0, lt=1 << 62)]
Time = Annotated[float, Interval(ge=0, lt=1e30)]


class State(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    NOT_RUN = "not run"


@dataclass(frozen=True)
class Check:
    name: str
    state: State
    detail: str = ""

    @staticmethod
    def of(name: str, passed: bool, detail: str = "") -> "Check":
        return Check(name, State.PASSED if passed else State.FAILED, detail)


def required_checks(checks: Iterable[Check], names: Iterable[str]) -> list[Check]:
    """The failed check `require`, if one of the `names` has not run. A failure needs no second one."""
    known = {check.name: check for check in checks}
    faults = []
    for name in dict.fromkeys([names] if isinstance(names, str) else names):
        if name not in known:
            faults.append(f"there is no check {name}, only {', '.join(known) or 'figures'}")
        elif known[name].state is State.NOT_RUN:
            faults.append(f"{name} has not run ({known[name].detail})".removesuffix(" ()"))
    return [Check.of("require", False, "; ".join(faults))] if faults else []


@dataclass(frozen=True)
class Result:
    """What one tool says about one design. An unknown figure is None, never 0."""

    design: str
    origin: str
    latency_cycles: Count | None = None
    ii: Count | None = None
    clock_ns: Time | None = None
    latency_ns: Time | None = None
    lut: Count | None = None
    lut_sites: Count | None = None
    ff: Count | None = None
    dsp: Count | None = None
    bram18: Count | None = None
    slowest_path_ns: Time | None = None
    tool: str | None = None

    def __post_init__(self) -> None:
        if self.design not in DESIGNS or self.origin not in ORIGINS:
            raise ValueError(f"no result has design {self.design!r} and origin {self.origin!r}")
        if self.latency_ns is None and self.latency_cycles is not None and self.clock_ns is not None:
            object.__setattr__(self, "latency_ns", self.latency_cycles * self.clock_ns)
        for name in ("clock_ns", "latency_ns", "slowest_path_ns"):
            if (ns := getattr(self, name)) is not None:
                object.__setattr__(self, name, round(ns, 3))
