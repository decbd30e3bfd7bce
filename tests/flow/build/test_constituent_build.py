"""A small core from jets to pattern files, through every real tool."""

import shutil
import subprocess

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
import xgboost
from designs import design_of, report_of
from shared_data import ROOT

import tagforge
from tagforge.circuits.constituents.features import feature_extractor
from tagforge.circuits.constituents.settings import ConstituentSettings
from tagforge.circuits.slots import Slots
from tagforge.errors import CheckError, InputError
from tagforge.flow.build.choice import cost_of
from tagforge.ir import storage
from tagforge.jets.events import Particles, from_pt_eta_phi_mass, offsets_of
from tagforge.jets.slot_tables import read_slots
from tagforge.jets.table import Jets, describe
from tagforge.metrics import auc
from tagforge.reports.report import load_report
from tagforge.taggers.recipes import load_recipe
from tagforge.taggers.stages import narrowed
from tagforge.target import Target
from tagforge.tools.csim import too_big_to_simulate

SLOTS = 4
RECIPE = f"""format: 1
constituents: {{count: {SLOTS}, axes: 2}}
forest: {{rounds: 6, max_depth: 3}}
methods: [prune]
build: {{max_luts: 2000}}
"""


def write_jets(path, count=3000, radius="0.8", **columns):
    """Signal has two tight prongs, and QCD is one cloud."""
    rng = np.random.default_rng(0)
    label, sizes = 2 * rng.integers(2, size=count), rng.integers(3, 9, count)
    is_signal, place = np.repeat(label > 0, sizes), np.arange(sizes.sum())
    eta, phi = rng.normal(0, np.where(is_signal, 0.02, 0.12), (2, len(place)))
    momenta = from_pt_eta_phi_mass(
        rng.uniform(40, 200, len(place)), eta + is_signal * (place % 2) * 0.3, phi, 0
    )
    table = Jets(Particles(offsets_of(sizes), momenta), {"label": label} | columns).to_arrow()
    pq.write_table(table.replace_schema_metadata(describe({"radius": radius}, {})), path)
    return path


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("constituents")
    (folder / "tiny.yaml").write_text(RECIPE)
    return folder / "tiny.yaml", write_jets(folder / "jets.parquet")


@pytest.fixture(scope="module")
def built(made_once, inputs):
    def make(folder):
        training = write_jets(inputs[1].with_name("training.parquet"), 3001)
        tagforge.build(inputs[0], training, folder, test_data=inputs[1], trigger_efficiency=0.05)

    return made_once("constituents", make)


def test_one_core_takes_constituents_tags_and_passes_every_check(built):
    report = load_report(built).to_json()
    assert [port["name"] for port in report["inputs"]][-4:] == ["pt_3", "eta_3", "phi_3", "jet_pt"]
    assert [port["name"] for port in report["outputs"]] == ["score_0", "trigger"]
    assert {report["checks"][name] for name in ("emulator", "hls_csim", "rtl_sim", "rtl_budget")} == {
        "passed"
    }
    assert {"ties", "zeros", "saturated"} <= report["vectors"]["kinds"].keys()
    entries = report["vectors"]["coverage"]["table_entries"]
    assert entries["reached"] > 0.85 * entries["of"]
    assert report["accuracy"]["auc"] > 0.85
    assert report["trigger"]["validation"] and report["lut_by_part"]["distances 1"] > 0


def test_predict_takes_jets_or_port_columns_and_gives_the_reported_power(built, inputs):
    rows = read_slots(inputs[1], Slots(SLOTS))
    scores = tagforge.predict(built, inputs[1])["score_0"]
    reported = load_report(built).to_json()["accuracy"]["auc"]
    assert auc(scores[:, None], rows.labels, rows.weights) == pytest.approx(reported, abs=1e-4)
    columns = dict(zip(rows.features, rows.values.T, strict=True))
    with pytest.warns(UserWarning, match="does not state its jet definition"):
        assert np.array_equal(tagforge.predict(built, columns)["score_0"], scores)
    with pytest.raises(InputError, match="'eta_1' has fractions"):
        tagforge.predict(built, columns | {"eta_1": columns["eta_1"] * np.pi / 720})


def test_other_jets_and_feature_tables_are_refused(built, small, tmp_path):
    with pytest.raises(InputError, match=r"radius '0\.4'"):
        tagforge.predict(built, write_jets(tmp_path / "narrow.parquet", 10, "0.4"))
    with pytest.raises(InputError, match=r"jets\.parquet: has no constituents"):
        tagforge.predict(built, small / "jets.parquet")


def test_verify_notices_an_axis_that_wins_ties_in_the_cpp(built, tmp_path):
    copy = shutil.copytree(built, tmp_path / "copy")
    source = copy / "hls/tiny_operations.h"
    source.write_text(source.read_text().replace(" < ", " <= "))
    with pytest.raises(CheckError, match="hls_csim"):
        tagforge.verify(copy)


@pytest.mark.skipif(not shutil.which("make"), reason="needs make")
def test_the_core_passes_its_pattern_files_inside_the_link_wrapper(built, tmp_path):
    copy = shutil.copytree(built, tmp_path / "copy")
    assert tagforge.board(copy, jets_per_crossing=2)["board"]["jet_bits"] == SLOTS * 34 + 14
    command = ["make", "-s", "-f", ROOT / "firmware/Makefile", f"BUILD={copy}", f"WORK={tmp_path}", "links"]
    subprocess.run(command, check=True, capture_output=True)
    assert tagforge.verify_capture(copy, tmp_path / "captured.txt")["capture_offset_frames"] > 0


