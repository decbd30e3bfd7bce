"""The verdicts on the designs against the latency, clock and size budget."""

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

from tagforge.errors import flag_of
from tagforge.results import DESIGNS, ORIGINS, Check, Result, State
from tagforge.target import BUNCH_CROSSING_NS, Target

# The Verilog's cycles count only if its paths fit the period. An HLS tool schedules for the period.
_LATENCY = {"rtl": ("latency_cycles", "slowest_path_ns"), "hls": ("latency_cycles",)}
# Nothing says that the figures of these origins meet their clock.
_UNTIMED = ("estimate", "simulation")
_WORDING = {
    "latency_cycles": "latency {} cycles",
    "ii": "interval {}",
    "slowest_path_ns": "slowest path {} ns",
    "lut": "{} LUTs",
}


def best_figure(results: Iterable[Result], design: str, figure: str) -> tuple[Any, str | None]:
    """A figure of one design from its most trustworthy origin, and that origin."""
    known = [result for result in results if result.design == design and getattr(result, figure) is not None]
    if not known:
        return None, None
    best = max(known, key=lambda result: ORIGINS.index(result.origin))
    return getattr(best, figure), best.origin


def _cycles_allowed(target: Target) -> str:
    return f"{target.budget_cycles:,}, which is {target.budget_ns:g} ns at {target.clock_mhz:.4g} MHz"


def budget_checks(results: Sequence[Result], target: Target, given: Collection[str]) -> list[Check]:
    """A default budget may stay unjudged. One that is among the options `given` fails then."""
    checks = {design: budget_check(design, results, target) for design in reversed(DESIGNS)}
    timed, sized = (
        any(_is_measured(results, design, figures[design]) for design in DESIGNS)
        for figures in (_LATENCY, dict.fromkeys(DESIGNS, ("lut",)))
    )
    unjudged = {
        "--budget-ns": "budget_ns" in given and not timed,
        "--latency-cycles": target.latency_cycles and not timed,
        "--max-luts": target.max_luts and not sized,
    }
    flags = " and ".join(flag for flag, is_unjudged in unjudged.items() if is_unjudged)
    first = results[0].design if results else "hls"
    if flags and checks[first].state is State.NOT_RUN:
        checks[first] = unmeasured(checks[first], flags)
    return list(checks.values())


def unmeasured(check: Check, flags: str) -> Check:
    return Check.of(check.name, False, f"no design has been measured against {flags} ({check.detail})")


def budget_check(design: str, results: Sequence[Result], target: Target) -> Check:
    """Estimates give no verdict: the check has not run until all that the budget limits is measured."""
    measured = [result for result in results if result.origin != "estimate"]
    within: list[str] = []
    beyond: list[str] = []
    for figure, wording in _WORDING.items():
        value, origin = best_figure(measured, design, figure)
        limit, allowed = _limit(figure, origin, target)
        if value is None or limit is None:
            continue
        stated = f"{wording.format(f'{value:,}')} ({origin})"
        if figure == "latency_cycles" and target.latency_cycles not in (None, value):
            beyond.append(f"{stated} is not the {target.latency_cycles:,} of --latency-cycles")
        elif value > limit:
            beyond.append(f"{stated} exceeds {allowed}")
        else:
            within.append(f"{stated} within {allowed}")
    name = f"{design}_budget"
    if beyond:
        return Check(name, State.FAILED, "; ".join(beyond))
    if _is_measured(results, design, (*_LATENCY[design], *["lut"] * bool(target.max_luts))):
        return Check(name, State.PASSED, "; ".join(within))
    if design == "rtl" and _is_measured(results, design, ["latency_cycles"]):
        return Check(
            name, State.NOT_RUN, f"no timing on {target.part} yet: run tagforge synth --through route"
        )
    return Check(name, State.NOT_RUN, "not measured yet: run tagforge synth")


def _is_measured(results: Sequence[Result], design: str, figures: Iterable[str]) -> bool:
    return all(best_figure(results, design, figure)[1] not in (None, "estimate") for figure in figures)


def _limit(figure: str, origin: str | None, target: Target) -> tuple[float | None, str]:
    """The highest value allowed, and that in words."""
    if figure == "latency_cycles":
        return target.budget_cycles, _cycles_allowed(target)
    if figure == "slowest_path_ns" and origin == "netlist" and target.timing_margin:
        # The margin covers the error of tagforge's own delays, so a vendor's path needs none.
        limit = round(target.usable_ns, 3)
        return limit, f"{limit}, the period less a margin of {target.timing_margin:.0%}"
    capacity = target.capacity.lut if target.capacity else None
    most = {"ii": target.ii, "slowest_path_ns": round(target.clock_ns, 3), "lut": target.max_luts or capacity}
    return most[figure], f"{most[figure] or 0:,}"


def nearest_budget(
    cycles: int | None, luts: int | None, path_ns: float | None, target: Target
) -> dict[str, float]:
    """The options that must change for a core of these figures to fit."""
    nearest: dict[str, float] = {}
    if path_ns and round(path_ns, 3) > round(target.usable_ns, 3):
        nearest["clock_mhz"] = math.floor(1000 * (1 - target.timing_margin) / path_ns)
    clock_ns = 1000 / nearest.get("clock_mhz", target.clock_mhz)
    if cycles and cycles * clock_ns > target.budget_ns + 1e-6:
        nearest["budget_ns"] = math.ceil(cycles * clock_ns * 10 - 1e-6) / 10
    if cycles and target.latency_cycles and cycles > target.latency_cycles:
        nearest["latency_cycles"] = cycles
    if luts and target.max_luts and luts > target.max_luts:
        nearest["max_luts"] = luts
    return nearest


def budget_flags(budget: Mapping[str, float]) -> str:
    return " ".join(f"{flag_of(name)} {value}" for name, value in budget.items())


def nominal_period(printed_ns: float) -> float:
    """Reports round the period: 2.78 ns stands for 360 MHz, at which 36 cycles are exactly 100 ns."""
    nearest = BUNCH_CROSSING_NS / max(1, round(BUNCH_CROSSING_NS / printed_ns))
    rounding = 0.00501 if round(printed_ns, 2) == printed_ns else 0.001
    return nearest if abs(nearest - printed_ns) <= rounding else printed_ns


def latency_check(design: str, results: Sequence[Result], budget_ns: float, misses_timing: bool) -> Check:
    """For a design that tagforge did not build, at the design's own clock.

    The longest measured latency counts: a simulation need not meet the worst case of synthesis.
    """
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
    detail = f"latency {cycles:,} cycles ({origin}) {verb} {_cycles_allowed(target)}"
    if misses_timing:
        return Check(name, State.FAILED, f"the design misses its clock; {detail}")
    return Check.of(name, is_within, detail)
