"""Draws a study's plots."""

import io
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tagforge.reports.figures import GREY, INK, SERIES, canvas, log_scale
from tagforge.studies.findings import Curve, Panel, Plot, Role

_PANEL_INCHES, _SINGLE_INCHES = (3.9, 3.2), (7.0, 4.2)
_LEFT, _RIGHT, _TOP, _LEGEND_LINE = 0.85, 0.2, 0.45, 0.18
_DOTS_PER_INCH = 110
# Without a date, the same numbers give the same file.
_METADATA = {"svg": {"Date": None}, "pdf": {"CreationDate": None}, "png": {}}


def draw(plot: Plot, kind: str, others: Sequence[Plot]) -> bytes:
    """`others` are all the study's plots."""
    columns = min(plot.columns, len(plot.panels))
    width, height = _SINGLE_INCHES if columns == 1 else _PANEL_INCHES
    labels = [[curve.label for curve in panel.curves if curve.label] for panel in plot.panels]
    # A legend lies below its panel, where it covers nothing. One serves all panels that are alike.
    are_alike = all(each == labels[0] for each in labels)
    legend = _LEGEND_LINE * max(map(len, labels)) + 0.15
    has_names = any(_is_named(curve) for panel in plot.panels for curve in panel.curves)
    below, pitch = 1.2 if has_names else 0.55, height + legend * (not are_alike)
    top = math.ceil(len(plot.panels) / columns) * pitch + legend * are_alike
    with canvas(columns * width, top) as figure:
        for k, panel in enumerate(plot.panels):
            row, column = divmod(k, columns)
            # Fixed margins in inches: a layout engine takes seconds for thirty panels.
            left, bottom = column * width + _LEFT, top - row * pitch - height
            box = (left, bottom + below, width - _LEFT - _RIGHT, height - below - _TOP)
            axes = figure.add_axes(tuple(np.divide(box, np.tile(figure.get_size_inches(), 2))))
            _draw_panel(axes, panel, plot, colours(panel, plot, others))
            if labels[k] and not (are_alike and k):
                _draw_legend(figure, axes, (left, legend if are_alike else bottom))
        figure.savefig(image := io.BytesIO(), format=kind, dpi=_DOTS_PER_INCH, metadata=_METADATA[kind])
    return image.getvalue()


def colours(panel: Panel, plot: Plot, others: Sequence[Plot]) -> dict[str, str]:
    """They are the same throughout the study, or else the plot, while there are colours enough."""
    for panels in ([each for other in others for each in other.panels], plot.panels, [panel]):
        curves = sorted((curve for each in panels for curve in each.curves), key=lambda curve: curve.role)
        keys = dict.fromkeys(curve.key for curve in curves if curve.role != Role.PLAIN)
        if len(keys) <= len(SERIES):
            break
    plain = {curve.key: INK for curve in curves if curve.role == Role.PLAIN}
    return plain | {key: SERIES[k % len(SERIES)] for k, key in enumerate(keys)}


def _is_named(curve: Curve) -> bool:
    return curve.x.dtype.kind == "U"


def _draw_legend(figure: Figure, axes: Axes, corner_inches: tuple[float, float]) -> None:
    corner = tuple(np.divide(corner_inches, figure.get_size_inches()))
    figure.legend(*axes.get_legend_handles_labels(), loc="upper left", bbox_to_anchor=corner, borderaxespad=0)


def _draw_panel(axes: Axes, panel: Panel, plot: Plot, colours: dict[str, str]) -> None:
    barred = [curve for curve in panel.curves if curve.edges and curve.error is not None]
    # The error bars of one bin stand side by side.
    places = {id(curve): 0.25 + 0.5 * (k + 0.5) / len(barred) for k, curve in enumerate(barred)}
    for curve in panel.curves:
        _draw_curve(axes, curve, colours[curve.key], plot.log_y, places.get(id(curve)))
    if plot.log_y and any((curve.y > 0).any() for curve in panel.curves):
        log_scale(axes, "y")
        axes.minorticks_off()
    if plot.log_x:
        log_scale(axes, "x")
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
    for x in panel.marks:
        if axes.get_xlim()[0] <= x <= axes.get_xlim()[1]:
            axes.axvline(x, ls=":", color=GREY, lw=1.1)
    axes.set_xlabel(panel.x_label or plot.x_label)
    axes.set_ylabel(panel.y_label or plot.y_label)
    axes.set_title(panel.title, fontsize=9, y=1.0)


def _draw_curve(axes: Axes, curve: Curve, colour: str, log_y: bool, place_in_bin: float | None) -> None:
    y = np.where(curve.y > 0, curve.y, np.nan) if log_y else curve.y
    style: dict[str, Any] = {"color": colour, "lw": 1.2, "ls": "--" if curve.dashed else "-"}
    # Matplotlib would hide a label that starts with an underscore.
    label = f" {curve.label}" if curve.label else None
    if curve.edges:
        axes.stairs(y, curve.x, baseline=None, label=label, **style)
        if place_in_bin is not None:
            x = curve.x[:-1] + place_in_bin * np.diff(curve.x)
            axes.errorbar(x, y, curve.error, fmt="none", color=colour, lw=0.8)
    elif _is_named(curve):
        axes.errorbar(curve.x, y, curve.error, fmt="o", markersize=4, color=colour, lw=1, label=label)
        axes.tick_params("x", labelrotation=90, labelsize=8)
    else:
        axes.plot(curve.x, y, label=label, marker="o" * curve.points, markersize=4, **style)
        if curve.error is not None:
            axes.fill_between(
                curve.x, np.maximum(y - curve.error, y / 10), y + curve.error, color=colour, alpha=0.15, lw=0
            )
