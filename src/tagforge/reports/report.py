"""The record of a build folder's files, figures and checks. report.json is its serialisation."""

import hashlib
import json
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationError, field_validator

from tagforge.checks.budget import budget_check
from tagforge.errors import CheckError, InputError
from tagforge.reports.hardware import Board, Port, VectorCounts
from tagforge.reports.physics import Accuracy, FlatCut, PlainCut, Plots, Prongs, Search
from tagforge.reports.record import Omitted, Record
from tagforge.results import DESIGNS, ORIGINS, Check, Result, State
from tagforge.system.files import file_hash, read_limited
from tagforge.target import Target

FORMAT = 1
MOST_BYTES = 64 << 20
VIEWS = ("report.html", "junit.xml", "summary.md")
REPORT_FILES = ("report.json", *VIEWS)
SIMULATIONS = ("emulator", "hls_csim", "rtl_sim")
DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
# A report as JSON, which is what the Python API returns.
Document = dict[str, Any]


def _inside(name: str) -> str:
    if Path(name).is_absolute() or ".." in Path(name).parts or "\0" in name:
        raise ValueError("is outside the folder")
    return name


class Provenance(Record):
    name: str
    sha256: str | None


class Report(Record):
    format: int = FORMAT
    top: str
    inputs: list[Port]
    outputs: list[Port]
    checks: dict[str, State]
    results: list[Result]
    check_details: dict[str, str] = {}
    notes: list[str] = []
    name: str
    tagforge: str
    target: Target
    options: dict[str, Any] = {}
    method: str = "stored"
    hls_form: str
    hls_libraries: list[str] = []
    jet_definition: dict[str, str] = {}
    rows: dict[str, int] = {}
    accuracy: Accuracy = Accuracy()
    lut_by_part: dict[str, int] = {}
    search: Search = Search()
    trigger: Omitted[PlainCut | FlatCut] = None
    prongs: Omitted[Prongs] = None
    vectors: Omitted[VectorCounts] = None
    nearest_budget: Omitted[dict[str, int | float]] = None
    board: Omitted[Board] = None
    capture_offset_frames: Omitted[int] = None
    files: dict[Annotated[str, AfterValidator(_inside)], str | None]
    sources: dict[str, str | None]
    edited_files: Omitted[list[str]] = None
    made_from: dict[str, Provenance] = {}
    build_key: str | None = None
    seal: str | None = None
    plots: Omitted[Plots] = None

    @field_validator("target", mode="before")
    @classmethod
    def _takes_no_defaults(cls, target: Any) -> Any:
        if isinstance(target, dict) and not {"part", "clock_mhz", "budget_ns"} <= target.keys():
            raise ValueError("lacks the part, the clock or the budget")
        return target

    def to_json(self) -> Document:
        # Through the standard library, as pydantic's JSON cannot hold a file name that is no text.
        return json.loads(json.dumps(self.model_dump(), allow_nan=False))

    @property
    def all_checks(self) -> list[Check]:
        return [Check(name, state, self.check_details.get(name, "")) for name, state in self.checks.items()]

    @property
    def failures(self) -> list[Check]:
        return [check for check in self.all_checks if check.state is State.FAILED]

    def require_passed(self, folder: Path) -> None:
        if failed := [f"{check.name}: {check.detail}" for check in self.failures]:
            raise CheckError("\n".join([f"{folder}: failed {len(failed)} of its checks.", *failed]))

    def record(self, results: Iterable[Result] = (), checks: Iterable[Check] = ()) -> None:
        """Replace results of the same design and origin and checks of the same name; judge the budget."""
        merged = {(result.design, result.origin): result for result in (*self.results, *results)}
        self.results = sorted(
            merged.values(), key=lambda result: (result.design != "rtl", ORIGINS.index(result.origin))
        )
        verdicts = [budget_check(design, self.results, self.target) for design in reversed(DESIGNS)]
        for check in (*checks, *verdicts):
            self.checks[check.name], self.check_details[check.name] = check.state, check.detail

    def forget_changed_designs(self, sources: Mapping[str, str | None]) -> None:
        """Measurements and checks describe the files that they ran on, and no others."""
        changed = {name for name, digest in sources.items() if self.sources.get(name) != digest}
        self.results = [old for old in self.results if old.design not in changed or old.origin == "estimate"]
        for name in self.checks:
            if design_of_check(name) in changed or ("model" in changed and name in SIMULATIONS):
                self.checks[name] = State.NOT_RUN
                self.check_details[name] = "the files have changed since this check ran"
        self.sources = dict(sources)

    def carry_over(self, previous: "Report") -> None:
        """Keep what the vendor tools measured, for each design that a new build has left the same."""
        if (previous.target.part, previous.target.clock_mhz) != (self.target.part, self.target.clock_mhz):
            return
        same = [name for name in DESIGNS if previous.sources.get(name) == self.sources[name]]
        measured = ORIGINS[ORIGINS.index("csynth") :]
        still_open = [c for c in previous.all_checks if self.checks.get(c.name) in (None, State.NOT_RUN)]
        self.record(
            [old for old in previous.results if old.design in same and old.origin in measured],
            [c for c in still_open if design_of_check(c.name) in same and c.state is not State.NOT_RUN],
        )


def load_report(folder: Path) -> Report:
    path = folder / "report.json"
    if not os.path.isfile(path):
        raise InputError(
            f"{folder}: is not a build folder (it has no report.json). "
            "Give the folder that `tagforge build` wrote."
        )
    content = read_limited(path, MOST_BYTES, "Build again into a new folder.")
    try:
        document = json.loads(content)
        if (number := document["format"]) == FORMAT:
            report = Report.model_validate(document)
            json.dumps([document, report.target.budget_cycles], allow_nan=False)
            return report
    except (*DAMAGE, InputError) as error:
        raise InputError(
            f"{path}: is damaged or was not written by tagforge ({damage(error)}). "
            "Build again into a new folder."
        ) from error
    raise InputError(f"{path}: has format {number!r:.20}, not {FORMAT}. Update tagforge.")


def damage(error: Exception) -> str:
    """What is wrong with a document, in one short line."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        return f"{'.'.join(map(str, first['loc']))!r:.60}: {first['msg']:.80}"
    return f"it has no {error}" if isinstance(error, KeyError) else str(error)[:80]


def source_hashes(folder: Path, report: Report) -> dict[str, str | None]:
    """One hash for the model and one for each design's generated files, as they are now."""
    hashes = {"model": file_hash(folder / "model.json")}
    for design in DESIGNS:
        names = sorted(name for name in report.files if name.startswith(f"{design}/"))
        listing = "".join(f"{file_hash(folder / name)}  {name}\n" for name in names)
        hashes[design] = hashlib.sha256(listing.encode()).hexdigest() if names else None
    return hashes


def design_of_check(name: str) -> str | None:
    prefix = "hls" if name == "cosim" else name.partition("_")[0]
    return prefix if prefix in DESIGNS else None
