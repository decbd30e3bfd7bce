"""The logs of Vivado HLS, Vitis HLS and Vivado."""

import re
from dataclasses import dataclass

from tagforge.results import Check, State
from tagforge.tools.reports.text import release

BANNER = re.compile(r"^(?:\*{6}|#) (Vivado|Vitis|vitis-run|v\+\+)(.{0,200}?) v(20\d\d\.\d)", re.M)
# Vitis logs these for hls4ml's `catch {config_array_partition -maximum_size N}`, and carries on.
_HARMLESS = re.compile(
    r"\[HLS 200-642\].{0,20}config_array_partition"
    r"|\[HLS 200-101\] '?config_array_partition'?: Unknown option '(-maximum_size|\d+)'"
)
_LICENCE = re.compile(r"\[HLS 200-70\] Licen|\[Common 17-345\]|licen[cs]e (checkout|was not found)", re.I)
_END = re.compile(r"\[Common 17-206\] Exiting|\[HLS 200-112\] Total|\] Total elapsed time")
_CRASH = r"Abnormal program termination|Segmentation fault|command 'ap_source' returned error code"


@dataclass(frozen=True)
class Log:
    errors: tuple[str, ...]
    finished: bool
    tool: str | None
    fmax_mhz: float | None

    @property
    def fatal(self) -> tuple[str, ...]:
        return tuple(line for line in self.errors if not _HARMLESS.search(line))

    @property
    def licence_missing(self) -> bool:
        return any(_LICENCE.search(line) for line in self.errors)

    @property
    def check(self) -> Check:
        if self.fatal:
            return Check("log", State.FAILED, self.fatal[0])
        if not self.finished:
            return Check("log", State.NOT_RUN, "the log stops early: the tool still runs, or was killed")
        remarks = ["the tool finished"]
        remarks += [f"estimated Fmax {self.fmax_mhz:g} MHz"] if self.fmax_mhz else []
        remarks += [f"it carried on after {line}" for line in self.errors[:1]]
        return Check("log", State.PASSED, "; ".join(remarks))


def from_text(text: str) -> Log:
    banner = BANNER.search(text)
    fmax = re.findall(r"Estimated Fmax: (\d{1,6}(?:\.\d{1,6})?) MHz", text)
    return Log(
        errors=tuple(line.strip() for line in re.findall(rf"^(?:ERROR:|{_CRASH}).{{0,1000}}", text, re.M)),
        finished=_END.search(text) is not None,
        tool=f"{banner[1]}{' HLS' * ('HLS' in banner[2])} {release(banner[3])}" if banner else None,
        fmax_mhz=float(fmax[-1]) if fmax else None,
    )
