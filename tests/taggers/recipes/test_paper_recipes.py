import json
import math
from dataclasses import replace

import numpy as np
import pytest

import tagforge
from tagforge.dataset import JET_FEATURES, TAU_FEATURES, Dataset
from tagforge.errors import InputError
from tagforge.flow.build import SAMPLE
from tagforge.frontends import load_tagger, save_float_model
from tagforge.jets.balance import BINS
from tagforge.tables import read_table
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.graph.chain import Chain, FloatLayer
from tagforge.taggers.recipes import BUILTIN_NAMES, ForestSettings, load_recipe
from tagforge.taggers.recipes.recipe import DecorrelationSettings
from tagforge.taggers.selection import Selection
from tagforge.training.pca import fit_decorrelation

FROM_FEATURES = [name for name in BUILTIN_NAMES if not load_recipe(name).constituents]


@pytest.fixture(scope="module")
def jets():
    return read_table(SAMPLE, JET_FEATURES)


def tiny(name):
    recipe = load_recipe(name)
    if isinstance(recipe.model, ForestSettings):
        return replace(recipe, model=replace(recipe.model, rounds=6, max_depth=4))
    pytest.importorskip("qkeras", reason="needs the networks extra")
    model = replace(
        recipe.model, hidden=(8,), epochs=4, learning_rate=0.02, members=min(recipe.model.members, 2)
    )
    return replace(recipe, model=model, attempts=1)


@pytest.mark.parametrize("name", FROM_FEATURES)
def test_a_built_in_recipe_learns_and_its_file_holds_all_of_it(name, jets, tmp_path):
    recipe = tiny(name)
    trained = tagforge.train(recipe, SAMPLE, tmp_path / "float.json")
    assert trained.validation_auc > 0.6
    stored = load_tagger(tmp_path / "float.json")
    values = jets.columns(stored.features)[:500]
    np.testing.assert_array_equal(stored.margins(values), trained.model.margins(values))
    assert stored.features == (TAU_FEATURES if name.startswith("std") else JET_FEATURES)
    assert stored.selection == trained.model.selection
    assert replace(stored.selection, learnt_from=()) == recipe.selection
    assert (stored.n_scores, stored.p_min) == ((4, 0.4) if name == "prongness" else (1, None))


def test_the_first_papers_taggers_see_their_window_with_equal_classes(jets):
    mass, pt = jets.columns(("mass", "pt")).T
    inside = (mass >= 65) & (mass < 105) & (pt >= 1000) & (jets.weights > 0)
    rows = load_recipe("std1000").select(jets)
    np.testing.assert_array_equal(rows.values, jets.columns(TAU_FEATURES)[inside])
    totals = np.bincount(rows.labels, rows.weights)
    np.testing.assert_allclose(totals / totals[0], [1, 0, 1 / 3, 1 / 3, 1 / 3])


def test_the_second_papers_taggers_balance_their_own_signal_in_every_bin(jets):
    rows = load_recipe("XGenT_3P").select(replace(jets, weights=np.ones(len(jets))))
    bins = BINS["2305.04957"].index(*rows.columns(("mass", "pt")).T)
    assert set(rows.labels) == {0, 3} and len(set(bins)) > 100
    np.testing.assert_allclose(np.bincount(bins, rows.weights * np.where(rows.labels, 1, -1)), 0, atol=1e-9)


def test_a_table_that_does_not_suit_is_told_what_it_lacks(jets, tmp_path):
    soft = jets.rows((jets.values[:, -1] < 1500) | (jets.labels > 0))
    with pytest.raises(InputError, match=r"350 to 450 GeV and pt from 1500.*no background.*simulate std1500"):
        load_recipe("std1500").select(soft)
    apart = jets.rows((jets.values[:, -1] < 1000) == (jets.labels > 0))
    with pytest.raises(InputError, match="share no bin"):
        load_recipe("xgent_paper").select(apart)
    with pytest.raises(InputError, match=r"std1000_W learns one process.*simulate w "):
        tagforge.build("STD1000_w", output=tmp_path / "core")
    assert not list(tmp_path.iterdir())


