"""Every study at its quick size, and the verb on a user's own tables, cores and folders."""

import csv
import json
import shlex
import shutil

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from designs import design_of
from small_taggers import small_table

import tagforge
from tagforge.cli import command_parser, main
from tagforge.dataset import JET_FEATURES, TAU_FEATURES
from tagforge.errors import CheckError, InputError
from tagforge.flow.build import SAMPLE
from tagforge.frontends import load_tagger
from tagforge.jets.balance import balancing_weights
from tagforge.jets.events import Particles, from_pt_eta_phi_mass, offsets_of
from tagforge.jets.simulation.settings import choose_settings
from tagforge.jets.table import Jets, describe
from tagforge.metrics import auc
from tagforge.reports.float_file import load_float_tagger, save_float_tagger
from tagforge.studies.catalogue import SAMPLES, STUDIES
from tagforge.studies.sample import Sample
from tagforge.studies.scorers import Scoring
from tagforge.studies.training import Training, shortened
from tagforge.tables import read_table
from tagforge.taggers.recipes import load_recipe
from tagforge.taggers.stages import behind
from tagforge.training.examples import Examples


def rows_of(document, table, **wanted):
    return [row for row in document["tables"][table]["rows"] if wanted.items() <= row.items()]


def own_table(rows=4000):
    table = small_table(rows, seed=5).drop(columns="weight")
    return table.assign(pt=np.random.default_rng(0).uniform(200, 1200, rows), cross_section_pb=1.0)


def write_jets(path, count):
    """Signal is narrower than QCD."""
    rng, labels = np.random.default_rng(0), 2 * (np.arange(count) % 2)
    angles = rng.normal(0, np.repeat(0.25 - 0.06 * labels, 12), (2, 12 * count))
    momenta = from_pt_eta_phi_mass(rng.exponential(60, 12 * count), *angles, 0)
    table = Jets(Particles(offsets_of(np.full(count, 12)), momenta), {"label": labels}).to_arrow()
    pq.write_table(table.replace_schema_metadata(describe({"radius": "0.8"}, {})), path)
    return path


@pytest.fixture(scope="module")
def quick(made_once):
    def run(folder):
        assert main(["study", "all", "--quick", "-o", str(folder)]) == 0

    folder = made_once("studies", run)
    return {
        path.parent.name: json.loads(path.read_text()) | {"at": path.parent}
        for path in folder.glob("*/*.json")
    }


@pytest.mark.parametrize("name", STUDIES)
def test_each_study_writes_plots_and_csv_files_that_match_its_json(quick, name):
    document = quick[name]
    plots = [file for file in document["files"] if file.endswith(".png")]
    assert plots and all((document["at"] / file).read_bytes().startswith(b"\x89PNG") for file in plots)
    for table, content in document["tables"].items():
        with (document["at"] / f"{table}.csv").open(encoding="utf-8") as file:
            written = list(csv.DictReader(file))
        spelled = [
            {key: "" if value is None else str(value) for key, value in row.items()}
            for row in content["rows"]
        ]
        assert written and written == spelled


def test_the_quick_studies_show_the_known_physics(quick):
    assert rows_of(quick["roc"], "power", signal="w", tagger="τ21")[0]["auc"] > 0.75
    assert rows_of(quick["roc"], "power", signal="h80_aa30_4b", tagger="τ21")[0]["auc"] < 0.7
    assert rows_of(quick["roc"], "power", signal="h80_aa30_4u", tagger="std1000")[0]["auc"] > 0.75
    (w,) = rows_of(quick["mass-cut"], "gains", signal="w", pt="> 1000")
    assert 1 < w["ungroomed"] < w["trimmed"] < 3
    rates = [row["pT alone"] for row in rows_of(quick["rate"], "rate")]
    assert rates == sorted(rates, reverse=True) and 2 < rates[0] < 15


