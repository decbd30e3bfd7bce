"""Cores that decorrelate, decide the prongs or cut without sculpting, each against a plain reference."""

from dataclasses import replace
from decimal import Decimal
from itertools import product

import numpy as np
import pandas as pd
import pytest
import xgboost
from designs import design_of

import tagforge
from tagforge.circuits.bins import bin_of
from tagforge.compression.job import Candidate
from tagforge.dataset import Dataset
from tagforge.decisions import prongs
from tagforge.decisions.flat_cut import FlatCut, fit_thresholds
from tagforge.errors import InputError
from tagforge.flow.build.candidates import compressed
from tagforge.flow.build.task import Goal
from tagforge.ir.builder import Builder, scores
from tagforge.ir.fixed import FixedType
from tagforge.ir.model import Port
from tagforge.metrics import jensen_shannon
from tagforge.options import Options
from tagforge.taggers import as_is
from tagforge.taggers.floats import FloatNetwork
from tagforge.taggers.graph.chain import Chain, FloatLayer
from tagforge.taggers.ports import choose_ports
from tagforge.taggers.recipes.recipe import DecorrelationSettings
from tagforge.taggers.selection import Selection
from tagforge.training.pca import fit_decorrelation

TAUS = ("tau1_b1", "tau2_b1")
SIMULATIONS = ("emulator", "hls_csim", "rtl_sim", "float_agreement")


def jets(rows, seed=0, labels=(0, 2)):
    """Both τ grow with mass over pT, so that any plain cut on them sculpts."""
    rng = np.random.default_rng(seed)
    label = rng.choice(labels, rows)
    mass, pt = np.exp(rng.uniform(3.4, 5.7, rows)), rng.uniform(500, 1500, rows)
    tau1 = 0.5 * np.sqrt(mass / pt) * rng.lognormal(0, 0.15, rows)
    tau2 = tau1 * np.clip(rng.normal(0.7 - 0.1 * label, 0.12), 0.02, 1)
    return pd.DataFrame({"tau1_b1": tau1, "tau2_b1": tau2, "mass": mass, "pt": pt, "label": label})


def linear(weights, biases, features=TAUS, decorrelation=None, **fields):
    layer = FloatLayer(np.array(weights, float), np.array(biases, float), False)
    return FloatNetwork.of(Chain(features, (layer,), {}, decorrelation), **fields)


def exact_prongs(margins, p_min):
    powers = [Decimal(margin).exp() for margin in margins - margins.max()]
    return prongs.LABELS[margins.argmax()] if Decimal(str(p_min)) * sum(powers) <= 1 else -1


@pytest.mark.parametrize("edges", [(), (3.0,), (-2.5, 0.0, 0.3, 64.0), (-900.0, 0.25, 2000.0, 5000.0)])
def test_the_chip_finds_the_bin_of_every_word(edges):
    builder = Builder([Port("x", FixedType(True, 14, 2))])
    model = builder.finish("bins", scores([bin_of(builder, 0, edges, 5)], 0))
    words = np.arange(-(2**13), 2**13)
    np.testing.assert_array_equal(
        model.evaluate(words[:, None])[:, 0], 5 + np.searchsorted(edges, words / 4, "right")
    )


@pytest.mark.parametrize(("p_min", "frac"), [(0.4, 3), (0.5, 2), (0.25, 1), (0.3, 2), (0.9, 1), (0.4, -1)])
def test_prongs_are_decided_exactly_for_all_gaps(p_min, frac):
    builder = Builder([Port(name, FixedType(True, 9, frac)) for name in "abcd"])
    model = prongs.with_prongs(builder.finish("scores", scores(builder.inputs, frac)), p_min)
    gaps = [*range(round(8 * 2.0**frac)), round(14 * 2.0**frac)]
    words = np.random.default_rng(0).permuted(20 - np.array(list(product([0], gaps, gaps, gaps))), axis=1)
    decided, margins = model.evaluate(words)[:, -1], words * 2.0**-frac
    np.testing.assert_array_equal(decided, prongs.decide(margins, p_min))
    powers = np.exp(margins)
    closest = np.argsort(np.abs(powers.max(axis=1) / powers.sum(axis=1) - p_min))[:300]
    assert decided[closest].tolist() == [exact_prongs(margins[row], p_min) for row in closest]
    assert set(decided) == {*prongs.LABELS, *([-1] if p_min > 0.25 else [])}


