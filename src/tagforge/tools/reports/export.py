"""The reports of `export_design -flow syn` and `-flow impl`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from tagforge.results import Check
from tagforge.tools.reports import text as parse
from tagforge.tools.reports.report import VendorReport, period_check
from tagforge.tools.reports.text import after, count, labelled, number, release, top_in_name


def from_xml(path: Path, text: str) -> VendorReport:
    root = parse.xml_root(text)
    timing = parse.element(root, "TimingReport")

    def attribute(element: str, name: str) -> str | None:
        found = root.find(element)
        return None if found is None else found.get(name)

    return _report(
        path,
        # Older files do not say how far the run went, so they get the weaker origin.
        routed=root.findtext("RunData/RUN_TYPE") == "impl",
        version=root.findtext("RunData/VIVADO_VERSION"),
        periods=(timing.findtext("TargetClockPeriod"), timing.findtext("AchievedClockPeriod")),
        missed=timing.findtext("TIMING_MET") == "FALSE",
        used=parse.element(root, "AreaReport/Resources").findtext,
        top=attribute("RtlModules/RtlModule[@IS_TOP='1']", "MODULENAME"),
        part=attribute("GeneralInfo/item[@NAME='Target device']", "VALUE"),
        wns_ns=number(timing.findtext("WNS_FINAL")),
        tns_ns=number(timing.findtext("TNS_FINAL")),
    )


def from_text(path: Path, text: str) -> VendorReport:
    """export_syn.rpt and export_impl.rpt. The first also labels its period Post-Route."""
    resources, timing = after(text, "Resource Summary"), after(text, "Timing Summary")
    periods = {row.get("timing"): row.get("period (ns)") for row in parse.table_rows(timing)}
    routed = "== Vivado Place & Route Results" in text
    achieved = periods.get("Post-Route") or (None if routed else periods.get("Post-Synthesis"))
    if achieved is None:
        raise ValueError("it gives no clock period")
    return _report(
        path,
        routed=routed,
        version=labelled(text, "Version"),
        periods=(periods.get("Target"), achieved),
        missed="* timing was not met" in timing[:500].lower(),
        used=lambda name: labelled(resources, name),
        part=labelled(text, "Target device"),
    )


def from_short_text(path: Path, text: str) -> VendorReport:
    """<top>_export.rpt."""
    timing = after(text, "#=== Final timing")
    routed = "#=== Post-Implementation" in text
    step = "implementation" if routed else "synthesis"
    achieved = labelled(timing, f"CP achieved post-{step}") or labelled(timing, "CP achieved")
    if achieved is None:
        raise ValueError("it gives no clock period")
    return _report(
        path,
        routed=routed,
        version=labelled(text, "Implementation tool"),
        periods=(labelled(timing, "CP required"), achieved),
        missed="Timing not met" in timing,
        used=lambda name: labelled(text, name),
        top=top_in_name(path, "_export.rpt"),
        part=labelled(text, "Device target"),
    )


def _report(
    path: Path,
    routed: bool,
    version: str | None,
    periods: tuple[str | None, str | None],
    missed: bool,
    used: Callable[[str], str | None],
    **others: Any,
) -> VendorReport:
    if used("LUT") is None:
        raise ValueError("it counts no LUTs")
    clock, achieved = map(number, periods)
    check = period_check(achieved, clock, "achieved")
    return VendorReport(
        path,
        "export",
        "routed" if routed else "synth",
        tool=f"Vivado {release(version)}".strip(),
        clock_ns=clock,
        slowest_path_ns=achieved,
        lut=count(used("LUT")),
        ff=count(used("FF")),
        dsp=count(used("DSP")),
        bram18=count(used("BRAM")),
        uram=count(used("URAM")),
        checks=(Check.of("timing", False, f"not met: {check.detail}") if missed else check,),
        **others,
    )
