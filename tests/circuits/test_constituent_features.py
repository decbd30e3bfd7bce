"""The feature stage against the physics that it approximates, and on the jets that are easy to get wrong."""

import numpy as np
import pytest

from tagforge.circuits.constituents.features import feature_extractor
from tagforge.circuits.constituents.scales import COARSE, FINE
from tagforge.circuits.constituents.settings import ConstituentSettings
from tagforge.circuits.slots import ANGLE_STEP, PT_TYPE, Slots, slots_of
from tagforge.compiler.cost import core_cost
from tagforge.flow.build import LEVEL1_SAMPLE
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.jets.events import Particles, from_pt_eta_phi_mass, invariant_mass, offsets_of
from tagforge.jets.slot_tables import slot_values
from tagforge.tables import read_table
from tagforge.target import Target

SLOTS = 8


@pytest.fixture(scope="module", params=["fine", "coarse"])
def stage(request):
    return feature_extractor(ConstituentSettings(SLOTS, 3, 4, precision=request.param))


@pytest.fixture
def features(stage):
    return lambda words: features_by_name(stage, words)


def features_by_name(stage, words):
    values = stage.to_values(stage.evaluate(np.atleast_2d(words)))
    return dict(zip((output.name for output in stage.outputs), values.T, strict=True))


def jet(*constituents, soft=0):
    """Of (pT in GeV, η, φ in steps)."""
    slots = np.zeros((SLOTS, 3), np.int64)
    slots[: len(constituents)] = np.reshape(constituents, (-1, 3)) * [4, 1, 1]
    return np.append(slots, slots[:, 0].sum() + 4 * soft)


def function(build, *types):
    builder = Builder([Port(f"x{k}", kind) for k, kind in enumerate(types)])
    model = builder.finish("f", scores([build(builder, *builder.inputs)], 0))
    return lambda *words: model.evaluate(np.column_stack(words))[:, 0]


def test_slots_hold_the_hardest_constituents_around_the_axis_even_across_the_seam():
    pt, eta = np.array([10.1, 100.11, 0.2, 100.1, 50.1]), np.array([1.0, 1.0, 1.03, 1.0, -1.0])
    phi = np.pi + ANGLE_STEP * np.array([0, 20, 0, -20, 99])
    jets = Particles(offsets_of(np.array([4, 0, 1])), from_pt_eta_phi_mass(pt, eta, phi, 0.0))
    assert slot_values(jets, Slots(4)).tolist() == [
        [100, -1, 20, 100, -1, -20, 10, -1, 0, 0, 0, 0, 209.5],
        [0] * 13,
        [50, *[0] * 11, 50],
    ]
    assert slot_values(jets, Slots(2))[0].tolist() == [100, -1, 20, 100, -1, -20, 209.5]


def test_only_ports_of_the_same_names_and_types_are_slots():
    ports = Slots(3).ports
    assert slots_of(ports) == Slots(3) and slots_of(Slots(3, True).ports) == Slots(3, True)
    assert slots_of(ports[:-1]) is slots_of(ports[-1:]) is None
    assert slots_of([Port(port.name, FixedType(True, 16, 8)) for port in ports]) is None


def meant(codes, scale, unit):
    return unit * 2 ** (codes / scale.per_octave)


@pytest.mark.parametrize(("scale", "worst"), [(FINE, 0.15), (COARSE, 0.25)])
def test_the_code_of_every_pt_is_its_logarithm(scale, worst):
    words = np.arange(1 << 14)
    codes = function(scale.pt_code, PT_TYPE)(words)
    assert codes[0] == 0 and (np.diff(codes) >= 0).all()
    assert meant(codes, scale, scale.pt_unit)[8:] == pytest.approx((words[8:] + 0.5) / 4, rel=worst)


