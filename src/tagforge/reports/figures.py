"""The look that all of tagforge's plots share."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

INK, GREY, BLUE, RED = "#1c2430", "#8a94a3", "#1f5fae", "#c2362b"
SERIES = (BLUE, "#d9822b", "#2e8b6a", "#8456a8", "#a8743f", "#3aa0b8", "#c2588f", GREY)
_STYLE = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans"],
    "svg.hashsalt": "tagforge",
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e8ebef",
    "legend.frameon": False,
    "legend.fontsize": 8,
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.color", "ytick.color"), INK),
}


@contextmanager
def canvas(width: float, height: float, layout: str | None = None) -> Iterator[Figure]:
    """Draw and save inside the block. The user's own matplotlib settings are neither read nor changed."""
    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(_STYLE)  # type: ignore[arg-type]
        yield Figure((width, height), layout=layout)  # type: ignore[arg-type]


@contextmanager
def plot(width: float = 3.5, height: float = 2.6) -> Iterator[Axes]:
    with canvas(width, height, "constrained") as figure:
        yield figure.add_subplot()


def svg_text(axes: Axes) -> str:
    text = io.StringIO()
    axes.figure.savefig(text, format="svg", metadata={"Date": None, "Creator": "tagforge"})  # type: ignore[union-attr]
    return text.getvalue()


def data_url(axes: Axes) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(svg_text(axes).encode()).decode()


def log_scale(axes: Axes, which: str) -> None:
    """With plain numbers at the ticks. Call after drawing."""
    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    low, high = axis.get_view_interval()
    if high < 100 * low:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.10g}"))
    axis.set_minor_formatter(NullFormatter())
