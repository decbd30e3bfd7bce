"""A report in a few lines: for the terminal, and as Markdown and JUnit XML for CI."""

import re
from pathlib import Path
from xml.etree import ElementTree

from tagforge.checks.budget import best_figure
from tagforge.reports.report import Report, exit_status, report_checks, report_results, report_target
from tagforge.results import DESIGNS, State

_METHODS = {"as-is": "converted as it is", "kept": "kept bit for bit", "stored": "from an integer model"}
_NOT_IN_XML = re.compile("[^\t\n\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def subtitle(report: Report) -> str:
    method, target = report.get("method", ""), report_target(report)
    return f"{_METHODS.get(method, f'compressed by {method}')}, for {target.part} at {target.clock_mhz:g} MHz"


def hls_form(report: Report) -> str:
    libraries = " and ".join(report.get("hls_libraries", ()))
    return f"{report.get('hls_form', 'library')} form" + (f", through {libraries}" if libraries else "")


def all_notes(report: Report) -> list[str]:
    edited = report.get("edited_files")
    return report["notes"] + ([f"Edited since the build: {', '.join(edited)}."] if edited else [])


def headlines(report: Report) -> dict[str, str]:
    lines = _power_lines(report)
    if trigger := report.get("trigger"):
        reached = trigger["test"]
        rule = f"score_0 >= {trigger['cut']}" if "cut" in trigger else "the table over mass and pT"
        lines["Trigger"] = (
            f"{rule} passes {reached['background_efficiency']:.2%} of QCD and "
            f"{reached['signal_efficiency']:.1%} of signal in the test rows"
        )
        if "worst_deviation" in reached:
            divergence = reached["jensen_shannon"]
            lines["Flatness"] = (
                f"the worst bin is off by {reached['worst_deviation']:+.0%} "
                f"± {reached['worst_deviation_error']:.0%}"
                + ("" if divergence is None else f", Jensen-Shannon divergence {divergence:.4f}")
                + ("" if trigger["test_is_independent"] else ", on the rows that it was fitted on")
            )
    if decided := report.get("prongs"):
        lines["Prongs"] = (
            f"0, 2, 3 or 4, and {decided['undefined']} below a probability of {decided['p_min']:g}"
        )
    for design, title in reversed(DESIGNS.items()):
        if figures := _design_line(report, design):
            lines[title] = figures + (f"; {hls_form(report)}" if design == "hls" else "")
    return lines


def _power_lines(report: Report) -> dict[str, str]:
    core = report.get("accuracy", {})
    raw, seen = core.get("float_on_unquantized_inputs"), core.get("float_on_quantized_inputs")

    def beside_float(key: str, form: str) -> str:
        own, *others = (
            "infinite" if power[key] is None else format(power[key], form) for power in (core, raw) if power
        )
        return own + "".join(f" (float {other})" for other in others)

    if core.get("auc") is not None:
        rejection = f"rejection at 50% efficiency {beside_float('rejection_at_50', '.1f')}"
        return {"Tagging power": f"AUC {beside_float('auc', '.4f')}, {rejection}, on {core['rows']:,} rows"}
    if raw:
        errors = (
            f"{seen['max_score_error']:.3g} on quantized inputs, {raw['max_score_error']:.3g} on unquantized"
        )
        return {"Score error": f"at most {errors} ({core['rows']:,} rows)"}
    return {}


def _design_line(report: Report, design: str) -> str:
    results, target = report_results(report), report_target(report)
    by_origin: dict[str | None, list[str]] = {}
    for figure, unit in (("latency_cycles", "cycles"), ("lut", "LUTs"), ("ff", "FFs"), ("dsp", "DSPs")):
        value, origin = best_figure(results, design, figure)
        if value is not None and (value or figure != "dsp"):
            time = f" = {value * target.clock_ns:.1f} ns of {target.budget_ns:g}" if unit == "cycles" else ""
            by_origin.setdefault(origin, []).append(f"{value:,} {unit}{time}")
    return ", ".join(f"{', '.join(figures)} ({origin})" for origin, figures in by_origin.items())


def terminal_summary(report: Report, folder: Path) -> str:
    lines = headlines(report)
    checks = report_checks(report)
    for state in (State.PASSED, State.NOT_RUN):
        if names := [check.name for check in checks if check.state is state]:
            lines[state.capitalize()] = ", ".join(names)
    rows = [*lines.items(), *(("Note", note) for note in all_notes(report))]
    rows += [("FAILED", f"{check.name}: {check.detail}") for check in checks if check.state is State.FAILED]
    rows.append(("Report", str(folder / "report.html")))
    body = [f"  {title:<14} {text}".replace("\n", "\n" + " " * 17) for title, text in rows]
    return "\n".join([f"{report['top']}: {subtitle(report)}", *body])


def markdown_summary(report: Report) -> str:
    checks = [
        (check.name, check.state.upper() if check.state is State.FAILED else check.state, check.detail)
        for check in report_checks(report)
    ]
    blocks = [
        f"## {_plain(report['top'])}: {'FAILED' if exit_status(report) else 'no check failed'}",
        _plain(subtitle(report)),
        "\n".join(f"- **{title}**: {_plain(text)}" for title, text in headlines(report).items()),
        "\n".join(
            ["| Check | State | Detail |", "|---|---|---|"]
            + [f"| {' | '.join(map(_plain, row))} |" for row in checks]
        ),
        *map(_plain, all_notes(report)),
    ]
    return "\n\n".join(blocks) + "\n"


def _plain(text: str) -> str:
    """Text that Markdown shows as it is. An underscore inside a word is no markup."""
    return re.sub(r"[\\`*\[\]<>|#&~$@!]|\b_|_\b", r"\\\g<0>", text).replace("\n", "<br>")


def junit_xml(report: Report) -> str:
    checks = report_checks(report)
    states = [check.state for check in checks]
    counts = {
        "tests": len(checks),
        "failures": states.count(State.FAILED),
        "skipped": states.count(State.NOT_RUN),
    }
    root = ElementTree.Element("testsuites")
    attributes = {"name": report["top"], "errors": "0", **{key: str(count) for key, count in counts.items()}}
    suite = ElementTree.SubElement(root, "testsuite", attributes)
    tags = {State.PASSED: "system-out", State.FAILED: "failure", State.NOT_RUN: "skipped"}
    for check in checks:
        case = ElementTree.SubElement(
            suite, "testcase", classname=f"tagforge.{report['top']}", name=check.name
        )
        outcome = ElementTree.SubElement(case, tags[check.state])
        outcome.text = check.detail
        if check.state is not State.PASSED:
            outcome.set("message", check.detail.partition("\n")[0] or check.state.value)
    ElementTree.indent(root)
    return _NOT_IN_XML.sub("?", ElementTree.tostring(root, encoding="unicode", xml_declaration=True)) + "\n"