def test_retrainings_differ_and_a_higher_p_min_leaves_more_jets_undefined(quick):
    aucs = [row["auc"] for row in rows_of(quick["bootstrap"], "retrainings")]
    assert len(set(aucs)) == 3 and min(aucs) > 0.6
    scan = rows_of(quick["prongness"], "scan", benchmark="2P1")
    undefined = [row["undefined"] for row in scan]
    assert undefined == sorted(undefined) and undefined[0] == 0 and undefined[-1] > 50
    totals = [sum(row[kind] for kind in ("background", "2P", "3P", "4P", "undefined")) for row in scan]
    assert totals == pytest.approx([100] * len(scan), abs=0.01)


@pytest.mark.parametrize(("recipe", "library"), [("XGenT_paper", "XGBoost"), ("gent", "Keras")])
def test_the_timed_libraries_give_the_margins_of_the_studys_tagger(recipe, library):
    rows = read_table(SAMPLE, JET_FEATURES).rows(slice(None, None, 20))
    training = Training(shortened(load_recipe(recipe)), *rows.split(0.2, 0), 0)
    name, margins_of = training.in_library()
    assert name == library
    np.testing.assert_allclose(margins_of(rows.values), training.fitted()[0].margins(rows.values), atol=2e-3)


def test_a_resampled_set_has_the_weight_of_the_whole_on_its_distinct_rows():
    whole = Examples(np.arange(5000.0)[:, None], np.zeros(5000, int), np.ones(5000, np.float32), 1)
    drawn = whole.resampled(np.random.default_rng(0))
    assert drawn.weights.sum() == 5000 and len(np.unique(drawn.values)) == len(drawn)
    assert len(drawn) / 5000 == pytest.approx(1 - np.exp(-1), abs=0.02)


def test_a_core_is_scored_as_by_predict_and_beside_its_float_tagger(forest_build, small, tmp_path):
    table = own_table()
    document = tagforge.study("genericity", tmp_path, cores=forest_build, test=table)
    float_row, core_row = rows_of(document, "power")
    (mass_low, mass_high), (pt_low, pt_high) = (
        map(float, core_row[key].split("–")) for key in ("mass", "pt")
    )
    inside = table[table.mass.between(mass_low, mass_high) & table.pt.between(pt_low, pt_high)]
    tagger = load_tagger(small / "forest.json")
    for row, scores in (
        (core_row, tagforge.predict(forest_build, inside)["score_0"][:, None]),
        (float_row, tagger.margins(inside[list(tagger.features)].to_numpy())),
    ):
        assert row["auc"] == pytest.approx(
            auc(scores, inside.label.to_numpy(), np.ones(len(inside))), abs=1e-5
        )
    assert rows_of(document, "signals")[0]["kept"] == pytest.approx(1, abs=0.05)


def test_a_users_tagger_is_told_from_the_studys_own_of_the_same_name(small, tmp_path):
    mine = shutil.copy(small / "forest.json", tmp_path / "XGenT.json")
    document = tagforge.study("bootstrap", tmp_path / "out", taggers=mine, quick=True, plots="none")
    assert [row["tagger"] for row in rows_of(document, "auc")] == ["XGenT (trained here)", "XGenT"]


def test_a_core_that_loses_power_fails_after_the_folder_is_written(forest_copy, tmp_path):
    path = forest_copy / "model.json"
    swapped = path.read_text().replace("tau1_b1", "?").replace("tau2_b1", "tau1_b1").replace("?", "tau2_b1")
    path.write_text(swapped)
    with pytest.raises(CheckError, match="loses over 5% on label 2"):
        tagforge.study("genericity", tmp_path / "out", cores=forest_copy, test=own_table(), plots="none")
    assert json.loads((tmp_path / "out/study.json").read_text())["missed"]


