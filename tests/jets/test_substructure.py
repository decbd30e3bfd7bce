"""τ and the groomers, against fastjet-contrib's stored values and against cases worked by hand."""

from pathlib import Path

import numpy as np
import pytest

from tagforge.dataset import TAU_FEATURES
from tagforge.errors import InputError
from tagforge.jets.balance import BINS, Bins, balancing_weights
from tagforge.jets.events import (
    MAX_CONSTITUENTS,
    Particles,
    azimuth,
    from_pt_eta_phi_mass,
    invariant_mass,
    offsets_of,
    transverse_momentum,
)
from tagforge.jets.feature_set import FeatureSet
from tagforge.jets.readers import read_jets
from tagforge.jets.substructure import (
    RecursiveSoftDrop,
    Trimming,
    groom,
    parse_groomer,
    parse_tau,
    subjettiness,
    tau_name,
)

GROOMERS = {"trim": Trimming(), "rsd": RecursiveSoftDrop(), "rsd_endless": RecursiveSoftDrop(-1, 0.1, 0.5)}


@pytest.fixture(scope="module")
def contrib():
    """Written by `benchmarks/substructure.py --test-values`. Every third jet lies at φ = ±π."""
    (stored,) = read_jets(Path(__file__).with_name("fastjet_contrib.parquet"))
    return stored.constituents, {
        name: np.array(column.to_pylist()) for name, column in stored.columns.items()
    }


def jets_of(*jets):
    """Each jet is a list of massless (pT, η, φ)."""
    pt, eta, phi = np.array([particle for jet in jets for particle in jet], float).reshape(-1, 3).T
    return Particles(offsets_of([len(jet) for jet in jets]), from_pt_eta_phi_mass(pt, eta, phi, 0.0))


def test_tau_equals_fastjet_contrib(contrib):
    jets, expected = contrib
    assert (np.abs(azimuth(jets.sums())) > 3.1415).sum() >= 12
    np.testing.assert_allclose(subjettiness(jets, [*TAU_FEATURES, "9:1.5"]), expected["taus"], rtol=1e-6)


@pytest.mark.parametrize("name", GROOMERS)
def test_groomers_equal_fastjet_contrib(contrib, name):
    jets, expected = contrib
    groomed = groom(jets, GROOMERS[name])
    sums = groomed.sums()
    assert (groomed.counts < jets.counts).sum() > len(jets) / 2
    found = np.column_stack([groomed.counts, invariant_mass(sums), transverse_momentum(sums)])
    np.testing.assert_allclose(found, expected[name], rtol=1e-6, atol=1e-4)


@pytest.mark.parametrize("centre", [0, 1, np.pi, -np.pi, np.pi - 0.1])
@pytest.mark.parametrize("half", [0.3, 1.2])
def test_two_equal_prongs_at_any_azimuth(centre, half):
    taus = subjettiness(
        jets_of([(100, 0, centre - half), (100, 0, centre + half)]), ["1:0.5", "1:1", "1:2", "1:3"]
    )
    np.testing.assert_allclose(taus[0], half ** np.array([0.5, 1, 2, 3]) / np.cos(half), rtol=1e-6)


def test_no_more_constituents_than_axes_gives_zero():
    taus = subjettiness(jets_of([(50, 0, 0)], [(50, 0, 0), (30, 0.2, 0), (9, 0, 0.3)]))
    assert not taus[0].any()
    assert taus[1, :6].all() and not taus[1, 6:].any()


@pytest.mark.parametrize("groomer", [None, Trimming(), RecursiveSoftDrop()])
def test_empty_jets_keep_their_rows(groomer):
    chosen, pair = FeatureSet(groomer=groomer, groom_tau=True), [(50, 0, 0), (50, 0, 0.4)]
    values = np.column_stack(list(chosen.compute(jets_of([], pair, [(0, 0, 0)], [])).values()))
    assert values[1, [0, 17, 18]].all() and not values[[0, 2, 3]].any()
    assert all(len(column) == 0 for column in chosen.compute(jets_of().take(np.zeros(0, int))).values())


@pytest.mark.parametrize("groomer", [None, Trimming()])
@pytest.mark.parametrize("extra", [[0, 0, 0, 0], [0, 0, 7, 7]], ids=["padding", "along the beam"])
def test_constituents_without_pt_change_nothing(contrib, groomer, extra):
    jets, _ = contrib
    padded = Particles(offsets_of(jets.counts + 1), np.insert(jets.momenta, jets.offsets[:-1], extra, axis=0))
    chosen = FeatureSet(groomer=groomer)
    np.testing.assert_equal(chosen.compute(padded), chosen.compute(jets))


