"""The test signals, each in its window of mass and pT."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from tagforge.errors import InputError
from tagforge.jets.options import Window
from tagforge.jets.simulation.processes import PROCESSES
from tagforge.studies.jets import JetSet, spelled

FEWEST_JETS = 10
# By the least pT: the window that the papers' Z' fills, and the samples that hold its signals and QCD.
PT_WINDOWS = {500: (500.0, 600.0), 1000: (1000.0, 1200.0), 1500: (1500.0, 1750.0)}
TEST_SAMPLES = {
    500: ("signals_1100", "qcd_500", "xgent_test"),
    1000: ("signals_2200", "qcd_1000", "xgent_test"),
    1500: ("signals_3300", "qcd_1500", "xgent_test"),
}
TEST_SIGNALS = tuple(name for name in PROCESSES if PROCESSES[name].label and not name.startswith("mi_"))
# Training sees two to four quarks from a colour singlet.
UNSEEN = ("h80_gg", "h400_gg", "h400_tt", "n80_eqq", "h200_aa80_bbyy", "t400_ccc")
# The second paper's windows.
MASS_WINDOWS: dict[str, Window] = {
    **dict.fromkeys(("w", "h80_aa30_4b", "h80_aa15_4b", "h80_aa30_4u", "h80_gg", "n80_eqq"), (60, 100)),
    "h100_aa40_4b": (80, 120),
    "top": (150, 200),
    **dict.fromkeys(("a200_bb", "h200_ww", "h200_aa80_bbyy"), (160, 240)),
    **{name: (350, 450) for name in TEST_SIGNALS if "400" in name},
}


@dataclass(frozen=True)
class Benchmark:
    process: str
    mass: Window
    pt: Window

    @property
    def title(self) -> str:
        return f"{described(self.process)}, pT {spelled(self.pt)} GeV"

    def signal_in(self, jets: JetSet) -> JetSet:
        return jets.within(self.mass, self.pt).signal.of([self.process])

    def qcd_in(self, jets: JetSet) -> JetSet:
        return jets.within(self.mass, self.pt).qcd

    def is_filled_by(self, jets: JetSet) -> bool:
        return min(len(self.signal_in(jets)), len(self.qcd_in(jets))) >= FEWEST_JETS


def described(process: str) -> str:
    return PROCESSES[process].description.partition(",")[0] if process in PROCESSES else process


def every_test_sample() -> list[str]:
    return list(dict.fromkeys(name for names in TEST_SAMPLES.values() for name in names))


def generic_part(jets: JetSet, named: Sequence[str] = ()) -> JetSet:
    """Without the test signals, which a generic tagger must not see, but for the `named` ones."""
    return jets.of([name for name in jets.processes if name in named or name not in TEST_SIGNALS])


def not_run(titles: Iterable[str]) -> list[str]:
    """The note on benchmarks that have too few jets, if there are any."""
    listed = "; ".join(dict.fromkeys(titles))
    return [f"Not run, for lack of {FEWEST_JETS} signal and QCD jets: {listed}."] if listed else []


def own_benchmarks(jets: JetSet) -> list[Benchmark]:
    """Signals that the papers lack, each in the window that holds its central 80% in mass and in pT."""
    present = jets.signal.processes
    known = PROCESSES if set(present) & set(TEST_SIGNALS) else TEST_SIGNALS

    def central(values: np.ndarray) -> Window:
        low, high = np.quantile(values, (0.1, 0.9))
        return float(np.floor(low)), float(np.floor(high) + 1)

    members = {name: jets.signal.of([name]) for name in present if name not in known}
    return [Benchmark(name, central(rows.mass), central(rows.pt)) for name, rows in members.items()]


def require_filled(benchmarks: Iterable[Benchmark], jets: JetSet) -> Sequence[Benchmark]:
    wanted = list(benchmarks)
    if filled := [benchmark for benchmark in wanted if benchmark.is_filled_by(jets)]:
        return filled
    example = f", such as `process` {wanted[0].process} at mass {spelled(wanted[0].mass)}" if wanted else ""
    example += f" and pT {spelled(wanted[0].pt)} GeV" if wanted else ""
    raise InputError(
        f"The test tables have no window with {FEWEST_JETS} QCD jets and as many of a signal{example}. "
        "Give more jets, with `label` 0 for QCD."
    )
