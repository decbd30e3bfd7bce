"""What a study returns: tables and plots as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import NDArray

from tagforge.studies.estimates import Estimate

Cell = str | int | float | Estimate | None
Row = dict[str, Cell]


@dataclass(frozen=True)
class Table:
    """A `detail` table is written but not printed."""

    name: str
    title: str
    rows: Sequence[Row]
    detail: bool = False


@dataclass(frozen=True)
class Curve:
    """Curves of one `colour` key share a colour. With `edges`, `x` has one entry more than `y`."""

    label: str
    x: NDArray
    y: NDArray
    error: NDArray | None = None
    colour: str | None = None
    dashed: bool = False
    edges: bool = False


@dataclass(frozen=True)
class Panel:
    title: str
    curves: Sequence[Curve]
    guides: Sequence[Curve] = ()
    x_label: str = ""


@dataclass(frozen=True)
class Plot:
    name: str
    x_label: str
    y_label: str
    panels: Sequence[Panel]
    log_y: bool = False
    columns: int = 3
    x_range: tuple[float, float] | None = None
    legend: str = "best"  # or "below" the panels
    y_range: tuple[float, float] | None = None


@dataclass(frozen=True)
class Findings:
    """`missed` describes each target that is missed beyond the statistical errors.

    With a `title`, all is also written as one page, where a plot follows the table of its name.
    """

    tables: Sequence[Table]
    plots: Sequence[Plot]
    notes: Sequence[str] = ()
    missed: Sequence[str] = ()
    title: str = ""
