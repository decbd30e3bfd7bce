"""The three regimes of mass and pT in which arXiv:1709.01087 trains and tests its taggers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tagforge.jets.options import Window
from tagforge.studies.analysis import Analysis
from tagforge.studies.jets import JetSet
from tagforge.studies.power import Case
from tagforge.studies.scorers import Scorer
from tagforge.studies.signals import PT_WINDOWS, TEST_SAMPLES, Benchmark, generic_part
from tagforge.taggers.recipes import Recipe, load_recipe

STEALTH = "h80_aa30_4b"
LIGHT = ("w", "h80_gg", STEALTH, "h80_aa15_4b", "h80_aa30_4u")
HEAVY = ("h400_ww", "h400_gg", "h400_tt", "hpm400_tb", "h400_aa80_4b", "h400_za160")


@dataclass(frozen=True)
class Regime:
    """`sample` holds the generic signals and Z + jet, and `dedicated` the named signals to train on."""

    least_pt: int
    mass: Window
    signals: tuple[str, ...]
    sample: str
    dedicated: str = ""

    @property
    def recipe(self) -> Recipe:
        return load_recipe(f"std{self.least_pt}")

    def test_jets(self, analysis: Analysis, quarks_per_gluon: float = 1) -> JetSet:
        jets = analysis.test_jets(*TEST_SAMPLES[self.least_pt]).within(self.mass, PT_WINDOWS[self.least_pt])
        return jets.signal + jets.qcd.with_quarks_per_gluon(quarks_per_gluon)

    def training_jets(self, analysis: Analysis, named: Sequence[str] = ()) -> JetSet:
        """QCD, the generic signals and the `named` ones."""
        jets = analysis.training_jets(self.sample, *([self.dedicated] if named else []))
        return generic_part(jets.within(self.mass, (self.least_pt, np.inf)), named)

    def tagger(self, analysis: Analysis) -> list[Scorer]:
        return analysis.train(self.recipe.name, self.recipe, mixed(self.training_jets(analysis)))

    def variant(self, analysis: Analysis, name: str, **changes: Any) -> list[Scorer]:
        return analysis.train(name, replace(self.recipe, **changes), mixed(self.training_jets(analysis)))

    def dedicated_to(self, analysis: Analysis, process: str, recipe: Recipe) -> list[Scorer]:
        jets = self.training_jets(analysis, [process])
        return analysis.train(recipe.name, recipe, mixed(jets.qcd + jets.signal.of([process])))

    def cases(
        self, jets: JetSet, signals: Sequence[str], scorers: Sequence[Scorer], variant: str = ""
    ) -> list[Case]:
        window = PT_WINDOWS[self.least_pt]
        return [Case(Benchmark(name, self.mass, window), jets, scorers, variant) for name in signals]


REGIMES = AT_500, AT_1000, AT_1500 = (
    Regime(500, (65, 105), LIGHT, "pca500_80"),
    Regime(1000, (65, 105), LIGHT, "pca1000_80", "dedicated_w"),
    Regime(1500, (350, 450), HEAVY, "std1500", "dedicated_1500"),
)


def mixed(jets: JetSet, quarks_per_gluon: float = 1) -> JetSet:
    """The paper's training mixture: as much QCD as signal, and as much of each signal process."""
    return jets.qcd.with_quarks_per_gluon(quarks_per_gluon) + jets.signal.evenly_mixed()