def test_a_stored_core_takes_no_cut_from_the_table_that_trained_it(built, tmp_path):
    training = write_jets(tmp_path / "same.parquet", 3001)
    with pytest.raises(InputError, match=r"was trained on training\.parquet.*build from tiny\.yaml"):
        tagforge.build(built, training, tmp_path / "core", trigger_efficiency=0.1)


def test_a_stored_core_is_judged_on_a_jet_table(built, inputs):
    model = storage.load(built / "model.json")
    test = design_of(model, inputs[1], ii=2).task.rows.test
    assert test.features == model.features and len(test) == 3000


def test_jets_are_balanced_in_mass_and_pt_unless_they_have_weights(inputs, tmp_path):
    rows = read_slots(inputs[1], Slots(SLOTS))
    tagforge.features(inputs[1], tmp_path / "table.parquet", workers=1)
    assert rows.weights == pytest.approx(
        pq.read_table(tmp_path / "table.parquet")["balance_weight"].to_numpy()
    )
    weighted = write_jets(tmp_path / "weighted.parquet", 3, Weight=[1.0, 2.0, 3.0])
    assert read_slots(weighted, Slots(SLOTS)).weights.tolist() == [1, 2, 3]
    with pytest.raises(InputError, match=r"negative\.parquet: the negative weights"):
        read_slots(write_jets(tmp_path / "negative.parquet", 2, weight=[1.0, -1.0]), Slots(SLOTS))


def test_a_short_latency_costs_axes(inputs):
    quick = design_of(*inputs, budget_ns=34, as_is=True)
    assert "tau1" in quick.task.tagger.features and "tau2" not in quick.task.tagger.features
    assert "The core leaves out the features" in " ".join(quick.notes)


def test_the_student_pays_for_its_features(inputs, tmp_path):
    (recipe := tmp_path / "few.yaml").write_text(RECIPE + "features: [tau1, spread1, tau2, split2, spread2]")
    extractor = feature_extractor(ConstituentSettings(SLOTS, 2, precision="coarse"))
    limit = cost_of(narrowed(extractor, ["tau1", "spread1", "tau2", "split2", "spread2"]), Target()).lut - 10
    design = design_of(recipe, inputs[1], max_luts=limit, methods=["distil"])
    assert design.core.lut == cost_of(design.model, Target()).lut <= limit
    assert not {"tau1", "tau2", "split2"} <= set(design.model.parts) and design.core.auc > 0.9


@pytest.fixture(scope="module")
def seed_recipe(inputs):
    path = inputs[0].with_name("seed.yaml")
    path.write_text(RECIPE.replace("axes: 2", "axes: 1, words: puppi, precision: lean"))
    return path


def test_a_seed_gives_its_mass_and_takes_a_flat_cut_and_a_rate(seed_recipe, tmp_path):
    columns = {"event": np.arange(6000) // 2, "cross_section_pb": np.full(6000, 1e3)}
    jets = write_jets(tmp_path / "events.parquet", 6000, **columns)
    report, model = report_of(seed_recipe, jets, flat_efficiency=0.3, rate_khz=20)
    predicted, qcd = tagforge.predict(model, jets), pq.read_table(jets)["label"].to_numpy() == 0
    assert list(predicted) == ["score_0", "trigger", "mass"]
    assert np.array_equal(predicted["mass"], tagforge.predict(seed_recipe, jets)["mass"])
    fired = np.unique(columns["event"][qcd & (predicted["trigger"] > 0)])
    assert len(fired) * 0.075 == pytest.approx(20, rel=0.15) and not report.failures


def test_a_trained_tagger_and_a_user_s_model_stand_behind_the_features(seed_recipe, inputs, tmp_path):
    jets = inputs[1]
    features = pd.DataFrame(tagforge.predict(seed_recipe, jets))[["kt_max_1", "log_dr_sum_1", "count"]]
    rows = xgboost.DMatrix(features, pq.read_table(jets)["label"].to_numpy() > 0, nthread=1)
    booster = xgboost.train({"objective": "binary:logistic", "max_depth": 2, "nthread": 1}, rows, 3)
    core = design_of(booster, jets, features_of=str(seed_recipe), as_is=True).model
    assert tagforge.predict(core, jets)["score_0"] == pytest.approx(
        booster.predict(rows, output_margin=True), abs=0.01
    )

    trained = tagforge.train(seed_recipe, jets, tmp_path / "seed.json")
    report = report_of(tmp_path / "seed.json", jets, as_is=True)[0]
    assert report.accuracy.auc == pytest.approx(trained.validation_auc, abs=0.02) and not report.failures


def test_the_largest_stage_is_not_too_large_for_its_c_simulation():
    assert too_big_to_simulate(feature_extractor(ConstituentSettings(64, 6, 64))) is None


def test_what_does_not_apply_to_constituents_is_refused(inputs, tmp_path):
    with pytest.raises(InputError, match="other slots than the bundled"):
        tagforge.build("xgent_l1_16", output=tmp_path / "core")
    with pytest.raises(InputError, match="Leave out input_types"):
        tagforge.build(*inputs, tmp_path / "core", input_types=["ap_ufixed<8,8>"])
    (tmp_path / "third.yaml").write_text(RECIPE + "features: [mass, tau3]")
    with pytest.raises(InputError, match=r"tau3, which the core does not compute.*tau2"):
        tagforge.build(tmp_path / "third.yaml", inputs[1], tmp_path / "core")


def test_the_built_in_recipes_take_16_32_and_64_constituents():
    names = ("xgent_l1_16", "xgent_l1", "xgent_l1_64")
    assert [load_recipe(name).constituents.count for name in names] == [16, 32, 64]
