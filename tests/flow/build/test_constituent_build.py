"""A small core from jets to pattern files, through every real tool."""

import shutil
import subprocess
from dataclasses import replace

import numpy as np
import pyarrow.parquet as pq
import pytest
from designs import design_of
from shared_data import ROOT

import tagforge
from tagforge.errors import CheckError, InputError
from tagforge.flow.build.choice import cost_of
from tagforge.flow.build.constituents import joined_core, share_budget
from tagforge.ir import storage
from tagforge.jets.events import Particles, from_pt_eta_phi_mass, offsets_of
from tagforge.jets.slot_tables import read_slots
from tagforge.jets.table import Jets, describe
from tagforge.metrics import auc
from tagforge.options import Options
from tagforge.reports.report import load_report
from tagforge.taggers.constituents import feature_stage
from tagforge.taggers.recipes import load_recipe
from tagforge.taggers.recipes.recipe import ConstituentSettings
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
        tagforge.build(*inputs, folder, test_data=inputs[1], trigger_efficiency=0.05)

    return made_once("constituents", make)


def test_one_core_takes_constituents_tags_and_passes_every_check(built):
    report = load_report(built).to_json()
    assert [port["name"] for port in report["inputs"]][-4:] == ["pt_3", "eta_3", "phi_3", "jet_pt"]
    assert [port["name"] for port in report["outputs"]] == ["score_0", "trigger"]
    assert {report["checks"][name] for name in ("emulator", "hls_csim", "rtl_sim", "rtl_budget")} == {
        "passed"
    }
    assert {"ties", "empty slots", "one constituent", "saturated"} <= report["vectors"]["kinds"].keys()
    entries = report["vectors"]["coverage"]["table_entries"]
    assert entries["reached"] > 0.9 * entries["of"]
    assert report["accuracy"]["auc"] > 0.85
    assert report["trigger"]["validation"] and report["lut_by_part"]["distances"] > 0


def test_predict_takes_jets_or_port_columns_and_gives_the_reported_power(built, inputs):
    rows = read_slots(inputs[1], SLOTS)
    scores = tagforge.predict(built, inputs[1])["score_0"]
    reported = load_report(built).to_json()["accuracy"]["auc"]
    assert auc(scores[:, None], rows.labels, rows.weights) == pytest.approx(reported, abs=1e-4)
    columns = dict(zip(rows.features, rows.values.T, strict=True))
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


def test_a_stored_core_is_judged_on_a_jet_table(built, inputs):
    model = storage.load(built / "model.json")
    test = design_of(model, inputs[1], ii=2).task.rows.test
    assert test.features == model.features and len(test) == 3000


def test_jets_are_balanced_in_mass_and_pt_unless_they_have_weights(inputs, tmp_path):
    rows = read_slots(inputs[1], SLOTS)
    tagforge.features(inputs[1], tmp_path / "table.parquet", workers=1)
    assert rows.weights == pytest.approx(
        pq.read_table(tmp_path / "table.parquet")["balance_weight"].to_numpy()
    )
    weighted = write_jets(tmp_path / "weighted.parquet", 3, Weight=[1.0, 2.0, 3.0])
    assert read_slots(weighted, SLOTS).weights.tolist() == [1, 2, 3]
    with pytest.raises(InputError, match=r"negative\.parquet: row 2, column 'weight'"):
        read_slots(write_jets(tmp_path / "negative.parquet", 2, weight=[1.0, -1.0]), SLOTS)


def shared(recipe, **options):
    notes = []
    return *share_budget(recipe, Options(**options), notes), notes


def recipe_of(axes, features=None):
    return replace(load_recipe("xgent_l1"), constituents=ConstituentSettings(8, axes), features=features)


@pytest.mark.parametrize("limit", ["max_luts", "budget_ns"])
def test_a_tight_budget_costs_axes(limit):
    two = cost_of(feature_stage(ConstituentSettings(8, 2)), Target())
    value = {"max_luts": two.lut + 450, "budget_ns": (two.latency_cycles + 4.5) * 1000 / 360}[limit]
    extractor, options, notes = shared(recipe_of(3), **{limit: value})
    assert extractor.outputs[-1].name == "root2"
    assert notes[0] == "To fit the budget, the features leave out tau3, split3, spread3, root3."
    assert options.max_luts == 400 or options.target.budget_cycles == 5


def test_a_tighter_budget_costs_precision_and_features_but_none_that_the_recipe_names():
    least, _, notes = shared(recipe_of(3), max_luts=200)
    assert [output.name for output in least.outputs][-5:] == ["soft_pt", "tau1", "split1", "spread1", "root1"]
    assert "are coarse and leave out mass, " in notes[0]
    named, _, notes = shared(recipe_of(3, ("root3", "mass")), max_luts=200)
    assert [output.name for output in named.outputs] == ["mass", "root3"]
    assert notes[0] == "To fit the budget, the features are coarse."
    assert len(shared(recipe_of(1))[2]) == 1


def test_the_tagger_shrinks_if_the_joined_core_breaks_the_limit(inputs):
    design = design_of(*inputs, max_luts=5000)
    largest = max(design.rivals, key=lambda core: core.lut)
    parts = design.extractor, largest, design.rivals, design.task
    target = Target(max_luts=cost_of(joined_core(*parts, Target())[0], Target()).lut - 2)
    assert cost_of(joined_core(*parts, target)[0], target).lut <= target.max_luts


def test_the_largest_stage_is_not_too_large_for_its_c_simulation():
    assert too_big_to_simulate(feature_stage(ConstituentSettings(64, 6, 64))) is None


def test_what_does_not_apply_to_constituents_is_refused(inputs, tmp_path):
    with pytest.raises(InputError, match="bundled sample lacks"):
        tagforge.build("xgent_l1", output=tmp_path / "core")
    with pytest.raises(InputError, match="Leave out input_types"):
        tagforge.build(*inputs, tmp_path / "core", input_types=["ap_ufixed<8,8>"])
    with pytest.raises(InputError, match="Give the recipe to `tagforge build`"):
        tagforge.train(*inputs)
    (tmp_path / "third.yaml").write_text(RECIPE + "features: [mass, tau3]")
    with pytest.raises(InputError, match=r"tau3, which the core does not compute.*tau2"):
        tagforge.build(tmp_path / "third.yaml", inputs[1], tmp_path / "core")


def test_the_built_in_recipes_take_16_32_and_64_constituents():
    names = ("xgent_l1_16", "xgent_l1", "xgent_l1_64")
    assert [load_recipe(name).constituents.count for name in names] == [16, 32, 64]
