"""What a study returns: tables and plots as plain data."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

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


class Role(IntEnum):
    """Colours are given out in this order, so that a core has the same in every study. PLAIN is black."""

    CORE = 0
    FLOAT = 1
    OTHER = 2
    PLAIN = 3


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
    points: bool = False
    role: Role = Role.OTHER

    @property
    def key(self) -> str:
        return self.colour or self.label


@dataclass(frozen=True)
class Panel:
    """`guides` are dotted curves, and `marks` dotted lines upright at these x."""

    title: str
    curves: Sequence[Curve]
    guides: Sequence[Curve] = ()
    x_label: str = ""
    y_label: str = ""
    marks: Sequence[float] = ()


@dataclass(frozen=True)
class Plot:
    name: str
    x_label: str
    y_label: str
    panels: Sequence[Panel]
    log_y: bool = False
    columns: int = 3
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    log_x: bool = False


@dataclass(frozen=True)
class Findings:
    """`missed` describes each target that is missed beyond the statistical errors.

    With a `title`, all is also written as one page, where a plot follows the table that its name starts with.
    """

    tables: Sequence[Table]
    plots: Sequence[Plot]
    notes: Sequence[str] = ()
    missed: Sequence[str] = ()
    title: str = ""
