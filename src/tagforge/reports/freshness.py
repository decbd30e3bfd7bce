"""Which of a report's checks and figures still hold for the files as they are now."""

from pathlib import Path

from tagforge.reports.folder import Hashes, changed_files
from tagforge.reports.report import BEFORE_THE_EDIT, Report, load_report
from tagforge.results import DESIGNS, ORIGINS, Check, State
from tagforge.system.files import file_hash, text_hash

# What a build writes besides its designs.
_NO_DESIGN = ("float/", "board/", "jet_words.npy")
# The tools also read a user's own files of these names.
_ALSO_READ = ("rtl/*.v", "netlist/*.v", "hls/*.h")
# Other checks begin with the name of what they read, as `hls_csim` and `cmssw` do.
_SUBJECTS = {"emulator": "model.json", "cosim": "hls", "proof": "rtl", "netlist": "rtl"}


def design_files(folder: Path, report: Report) -> dict[str, str | None]:
    """The hashes, as they are now, of all that `verify` answers for."""
    added = (path.relative_to(folder).as_posix() for pattern in _ALSO_READ for path in folder.glob(pattern))
    names = sorted(name for name in {*report.files, *added} if not name.startswith(_NO_DESIGN))
    return {name: file_hash(folder / name) for name in names}


def unchecked_files(folder: Path, report: Report) -> list[str]:
    """The design files that have been edited, deleted or added since the last build or `verify`."""
    now, checked = design_files(folder, report), {**report.files, **report.checked_edits}
    return [name for name in {**report.checked_edits, **now} if now.get(name) != checked.get(name)]


def current_report(folder: Path) -> Report:
    """A build's report, without what it says of files that have changed since. They fail it."""
    report = load_report(folder)
    if unchecked := unchecked_files(folder, report):
        _forget(report, {subject for name in unchecked for subject in _readers(name, report)})
        cause = f"{first_few(unchecked)} changed after the checks ran. Run tagforge verify, or build again"
        report.record(checks=[Check.of("files", False, cause)])
    report.edited_files = changed_files(folder, report.files) or None
    return report


def mark_checked(report: Report, files: Hashes) -> None:
    """The report's checks are of these `design_files`."""
    report.checked_edits = {name: now for name, now in files.items() if now != report.files.get(name)}
    report.sources = {"model": files["model.json"]}
    for design in DESIGNS:
        listing = "".join(
            f"{now}  {name}\n" for name, now in files.items() if design in _readers(name, report)
        )
        report.sources[design] = text_hash(listing) if listing else None


def carry_over(previous: Report, report: Report) -> None:
    """Keep what the vendor tools found, for each design that a new build has left the same."""
    if (previous.target.part, previous.target.clock_mhz) != (report.target.part, report.target.clock_mhz):
        return
    same = [name for name in DESIGNS if previous.sources.get(name) == report.sources[name]]
    by_vendor = ORIGINS[ORIGINS.index("csynth") :]
    still_open = [c for c in previous.all_checks if report.checks.get(c.name) in (None, State.NOT_RUN)]
    report.record(
        [old for old in previous.results if old.design in same and old.origin in by_vendor],
        [c for c in still_open if _subject(c.name) in same and c.state is not State.NOT_RUN],
    )


def first_few(names: list[str]) -> str:
    return ", ".join(names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")


def _forget(report: Report, changed: set[str]) -> None:
    """A failure stands until its check has run again, or else any edit would clear it."""
    report.results = [result for result in report.results if result.design not in changed]
    for check in report.all_checks:
        if _subject(check.name) not in changed:
            continue
        if check.state is State.FAILED:
            report.check_details[check.name] = BEFORE_THE_EDIT + check.detail.removeprefix(BEFORE_THE_EDIT)
        elif check.state is State.PASSED:
            report.checks[check.name] = State.NOT_RUN
            report.check_details[check.name] = "the files have changed since this check ran"


def _subject(name: str) -> str:
    prefix = name.partition("_")[0]
    return _SUBJECTS.get(prefix, prefix)


def _readers(name: str, report: Report) -> list[str]:
    """The subjects of the checks that read a file."""
    top = name.partition("/")[0]
    if top == "netlist":
        return ["rtl", "hls"] if report.hls_form == "blackbox" else ["rtl"]
    return [top]
