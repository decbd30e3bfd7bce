"""What a reader needs of every plot: legends that cover nothing, and colours that keep their meaning."""

import numpy as np
import pytest
from matplotlib.figure import Figure

from tagforge.reports.figures import BLUE, INK
from tagforge.studies.findings import Curve, Panel, Plot, Role
from tagforge.studies.output.drawing import colours, draw

X = np.arange(3.0)


def test_a_core_has_its_colour_whatever_is_drawn_before_it():
    curves = [Curve(role.name, X, X, role=role) for role in reversed(Role)]
    for shown in (curves, curves[-1:], [Curve(f"{k}", X, X) for k in range(9)] + curves):
        plot = Plot("a", "x", "y", [Panel("", shown)])
        assert colours(plot.panels[0], plot, [plot])["CORE"] == BLUE
    assert colours(plot.panels[0], plot, [plot])["PLAIN"] == INK


@pytest.mark.parametrize(
    ("x", "labels", "legends"), [(X, "aaaa", 1), (X, "abcd", 4), (np.array([*"xyz"]), "ab", 2)]
)
def test_legends_lie_in_the_picture_and_off_the_panels(monkeypatch, x, labels, legends):
    figures = []
    monkeypatch.setattr(Figure, "savefig", lambda figure, *_, **__: figures.append(figure))
    plot = Plot("a", "x", "y", [Panel("t", [Curve(f"{name}{k}", x, X) for k in range(5)]) for name in labels])
    draw(plot, "png", [plot])
    (figure,) = figures
    boxes = [legend.get_window_extent() for legend in figure.legends]
    assert len(boxes) == legends and all(box.y0 >= 0 for box in boxes)
    assert not any(box.overlaps(axes.get_tightbbox()) for box in boxes for axes in figure.axes)