@pytest.mark.parametrize(("scale", "worst", "scatter"), [(FINE, 0.25, 0.08), (COARSE, 0.45, 0.15)])
def test_a_length_is_near_the_euclidean_one_in_every_direction(scale, worst, scatter):
    size = 200 >> scale.angle_drop
    eta, phi = np.mgrid[-size : size + 1, -size : size + 1].reshape(2, -1)
    angle = FixedType(True, scale.angle_bits, 0)
    length = function(lambda builder, *at: scale.length_code(builder, at), angle, angle)
    codes, true = length(eta, phi), np.hypot(eta, phi) * 2**scale.angle_drop
    ratios = meant(codes, scale, scale.length_unit)[true > 16] / true[true > 16]
    assert np.abs(ratios - 1).max() < worst and np.log(ratios).std() < scatter
    assert np.array_equal(codes, length(phi, eta)) and np.array_equal(codes, length(~eta, phi))


def random_jets(count=500):
    rng = np.random.default_rng(0)
    pt = rng.exponential(np.repeat(rng.uniform(30, 250, count), SLOTS))
    eta, phi = rng.uniform(-1, 1, (2, len(pt))) * np.repeat(rng.uniform(0.08, 0.5, count), SLOTS)
    return Particles(offsets_of(np.full(count, SLOTS)), from_pt_eta_phi_mass(pt, eta, phi, 0.0))


def test_the_fine_sums_follow_their_definitions():
    stage, values = (
        feature_extractor(ConstituentSettings(SLOTS, 1, 4)),
        slot_values(random_jets(), Slots(SLOTS)),
    )
    found = features_by_name(stage, stage.to_words(values))
    pt, eta, phi = (values[:, field:-1:3] for field in range(3))
    radius, distance = np.hypot(eta, phi), np.hypot(eta - eta[:, :1], phi - phi[:, :1])
    found["reach"] = meant(found["reach"], FINE, 1)
    exact = {"girth": (pt * radius)[:, :2].sum(1), "width": (radius**2).sum(1), "reach": radius.max(1)}
    exact |= {"tau1": (pt * distance)[:, :4].sum(1), "root1": (np.sqrt(pt) * distance).sum(1)}
    for name, sums in exact.items():
        ratios = found[name] / sums
        assert np.quantile(np.abs(ratios / np.median(ratios) - 1), 0.9) < 0.2, name


def test_the_mass_follows_the_true_one(stage, features):
    jets = random_jets()
    ratios = features(stage.to_words(slot_values(jets, Slots(SLOTS))))["mass"] / invariant_mass(jets.sums())
    assert np.median(ratios) == pytest.approx(1, abs=0.05) and ratios.std() < 0.12


@pytest.mark.parametrize("prongs", [1, 2, 3, 4])
def test_tau_vanishes_once_there_is_an_axis_for_each_prong(features, prongs):
    found = features(jet(*[(400, 10, -6), (200, -40, 30), (100, 60, 50), (50, 0, -90)][:prongs], soft=7))
    for name in ("tau", "split", "spread"):
        assert [found[f"{name}{axes}"][0] > 0 for axes in (1, 2, 3)] == [axes < prongs for axes in (1, 2, 3)]
    assert found["soft_pt"] == 7 and found["first_pt"] == 400 and found["last_pt"] == 0


def test_the_next_axis_is_the_most_separated_and_not_the_hardest_and_the_first_wins_a_tie(features):
    near, far = (300, 4, 0), (100, 0, 80)
    assert features(jet((400, 0, 0), near, far))["split2"] == features(jet((400, 0, 0), near))["split1"]
    left, right, beside_left = (100, 80, 0), (100, 0, 80), (1, 80, 0)
    alone = features(jet((400, 0, 0), left, right))["spread2"]
    assert features(jet((400, 0, 0), left, right, beside_left))["spread2"] == alone
    assert features(jet((400, 0, 0), right, left, beside_left))["spread2"] > alone


