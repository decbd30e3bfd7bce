"""The verdict on one design against the latency, clock and size budget."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from tagforge.results import ORIGINS, Check, Result, State
from tagforge.target import Target


def best_figure(results: Iterable[Result], design: str, figure: str) -> tuple[Any, str | None]:
    """A figure of one design from its most trustworthy origin, and that origin."""
    known = [result for result in results if result.design == design and getattr(result, figure) is not None]
    if not known:
        return None, None
    best = max(known, key=lambda result: ORIGINS.index(result.origin))
    return getattr(best, figure), best.origin


def cycles_allowed(target: Target) -> str:
    return f"{target.budget_cycles:,}, which is {target.budget_ns:g} ns at {target.clock_mhz:.4g} MHz"


def budget_check(design: str, results: Iterable[Result], target: Target) -> Check:
    """Estimates give no verdict: the check has not run until a tool has measured what the budget limits."""
    measured = [result for result in results if result.origin != "estimate"]
    limits = {
        "latency_cycles": (target.budget_cycles, "latency {} cycles"),
        "ii": (target.ii, "interval {}"),
        "slowest_path_ns": (round(target.clock_ns, 3), "slowest path {} ns"),
        "lut": (target.max_luts or (target.capacity.lut if target.capacity else None), "{} LUTs"),
    }
    required = {"latency_cycles", "lut"} if target.max_luts else {"latency_cycles"}
    within, beyond = [], []
    for figure, (limit, wording) in limits.items():
        value, origin = best_figure(measured, design, figure)
        if value is None or limit is None:
            continue
        required.discard(figure)
        value = round(value, 3)
        stated = f"{wording.format(f'{value:,}')} ({origin})"
        allowed = cycles_allowed(target) if figure == "latency_cycles" else f"{limit:,}"
        if value > limit:
            beyond.append(f"{stated} exceeds {allowed}")
        else:
            within.append(f"{stated} within {allowed}")
    name = f"{design}_budget"
    if beyond:
        return Check(name, State.FAILED, "; ".join(beyond))
    if required:
        return Check(name, State.NOT_RUN, "not measured yet: run tagforge synth")
    return Check(name, State.PASSED, "; ".join(within))


def nearest_budget(
    cycles: int | None, luts: int | None, path_ns: float | None, target: Target
) -> dict[str, float]:
    """The options that must change for a core of these figures to fit."""
    nearest: dict[str, float] = {}
    if path_ns and round(path_ns, 3) > round(target.clock_ns, 3):
        nearest["clock_mhz"] = math.floor(1000 / path_ns)
    clock_ns = 1000 / nearest.get("clock_mhz", target.clock_mhz)
    if cycles and cycles * clock_ns > target.budget_ns + 1e-6:
        nearest["budget_ns"] = math.ceil(cycles * clock_ns * 10 - 1e-6) / 10
    if luts and target.max_luts and luts > target.max_luts:
        nearest["max_luts"] = luts
    return nearest


def budget_flags(budget: Mapping[str, float]) -> str:
    return " ".join(f"--{name.replace('_', '-')} {value}" for name, value in budget.items())
