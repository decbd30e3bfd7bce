"""The tagging power of the networks of arXiv:1709.01087: its main figures and its appendices."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tagforge.dataset import TAU_FEATURES
from tagforge.errors import InputError
from tagforge.jets.balance import Bins
from tagforge.studies.analysis import Analysis
from tagforge.studies.catalogue import HERWIG
from tagforge.studies.estimates import in_first_half
from tagforge.studies.findings import Findings
from tagforge.studies.jets import JetSet, reweighted_to_qcd
from tagforge.studies.papers.regimes import AT_1000, AT_1500, HEAVY, LIGHT, REGIMES, STEALTH, mixed
from tagforge.studies.power import compare
from tagforge.studies.scorers import Outputs, Scorer
from tagforge.studies.signals import PT_WINDOWS, generic_part
from tagforge.taggers.recipes import NetworkSettings, load_recipe

_RATIOS = {
    "w": [(2, 1)],
    "h80_gg": [(2, 1)],
    **{name: [(2, 1), (4, 2)] for name in LIGHT[2:]},
    **{name: [(4, 3)] for name in HEAVY},
    "h400_gg": [(2, 1)],
    "h400_tt": [(6, 3)],
}
_WITH_B_QUARKS = ("mi_bb", "mi_ubb", "mi_udb", "mi_4b")


def _tau_ratio(analysis: Analysis, upper: int, lower: int) -> Scorer:
    def outputs(jets: JetSet) -> Outputs:
        above, below = analysis.features(jets, [f"tau{upper}_b1", f"tau{lower}_b1"]).T
        return {"score_0": -np.divide(above, below, out=np.ones(len(jets)), where=below > 0)}

    return Scorer(f"τ{upper}{lower}", outputs)


def roc(analysis: Analysis) -> Findings:
    """Figures 1, 2 and 4."""
    cases, given = [], analysis.given()
    for regime, jets in [(regime, regime.test_jets(analysis)) for regime in REGIMES]:
        taggers = [*regime.tagger(analysis), *given] if len(jets.signal) else []
        for name in regime.signals:
            cases += regime.cases(
                jets, [name], [*taggers, *(_tau_ratio(analysis, *each) for each in _RATIOS[name])]
            )
    return compare(cases, columns=5, improvement=True)


def dedicated(analysis: Analysis) -> Findings:
    """Figure 3."""
    cases = []
    for regime, recipe, signals in (
        (AT_1000, "std1000_W", ("w", STEALTH, "h80_aa30_4u")),
        (AT_1500, "std1500_WW", ("h400_ww", "h400_za160", "h400_tt")),
    ):
        jets = regime.test_jets(analysis)
        taggers = [*regime.tagger(analysis), *regime.dedicated_to(analysis, signals[0], load_recipe(recipe))]
        cases += regime.cases(jets, signals, [*taggers, *analysis.given()])
    return compare(cases)


def tau_inputs(analysis: Analysis) -> Findings:
    """Appendix A. The basis of M bodies ends with τ of M - 1 axes, at β = 1 and 2."""
    jets, taggers = AT_1000.test_jets(analysis), []
    for bodies in range(2, 8):
        features = (*TAU_FEATURES[: 3 * (bodies - 2)], f"tau{bodies - 1}_b1", f"tau{bodies - 1}_b2")
        taggers += AT_1000.variant(analysis, f"M = {bodies}", features=features)
    return compare(AT_1000.cases(jets, [STEALTH], [*taggers, *analysis.given()]))


def signal_content(analysis: Analysis) -> Findings:
    """Appendix B."""
    cases = []
    for regime, signals in (
        (AT_1000, ("h80_gg", STEALTH, "h80_aa30_4u")),
        (AT_1500, ("h400_gg", "h400_aa160_4b", "h400_aa160_4u")),
    ):
        jets, with_gluons = regime.test_jets(analysis), regime.training_jets(analysis, signals[:1])
        without_b = with_gluons.of(set(with_gluons.processes) - {signals[0], *_WITH_B_QUARKS})
        _require_processes(with_gluons, [signals[0]], _WITH_B_QUARKS)
        # The recipe would give each label the same weight, and the paper gives it to each process.
        recipe = replace(regime.recipe, balance="none")
        taggers = [
            *regime.tagger(analysis),
            *analysis.train(f"{recipe.name} without b", recipe, mixed(without_b)),
            *analysis.train(f"{recipe.name} with gg", recipe, mixed(with_gluons)),
        ]
        cases += regime.cases(jets, signals, [*taggers, *analysis.given()])
    return compare(cases)


def quark_gluon(analysis: Analysis) -> Findings:
    """Appendix C."""
    tests = {ratio: AT_1000.test_jets(analysis, ratio) for ratio in (10, 1, 0.1)}
    jets, taggers = AT_1000.training_jets(analysis), []
    for ratio in tests:
        taggers += analysis.train(f"trained on q/g = {ratio}", AT_1000.recipe, mixed(jets, ratio))
    taggers += analysis.given()
    return compare(
        [
            case
            for name in ("h80_gg", "h80_aa30_4u", STEALTH)
            for ratio, test in tests.items()
            for case in AT_1000.cases(test, [name], taggers, f"q/g = {ratio}")
        ]
    )


def architectures(analysis: Analysis) -> Findings:
    """Appendix D."""
    cases = []
    for regime, signal in ((AT_1000, STEALTH), (AT_1500, "h400_aa160_4b")):
        jets, taggers, network = regime.test_jets(analysis), [], regime.recipe.model
        assert isinstance(network, NetworkSettings)
        for hidden in ((512, 32), (1024, 32), (512, 512, 32)):
            taggers += regime.variant(
                analysis, "-".join(map(str, hidden)), model=replace(network, hidden=hidden)
            )
        cases += regime.cases(jets, [signal], [*taggers, *analysis.given()])
    return compare(cases)


def reweighting(analysis: Analysis) -> Findings:
    """Appendix E, in its bins of 5 GeV in mass and 25 GeV in pT."""
    narrow, bins = (
        replace(AT_1000, mass=(75, 105)),
        Bins(tuple(range(75, 106, 5)), tuple(range(1000, 1251, 25))),
    )
    jets = narrow.test_jets(analysis)
    scorers, cases = [*AT_1000.tagger(analysis), *analysis.given(), _tau_ratio(analysis, 2, 1)], []
    for name in ("w", STEALTH):
        alike = reweighted_to_qcd(jets.qcd + jets.signal.of([name]), bins)
        cases += narrow.cases(jets, [name], scorers, "as simulated")
        cases += narrow.cases(alike, [name], scorers, "reweighted to QCD")
    return compare(cases, columns=2)


def no_tau1_b2(analysis: Analysis) -> Findings:
    """Figure 13."""
    jets, features = AT_1000.test_jets(analysis), tuple(name for name in TAU_FEATURES if name != "tau1_b2")
    taggers = [*AT_1000.tagger(analysis), *AT_1000.variant(analysis, "without tau1_b2", features=features)]
    return compare(AT_1000.cases(jets, AT_1000.signals, [*taggers, *analysis.given()]))


def showers(analysis: Analysis) -> Findings:
    """Appendix F. Herwig's one sample is halved by event, and so is the Z + jet of Pythia."""
    signals, window = ("w", STEALTH), (AT_1000.mass, (AT_1000.least_pt, np.inf))
    pythia = AT_1000.training_jets(analysis) + AT_1000.test_jets(analysis).signal.of(signals)
    generators = {"Pythia": pythia, "Herwig": analysis.sample(HERWIG).within(*window)}
    tests, taggers = {}, []
    for name, jets in generators.items():
        is_test = in_first_half(jets.qcd)
        test = jets.qcd[is_test].within(pt=PT_WINDOWS[AT_1000.least_pt]).with_quarks_per_gluon()
        tests[name] = test + jets.signal.of(signals)
        training = mixed(jets.qcd[~is_test] + generic_part(jets.signal))
        taggers += analysis.train(f"trained on {name}", AT_1000.recipe, training)
    taggers += analysis.given()
    cases = [AT_1000.cases(tests[name], [signal], taggers, name)[0] for signal in signals for name in tests]
    return compare(cases, columns=2)


def coloured(analysis: Analysis) -> Findings:
    """Appendix G."""
    jets, recipe = AT_1500.test_jets(analysis), replace(AT_1500.recipe, name="std1500_T")
    taggers = [
        *AT_1500.tagger(analysis),
        *AT_1500.dedicated_to(analysis, "t400_ccc", recipe),
        *analysis.given(),
    ]
    return compare(AT_1500.cases(jets, ["t400_ccc"], taggers))


def _require_processes(jets: JetSet, *choices: Sequence[str]) -> None:
    for names in choices:
        if not len(jets.of(names)):
            raise InputError(
                f"The training tables have no jets of `process` {' or '.join(names)} in the tagger's window. "
                "Add some; `tagforge simulate --list` describes them."
            )