def test_the_angles_of_an_empty_slot_change_nothing(stage):
    rng = np.random.default_rng(0)
    slots = rng.integers([1, -180, -180], [500, 181, 181], (200, SLOTS, 3))
    slots[:, :, 0] = -np.sort(-slots[:, :, 0]) * (np.arange(SLOTS) < np.arange(200)[:, None] % SLOTS)
    words = np.array([jet(*constituents, soft=50) for constituents in slots])
    cleared = words.copy()
    for angle in (1, 2):
        cleared[:, angle:-1:3] *= words[:, 0:-1:3] > 0
    assert (cleared != words).any(axis=1).all()
    assert np.array_equal(stage.evaluate(words), stage.evaluate(cleared))
    assert not stage.evaluate(jet()[None]).any()


@pytest.mark.parametrize("outside", [(511, 40), (40, -512), (256, 0), (0, -257)])
def test_a_constituent_beyond_the_angles_reach_counts_only_by_its_pt(features, outside):
    inside = (400, 10, -6), (200, -40, 30)
    with_it, without = (jet(*inside, (50, *outside)), jet(*inside, soft=50))
    found, expected = features(with_it), features(without) | {"soft_pt": 0}
    assert found == expected


def test_saturated_momenta_saturate_and_do_not_wrap(features):
    words = jet(*[(1, 200 * (-1) ** k, 20 * k) for k in range(SLOTS)])
    rows = np.tile(words, (14, 1))
    rows[:, ::3] = (2 << np.arange(14)[:, None]) - 1
    found = features(rows)
    assert all((np.diff(found[name]) >= 0).all() for name in ("mass", "tau1", "split1", "jet_pt"))
    assert found["mass"][-1] == 1023.75 and not found["soft_pt"].any()


def test_the_extractor_shrinks_with_the_interval():
    stage = feature_extractor(ConstituentSettings(16, 2, 8))
    whole, folded = (core_cost(stage, Target(ii=ii, budget_ns=31 / 0.36)) for ii in (1, 4))
    assert folded.lut < 0.8 * whole.lut
    assert whole.latency_cycles < folded.latency_cycles <= 31


PUPPI = Slots(SLOTS, are_puppi=True)


@pytest.fixture(scope="module", params=["fine", "coarse", "lean"])
def puppi(request):
    return feature_extractor(ConstituentSettings(SLOTS, 2, words="puppi", precision=request.param))


def puppi_words(rows=2000):
    """Jets at any φ, of few different pT and angles, so that ties are common."""
    rng = np.random.default_rng(0)
    axis = np.column_stack([rng.integers(-400, 400, rows), rng.integers(-720, 720, rows)])
    angles = axis[:, None] + 30 * rng.integers(-3, 4, (rows, SLOTS, 2))
    angles[..., 1] = (angles[..., 1] + 720) % 1440 - 720
    pt = 40 * rng.integers(0, 4, (rows, SLOTS, 1))
    slots = np.concatenate([pt, angles, rng.integers(1 << 27, size=pt.shape)], axis=2)
    return slots, np.column_stack([pt.sum(axis=(1, 2)), axis])


def on(extractor, slots, jets):
    return extractor.evaluate(np.hstack([slots.reshape(len(jets), -1), jets]))


def test_a_puppi_slot_is_one_64_bit_word():
    assert [(port.name, port.type.bits) for port in PUPPI.ports[:4]] == [
        *(("pt_0", 14), ("eta_0", 12), ("phi_0", 11), ("id_0", 27))
    ]


def test_puppi_features_ignore_the_order_and_the_angles_of_empty_slots(puppi):
    slots, jets = puppi_words()
    rng = np.random.default_rng(1)
    shuffled = np.take_along_axis(slots, rng.random(slots.shape[:2]).argsort(axis=1)[..., None], axis=1)
    shuffled[..., 1:3] = np.where(shuffled[..., :1] > 0, shuffled[..., 1:3], rng.integers(-700, 700, 2))
    np.testing.assert_array_equal(on(puppi, shuffled, jets), on(puppi, slots, jets))


