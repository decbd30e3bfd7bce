"""Files of format 1, which every later version must open. Never regenerate format_1/."""

import shutil
import tarfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from designs import design_of

import tagforge
from tagforge.circuits.slots import Slots
from tagforge.cli import main
from tagforge.dataset import JET_FEATURES
from tagforge.flow.build.task import core_margins
from tagforge.frontends import load_tagger
from tagforge.ir import storage
from tagforge.jets.slot_tables import read_slots
from tagforge.reports.build_folder import save_report
from tagforge.reports.float_file import load_float_tagger
from tagforge.reports.report import load_report
from tagforge.tables import read_table
from tagforge.taggers.recipes import load_recipe

STORED = Path(__file__).with_name("format_1")
# `simulate` wrote its jets, and `features`, `build` with its recipe, and `predict` the rest.
CONSTITUENTS = STORED / "constituents"
JETS = CONSTITUENTS / "jets.parquet"
# What the `features` of such a recipe could name.
STAGE_FEATURES = (
    *("jet_pt", "first_pt", "last_pt", "tail_pt", "soft_pt", "mass"),
    *(f"{kind}{axes}" for axes in (1, 2) for kind in ("tau", "split", "spread")),
)


def test_the_model_gives_the_same_words():
    words = np.loadtxt(STORED / "words.txt", dtype=np.int64)
    assert np.array_equal(storage.load(STORED / "model.json").evaluate(words[:, :-1]), words[:, -1:])


def test_the_recipe_means_the_same():
    recipe = load_recipe(STORED / "recipe.yaml")
    assert (recipe.name, len(recipe.features), recipe.methods) == ("forest", 7, ("prune",))
    assert (recipe.model.rounds, recipe.model.max_depth, recipe.model.learning_rate) == (60, 4, 0.3)
    assert recipe.build_options == {"max_luts": 400}


def test_the_report_opens_and_serves_as_a_baseline(tmp_path):
    twin = load_report(STORED).results[0]
    assert (twin.design, twin.origin, twin.latency_cycles, twin.lut) == ("rtl", "yosys", 5, 348)
    copy = shutil.copytree(STORED, tmp_path / "copy")
    save_report(copy, load_report(copy))
    assert "AUC 0.8027" in (copy / "summary.md").read_text()
    assert main(["report", str(copy / "report.json"), "--baseline", str(STORED / "report.json")]) == 0


def test_the_jet_table_gives_the_stored_feature_table(tmp_path):
    tagforge.features(JETS, tmp_path / "new.parquet", balance="none", workers=1)
    new, old = (
        read_table(path, JET_FEATURES)
        for path in (tmp_path / "new.parquet", CONSTITUENTS / "features.parquet")
    )
    np.testing.assert_allclose(new.values, old.values, rtol=1e-6)
    assert new.labels.tolist() == old.labels.tolist()
    assert new.jet_definition == old.jet_definition | {
        "pileup": "0",
        "detector": "none",
        "min_particle_pt": "0",
    }
    assert len(old) == 8 and pq.read_schema(tmp_path / "new.parquet").names[-3:] == [
        "parton_pt",
        "resonance_mass",
        "cross_section_pb",
    ]


def test_the_constituent_core_and_its_float_tagger_give_the_same_scores(tmp_path):
    with tarfile.open(CONSTITUENTS / "build.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    tagforge.predict(tmp_path, JETS, tmp_path / "scores.csv")
    assert (tmp_path / "scores.csv").read_text() == (CONSTITUENTS / "scores.csv").read_text()
    margins = load_float_tagger(tmp_path).margins(read_slots(JETS, Slots(4)).values)
    assert margins[:, 0] == pytest.approx(np.loadtxt(tmp_path / "scores.csv", skiprows=1), abs=0.01)
    assert load_report(tmp_path).results[0].lut == 523


def test_a_trained_tagger_that_names_its_stage_gives_the_same_margins():
    tagger = load_tagger(CONSTITUENTS / "trained.json")
    margins = tagger.margins(read_slots(JETS, Slots(4, True)).values)[:, 0]
    assert margins == pytest.approx([2.28790958, *[2.50485027] * 5, *[-1.33648157] * 2])
    assert "constituents" not in tagger.jet_definition


@pytest.mark.parametrize("features", [None, STAGE_FEATURES])
def test_the_constituent_recipe_trains_a_tagger_on_the_same_ports(tmp_path, features):
    pq.write_table(pa.concat_tables([pq.read_table(JETS)] * 30), tmp_path / "jets.parquet")
    recipe = replace(load_recipe(CONSTITUENTS / "recipe.yaml"), features=features)
    assert (recipe.constituents.count, recipe.constituents.axes, recipe.constituents.leading) == (4, 2, 3)
    design = design_of(recipe, tmp_path / "jets.parquet", as_is=True)
    names = [f"{field}_{slot}" for slot in range(4) for field in ("pt", "eta", "phi")]
    assert [port.name for port in design.model.inputs] == [*names, "jet_pt"]
    assert np.ptp(core_margins(design.model, design.task.rows.test)) > 0
