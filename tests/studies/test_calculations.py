"""The studies' figures on jets whose right answers are known."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import norm

from tagforge.errors import InputError
from tagforge.jets.balance import Bins
from tagforge.jets.simulation.processes import PROCESSES
from tagforge.metrics import threshold_for
from tagforge.studies.cuts import one_threshold
from tagforge.studies.estimates import (
    Estimate,
    efficiency,
    efficiency_in_bins,
    estimate,
    in_first_half,
    ratio,
    replicated,
)
from tagforge.studies.jets import JetSet, reweighted_to_qcd
from tagforge.studies.options import StudyOptions
from tagforge.studies.papers.regimes import mixed
from tagforge.studies.power import Case, measure
from tagforge.studies.scorers import Scorer
from tagforge.studies.signals import MASS_WINDOWS, TEST_SIGNALS, Benchmark
from tagforge.studies.trigger.genericity import genericity
from tagforge.studies.trigger.rate import rate
from tagforge.studies.trigger.sculpting import sculpting

W = Benchmark("w", (60, 100), (1000, 1200))


def jets_of(processes, **columns):
    process = np.array([name for name, count in processes.items() for _ in range(count)], dtype=object)
    rows, ones = np.arange(len(process)), np.ones(len(process))
    plain = JetSet(
        table=0 * rows,
        row=rows,
        event=rows,
        label=np.array([PROCESSES[name].label for name in process]),
        process=process,
        flavour=0 * rows,
        weight=ones,
        mass=80 * ones,
        pt=1100 * ones,
        parton_pt=1100 * ones,
        cross_section_pb=ones,
    )
    return replace(plain, **{name: np.asarray(values) for name, values in columns.items()})


def scorer_of(scores, is_core=False):
    return Scorer("tagger", lambda jets: {"score_0": scores[jets.row]}, is_core)


def gaussian_scores(jets, shift, seed=0):
    return np.random.default_rng(seed).normal(size=len(jets)) + shift * (jets.label != 0)


class FixedAnalysis:
    def __init__(self, jets, *scorers, **options):
        self.options = StudyOptions(**options)
        self.test_jets = lambda *samples: jets
        self.table_of = lambda jets: SimpleNamespace(
            name=f"{jets.table[0]}", sha256="a", definition=lambda _: {"pileup": "200"}
        )
        self.subjects = lambda with_cores=False: scorers


def rows_of(findings, name):
    return next(table.rows for table in findings.tables if table.name == name)


def test_power_and_its_errors_agree_with_two_gaussians():
    jets = jets_of({"qcd": 8000, "w": 4000})
    (power,) = measure(Case(W, jets, [scorer_of(gaussian_scores(jets, 1.5))]))
    passing = norm.sf(1.5)
    expected = {
        "auc": norm.cdf(1.5 / np.sqrt(2)),
        "rejection_at_50": 1 / passing,
        "improvement_at_50": 0.5 / np.sqrt(passing),
        "signal_efficiency_at_1": norm.sf(norm.isf(0.01) - 1.5),
    }
    row = power.row()
    for name, value in expected.items():
        assert abs(row[name].value - value) < 3 * row[name].error < 0.3 * value, name
    # The binomial error of the QCD efficiency, and the error of the signal's median carried over to it.
    variance = passing * (1 - passing) / 8000 + (norm.pdf(1.5) / norm.pdf(0)) ** 2 / (4 * 4000)
    assert row["rejection_at_50"].error == pytest.approx(np.sqrt(variance) / passing**2, rel=0.3)


def test_a_rejection_that_no_qcd_jet_measures_is_unknown():
    jets = jets_of({"qcd": 50, "w": 50})
    row = measure(Case(W, jets, [scorer_of(gaussian_scores(jets, 100))]))[0].row()
    assert row["auc"].value == pytest.approx(1)
    assert row["rejection_at_50"] is None and row["improvement_at_50"] is None


def test_one_replica_near_zero_does_not_inflate_the_error_of_an_efficiency():
    assert estimate(np.array([0.4, 1e-9, *np.linspace(0.3, 0.5, 99)])).error < 0.1


def test_the_jets_of_one_event_fluctuate_together():
    apart = jets_of({"qcd": 2000})
    paired = replace(apart, event=apart.row // 2)
    assert estimate(replicated(apart, np.sum)).error == pytest.approx(np.sqrt(2000), rel=0.2)
    assert estimate(replicated(paired, np.sum)).error == pytest.approx(np.sqrt(4000), rel=0.2)
    assert estimate(ratio(replicated(apart, np.sum), replicated(apart[::-1], np.sum))).error < 1e-12


@pytest.mark.parametrize(
    ("value", "verdict"), [(0.99, "met"), (0.96, "undecided"), (0.94, "undecided"), (0.92, "missed")]
)
def test_a_verdict_needs_two_standard_errors(value, verdict):
    assert Estimate(value, 0.01).verdict(0.95) == verdict


def test_tied_scores_pass_together_and_never_exceed_the_efficiency():
    scores = np.repeat([0.0, 1, 2], [90, 7, 3])
    assert [threshold_for(scores, np.ones(100), share) for share in (0.02, 0.05, 0.15)] == [2, 1, 0]


def test_genericity_names_the_one_signal_that_a_core_loses():
    jets = jets_of({"qcd": 6000, "w": 2000, "h80_gg": 2000})
    scores = gaussian_scores(jets, 1.5)
    analysis = FixedAnalysis(
        jets, scorer_of(scores), scorer_of(scores - 0.4 * (jets.process == "h80_gg"), True)
    )
    findings = genericity(analysis)
    kept, lost = rows_of(findings, "signals")
    assert (kept["signal"], kept["kind"], kept["target"]) == ("w", "seen", "met")
    assert kept["kept"].value == pytest.approx(1) and kept["kept"].error < 1e-9
    assert (lost["signal"], lost["kind"], lost["target"]) == ("h80_gg", "unseen", "missed")
    assert lost["kept"].value == pytest.approx(np.sqrt(norm.sf(1.5) / norm.sf(1.1)), abs=0.05)
    assert findings.missed == ["the core of tagger loses over 5% on h80_gg"]


def test_every_test_signal_has_a_window():
    assert set(MASS_WINDOWS) == set(TEST_SIGNALS)


def test_sculpting_sees_a_score_that_follows_the_mass_and_a_table_that_undoes_it():
    rng = np.random.default_rng(1)
    jets = jets_of({"qcd": 16000}, mass=rng.uniform(10, 500, 16000), pt=rng.uniform(200, 2200, 16000))
    analysis = FixedAnalysis(jets, scorer_of(gaussian_scores(jets, 0) + jets.mass / 250), efficiency=0.1)
    plain, table = rows_of(sculpting(analysis), "sculpting")
    assert plain["efficiency"].value == pytest.approx(0.1, abs=2e-3) and plain["efficiency"].error > 1e-3
    assert plain["bins_off"] >= 6 and plain["jsd"].value > 10 * plain["jsd_by_chance"]
    assert table["well_filled_bins"] >= 20
    assert table["bins_beyond"] < 2 * table["beyond_by_chance"] < plain["bins_beyond"]
    assert table["bins_off"] == 0 and table["jsd"].value < 3 * table["jsd_by_chance"]


def test_the_rate_counts_each_event_once_and_only_its_tagged_jets():
    pt = np.linspace(1199, 200, 1000)
    # Each event has a second jet 100 GeV softer, and only that one is tagged.
    jets = jets_of({"qcd": 2000}, pt=np.maximum([*pt, *pt - 100], 200), event=np.tile(np.arange(1000), 2))
    jets = replace(jets, cross_section_pb=np.full(2000, 2.0), weight=np.full(2000, 7.0))
    analysis = FixedAnalysis(jets, scorer_of(np.repeat([0.0, 1], 1000)), efficiency=0.6, luminosity=1e34)
    findings = rate(analysis)
    at_500 = next(row for row in rows_of(findings, "rate") if row["pt_threshold"] == 500)
    # At 1e34 cm^-2 s^-1, one picobarn is 0.01 Hz.
    assert at_500["pT alone"].value == pytest.approx(700 * 2 * 1e-5)
    assert at_500["tagger, one threshold"].value == pytest.approx(600 * 2 * 1e-5)
    assert [row["pt_threshold"] for row in rows_of(findings, "equal_rate")] == [500, 400]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"cross_section_pb": np.zeros(500)}, "cross_section_pb"),
        ({"weight": np.resize([1.0, 1, -1], 500)}, "its signed share"),
        ({"pt": np.linspace(600, 900, 500)}, "--pt-threshold is 500"),
    ],
)
def test_a_rate_that_would_be_wrong_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        rate(FixedAnalysis(jets_of({"qcd": 500}, **columns)))


@pytest.mark.filterwarnings("error")
def test_events_of_opposite_weight_cancel_in_rates_and_efficiencies():
    pt = np.linspace(200, 1200, 3000)
    # Half of the events come twice more, once with each sign. The heaviest jets are only such pairs.
    rows = np.r_[0:2700, 1500:3000, 1500:3000]
    signs = np.repeat([1.0, 1, -1], (2700, 1500, 1500))
    plain = jets_of({"qcd": 2700}, pt=pt[:2700])
    signed = jets_of({"qcd": 5700}, row=rows, pt=pt[rows], weight=signs, cross_section_pb=signs)
    scorer = scorer_of(np.sin(pt))
    (before, *_), (after, *_) = (
        rows_of(rate(FixedAnalysis(jets, scorer, threshold=0.5)), "rate") for jets in (plain, signed)
    )
    for name in ("pT alone", "tagger, one threshold"):
        assert (
            after[name].value == pytest.approx(before[name].value) and after[name].error > before[name].error
        )
    shares = efficiency_in_bins(signed, np.sin(signed.pt) > 0.5, signed.pt, [200, 1110, 1201])[0]
    assert shares == pytest.approx([np.mean(np.sin(plain.pt) > 0.5), np.nan], nan_ok=True)


def test_a_rise_in_rate_shows_because_the_threshold_is_frozen():
    jets = jets_of(
        {"qcd": 40_000}, table=np.arange(40_000) // 20_000, pt=np.tile(np.linspace(400, 1400, 20_000), 2)
    )
    scorer = scorer_of(gaussian_scores(jets, 0) + (norm.isf(0.01) - norm.isf(0.14)) * jets.table)

    def passing(jets, scorer, **options):
        rows = rows_of(rate(FixedAnalysis(jets, scorer, efficiency=0.01, **options)), "frozen")
        return [row["qcd_efficiency"].value for row in rows if row["qcd_efficiency"]]

    assert passing(jets, scorer) == pytest.approx([0.01, 0.14], rel=0.1)
    second = jets[jets.table == 1]
    assert passing(second, scorer, threshold=norm.isf(0.01)) == pytest.approx([0.14], rel=0.05)
    assert passing(second, replace(scorer, thresholds={0.01: norm.isf(0.01)})) == pytest.approx(
        [0.14], rel=0.05
    )
    built_on_it = replace(scorer, thresholds={0.01: norm.isf(0.01)}, built_on="a")
    assert passing(second, built_on_it) == pytest.approx([0.01], rel=0.1)
    with pytest.raises(InputError, match="would hide"):
        passing(second, replace(scorer, jet_definition={"pileup": "0"}))


def test_no_jet_is_judged_by_a_cut_that_it_set_and_a_cut_needs_enough_jets():
    jets = jets_of({"qcd": 2000})
    first = in_first_half(jets)
    cut = one_threshold(scorer_of(gaussian_scores(jets, 0) + 100 * first), jets, 0.05)
    assert np.array_equal(cut.passes(jets), first)
    with pytest.raises(InputError, match="Give 20,000 jets"):
        one_threshold(cut.scorer, jets, 0.001)


def test_an_efficiency_of_none_or_all_has_an_error():
    jets = jets_of({"qcd": 200})
    for passes in (0, 1):
        measured = estimate(efficiency(jets, np.full(200, passes)))
        assert measured.value == passes and measured.error == pytest.approx(1 / 200, rel=0.1)


def test_the_training_mixture_has_the_asked_shares():
    jets = jets_of({"qcd": 40, "mi_uu": 10, "mi_4b": 30}, flavour=[21] * 10 + [2] * 30 + [0] * 40)
    mixture = mixed(jets, quarks_per_gluon=4)
    assert mixture[mixture.flavour == 21].weight.sum() == pytest.approx(0.2)
    assert [mixture.of([name]).weight.sum() for name in ("qcd", "mi_uu", "mi_4b")] == pytest.approx(
        [1, 0.5, 0.5]
    )
    with pytest.raises(InputError, match="flavour"):
        mixed(jets_of({"qcd": 5, "mi_uu": 5}), quarks_per_gluon=4)


def test_reweighting_gives_the_signal_the_distribution_of_qcd():
    jets = jets_of({"qcd": 5, "w": 4}, mass=[71, 71, 71, 81, 91, 71, 81, 81, 200])
    alike = reweighted_to_qcd(jets, Bins((70, 80, 90, 100), (1000, 1200)))
    assert alike.mass.tolist() == [71, 71, 71, 81, 71, 81, 81]
    assert alike.weight.tolist() == [1, 1, 1, 1, 3, 0.5, 0.5]
