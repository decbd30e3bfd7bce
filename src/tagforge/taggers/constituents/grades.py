"""Ever smaller feature stages, for budgets that do not hold the whole one."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import NamedTuple

from tagforge.ir.model import Model
from tagforge.taggers.constituents.scales import COARSE, FINE
from tagforge.taggers.constituents.stage import feature_stage
from tagforge.taggers.constituents.staged import narrowed
from tagforge.taggers.recipes.recipe import ConstituentSettings

_AROUND_THE_JET = ("mass", "reach", "width", "girth")
# Scale, axes and features left out, by falling AUC in benchmarks/constituents_alternatives.py.
# The fine stage of one axis is no smaller than those before it, but is faster.
_BELOW_TWO_FINE_AXES = (
    (COARSE, 2, ()),
    (COARSE, 2, ("mass", "reach")),
    (COARSE, 2, _AROUND_THE_JET),
    (FINE, 1, ()),
    (COARSE, 2, (*_AROUND_THE_JET, "spread2", "root2")),
    (COARSE, 1, _AROUND_THE_JET),
)


class Grade(NamedTuple):
    stage: Model
    is_coarse: bool
    left_out: tuple[str, ...]


def grades(settings: ConstituentSettings, features: Sequence[str] | None = None) -> Iterator[Grade]:
    """The strongest first. Given `features`, each has just those."""
    stage_on = cache(partial(feature_stage, settings))
    if features:
        for scale in (FINE, COARSE):
            yield Grade(narrowed(stage_on(scale), features), scale is COARSE, ())
        return
    names = [output.name for output in stage_on(FINE).outputs]
    fine = [(FINE, axes, ()) for axes in range(max(settings.axes, 2), 1, -1)]
    for scale, axes, dropped in (*fine, *_BELOW_TWO_FINE_AXES):
        left_out = tuple(name for name in names if name in dropped or _axis_of(name) > axes)
        yield Grade(narrowed(stage_on(scale), set(names) - set(left_out)), scale is COARSE, left_out)


def _axis_of(feature: str) -> int:
    return int(feature[-1]) if feature[-1].isdigit() else 0
