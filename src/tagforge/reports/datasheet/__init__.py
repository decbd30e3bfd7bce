"""report.html: a build's data sheet, on one self-contained page."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader
from matplotlib.axes import Axes

from tagforge.reports.datasheet import plots
from tagforge.reports.figures import data_url, plot
from tagforge.reports.physics import Fidelity, Plots
from tagforge.reports.physics_summary import worst_points
from tagforge.reports.report import Report
from tagforge.reports.summary import all_notes, caveats, headlines, subtitle
from tagforge.results import DESIGNS
from tagforge.target import BUNCH_CROSSING_NS


def data_sheet(report: Report) -> str:
    results = report.results
    data, has_frontier = report.plots or Plots(), report.search.frontier

    def figure(caption: str, draw: Callable[[Axes, Report], None], wanted: Any, height: float = 2.6) -> list:
        if not wanted:
            return []
        with plot(height=height) as axes:
            draw(axes, report)
            return [(caption, data_url(axes))]

    def spectrum(fidelity: Fidelity | None) -> list:
        if not (fidelity and fidelity.mass_spectra):
            return []
        tightest = fidelity.mass_spectra[-1]
        caption = f"Background that passes the model's {tightest.background_share * 100:g}% threshold"
        return figure(caption, lambda axes, _: plots.mass_spectrum(axes, tightest), True)

    timed, sized = (
        sum(getattr(result, name) is not None for result in results) for name in ("latency_ns", "lut")
    )
    bars = max(1.8, 0.8 + 0.4 * max(timed, sized), 0.8 + 0.2 * min(7, len(report.lut_by_part)))
    figures = {
        "cost": figure("Latency against the budget", plots.latency, timed, bars)
        + figure("Size against the device", plots.resources, sized, bars)
        + figure("Where the LUTs go", plots.lut_parts, report.lut_by_part, bars),
        "power": figure("ROC curve", plots.roc, data.roc)
        + figure("Score agreement", plots.agreement, data.scores),
        "fidelity": spectrum(report.fidelity),
        "given": spectrum(report.retrained_from.fidelity if report.retrained_from else None),
        "search": figure("Candidates by size", plots.frontier_of_size, has_frontier)
        + figure("Candidates by latency", plots.frontier_of_latency, has_frontier),
    }
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters["shown"] = lambda value, form=",": "–" if value is None else format(value, form)
    return environment.get_template("page.html").render(
        report=report,
        subtitle=subtitle(report),
        failed=report.failures,
        headlines=headlines(report),
        notes=all_notes(report),
        caveats=caveats(report),
        checks=report.all_checks,
        results=results,
        target=report.target,
        designs=DESIGNS,
        crossing_ns=BUNCH_CROSSING_NS,
        figures=figures,
        worst_points=worst_points,
    )
