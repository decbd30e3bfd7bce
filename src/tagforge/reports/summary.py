"""A report in a few lines: for the terminal, and as Markdown and JUnit XML for CI."""

import re
from pathlib import Path
from xml.etree import ElementTree

from tagforge.checks.budget import best_figure
from tagforge.reports.physics_summary import how_made, physics_lines
from tagforge.reports.report import Report
from tagforge.results import DESIGNS, State

_NOT_IN_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def subtitle(report: Report) -> str:
    return f"{how_made(report)}, for {report.target.part} at {report.target.clock_mhz:g} MHz"


def hls_form(report: Report) -> str:
    libraries = " and ".join(report.hls_libraries)
    return f"{report.hls_form} form" + (f", through {libraries}" if libraries else "")


def all_notes(report: Report) -> list[str]:
    edited = report.edited_files
    return report.notes + ([f"Edited since the build: {', '.join(edited)}."] if edited else [])


def caveats(report: Report) -> str:
    """What the figures cannot show yet."""
    origins = {design: {r.origin for r in report.results if r.design == design} for design in DESIGNS}
    sentences = []
    if not (origins["rtl"] | origins["hls"]) & {"synth", "routed"}:
        sentences.append("Vivado has not run on this core.")
    if "netlist" in origins["rtl"]:
        sentences.append(
            "The netlist's cells are counted as written. Its slowest path comes from tagforge's model of "
            f"routed delays, and must leave {report.target.timing_margin:.0%} of the period unused."
        )
    if not origins["hls"]:
        sentences.append("No tool has measured the HLS core, so it has no figures.")
    return " ".join(sentences)


def headlines(report: Report) -> dict[str, str]:
    lines = physics_lines(report)
    for design, title in reversed(DESIGNS.items()):
        figures = _design_line(report, design)
        if design == "hls" and report.sources.get(design):
            figures = f"{figures or 'no figures until tagforge synth measures it'}; {hls_form(report)}"
        if figures:
            lines[title] = figures
    return lines


def _design_line(report: Report, design: str) -> str:
    results, target = report.results, report.target
    by_origin: dict[str | None, list[str]] = {}
    for figure, unit in (("latency_cycles", "cycles"), ("lut", "LUTs"), ("ff", "FFs"), ("dsp", "DSPs")):
        value, origin = best_figure(results, design, figure)
        if value is not None and (value or figure != "dsp"):
            time = f" = {value * target.clock_ns:.1f} ns of {target.budget_ns:g}" if unit == "cycles" else ""
            by_origin.setdefault(origin, []).append(f"{value:,} {unit}{time}")
    return ", ".join(f"{', '.join(figures)} ({origin})" for origin, figures in by_origin.items())


def terminal_summary(report: Report, folder: Path) -> str:
    lines = headlines(report)
    checks = report.all_checks
    for state in (State.PASSED, State.NOT_RUN):
        if names := [check.name for check in checks if check.state is state]:
            lines[state.capitalize()] = ", ".join(names)
    rows = [*lines.items(), *(("Note", note) for note in all_notes(report))]
    rows += [("FAILED", f"{check.name}: {check.detail}") for check in report.failures]
    rows.append(("Report", str(folder / "report.html")))
    body = [f"  {title:<14} {text}".replace("\n", "\n" + " " * 17) for title, text in rows]
    return "\n".join([f"{report.top}: {subtitle(report)}", *body])


def markdown_summary(report: Report) -> str:
    checks = [
        (check.name, check.state.upper() if check.state is State.FAILED else check.state, check.detail)
        for check in report.all_checks
    ]
    blocks = [
        f"## {_plain(report.top)}: {'FAILED' if report.failures else 'no check failed'}",
        _plain(subtitle(report)),
        "\n".join(f"- **{title}**: {_plain(text)}" for title, text in headlines(report).items()),
        "\n".join(
            ["| Check | State | Detail |", "|---|---|---|"]
            + [f"| {' | '.join(map(_plain, row))} |" for row in checks]
        ),
        *map(_plain, filter(None, [*all_notes(report), caveats(report)])),
    ]
    return "\n\n".join(blocks) + "\n"


def _plain(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word is no markup."""
    return re.sub(r"[\\`*\[\]<>|#&~$@!]|\b_|_\b", r"\\\g<0>", text).replace("\n", "<br>")


def junit_xml(report: Report) -> str:
    checks = report.all_checks
    states = [check.state for check in checks]
    counts = {
        "tests": len(checks),
        "failures": states.count(State.FAILED),
        "skipped": states.count(State.NOT_RUN),
    }
    root = ElementTree.Element("testsuites")
    attributes = {"name": report.top, "errors": "0", **{key: str(count) for key, count in counts.items()}}
    suite = ElementTree.SubElement(root, "testsuite", attributes)
    tags = {State.PASSED: "system-out", State.FAILED: "failure", State.NOT_RUN: "skipped"}
    for check in checks:
        case = ElementTree.SubElement(suite, "testcase", classname=f"tagforge.{report.top}", name=check.name)
        outcome = ElementTree.SubElement(case, tags[check.state])
        outcome.text = check.detail
        if check.state is not State.PASSED:
            outcome.set("message", check.detail.partition("\n")[0] or check.state.value)
    ElementTree.indent(root)
    return _NOT_IN_XML.sub("?", ElementTree.tostring(root, encoding="unicode", xml_declaration=True)) + "\n"
