"""Takes a build through Yosys or the vendor's tools, and adds what they measure to its report."""

import contextlib
import os
import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from tagforge.checks.budget import best_figure
from tagforge.checks.vendor import ORIGIN_OF_ACTION, check_name, judge_step
from tagforge.errors import CheckError, InputError, ToolError
from tagforge.flow.synth.options import SynthOptions
from tagforge.flow.synth.plan import plan_steps
from tagforge.flow.synth.record import StepRecord
from tagforge.reports.build_folder import open_build, updating
from tagforge.reports.folder import Hashes
from tagforge.reports.freshness import unchecked_files
from tagforge.reports.report import Document, Report
from tagforge.results import Check, Result, State
from tagforge.system.files import claim, write_errors
from tagforge.system.options import from_keywords
from tagforge.tools.vendor import STEPS, VIVADO, WORK, NoLicence, Step, Tool, run_step

_MILESTONE = re.compile(
    r"ERROR:|CRITICAL WARNING:|(PASSED|FAILED): |Command: |Starting .* Task|Phase \d+ [^|]*$"
    r"|INFO: \[(HLS 200-111\] Finished (?!Scheduling|Binding|Creating RTL)"
    r"|HLS 200-1510\] Running: \w+_design|COSIM 212-(302|15|316|1000)\])"
)


def synth(
    folder: str | os.PathLike,
    *,
    on_progress: Callable[[str], None] | None = None,
    check: bool = True,
    **options: Any,
) -> Document:
    """Run the steps that are not up to date, and return the updated report. The options are the command's.

    `on_progress` receives lines of progress. With `check`, a failed check raises CheckError. A tool that
    crashes, runs out of time or has no licence raises ToolError. Either way the report is written first.
    """
    folder, chosen = Path(folder), from_keywords(SynthOptions, options)
    report, files = open_build(folder)
    if report.sources.get("hls") is None:
        raise InputError(f"{folder}: holds no firmware, as the model was too large. Build a smaller core.")
    if report.sources.get("rtl") is None:
        if chosen.tool in ("yosys", VIVADO) or chosen.design in ("rtl", "both"):
            raise InputError(
                f"{folder}: has no Verilog twin, as the model was too large. "
                "Take the HLS core through an HLS tool, or build a smaller core."
            )
        chosen = replace(chosen, design="hls")
    plan = plan_steps(chosen)
    _require_usable(folder, report, plan)
    say = on_progress or (lambda line: None)
    if unchecked_files(folder, report):
        # Imported late: the vendor flow needs none of the simulators.
        from tagforge.flow.verify import check_again

        say("verify: running, as files have changed since their checks")
        report = check_again(folder)
    if plan:
        report = _Run(folder, report, files, chosen, say).through(plan)
    else:
        report = _map_with_yosys(folder, report, files, 60 * chosen.time_limit_min)
    if check:
        report.require_passed(folder, chosen.require)
    return report.to_json()


def _require_usable(folder: Path, report: Report, plan: dict[Step, Tool | None]) -> None:
    designs = {step.design for step in plan}
    for name in report.files:
        if name.partition("/")[0] in ("tcl", *designs) and not (folder / name).is_file():
            raise InputError(f"{folder / name}: is missing. Build again.")
    if "hls" in designs and " " in str(folder.resolve()):
        raise InputError(f"{folder.resolve()}: the HLS tools refuse a path with a space. Move the folder.")


def _map_with_yosys(folder: Path, before: Report, files: Hashes, timeout_s: float) -> Report:
    """A count of the portable Verilog by a tool that tagforge did not make."""
    from tagforge.checks.twin import map_twin, timed
    from tagforge.ir import storage

    mapped = map_twin(folder, storage.load(folder / "model.json"), before.target, timeout_s)
    cycles = best_figure(before.results, "rtl", "latency_cycles")[0]
    with updating(folder, before, files) as report:
        report.record([timed(mapped, cycles, report.target)])
    return report


@dataclass
class _Run:
    folder: Path
    report: Report
    files: Hashes
    options: SynthOptions
    say: Callable[[str], None]
    outcomes: dict[Step, tuple[Check, Result | None]] = field(default_factory=dict)

    def through(self, plan: dict[Step, Tool | None]) -> Report:
        with _work_folder(self.folder):
            try:
                failed_designs = set()
                for step, tool in plan.items():
                    if tool and step.design not in failed_designs and not self._passes(step, tool):
                        failed_designs.add(step.design)
            finally:
                report = self._save(plan)
        return report

    def _passes(self, step: Step, tool: Tool) -> bool:
        started = time.monotonic()
        top = self.report.top
        kept = StepRecord.of(self.folder, top, step, tool, self.options.ip_version)
        is_current = not self.options.fresh and kept.is_current()
        try:
            if not is_current:
                kept.path.unlink(missing_ok=True)
                self._run(step, tool)
            self.outcomes[step] = judge_step(
                self.folder, top, step, self.report.target, self.options.ip_version
            )
            kept.save()
        except CheckError as error:
            self._mark(step, State.FAILED, str(error))
        except ToolError as error:
            self._mark(step, State.NOT_RUN if isinstance(error, NoLicence) else State.FAILED, str(error))
            raise ToolError(f"{self.folder}: {error}") from error
        check = self.outcomes[step][0]
        took = "from an earlier run" if is_current else f"{time.monotonic() - started:.0f} s"
        self.say(f"{step.name}: {check.state} ({took}): {check.detail.splitlines()[0]}")
        return check.state is State.PASSED

    def _run(self, step: Step, tool: Tool) -> None:
        def show(line: str) -> None:
            if self.options.verbose or _MILESTONE.match(line):
                self.say(f"  {line if self.options.verbose else line.partition(': CPU user time')[0][:200]}")

        for later in STEPS:
            if later.name in step.voids and check_name(later) in self.report.checks:
                self._mark(later, State.NOT_RUN, f"has not run since the last {step.name}")
        self._mark(step, State.NOT_RUN, "was interrupted: run tagforge synth again to resume")
        self.say(f"{step.name}: running {tool.name}, log in {self.folder / step.log}")
        run_step(
            self.folder,
            self.report.top,
            step,
            tool,
            self.options.ip_version,
            60 * self.options.time_limit_min,
            show,
        )

    def _mark(self, step: Step, state: State, detail: str) -> None:
        self.outcomes[step] = Check(check_name(step), state, detail), None

    def _save(self, plan: dict[Step, Tool | None]) -> Report:
        """A step that has run again loses its earlier figures, even if it gave no new ones."""
        with updating(self.folder, self.report, self.files) as report:
            replaced = {(step.design, ORIGIN_OF_ACTION.get(step.action)) for step in self.outcomes}
            report.results = [old for old in report.results if (old.design, old.origin) not in replaced]
            skipped = [
                Check(check_name(step), State.NOT_RUN, "was not reached" if tool else "vivado was not found")
                for step, tool in plan.items()
                if report.checks.get(check_name(step), State.NOT_RUN) == State.NOT_RUN
            ]
            checks = [check for check, _ in self.outcomes.values()]
            report.record([result for _, result in self.outcomes.values() if result], [*skipped, *checks])
        return report


@contextlib.contextmanager
def _work_folder(folder: Path) -> Iterator[None]:
    work = folder / WORK
    with write_errors(work):
        work.mkdir(exist_ok=True)
        with (work / ".lock").open("a") as lock:
            if not claim(lock):
                raise InputError(f"{folder}: another synth is running on it. Wait, or use a copy.")
            yield