def test_a_typed_csv_gives_the_figures_of_the_clean_table_and_its_names_stay_text(forest_build, tmp_path):
    table = own_table().assign(process=lambda rows: np.where(rows.label, "=1+1", "qcd"))
    table.rename(columns=str.upper).to_csv(tmp_path / "mine.csv", sep=";", index=False)
    clean, typed = (
        tagforge.study("genericity", tmp_path / "out", cores=forest_build, test=test, plots="none")
        for test in (table, tmp_path / "mine.csv")
    )
    assert clean["tables"] == typed["tables"]
    assert ",'=1+1," in (tmp_path / "out/signals.csv").read_text()


def test_a_jet_table_gives_the_features_of_the_features_verb(tmp_path):
    write_jets(tmp_path / "jets.parquet", 40)
    made = tagforge.features(
        tmp_path / "jets.parquet", tmp_path / "rsd.parquet", groom="rsd", balance="none", workers=1
    )
    names, sample = [*TAU_FEATURES, "mass", "pt"], Sample(tmp_path / "jets.parquet")
    groomed = sample.inputs_for(names, made.jet_definition, print).values
    assert np.array_equal(groomed, pd.read_parquet(tmp_path / "rsd.parquet")[names])
    assert not np.array_equal(groomed, sample.inputs_for(names, {"grooming": "none"}, print).values)
    with pytest.raises(InputError, match="radius"):
        sample.inputs_for(names, {"radius": "0.4"}, print)


def test_the_balancing_weights_of_features_are_not_used_and_a_users_weights_are(tmp_path):
    path = tmp_path / "table.parquet"
    tagforge.features(write_jets(tmp_path / "jets.parquet", 400), path, mass=(60, 500), workers=1)
    table = pd.read_parquet(path)
    assert table.balance_weight.nunique() > 3 and table.balance_weight.min() == 0
    assert Sample(path).jets(0, "none").weight.tolist() == [1] * len(table)
    assert np.array_equal(Sample(table.assign(weight=table.pt)).jets(0, "none").weight, table.pt)


def test_a_table_of_the_first_release_gives_its_rate_whichever_signal_rows_it_loses(small, tmp_path):
    table = own_table().assign(mass=np.random.default_rng(1).uniform(0, 200, 4000))
    stored = table.assign(weight=balancing_weights(table.mass, table.pt, table.label).astype(np.float32))
    assert (stored.weight == 0).any()
    shortened = stored.drop(stored.index[stored.label != 0][:50])
    rates = [
        tagforge.study("rate", tmp_path, taggers=small / "forest.json", test=test, plots="none")["tables"][
            "rate"
        ]
        for test in (table, stored, shortened)
    ]
    first = rates[0]["rows"][0]
    assert first["pT alone"] == pytest.approx(0.075e-3 * (table.label == 0).sum(), rel=1e-3)
    for name in (name for name in first if not name.endswith("_error")):
        assert rates[1]["rows"][0][name] == rates[2]["rows"][0][name] == first[name]
    by_slice = np.where(table.pt < 600, 1, 0.25)
    assert np.array_equal(Sample(table.assign(mass=80.0, weight=by_slice)).jets(0, "none").weight, by_slice)


def test_a_second_run_replaces_only_its_own_files(small, tmp_path):
    options = {"taggers": small / "forest.json", "test": own_table()}
    tagforge.study("rate", tmp_path, plots="svg", **options)
    (tmp_path / "notes.txt").write_text("mine")
    (tmp_path / "rate.csv").write_text("edited")
    tagforge.study("rate", tmp_path, plots="none", **options)
    kept = {"study.json", "rate.csv", "equal_rate.csv", "frozen.csv", "notes.txt", "rate.csv.edited"}
    assert {path.name for path in tmp_path.iterdir()} == kept

    (tmp_path / "study.json").unlink()
    (tmp_path / "rate.csv").write_text("mine")
    with pytest.raises(InputError, match=r"rate\.csv: exists and tagforge did not write it"):
        tagforge.study("rate", tmp_path, plots="none", **options)
    assert (tmp_path / "rate.csv").read_text() == "mine"


