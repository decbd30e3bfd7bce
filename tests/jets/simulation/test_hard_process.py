"""Parton-level events, which need no shower."""

import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from tagforge.errors import InputError
from tagforge.jets.events import invariant_mass
from tagforge.jets.simulation.decays import breakup_momentum, decay_chain, flat_phase_space
from tagforge.jets.simulation.processes import PROCESSES
from tagforge.jets.simulation.settings import PRESETS, choose_settings

pytest.importorskip("pythia8mc")
from tagforge.jets.simulation.hard_process import hard_events

SIGNALS = [name for name, process in PROCESSES.items() if process.resonance]
THIRDS_OF_CHARGE = {1: -1, 2: 2, 3: -1, 4: 2, 5: -1, 6: 2, 8: 2, 11: -3, 24: 3, 37: 3}


def generate(*samples, **options):
    return hard_events(choose_settings(samples, **options), 0, np.random.default_rng(0))


@pytest.fixture(scope="module")
def mixture():
    return generate("xgent", events=3600, shard_events=3600)[1]


@pytest.mark.parametrize("prongs", [3, 4])
def test_phase_space_is_flat(prongs):
    """The energy fraction of each of n massless products then follows Beta(2, n - 2)."""
    products = flat_phase_space(np.full(20_000, 100.0), [0.0] * prongs, np.random.default_rng(0))
    np.testing.assert_allclose(sum(products), np.tile([0, 0, 0, 100.0], (20_000, 1)), atol=1e-8)
    for product in products:
        assert stats.kstest(product[:, 3] / 50, stats.beta(2, prongs - 2).cdf).pvalue > 1e-3


def test_w_from_a_heavy_resonance_is_longitudinal():
    rng, boson = np.random.default_rng(0), PROCESSES["w"].resonance
    flight = np.tile([0, 0, 1e-3, boson.mass], (20_000, 1))
    chain = decay_chain(
        boson.choose_channels(rng), (0, 0), flight, np.full(20_000, boson.mass), iter(range(9)), rng
    )
    cosine = chain[1].momenta[:, 2] / np.linalg.norm(chain[1].momenta[:, :3], axis=1)
    assert stats.kstest(cosine, lambda c: (2 + 3 * c - c**3) / 4).pvalue > 1e-3


def test_every_decay_conserves_momentum_and_charge_and_has_its_prongs():
    events, truth = generate(*SIGNALS, events=4 * len(SIGNALS), zprime=3300)
    assert set(truth.process) == set(SIGNALS)
    for event, label, b_quarks in zip(events, truth.label, truth.b_quarks, strict=True):
        rows = np.loadtxt(event.lines)
        ids, status, mother, momenta = rows[:, 0].astype(int), rows[:, 1], rows[:, 2], rows[:, 6:10]
        charge = np.array([THIRDS_OF_CHARGE.get(abs(i), 0) * np.sign(i) for i in ids])
        np.testing.assert_allclose(momenta[:2].sum(axis=0), momenta[2:4].sum(axis=0), atol=1e-5)
        np.testing.assert_allclose(invariant_mass(momenta), rows[:, 10], atol=0.03)
        for row in np.flatnonzero(status == 2):
            np.testing.assert_allclose(momenta[mother == row + 1].sum(axis=0), momenta[row], atol=1e-5)
            assert charge[mother == row + 1].sum() == charge[row]
        assert (status == 1).sum() == 2 * label
        assert (np.abs(ids[status == 1]) == 5).sum() == b_quarks.sum()


def test_a_coloured_resonance_has_a_colour_and_its_conjugate_an_anticolour():
    events, _ = generate("t400_ccc", events=60)
    pairs = np.array([np.loadtxt(event.lines[2:4])[:, [0, 4, 5]] for event in events])
    assert (np.sign(pairs) == [[1, 1, 0], [-1, 0, 1]]).all()


def test_a_zprime_gives_its_two_body_momentum():
    _, truth = generate("h400_ww", events=200)
    assert truth.pt.max() == pytest.approx(breakup_momentum(3300, 400, 91.19), rel=0.05)


