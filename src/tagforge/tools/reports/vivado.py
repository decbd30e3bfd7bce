"""Vivado's `report_utilization` and `report_timing_summary`."""

import re
from itertools import dropwhile, islice
from pathlib import Path

from tagforge.results import Check, State
from tagforge.tools.reports.report import VendorReport
from tagforge.tools.reports.text import after, cells, count, labelled, lines, named_row, number, release

# By device family; the last are Versal's.
_LABELS = {
    "lut": ("CLB LUTs", "Slice LUTs"),
    "ff": ("CLB Registers", "Slice Registers", "Registers"),
    "dsp": ("DSPs", "DSP Slices"),
    "tiles": ("Block RAM Tile",),
    "uram": ("URAM",),
}


def utilization(path: Path, text: str) -> VendorReport:
    used: dict[str, str] = {}
    column = None
    for line in lines(text):
        row = cells(line)
        if not line:
            column = None
        elif row[:1] == ["Site Type"]:
            # The tables by SLR repeat the labels but have no such column.
            column = row.index("Used") if "Used" in row else None
        elif column and len(row) > column:
            used.setdefault(row[0].rstrip("*"), row[column])
    found = {name: next(filter(None, map(used.get, labels)), None) for name, labels in _LABELS.items()}
    if found["lut"] is None:
        raise ValueError("it has no row of CLB or Slice LUTs, as when report_utilization is -hierarchical")
    tiles = number(found.pop("tiles"))
    counts: dict = {name: count(cell) for name, cell in found.items()}
    bram18 = None if tiles is None else round(2 * tiles)
    return VendorReport(path, "utilization", bram18=bram18, **counts, **_heading(path, text))


def timing_summary(path: Path, text: str) -> VendorReport:
    summary = after(text, "| Design Timing Summary")
    table = list(islice(dropwhile(lambda line: not line.startswith("WNS(ns)"), lines(summary)), 4))
    if len(table) < 4:
        raise ValueError("it has no table of slacks")
    row = named_row(re.split(r"\s{2,}", table[0]), table[2].split())
    slacks = {name: number(row.get(f"{name}(ns)")) for name in ("WNS", "WHS", "WPWS")}
    detail = ", ".join(f"{name} {slack:g} ns" for name, slack in slacks.items() if slack is not None)
    # A slack printed as -0.000 is a miss too.
    missed = any(row.get(f"{name}(ns)", "").startswith("-") for name in slacks)
    if missed or "Timing constraints are not met" in summary:
        check = Check("timing", State.FAILED, detail)
    elif slacks["WNS"] is None:
        check = Check("timing", State.NOT_RUN, "no path has a clock constraint")
    else:
        check = Check("timing", State.PASSED, detail)
    clock, wns = _only_clock(summary), slacks["WNS"]
    return VendorReport(
        path,
        "timing",
        clock_ns=clock,
        slowest_path_ns=None if clock is None or wns is None else round(clock - wns, 3),
        wns_ns=wns,
        tns_ns=number(row.get("TNS(ns)")),
        whs_ns=slacks["WHS"],
        wpws_ns=slacks["WPWS"],
        failing_endpoints=count(row.get("TNS Failing Endpoints")),
        endpoints=count(row.get("TNS Total Endpoints")),
        checks=(check,),
        **_heading(path, text),
    )


def _only_clock(summary: str) -> float | None:
    """The period, if the design has one clock: with several, the worst slack may be any one's."""
    # The rest of the heading, a rule, a clock, a blank line, and one more to show that nothing is cut off.
    table = list(islice(lines(summary.partition("Frequency(MHz)")[2]), 5))
    if len(table) < 5 or not table[2] or table[3]:
        return None
    period, _ = table[2].rpartition("}")[2].split()
    return number(period)


def _heading(path: Path, text: str) -> dict:
    state = labelled(text, "Design State")
    if state is None:
        # Older timing summaries give no state, but Vivado's own flow puts it into the file's name.
        routed = re.search(r"(?<!un)routed|post_?route", path.name.lower()) is not None
    else:
        routed = state.lower() in ("routed", "fully routed", "physopt postroute")
    return {
        "origin": "routed" if routed else "synth",
        "design_state": state,
        "tool": f"Vivado {release(labelled(text, 'Tool Version'))}".strip(),
        "top": labelled(text, "Design"),
        "part": labelled(text, "Device"),
    }
