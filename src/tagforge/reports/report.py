"""The record of a build folder's files, figures and checks. report.json is its serialisation."""

import json
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, ValidationError, field_validator

from tagforge.checks.budget import budget_checks
from tagforge.errors import CheckError, InputError
from tagforge.reports.folder import is_inside
from tagforge.reports.hardware import Board, Port, VectorCounts
from tagforge.reports.physics import Accuracy, Fidelity, FlatCut, GivenModel, PlainCut, Plots, Prongs, Search
from tagforge.reports.record import Omitted, Record
from tagforge.results import ORIGINS, Check, Result, State, required_checks
from tagforge.system.files import read_limited
from tagforge.target import Target

FORMAT = 1
MOST_BYTES = 64 << 20
# Begins the detail of a check that failed on files which have changed since.
BEFORE_THE_EDIT = "before the files changed: "
DAMAGE = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
# A report as JSON, which is what the Python API returns.
Document = dict[str, Any]


def _inside(name: str) -> str:
    if not is_inside(name):
        raise ValueError("is outside the folder")
    return name


_Hashes = dict[Annotated[str, AfterValidator(_inside)], str | None]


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
    given_budget: list[str] = []
    options: dict[str, Any] = {}
    method: str = "stored"
    hls_form: str
    hls_libraries: list[str] = []
    jet_definition: dict[str, str] = {}
    rows: dict[str, int] = {}
    accuracy: Accuracy = Accuracy()
    fidelity: Omitted[Fidelity] = None
    retrained_from: Omitted[GivenModel] = None
    background_thresholds: Omitted[dict[str, float]] = None
    lut_by_part: dict[str, int] = {}
    search: Search = Search()
    trigger: Omitted[PlainCut | FlatCut] = None
    prongs: Omitted[Prongs] = None
    vectors: Omitted[VectorCounts] = None
    nearest_budget: Omitted[dict[str, int | float]] = None
    board: Omitted[Board] = None
    capture_offset_frames: Omitted[int] = None
    files: _Hashes
    # The design files that differed from those when `verify` last ran.
    checked_edits: _Hashes = {}
    views: _Hashes = {}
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

    def require_passed(self, folder: Path, required: Iterable[str] = ()) -> None:
        failures = self.failures + required_checks(self.all_checks, required)
        if failed := [f"{check.name}: {check.detail}" for check in failures]:
            raise CheckError("\n".join([f"{folder}: failed {len(failed)} of its checks.", *failed]))

    def put(self, check: Check) -> None:
        self.checks[check.name], self.check_details[check.name] = check.state, check.detail

    def record(self, results: Iterable[Result] = (), checks: Iterable[Check] = ()) -> None:
        """Replace results of the same design and origin and checks of the same name; judge the budget."""
        merged = {(result.design, result.origin): result for result in (*self.results, *results)}
        # Format 1 may hold one, but it is the twin's.
        merged.pop(("hls", "estimate"), None)
        self.results = sorted(
            merged.values(), key=lambda result: (result.design != "rtl", ORIGINS.index(result.origin))
        )
        for check in checks:
            self.put(check)
        for verdict in budget_checks(self.results, self.target, self.given_budget):
            failed_before = self.check_details.get(verdict.name, "").startswith(BEFORE_THE_EDIT)
            if not (failed_before and verdict.state is State.NOT_RUN):
                self.put(verdict)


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
