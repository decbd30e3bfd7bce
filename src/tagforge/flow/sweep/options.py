"""The options of `sweep`, besides those that it passes to each build."""

from dataclasses import dataclass

from tagforge.errors import InputError
from tagforge.flow.synth.options import LastStep, ToolName
from tagforge.system.options import option
from tagforge.target import Target

# The options of a build, each with the list that takes its place in a sweep.
AXES = {"part": "parts", "clock_mhz": "clocks_mhz", "budget_ns": "budgets_ns", "max_luts": "lut_limits"}


@dataclass(frozen=True)
class SweepOptions:
    clocks_mhz: tuple[float, ...] = option((200, 240, 320, 360, 480), "clocks", "F...", flag="--clock-mhz")
    parts: tuple[str, ...] = option((Target.part,), "FPGAs", "PART...", flag="--part")
    budgets_ns: tuple[float, ...] = option((Target.budget_ns,), "latencies", "T...", flag="--budget-ns")
    lut_limits: tuple[int | None, ...] | None = option(
        None, "sizes (default: no limit)", "N...", flag="--max-luts"
    )
    tool: ToolName = option("yosys", "with a vendor's, synth follows each build")
    through: LastStep | None = option(None, "the vendor flow's last step, as for synth")
    jobs: int | None = option(None, "points at once (default: half the cores)", "N", flag="-j --jobs", gt=0)

    def __post_init__(self) -> None:
        if self.through and self.tool == "yosys":
            raise InputError("--through names a step of the vendor flow. Choose a vendor tool with --tool.")

    @property
    def axes(self) -> list[list]:
        """The distinct values of each of the `AXES`."""
        given = (getattr(self, name) for name in AXES.values())
        return [[None] if values is None else list(dict.fromkeys(values)) for values in given]
