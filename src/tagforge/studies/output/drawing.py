"""Draws a study's plots."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from tagforge.reports.figures import GREY, SERIES, canvas, log_scale
from tagforge.studies.findings import Curve, Panel, Plot

_PANEL_INCHES, _SINGLE_INCHES = (3.9, 3.2), (7.0, 4.2)
_DOTS_PER_INCH = 110
# Without a date, the same numbers give the same file.
_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def draw(plot: Plot, kind: str, others: Sequence[Plot]) -> bytes:
    """A curve has the colour that it has in the study's `others`, while there are colours enough."""
    columns = min(plot.columns, len(plot.panels))
    rows = math.ceil(len(plot.panels) / columns)
    width, height = _SINGLE_INCHES if columns == 1 else _PANEL_INCHES
    curves = [curve for panel in plot.panels for curve in panel.curves]
    shared = _colours([curve for each in others for panel in each.panels for curve in panel.curves])
    shared = shared if len(shared) <= len(SERIES) else _colours(curves)
    below = 1.1 if any(curve.x.dtype.kind == "U" for curve in curves) else 0.5
    if plot.legend == "below":
        lines = 0.2 + 0.16 * max(len(panel.curves) for panel in plot.panels)
        below, height = below + lines, height + lines
    with canvas(columns * width, rows * height) as figure:
        for k, panel in enumerate(plot.panels):
            row, column = divmod(k, columns)
            # Fixed margins in inches: a layout engine takes seconds for thirty panels.
            box = (
                column * width + 0.85,
                (rows - 1 - row) * height + below,
                width - 1.05,
                height - below - 0.45,
            )
            axes = figure.add_axes(tuple(np.divide(box, np.tile(figure.get_size_inches(), 2))))
            _draw_panel(axes, panel, plot, shared if len(shared) <= len(SERIES) else _colours(panel.curves))
        figure.savefig(image := io.BytesIO(), format=kind, dpi=_DOTS_PER_INCH, metadata=_METADATA[kind])
    return image.getvalue()


def _colours(curves: Sequence[Curve]) -> dict[str, str]:
    keys = dict.fromkeys(curve.colour or curve.label for curve in curves)
    return {key: SERIES[k % len(SERIES)] for k, key in enumerate(keys)}


def _draw_panel(axes: Axes, panel: Panel, plot: Plot, colours: dict[str, str]) -> None:
    for curve in panel.curves:
        _draw_curve(axes, curve, colours[curve.colour or curve.label], plot.log_y)
    if plot.log_y and any((curve.y > 0).any() for curve in panel.curves):
        axes.set_yscale("log")
        log_scale(axes, "y")
        axes.minorticks_off()
    flat = [guide.y[0] for guide in panel.guides if np.ptp(guide.y) == 0]
    low, high = plot.y_range or axes.get_ylim()
    axes.set(
        xlim=plot.x_range or axes.get_xlim(),
        ylim=(min(low, 0.98 * min(flat)), max(high, 1.02 * max(flat))) if flat else (low, high),
    )
    for guide in panel.guides:
        axes.plot(guide.x, guide.y, ":", color=GREY, lw=0.9)
        if guide.label:
            end = (min(guide.x[-1], axes.get_xlim()[1]), guide.y[-1])
            axes.annotate(guide.label, end, color=GREY, fontsize=7, ha="right", va="bottom")
    axes.set_xlabel(panel.x_label or plot.x_label)
    axes.set_ylabel(plot.y_label)
    axes.set_title(panel.title, fontsize=9, y=1.0)
    if plot.legend == "below":
        axes.legend(fontsize=7, loc="upper left", bbox_to_anchor=(0, -0.22), borderaxespad=0)
    elif any(curve.label for curve in panel.curves):
        axes.legend(fontsize=7, loc=plot.legend)  # type: ignore[call-overload]


def _draw_curve(axes: Axes, curve: Curve, colour: str, log_y: bool) -> None:
    y = np.where(curve.y > 0, curve.y, np.nan) if log_y else curve.y
    style: dict[str, Any] = {"color": colour, "lw": 1.2, "ls": "--" if curve.dashed else "-"}
    # Matplotlib would hide a label that starts with an underscore.
    label = f" {curve.label}" if curve.label else None
    if curve.edges:
        axes.stairs(y, curve.x, baseline=None, label=label, **style)
        if curve.error is not None:
            axes.errorbar((curve.x[1:] + curve.x[:-1]) / 2, y, curve.error, fmt="none", color=colour, lw=0.8)
    elif curve.x.dtype.kind == "U":
        axes.errorbar(curve.x, y, curve.error, fmt="o", markersize=4, color=colour, lw=1, label=label)
        axes.tick_params("x", labelrotation=90, labelsize=8)
    else:
        axes.plot(curve.x, y, label=label, **style)
        if curve.error is not None:
            axes.fill_between(
                curve.x, np.maximum(y - curve.error, y / 10), y + curve.error, color=colour, alpha=0.15, lw=0
            )