@pytest.mark.parametrize("groomer", [None, Trimming(), RecursiveSoftDrop()])
def test_splitting_constituents_into_duplicates_changes_nothing(contrib, groomer):
    jets, _ = contrib
    chosen = FeatureSet(groomer=groomer)
    halves = chosen.compute(Particles(2 * jets.offsets, np.repeat(jets.momenta / 2, 2, axis=0)))
    whole = chosen.compute(jets)
    for name in whole:
        np.testing.assert_allclose(halves[name], whole[name], rtol=1e-6)


def test_one_constituent_many_times_has_no_tau():
    np.testing.assert_allclose(subjettiness(jets_of([(10, 0.5, 2)] * 9)), 0, atol=1e-6)


def test_a_jet_without_net_pt_gives_zeros():
    back_to_back = Particles(offsets_of([2]), np.array([[5.0, 0, 0, 5], [-5, 0, 0, 5]]))
    assert not subjettiness(back_to_back).any()


def test_order_and_threads_change_nothing(contrib):
    jets, _ = contrib
    many = jets.take(np.tile(np.arange(len(jets)), 40))
    shuffled = many.regroup(
        many.offsets, np.lexsort((np.random.default_rng(0).random(len(many.momenta)), many.groups))
    )
    np.testing.assert_array_equal(subjettiness(many, threads=3), subjettiness(many))
    np.testing.assert_array_equal(groom(many, Trimming(), 3).momenta, groom(many, Trimming()).momenta)
    np.testing.assert_allclose(subjettiness(shuffled), subjettiness(many), rtol=1e-6)


def test_a_groomer_spares_tau_unless_asked(contrib):
    jets, expected = contrib
    spared, groomed = (FeatureSet(groomer=Trimming(), groom_tau=both).compute(jets) for both in (False, True))
    np.testing.assert_allclose(spared["tau1_b1"], expected["taus"][:, 1], rtol=1e-6)
    np.testing.assert_allclose(spared["pt"], expected["trim"][:, 2], rtol=1e-6)
    np.testing.assert_array_equal(groomed["tau1_b1"], subjettiness(groom(jets, Trimming()))[:, 1])


@pytest.mark.parametrize(
    ("momenta", "cause"),
    [
        ([[1, 0, np.nan, 1]], "not finite"),
        ([[np.inf, 0, 0, np.inf]], "not finite"),
        ([[100, 60, 80, 0]], "less energy than momentum"),
        ([[1, 0, 0, 1]] * (MAX_CONSTITUENTS + 1), "limit"),
    ],
)
def test_unusable_jets_are_refused(momenta, cause):
    jets = Particles(offsets_of([1, 0, len(momenta)]), np.array([[1.0, 0, 0, 1], *momenta]))
    with pytest.raises(InputError, match=f"Jet 3 .*{cause}"):
        subjettiness(jets)


@pytest.mark.parametrize(("beta", "name"), [(0.5, "05"), (0.25, "025"), (1, "1"), (1.5, "1p5"), (10, "10")])
def test_tau_names_go_both_ways(beta, name):
    assert tau_name(7, beta) == f"tau7_b{name}"
    assert parse_tau(f"tau7_b{name}") == parse_tau(f"7:{beta}") == (7, beta)


@pytest.mark.parametrize("text", ["tau21", "0:1", "2:0", "tau2_b0", "2:-1", "101:1", "2:nan"])
def test_bad_tau_names_are_refused(text):
    with pytest.raises(InputError):
        parse_tau(text)


def test_groomers_by_name():
    assert parse_groomer("Trim:0.3, 0.03", 0.8) == Trimming(0.3, 0.03)
    assert parse_groomer("rsd:-1,0.1,0", 1.0) == RecursiveSoftDrop(-1, 0.1, 0, 1.0)
    for text in ("prune", "trim:0.2", "trim:0,0.1", "rsd:1.5,0.1,0", "rsd:0,0.1,0", "rsd:3,nan,1", "none:1"):
        with pytest.raises(InputError):
            parse_groomer(text, 0.8)


def test_balance_scales_the_larger_kind_down():
    mass, labels = np.array([1, 1, 1, 1, 2, 2, 2, 3, 4, 0]), np.array([0, 0, 0, 2, 0, 3, 4, 0, 2, 0])
    bins, pt = Bins((1, 2, 3, 4), (0, 10)), np.full(10, 5)
    third = 1 / 3
    np.testing.assert_allclose(
        balancing_weights(mass, pt, labels, bins), [*[third] * 3, 1, 1, 0.5, 0.5, 0, 0, 0]
    )
    given = np.array([1, 1, 2, 8, 1, 1, 1, 1, 1, 1])
    np.testing.assert_allclose(balancing_weights(mass, pt, labels, bins, given)[:4], [1, 1, 2, 4])


def test_the_second_paper_has_ten_by_twenty_bins():
    bins = BINS["2305.04957"]
    assert bins.index(np.array([10, 49, 50, 499, 500]), np.array([200, 300, 200, 2199, 900])).tolist() == [
        0,
        1,
        20,
        199,
        200,
    ]