def test_members_are_averaged_into_one_network(jets):
    pytest.importorskip("qkeras", reason="needs the networks extra")
    from tagforge.training.network import _averaged

    rng, values = np.random.default_rng(0), jets.values[:50, :3]
    for shapes in ([(3, 2)], [(3, 5), (5, 4), (4, 2)]):
        members = [
            [FloatLayer(rng.normal(size=s), rng.normal(size=s[1]), s != shapes[-1]) for s in shapes]
            for _ in range(3)
        ]
        whole, *parts = (Chain(tuple("abc"), m).margins(values) for m in (_averaged(members), *members))
        np.testing.assert_allclose(whole, np.mean(parts, axis=0))


def power_laws(count, seed):
    """Three inputs that grow as powers of the mass, one with a sign, and a constant."""
    rng = np.random.default_rng(seed)
    mass, pt = rng.lognormal(4.6, 0.6, count), rng.uniform(600, 1400, count)
    inputs = rng.normal(size=(count, 3)) @ [[1, 0.8, 0.5], [0, 0.6, 0.5], [0, 0, 0.7]] + 5
    signed = np.log(mass / 100) + rng.normal(size=count)
    grown = inputs * (mass / 1000)[:, None] ** [0.5, 1, 2]
    return np.column_stack([grown, signed, np.full(count, 0.3), mass, pt])


def test_the_decorrelation_whitens_the_background_of_every_full_bin_and_merges_thin_ones_in_pt():
    values = power_laws(20_000, 0)
    binned = fit_decorrelation(DecorrelationSettings((500, 1000, 1399), 3), values)
    assert binned.pt_edges == (1000,) and len(binned.means) == 6
    bins, mapped = binned.bins(values), binned.of(values)
    for number in range(6):
        np.testing.assert_allclose(mapped[bins == number].mean(axis=0), 0, atol=1e-9)
        np.testing.assert_allclose(np.cov(mapped[bins == number].T), np.diag([1, 1, 1, 1, 0]), atol=0.05)
    with pytest.raises(InputError, match="needs 300 background jets"):
        fit_decorrelation(DecorrelationSettings(), values[:100])


def test_a_cut_on_decorrelated_inputs_leaves_no_teeth_in_the_mass_spectrum_even_from_few_jets():
    binned = fit_decorrelation(load_recipe("PCA1000_80").decorrelation, power_laws(6000, 0))
    fresh, edges = power_laws(200_000, 1), np.geomspace(35, 290, 30)
    mapped = binned.of(fresh)
    passes, mass = mapped[:, :4].sum(axis=1) > 2 * 1.28, fresh[:, -2]
    efficiencies = np.histogram(mass[passes], edges)[0] / np.histogram(mass, edges)[0]
    np.testing.assert_allclose(efficiencies, 0.1, atol=0.035)
    assert not mapped[:, 4].any()


@pytest.mark.parametrize(
    "damage",
    [
        lambda saved: saved["graph"]["nodes"][0]["binned"]["means"].pop(),
        lambda saved: saved["graph"]["nodes"][0]["binned"]["mass_edges"][0].reverse(),
        lambda saved: saved["selection"].update(balance="other"),
        lambda saved: saved.update(p_min=0.4),
    ],
)
def test_a_damaged_file_is_refused(damage, tmp_path):
    values = np.random.default_rng(0).uniform(1, 100, (2000, 4))
    layer = FloatLayer(np.ones((2, 1)), np.ones(1), False)
    chain = Chain(("a", "b", "mass", "pt"), (layer,), {}, fit_decorrelation(DecorrelationSettings(), values))
    network = FloatNetwork.of(chain, selection=Selection(pt=(5.0, math.inf)))
    path = tmp_path / "float.json"
    save_float_model(network, path)
    saved = json.loads(path.read_text())
    damage(saved)
    path.write_text(json.dumps(saved))
    with pytest.raises(InputError, match=r"float\.json"):
        load_tagger(path)


def test_selecting_without_labels_keeps_the_window():
    table = Dataset(("mass",), np.array([[64.9], [65.0], [105.0]]), None, np.ones(3))
    assert Selection(mass=(65, 105), balance="labels").of(table, "It").values.tolist() == [[65.0]]
