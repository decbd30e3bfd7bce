"""One report or log, recognised by its contents."""

import re
from collections.abc import Callable
from pathlib import Path

from tagforge.errors import InputError
from tagforge.tools.reports import cosim, csynth, export, logs, vivado
from tagforge.tools.reports.report import VendorReport

MAX_BYTES = 256 << 20
_HEAD = 1 << 16
_COLOUR = re.compile(r"\x1b(\[[0-9;?]{0,40}[A-Za-z]|\(B)")
Reader = Callable[[Path, str], VendorReport]


def _log_report(path: Path, text: str) -> VendorReport:
    log = logs.from_text(text)
    return VendorReport(path, "log", tool=log.tool, checks=(log.check,))


# A log may quote a report, so it comes first.
_READERS: tuple[tuple[str, Reader], ...] = (
    (logs.BANNER.pattern, _log_report),
    (r"<UserAssignments>", csynth.from_xml),
    (r"<(TimingReport|AreaReport)>", export.from_xml),
    (r"^== Vi\w{3,4} HLS Report for", csynth.from_text),
    (r"^== Synthesis Summary Report of", csynth.from_summary),
    (r"^== Vivado (Place & Route|RTL Synthesis) Results", export.from_text),
    (r"^Implementation tool:", export.from_short_text),
    (r"^\+ {1,20}RTL {1,20}\+ {1,20}Status", cosim.from_text),
    (r"^Utilization Design Information", vivado.utilization),
    (r"^Timing Summary Report", vivado.timing_summary),
    (r"^(INFO|ERROR): \[[\w+-]{1,20} \d", _log_report),
)


def read_text(path: Path, most: int = MAX_BYTES) -> str:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is not a regular file. Give a report or a log.")
        if most == MAX_BYTES and path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path}: is above the limit of {MAX_BYTES >> 20} MB. Give a smaller report.")
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return _COLOUR.sub("", file.read(most))
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from error


def reader_of(path: Path) -> Reader | None:
    head = read_text(path, _HEAD)
    return next((reader for mark, reader in _READERS if re.search(mark, head, re.M)), None)


def read_report(path: Path) -> VendorReport:
    reader = reader_of(path)
    if reader is None:
        raise InputError(
            f"{path}: is not a report that tagforge knows. Give a C synthesis, co-simulation, export, "
            "utilization or timing summary report, a log, or a project's folder."
        )
    try:
        return reader(path, read_text(path))
    except ValueError as error:
        raise InputError(
            f"{path}: is incomplete or damaged ({error}). Run the tool again to write it anew."
        ) from error


def read_log(path: Path) -> logs.Log:
    return logs.from_text(read_text(path))
