"""Chooses among candidates on the validation rows, and has Yosys confirm the choice."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from tagforge.checks.budget import budget_flags, nearest_budget
from tagforge.checks.twin import MOST_LUTS_TO_MAP, Twin
from tagforge.compiler.cost import Cost
from tagforge.ir.model import Model
from tagforge.metrics import KEPT_TAIL_EFFICIENCY
from tagforge.options import Options
from tagforge.target import Target

_MOST_TRIALS = 6
Fit = Callable[[Model], Twin]


@dataclass(eq=False)
class Point:
    """A candidate on the validation rows. Its size and latency are estimates until it has a twin."""

    method: str
    model: Model
    cost: Cost
    auc: float
    loss: float
    loss_error: float
    tail_kept: float
    is_uncompressed: bool = False
    twin: Twin | None = None

    @property
    def lut(self) -> int:
        return self.cost.lut if self.twin is None else self.twin.mapped.lut or 0

    @property
    def latency_cycles(self) -> int:
        return (self.twin.cost if self.twin else self.cost).latency_cycles

    @property
    def origin(self) -> str:
        return "estimate" if self.twin is None else "yosys"

    def keeps_power(self, max_auc_loss: float) -> bool:
        """The smallest of many is the luckiest too, so it must pass by one standard error."""
        within = self.loss + self.loss_error <= max_auc_loss and self.tail_kept >= KEPT_TAIL_EFFICIENCY
        return within or self.is_uncompressed

    def fits(self, target: Target) -> bool:
        if self.twin is not None and not self.twin.meets_clock(target):
            return False
        return self.latency_cycles <= target.budget_cycles and self.lut <= (target.max_luts or math.inf)

    def to_json(self) -> dict[str, Any]:
        return {
            "method": self.method,
            "origin": self.origin,
            "lut": self.lut,
            "latency_cycles": self.latency_cycles,
            "validation_auc": round(self.auc, 5),
            "auc_loss": round(self.loss, 5),
            "auc_loss_error": round(self.loss_error, 5),
            "signal_efficiency_kept": round(self.tail_kept, 4),
        }


class Decision(NamedTuple):
    point: Point
    rule: str
    notes: tuple[str, ...] = ()


def acceptable(points: Sequence[Point], options: Options) -> list[Point]:
    """Those that keep the float model's power. --max-luts alone accepts any loss."""
    accepts_any = options.max_luts is not None and options.max_auc_loss is None
    return [point for point in points if accepts_any or point.keeps_power(options.allowed_loss)]


def decide(points: Sequence[Point], options: Options, fit: Fit) -> Decision:
    """The budget goes before the power: a weaker core that fits beats an acceptable one that does not."""
    target, wanted = options.target, acceptable(points, options)
    if not wanted:
        best = choose(points, target, fit, best=True)
        return Decision(best, "best", (_best_of_too_large(best),))
    chosen = choose(wanted, target, fit, best=target.max_luts is not None)
    if not chosen.fits(target) and len(wanted) < len(points):
        weaker = choose(points, target, fit, best=True)
        if weaker.fits(target):
            return Decision(weaker, "best", (_power_given_up(weaker, chosen, target),))
    return Decision(chosen, "best" if target.max_luts else "smallest")


def choose(points: Sequence[Point], target: Target, fit: Fit, best: bool) -> Point:
    """Of those that fit the `best` tagger, or else the smallest. If none fits, the nearest.

    Yosys nearly always agrees with the estimate. Where it does not, its figures count and the next is tried.
    """

    def share_of_budget(point: Point) -> float:
        luts = point.lut / (target.max_luts or math.inf)
        return max(luts, point.latency_cycles / max(target.budget_cycles, 1))

    def rank(point: Point) -> tuple[float, ...]:
        misses_clock = point.twin is not None and not point.twin.meets_clock(target)
        merit = (-point.auc, point.lut) if best else (point.lut, -point.auc)
        return max(share_of_budget(point), 1.0), misses_clock, *merit

    for _ in range(_MOST_TRIALS):
        point = min(points, key=rank)
        if point.twin is not None or point.cost.lut > MOST_LUTS_TO_MAP:
            return point
        point.twin = fit(point.model)
    safest = min(points, key=share_of_budget)
    if safest.twin is None and safest.cost.lut <= MOST_LUTS_TO_MAP:
        safest.twin = fit(safest.model)
    return min((point for point in points if point.twin is not None), key=rank)


def _power_given_up(built: Point, keeping: Point, target: Target) -> str:
    path_ns = keeping.twin.mapped.slowest_path_ns if keeping.twin else None
    needed = budget_flags(nearest_budget(keeping.latency_cycles, keeping.lut, path_ns, target))
    return (
        "No core within the budget keeps the float model's power, so this is the best one that fits. "
        f"On the validation rows it loses {built.loss:.4f} ± {built.loss_error:.4f} of AUC and keeps "
        f"{built.tail_kept:.0%} of the signal at 1% QCD efficiency. "
        f"The nearest budget that keeps the power is {needed} ({keeping.origin})."
    )


def _best_of_too_large(built: Point) -> str:
    return (
        "The float model is too large to build as it is, and no smaller tagger is shown to keep its power, "
        f"so this is the best one. On the validation rows it loses {built.loss:.4f} ± {built.loss_error:.4f} "
        f"of AUC and keeps {built.tail_kept:.0%} of the signal at 1% QCD efficiency."
    )


def why_uncompressed(points: Sequence[Point], options: Options) -> tuple[str, ...]:
    """Nothing, if the model as it is won against compressed ones that keep its power."""
    compressed = [point for point in points if not point.is_uncompressed]
    if acceptable(compressed, options):
        return ()
    best = max(compressed, key=lambda point: point.auc, default=None)
    if best is None:
        return ("Compression gave no working tagger, so the model is kept as it is.",)
    return (
        "No compressed tagger keeps the float model's power, so the model is kept as it is. "
        f"The best one, of about {best.lut:,} LUTs, loses {best.loss:.4f} ± {best.loss_error:.4f} of AUC and "
        f"keeps {best.tail_kept:.0%} of the signal at 1% QCD efficiency: --max-luts builds such a core.",
    )
