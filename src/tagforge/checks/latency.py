"""The verdict on a latency budget for a design that tagforge did not build, at the design's own clock."""

from collections.abc import Sequence

from tagforge.checks.budget import cycles_allowed
from tagforge.results import Check, Result, State
from tagforge.target import BUNCH_CROSSING_NS, Target

# Nothing says that these meet their clock.
_UNTIMED = ("estimate", "simulation")


def nominal_period(printed_ns: float) -> float:
    """Reports round the period: 2.78 ns stands for 360 MHz, at which 36 cycles are exactly 100 ns."""
    nearest = BUNCH_CROSSING_NS / max(1, round(BUNCH_CROSSING_NS / printed_ns))
    rounding = 0.00501 if round(printed_ns, 2) == printed_ns else 0.001
    return nearest if abs(nearest - printed_ns) <= rounding else printed_ns


def latency_check(design: str, results: Sequence[Result], budget_ns: float, misses_timing: bool) -> Check:
    """The longest measured latency counts: a simulation need not meet the worst case of synthesis."""
    name = f"{design}_budget"
    timed = [
        (result.latency_cycles, nominal_period(result.clock_ns), result.origin)
        for result in results
        if result.origin not in _UNTIMED and result.latency_cycles is not None and result.clock_ns
    ]
    if not timed and any(result.origin == "csynth" and result.latency_cycles is None for result in results):
        return Check(name, State.FAILED, "C synthesis finds no bound on the latency")
    if not timed:
        return Check(name, State.NOT_RUN, "no report gives both a latency and a clock")
    cycles, period, origin = max(timed, key=lambda entry: entry[0] * entry[1])
    target = Target(clock_mhz=1000 / period, budget_ns=budget_ns)
    is_within = cycles <= target.budget_cycles
    verb = "within" if is_within else "exceeds"
    detail = f"latency {cycles:,} cycles ({origin}) {verb} {cycles_allowed(target)}"
    if misses_timing:
        return Check(name, State.FAILED, f"the design misses its clock; {detail}")
    return Check.of(name, is_within, detail)