def test_a_four_class_core_predicts_prongs_from_its_own_scores(tmp_path):
    table = jets(2000, labels=prongs.LABELS)
    builder = Builder([Port(name, FixedType(False, 5, 5)) for name in TAUS])
    margins = builder.dense(builder.inputs, [[-2, 4], [0, 0], [1, -2], [2, -6]], [0, 4, 2, 0])
    report = tagforge.build(builder.finish("core", scores(margins, 3)), table, tmp_path, p_min=0.4)
    assert [report["checks"][name] for name in SIMULATIONS[:3]] == ["passed"] * 3
    predicted = pd.DataFrame(tagforge.predict(tmp_path, table))
    assert list(predicted) == ["score_0", "score_1", "score_2", "score_3", "prongs"]
    assert predicted.prongs.tolist() == [exact_prongs(row[:4], 0.4) for row in predicted.to_numpy()]
    assert report["prongs"]["test"]["3"]["-1"] == pytest.approx(
        (predicted.prongs[table.label == 3] < 0).mean()
    )
    assert 0.05 < (predicted.prongs < 0).mean() < 0.95


def test_a_stored_p_min_gives_prongs_and_keeps_the_margins_of_a_model_built_as_it_is():
    network = linear([[-8.1, 0, 4.3, 8], [16, 0.7, -8, -24.9]], [0, 0.5, 0.25, 0], p_min=0.4)
    design = design_of(network, jets(2000, labels=prongs.LABELS), as_is=True, input_types="ap_ufixed<24,0>")
    model, values = design.model, design.task.rows.table.columns(TAUS)
    outputs = model.to_values(model.evaluate(model.to_words(values)))
    np.testing.assert_allclose(outputs[:, :4], network.margins(values), atol=0.01)
    np.testing.assert_array_equal(outputs[:, 4], prongs.decide(outputs[:, :4], 0.4))


def test_a_flat_cut_holds_in_every_bin_even_with_very_coarse_scores():
    def scored(frame):
        values = np.column_stack([np.floor(-5 * np.log2(frame.tau2_b1)), frame.mass, frame.pt])
        return Dataset(("score", "mass", "pt"), values, frame.label.to_numpy(), np.ones(len(frame)))

    table, fresh = scored(jets(100_000, 0, [0])), scored(jets(1_000_000, 1, [0]))
    ports = (Port("score", FixedType(False, 8, 0)), *choose_ports(("mass", "pt"), None))
    cut = FlatCut.fitted(ports, table.values[:, 0].astype(int), table, 0.05)
    model = cut.added_to(Builder(ports[:1]).finish("score", scores([0], 0)))
    fires = model.evaluate(model.to_words(fresh.values))[:, 1]
    bins = (np.geomspace(30, 300, 9), np.linspace(500, 1500, 5))
    passing, total = (np.histogram2d(*fresh.values[:, 1:].T, bins, weights=w)[0] for w in (fires, None))
    assert np.abs(passing / total / 0.05 - 1).max() < 0.1
    assert sum(cut.tie_bits) >= 4


def test_a_flat_cut_follows_a_score_that_turns_sharply_with_mass_over_pt():
    def drawn(count, seed):
        rng = np.random.default_rng(seed)
        mass, pt = np.exp(rng.uniform(3.4, 5.7, count)), rng.uniform(500, 1500, count)
        return np.tanh(6 * np.log2(mass / pt / 0.1)) + rng.normal(size=count), mass, pt

    table = fit_thresholds(*drawn(250_000, 0), np.ones(250_000), 0.1)
    scores, mass, pt = drawn(500_000, 1)
    passes, edges = scores >= table.at(mass, pt), np.geomspace(0.05, 0.2, 11)
    passing, total = (np.histogram(mass / pt, edges, weights=w)[0] for w in (1.0 * passes, None))
    assert np.abs(passing / total / 0.1 - 1).max() < 0.1