def test_puppi_features_are_the_same_anywhere_in_the_detector_and_across_the_seam(puppi):
    slots, jets = puppi_words()
    # Between equal codes, the lean features choose their first axis by its absolute angles.
    slots[:, 0, 0] = 400
    moved, moved_jets = slots.copy(), jets.copy()
    for angles in (moved[..., 1:3], moved_jets[:, 1:]):
        angles += [-124, 500]
        angles[..., 1] = (angles[..., 1] + 720) % 1440 - 720
    np.testing.assert_array_equal(on(puppi, moved, moved_jets), on(puppi, slots, jets))


def test_the_mass_from_puppi_words_is_the_invariant_mass(puppi):
    jets = random_jets()
    ratios = features_by_name(puppi, puppi.to_words(slot_values(jets, PUPPI)))["mass"] / invariant_mass(
        jets.sums()
    )
    assert np.median(ratios) == pytest.approx(1, abs=0.08) and np.quantile(np.abs(ratios - 1), 0.68) < 0.2


@pytest.fixture(scope="module")
def lean():
    """The seed's features of simulated jets, with the jets' slots."""
    stage = feature_extractor(ConstituentSettings(32, 2, words="puppi", precision="lean"))
    values = read_table(LEVEL1_SAMPLE, stage.features).values[::40]
    pt, eta, phi = (values[:, field:-3:4] for field in range(3))
    eta, phi = eta - values[:, -2:-1], (phi - values[:, -1:] + 720) % 1440 - 720
    return features_by_name(stage, stage.to_words(values)), pt, eta * ANGLE_STEP, phi * ANGLE_STEP


def test_the_lean_features_follow_their_definitions(lean):
    found, pt, eta, phi = lean
    # Where one constituent is clearly the hardest, it is the first axis.
    rows = (pt[:, 0] > 2 * pt[:, 1]) & (pt[:, 1] < 300)
    distance = np.hypot(eta - eta[:, :1], phi - phi[:, :1]) * (pt > 0)
    for name, least in {"n_dr04_1": 0.04, "n_dr11_1": 0.11, "n_dr30_1": 0.3}.items():
        assert np.abs(found[name] - (distance > least).sum(axis=1))[rows].mean() < 0.7, name
    ratios = (found["kt_sum_1"] / (pt * distance).sum(axis=1))[rows & (found["kt_sum_1"] > 50)]
    assert np.quantile(np.abs(ratios / np.median(ratios) - 1), 0.9) < 0.3
    assert np.array_equal(found["count"], (pt > 0).sum(axis=1))
    missed = np.floor(found["jet_pt"]) - np.floor(pt).sum(axis=1)
    assert np.array_equal(found["soft_pt"], np.where((missed >= 0) & (missed < 768), missed, 0))


def test_the_lean_mass_is_that_of_the_slots_and_grows_with_what_they_miss(lean):
    found, pt, eta, phi = lean
    ratios = found["mass"] / np.sqrt(found["jet_pt"] * (pt * (eta**2 + phi**2)).sum(axis=1)).clip(1)
    whole = ratios[found["count"] < 32]
    assert np.median(whole) == pytest.approx(1, abs=0.08) and np.quantile(np.abs(whole - 1), 0.68) < 0.15
    assert 1.15 < np.median(ratios[found["soft_pt"] > 100]) < 1.5


@pytest.mark.parametrize("prongs", [1, 2, 3, 4])
def test_the_lean_sums_vanish_once_there_is_an_axis_for_each_prong(prongs):
    stage = feature_extractor(ConstituentSettings(4, 3, words="puppi", precision="lean"))
    slots = np.array([(1600, 10, 714, 0), (800, -40, -690, 0), (400, 60, -670, 0), (200, 0, 660, 0)])
    slots[prongs:] = 0
    found = features_by_name(stage, np.append(slots, [slots[:, 0].sum(), 0, 719]))
    for name in ("log_dr_sum", "dr_max"):
        assert [found[f"{name}_{axes}"][0] > 0 for axes in (1, 2, 3)] == [axes < prongs for axes in (1, 2, 3)]
