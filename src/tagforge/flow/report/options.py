"""The options of `report`."""

from dataclasses import dataclass
from typing import Literal

from tagforge.system.options import option


@dataclass(frozen=True)
class ReportOptions:
    budget_ns: float | None = option(None, "fail on a longer latency, or an unknown one", "NS", gt=0, le=1e9)
    allow_changes: tuple[Literal["top", "ports", "latency"], ...] = option(
        (), "accept that this differs from the baseline's; may be repeated", flag="--allow-change"
    )
    latency_tolerance: float = option(
        0.0, "the allowed change in latency or interval", "PERCENT", ge=0, le=1e9
    )
    resource_tolerance: float = option(
        2.0, "the allowed rise in LUTs, flip-flops, DSPs or RAM", "PERCENT", ge=0, le=1e9
    )
    auc_tolerance: float = option(0.001, "the allowed fall in AUC", "AUC", ge=0, le=1e9)
    require: tuple[str, ...] = option(
        (), "fail unless each design has passed this check; may be repeated", "CHECK"
    )