def test_a_core_with_a_flat_cut_gains_two_ports_and_fires_as_its_report_says(tmp_path):
    table, fresh = jets(8000), jets(20_000, 1)
    rows = xgboost.DMatrix(table[["tau2_b1"]], table.label > 0, nthread=1)
    booster = xgboost.train({"objective": "binary:logistic", "max_depth": 4, "nthread": 1}, rows, 3)
    report = tagforge.build(booster, table, tmp_path, test_data=fresh, as_is=True, flat_efficiency=0.2)
    assert [report["checks"][name] for name in SIMULATIONS] == ["passed"] * 4
    assert [port["name"] for port in report["inputs"]] == ["tau2_b1", "mass", "pt"]

    cut, predicted = report["trigger"], tagforge.predict(tmp_path, fresh)
    words = predicted["score_0"] * 2 ** report["outputs"][0]["frac"]
    for name, bits in cut["tie_bits"].items():
        words = words * 2**bits + np.floor(4 * fresh[name]) % 2**bits
    cells = np.digitize(fresh.mass, cut["mass_edges"]), np.digitize(fresh.pt, cut["pt_edges"])
    np.testing.assert_array_equal(predicted["trigger"], words >= np.array(cut["threshold_words"])[cells])

    reached, lightest = cut["test"], cut["test"]["by_mass"][0]
    inside = (fresh.label == 0) & (fresh.mass < lightest["mass"][1])
    assert lightest["efficiency"] == pytest.approx(predicted["trigger"][inside].mean())
    assert reached["background_efficiency"] == pytest.approx(0.2, abs=0.02)
    assert reached["jensen_shannon"] < reached["jensen_shannon_of_plain_cut"] / 10


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flat_efficiency": 5}, "flat_efficiency is 5"),
        ({"flat_efficiency": 0.1, "trigger_efficiency": 0.1}, "Give one of the two"),
        ({"flat_efficiency": 0.001}, "Give a table of"),
        ({"p_min": 0.4}, "four scores"),
        ({"p_min": 40}, "less than or equal to"),
    ],
)
def test_a_decision_that_cannot_be_made_is_refused(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        tagforge.build(linear([[1], [-2]], [0]), jets(500), tmp_path / "core", as_is=True, **options)
    assert not list(tmp_path.iterdir())


def test_the_divergence_runs_from_zero_to_one():
    assert jensen_shannon(np.array([1, 3, 0]), np.array([2, 6, 0])) == 0
    assert jensen_shannon(np.array([1, 0]), np.array([0, 5])) == 1


@pytest.fixture(scope="module")
def decorrelated():
    table = jets(12_000)
    binned = fit_decorrelation(
        DecorrelationSettings((500, 1000), 4), table[table.label == 0].to_numpy()[:, :4]
    )
    return linear([[0.5], [-1.5]], [-1], (*TAUS, "mass", "pt"), decorrelation=binned), table


def test_a_decorrelated_core_is_verified_and_mass_and_pt_only_choose_the_bin(decorrelated, tmp_path):
    network, table = decorrelated
    report = tagforge.build(network, table[:2000], tmp_path, as_is=True)
    assert [report["checks"][name] for name in SIMULATIONS] == ["passed"] * 4
    binned, rows = network.graph.decorrelation, table[:500]
    bins = [
        4 * (pt >= 1000) + sum(mass >= edge for edge in binned.mass_edges[pt >= 1000])
        for mass, pt in zip(rows.mass, rows.pt, strict=True)
    ]
    whitened = np.einsum("ri,rij->rj", rows[list(TAUS)] - binned.means[bins], binned.matrices[bins])
    predicted = tagforge.predict(tmp_path, rows)["score_0"]
    np.testing.assert_allclose(predicted, whitened @ [0.5, -1.5] - 1, atol=0.015)
    moved = rows.assign(
        **{name: rows[name].groupby(np.array(bins)).transform("max") for name in ("mass", "pt")}
    )
    np.testing.assert_array_equal(tagforge.predict(tmp_path, moved)["score_0"], predicted)


def test_a_compressed_decorrelated_core_follows_the_network_in_every_bin(decorrelated, monkeypatch):
    network, table = decorrelated

    def plainly(_, job):
        rows = Dataset(job.teacher.features, job.values, None, job.weights)
        return [Candidate("plain", as_is.convert(job.teacher, job.ports, "c", rows))]

    monkeypatch.setattr("tagforge.compression._made_by", plainly)
    task = design_of(network, table, as_is=True, trigger_efficiency=0.1).task
    options = Options(name="core", methods=("distil",))
    (candidate,) = compressed(replace(task, goal=Goal.WITHIN_AUC_LOSS, options=options))
    model, values = candidate.model, task.rows.test.values
    errors = (model.to_values(model.evaluate(model.to_words(values))) - network.margins(values))[:, 0]
    by_bin = pd.Series(errors).groupby(network.graph.decorrelation.bins(values))
    assert by_bin.mean().abs().max() < 0.1 and by_bin.std().max() < 0.3


def test_a_saved_model_is_built_on_the_rows_that_it_was_meant_for():
    table = jets(3000, labels=(0, 2, 3))
    network = linear([[1], [-2]], [0], selection=Selection((3,), mass=(65, 105)))
    design = design_of(network, table, as_is=True)
    wanted = table[table.mass.between(65, 105) & (table.label != 2)]
    np.testing.assert_array_equal(design.task.rows.table.columns(TAUS), wanted[list(TAUS)])
    assert design.model.features == TAUS