def test_the_mixture_is_half_qcd_and_even_in_pt(mixture):
    assert Counter(mixture.label.tolist()) == pytest.approx({0: 1800, 2: 600, 3: 600, 4: 600}, abs=5)
    for kind in (mixture.label == 0, mixture.label > 0):
        assert stats.chisquare(np.histogram(mixture.pt[kind], 10, (200, 2200))[0]).pvalue > 1e-4


def test_resonances_fit_into_a_jet(mixture):
    masses, pt = mixture.resonance_mass[mixture.label > 0], mixture.pt[mixture.label > 0]
    assert 10 <= masses.min() < 12 and 750 < masses.max() <= 800
    assert (masses <= 0.4 * pt[:, None] + 1e-6).all()


@pytest.mark.parametrize("threshold", [300, 1200])
def test_cross_sections_add_up_to_pythias(mixture, threshold):
    from tagforge.jets.simulation.pythia import start_pythia

    commands = ["Beams:eCM = 13000", "HardQCD:all = on", "PartonLevel:all = off"]
    pythia = start_pythia([*commands, f"PhaseSpace:pTHatMin = {threshold}"], np.random.default_rng(1))
    for _ in range(1000):
        pythia.next()
    ours = mixture.cross_section[mixture.pt > threshold].sum()
    assert ours == pytest.approx(pythia.infoPython().sigmaGen() * 1e9, rel=0.25)
    assert not mixture.cross_section[mixture.label > 0].any()


def test_the_papers_differ_in_their_presets():
    first, second = set(PRESETS["std1000"].processes), set(PRESETS["xgent"].processes)
    assert first - second == {"mi_ubb", "zq", "zg"} and second - first == {"mi_udb", "qcd"}
    for name in PRESETS:
        assert choose_settings([name.upper()]).processes == PRESETS[name].processes


def test_a_signal_starts_at_its_papers_threshold():
    assert choose_settings(["S200_WW"], zprime=1100).pt == (500, math.inf)


def test_the_background_for_rates_has_the_cross_section_of_qcd_with_even_errors():
    for_rates, plain = (
        hard_events(choose_settings([name], events=1500), 0, np.random.default_rng(0))[1]
        for name in ("level1_rate", "qcd")
    )
    assert for_rates.pt.min() < 80
    for threshold in (100, 200, 400, 800):
        shares = for_rates.cross_section[for_rates.pt > threshold]
        assert np.linalg.norm(shares) < 0.13 * shares.sum()
    totals = [truth.cross_section[truth.pt > 400].sum() for truth in (for_rates, plain)]
    assert totals[0] == pytest.approx(totals[1], rel=0.25)
    assert not choose_settings(["level1_rate"], pileup=0).puppi


@pytest.mark.parametrize(
    ("samples", "options", "message"),
    [
        (["xgnt"], {}, "Did you mean xgent"),
        (["xgent", "w"], {}, "Give one preset"),
        (["qcd"], {"pt": (900, 300)}, "--pt 900 300: give the lower end first"),
        (["qcd"], {"pt": (200, math.inf)}, "filled evenly"),
        (["w"], {"pt": (1500, 2000)}, "set --zprime"),
        (["qcd"], {"events": 0}, "--events is 0"),
        (["qcd"], {"radius": math.nan}, "--radius is nan"),
        (["qcd"], {"energy": 13}, "--energy is 13"),
        (["qcd"], {"label": 1}, "--label has no effect"),
        (["qcd"], {"zprime": 2200}, "--zprime has no effect"),
        (["w"], {"resonance_mass": (50, 50)}, "--resonance-mass has no effect"),
        (["mi_4b"], {"resonance_mass": (15, 15)}, "needs at least 22.2 GeV"),
        (["qcd"], {"puppi": True}, "Give --pileup"),
        (["qcd"], {"events": 2.5}, "valid integer"),
        (["qcd"], {"events": 1e12}, "raise --shard-events"),
        (["qcd"], {"pt": 500}, "--pt lacks a value"),
        (["qcd"], {"evnts": 5}, "Did you mean events"),
    ],
)
def test_bad_settings_are_refused(samples, options, message):
    with pytest.raises(InputError, match=message):
        choose_settings(samples, **options)
