"""C synthesis reports: XML, the text of one module, and Vitis's text summary."""

import re
from collections.abc import Mapping
from pathlib import Path

from tagforge.results import Check
from tagforge.tools.reports import text as parse
from tagforge.tools.reports.report import VendorReport, period_check
from tagforge.tools.reports.text import after, count, first_row, labelled, number, release, span


def from_xml(path: Path, text: str) -> VendorReport:
    after(text, "</profile>")
    # The top's figures come first; the details of its modules can run to hundreds of megabytes.
    root = parse.xml_root("".join(text.partition("</AreaEstimates>")[:2]) + "</profile>")
    cycles = parse.element(root, "PerformanceEstimates/SummaryOfOverallLatency")
    resources = {item.tag.lower(): item.text or "" for item in parse.element(root, "AreaEstimates/Resources")}
    clock = number(parse.element(root, "UserAssignments/TargetClockPeriod").text)
    estimate = number(root.findtext("PerformanceEstimates/SummaryOfTimingAnalysis/EstimatedClockPeriod"))
    version = release(root.findtext("ReportVersion/Version"))
    is_vivado = version < "2020.1" or (version == "2020.1" and "dsp48e" in resources)
    return VendorReport(
        path,
        "csynth",
        "csynth",
        tool=f"{'Vivado' if is_vivado else 'Vitis'} HLS {version}" if version else None,
        top=root.findtext("UserAssignments/TopModelName"),
        part=root.findtext("UserAssignments/Part"),
        clock_ns=clock,
        slowest_path_ns=estimate,
        latency=span(cycles.findtext("Best-caseLatency"), cycles.findtext("Worst-caseLatency")),
        interval=span(cycles.findtext("Interval-min"), cycles.findtext("Interval-max")),
        checks=(period_check(estimate, clock, "estimated"),),
        **_resources(resources),
    )


def from_text(path: Path, text: str) -> VendorReport:
    performance = after(text, "== Performance Estimates")
    timing = first_row(after(performance, "+ Timing"))
    # Releases before 2019.2 name no unit and give no absolute latency.
    latency = first_row(after(performance, "+ Latency"))
    cycles = {name.replace("(cycles) ", ""): cell for name, cell in latency.items()}
    usage = parse.table_rows(after(performance, "== Utilization Estimates"))
    total = next((row for row in usage if row.get("name") == "Total"), {})
    clock, estimate = number(timing.get("target")), number(timing.get("estimated"))
    title = re.search(r"== (Vi\w+ HLS) Report for '(.{0,1000})'", text)
    return VendorReport(
        path,
        "csynth",
        "csynth",
        tool=f"{title[1]} {release(labelled(text, 'Version'))}".strip() if title else None,
        top=title[2] if title else None,
        part=labelled(text, "Target device"),
        clock_ns=clock,
        slowest_path_ns=estimate,
        latency=span(cycles.get("latency min"), cycles.get("latency max")),
        interval=span(cycles.get("interval min"), cycles.get("interval max")),
        checks=(period_check(estimate, clock, "estimated"),),
        **_resources(total),
    )


def from_summary(path: Path, text: str) -> VendorReport:
    row = first_row(after(text, "+ Performance & Resource Estimates"))
    latency = span(row.get("latency (cycles)"), row.get("latency (cycles)"))
    nanoseconds, slack = number(row.get("latency (ns)")), number(row.get("slack"))
    # Cells read "8 (~0%)", or "-" for none.
    used = {name: "0" if cell == "-" else cell.partition("(")[0] for name, cell in row.items()}
    title = re.search(r"Summary Report of '(.{0,1000})'", text)
    detail = f"estimated slack {slack} ns, after the clock uncertainty"
    return VendorReport(
        path,
        "csynth",
        "csynth",
        tool=f"Vitis HLS {release(labelled(text, 'Version'))}".strip(),
        top=title[1] if title else None,
        part=labelled(text, "Target device"),
        clock_ns=round(nanoseconds / latency.most, 3) if nanoseconds and latency.most else None,
        latency=latency,
        interval=span(row.get("interval"), row.get("interval")),
        wns_ns=slack,
        checks=() if slack is None else (Check.of("timing", slack >= 0, detail),),
        **_resources(used),
    )


def _resources(used: Mapping[str, str]) -> dict:
    if "lut" not in used:
        raise ValueError("it counts no LUTs")
    return {
        "lut": count(used["lut"]),
        "ff": count(used.get("ff")),
        "dsp": count(used.get("dsp", used.get("dsp48e"))),
        "bram18": count(used.get("bram_18k", used.get("bram"))),
        "uram": count(used.get("uram")),
    }
