"""Whether designs can take a baseline's place: the same interface and latency, and no larger or weaker."""

from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import Any

from tagforge.flow.report.options import ReportOptions
from tagforge.flow.report.subjects import Subject
from tagforge.reports.freshness import first_few
from tagforge.results import Check, State

_RESOURCES = {"lut": "LUTs", "ff": "flip-flops", "dsp": "DSPs", "bram18": "BRAM18", "uram": "URAM"}
_TIMING = {"latency_cycles": "latency in cycles", "latency_ns": "latency in ns", "ii": "interval"}
_ROUNDING = 1e-9
Entry = dict[str, Any]


def baseline_check(subject: Subject, baseline: Sequence[Subject], options: ReportOptions) -> Check:
    old = _counterpart(subject, baseline)
    if old is None:
        return Check("baseline", State.FAILED, "no single design of the baseline has this path or top")
    regressions, compared, absent = [], [], []
    changes = {"top": list(_top_changes(old, subject)), "ports": list(_port_changes(old, subject))}
    changes["latency"] = []
    for before in old.results:
        name = f"{before['design']} {before['origin']}"
        if (now := _successor(before, subject)) is None:
            absent.append(name)
            continue
        name += f" (now {now['origin']})" * (now["origin"] != before["origin"])
        compared.append(name)
        changes["latency"] += [f"{name}: {text}" for text in _timing_changes(before, now, options)]
        regressions += [f"{name}: {text}" for text in _growth(before, now, options)]
    if not compared:
        regressions.append(f"none of the baseline's figures ({', '.join(absent) or 'it has none'}) is here")
    if old.auc is not None:
        compared.append("AUC")
        if subject.auc is None:
            regressions.append(f"the AUC was {old.auc:.4f} and is now unknown")
        elif subject.auc < old.auc - options.auc_tolerance - _ROUNDING:
            regressions.append(f"the AUC fell from {old.auc:.4f} to {subject.auc:.4f}")
    remarks = [f"not measured here: {', '.join(absent)}"] * bool(absent)
    remarks += ["the baseline has no ports to compare"] * (old.inputs is None and subject.inputs is not None)
    for kind, found in changes.items():
        if found and kind in options.allow_changes:
            remarks.append(f"allowed: {first_few(found)}")
        elif found:
            regressions.append(f"{first_few(found)} (--allow-change {kind} accepts that)")
    if regressions:
        return Check("baseline", State.FAILED, "; ".join(regressions))
    return Check("baseline", State.PASSED, "; ".join([f"no regression in {', '.join(compared)}", *remarks]))


def _counterpart(subject: Subject, baseline: Sequence[Subject]) -> Subject | None:
    for matches in (
        baseline,
        [old for old in baseline if old.path == subject.path],
        [old for old in baseline if PurePath(old.path).name == PurePath(subject.path).name],
        [old for old in baseline if subject.top and old.top == subject.top],
    ):
        if len(matches) == 1:
            return matches[0]
    return None


def _successor(before: Entry, subject: Subject) -> Entry | None:
    """The figures of the same design and origin. The netlist also succeeds Yosys's count and an estimate."""
    now = {entry["origin"]: entry for entry in subject.results if entry["design"] == before["design"]}
    successors = ("netlist", "estimate") if before["origin"] in ("yosys", "estimate") else ()
    return next((now[origin] for origin in (before["origin"], *successors) if origin in now), None)


def _top_changes(old: Subject, new: Subject) -> Iterator[str]:
    if old.top and old.top != new.top:
        yield f"the top was {old.top} and is now {new.top or 'unknown'}"


def _port_changes(old: Subject, new: Subject) -> Iterator[str]:
    for side, before, now in (("input", old.inputs, new.inputs), ("output", old.outputs, new.outputs)):
        if before is None:
            continue
        was, is_now = ({port.name: port for port in ports} for ports in (before, now or ()))
        yield from (f"the {side} {name} is gone" for name in was if name not in is_now)
        for name, port in is_now.items():
            if name not in was:
                yield f"the {side} {name} is new"
            elif any(
                getattr(was[name], key) != getattr(port, key) for key in ("type", "signed", "bits", "frac")
            ):
                yield f"the {side} {name} went from {was[name].type} to {port.type}"
        if was.keys() == is_now.keys() and list(was) != list(is_now):
            yield f"the {side}s are in another order"


def _timing_changes(before: Entry, now: Entry, options: ReportOptions) -> Iterator[str]:
    """In either direction: at a fixed latency, a core that answers early breaks the board too."""
    for figure, title in _TIMING.items():
        old, new = before[figure], now[figure]
        if (
            old is not None
            and new is not None
            and abs(new - old) > old * options.latency_tolerance / 100 + _ROUNDING
        ):
            yield f"{title} {'rose' if new > old else 'fell'} from {old:,} to {new:,}"


def _growth(before: Entry, now: Entry, options: ReportOptions) -> Iterator[str]:
    # Across origins only LUTs mean the same: the netlist duplicates registers, and has no DSPs or RAM.
    resources = _RESOURCES if before["origin"] == now["origin"] else {"lut": _RESOURCES["lut"]}
    for figure, title in (_TIMING | resources).items():
        old, new = before.get(figure), now.get(figure)
        if old is None:
            continue
        if new is None:
            yield f"{title} went from {old:,} to unknown"
        elif figure in resources and new > old * (1 + options.resource_tolerance / 100) + _ROUNDING:
            yield f"{title} rose from {old:,} to {new:,}"