def test_a_missing_sample_gets_its_command_and_every_command_is_valid(tmp_path, capsys):
    assert main(["study", "rate", "--samples", str(tmp_path / "my samples"), "-o", str(tmp_path)]) == 2
    command = shlex.split(capsys.readouterr().err.splitlines()[-1])
    assert command[:3] == ["tagforge", "simulate", "xgent"] and command[-1].endswith(
        "my samples/xgent_test.parquet"
    )
    assert not (tmp_path / "rate").exists()

    seeds = set()
    for arguments in SAMPLES.values():
        args = vars(command_parser().parse_args(["simulate", *arguments.split(), "-o", "jets.parquet"]))
        options = {name: args[name] for name in ("zprime", "pt", "mass", "resonance_mass", "seed", "events")}
        seeds.add(choose_settings(args["samples"], **options).seed)
    assert len(seeds) == len(SAMPLES)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("rates", {}, "no study 'rates'"),
        ("rate", {"luminosity": 7.5}, "luminosity is 7.5"),
        ("rate", {"efficiency": 5}, "efficiency is 5"),
        ("rate", {"efficency": 0.1}, "efficency is not a known option"),
        ("rate", {"test": own_table().drop(columns="label")}, "no column `label`"),
        ("rate", {"test": own_table().drop(columns="tau1_b1")}, "no column 'tau1_b1'"),
        ("rate", {"test": "absent.parquet"}, "absent.parquet: does not exist"),
        (
            "rate",
            {"taggers": "xgent", "train": own_table(), "test": own_table()},
            "both training and test",
        ),
        ("rate", {"samples": __file__}, "takes a folder"),
        ("rate", {"cores": "."}, "not a build folder"),
        ("sculpting", {"test": own_table(60)}, "too few to set a cut"),
        ("genericity", {}, "cores"),
        ("prongness", {}, "under 10 jets of each `process`"),
    ],
)
def test_bad_input_gets_one_message_and_writes_nothing(small, tmp_path, name, change, message):
    with pytest.raises(InputError, match=message):
        tagforge.study(
            name, tmp_path / "out", **{"taggers": small / "forest.json", "test": own_table()} | change
        )
    assert not list(tmp_path.iterdir())


def test_an_output_below_a_file_is_refused_before_any_table_is_read(tmp_path):
    (tmp_path / "mine").write_text("mine")
    with pytest.raises(InputError, match="mine: exists and is not a folder"):
        tagforge.study("rate", tmp_path / "mine/rate", test="absent.parquet")


def test_a_core_that_takes_constituents_is_scored_from_the_jet_table(tmp_path):
    jets, recipe = write_jets(tmp_path / "jets.parquet", 1500), tmp_path / "tiny.yaml"
    recipe.write_text("format: 1\nconstituents: {count: 4, axes: 2}\nforest: {rounds: 3, max_depth: 2}\n")
    design = design_of(recipe, jets, as_is=True)
    save_float_tagger(behind(design.task.extractor, design.task.tagger), tmp_path)
    model = design.model

    samples = [Sample(jets)]
    scoring, chosen = Scoring(samples, print), samples[0].jets(0, "none")[np.arange(1499, 0, -3)]
    scores = scoring.of_core("tiny", model).score(chosen)
    assert (
        np.array_equal(scores, tagforge.predict(model, jets)["score_0"][chosen.row]) and np.ptp(scores) > 0.5
    )
    assert scoring.of_float("tiny", load_float_tagger(tmp_path)).score(chosen) == pytest.approx(
        scores, abs=0.011
    )

    samples[0] = Sample(own_table())
    with pytest.raises(InputError, match="has no constituents"):
        scoring.of_core("tiny", model).score(chosen)


def test_a_table_that_changes_during_a_study_is_refused(tmp_path):
    sample = Sample(write_jets(tmp_path / "jets.parquet", 30))
    write_jets(tmp_path / "jets.parquet", 40)
    with pytest.raises(InputError, match="changed while"):
        sample.inputs(["mass"], "trim")
