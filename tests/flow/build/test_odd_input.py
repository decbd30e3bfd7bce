"""Tables, names and files that are legal but unusual, or damaged."""

import errno
import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from damage import capped, mutated
from designs import design_of, report_of
from random_models import random_forest, random_words
from small_taggers import FEATURES, small_booster, small_table

import tagforge
from tagforge.backends.hls import hls_project
from tagforge.backends.names import interface
from tagforge.checks.golden import GoldenVectors
from tagforge.errors import InputError
from tagforge.flow.predict import load_model
from tagforge.flow.sweep import run as sweeping
from tagforge.frontends import load_tagger
from tagforge.ir.model import Port
from tagforge.reports import datasheet
from tagforge.reports.build_folder import save_report
from tagforge.reports.report import load_report
from tagforge.system.files import file_hashes, scratch_folder
from tagforge.taggers.recipes import ForestSettings, Recipe
from tagforge.target import Target

TABLE = small_table(600)


def test_a_bare_matrix_serves_a_model_without_names(small):
    tagger = replace(load_tagger(small / "forest.json"), features=("f0", "f1", "f2"), named=False)
    matrix = TABLE[list(FEATURES)].to_numpy()
    design = design_of(tagger, matrix)
    np.testing.assert_array_equal(design.task.rows.table.values, matrix)


def test_a_model_without_names_scores_a_frame_in_hdf5_as_it_does_the_frame(small, tmp_path):
    tagger = replace(load_tagger(small / "forest.json"), features=("f0", "f1", "f2"), named=False)
    TABLE.astype({FEATURES[1]: "float32"}).to_hdf(tmp_path / "jets.h5", key="jets")
    assert design_of(tagger, tmp_path / "jets.h5").task.tagger.features == FEATURES
    numbered = TABLE.rename(columns=dict(zip(FEATURES, tagger.features, strict=True))).iloc[:, ::-1]
    np.testing.assert_array_equal(design_of(tagger, numbered).task.rows.table.values, TABLE[list(FEATURES)])


@pytest.mark.parametrize("labels", [(1, 0), ("light", "Higgs")])
def test_reversed_labels_never_turn_a_model_round(small, labels):
    table = TABLE.assign(label=np.where(TABLE["label"], labels[1], labels[0]))
    with pytest.raises(InputError, match=r"score_0 has an AUC of 0\.[01]"):
        design_of(small / "forest.json", table)
    assert "Check the table" in design_of(small / "forest.json", table, as_is=True).notes[0]


def test_labels_that_are_noise_contradict_nothing(small):
    table = TABLE.assign(label=np.random.default_rng(0).integers(2, size=len(TABLE)))
    assert design_of(small / "forest.json", table).task.rows.table.labels is not None


@pytest.mark.parametrize(
    "names", [("QCD", "background"), ("QCD_bb", "QCD_cc"), ("QCD", "QCD."), ("bkg 1",) * 2]
)
def test_a_background_never_counts_as_signal(small, names):
    table = TABLE.assign(label=np.where(TABLE["label"], "Higgs", np.resize(names, len(TABLE))))
    recipe = Recipe("small", ForestSettings(rounds=1), (), features=FEATURES)
    for use in (
        partial(design_of, small / "forest.json"),
        partial(design_of, recipe),
        partial(tagforge.train, recipe),
    ):
        with pytest.raises(InputError, match=r"the table: the class '(QCD|b).*would count as signal"):
            use(table)
    assert tagforge.train(replace(recipe, multiclass=True), table).model.n_scores == len({*names, "Higgs"})


def test_a_trigger_does_not_guess_its_background(small):
    def problem(background):
        table = TABLE.assign(label=np.where(TABLE["label"], "top", background))
        return design_of(small / "forest.json", table, trigger_efficiency=0.1)

    assert "'QCD' is the background" in problem("QCD").notes[0]
    with pytest.raises(InputError, match="needs to know the background"):
        problem("gluon")


@pytest.mark.skipif(not shutil.which("g++"), reason="g++ is not installed")
def test_a_core_may_be_named_like_anything_in_the_c_library(tmp_path):
    includes = []
    for name in ("uint", "size_t", "FILE", "timezone", "isnan", "signal", "exp", "y1", "retval"):
        model = replace(random_forest(0), name=name)
        words, top = random_words(model, 1), interface(model).top
        files = hls_project(model, Target(), words, model.evaluate(words), "flat")
        if not includes:
            files.write(tmp_path)
        (tmp_path / f"hls/{top}.h").write_text(files.files[f"hls/{top}.h"])
        includes.append(f'#include "hls/{top}.h"\n')
    command = ["g++", "-std=c++11", "-w", "-fsyntax-only", "-Ihls/ap_types", "-xc++", "-"]
    subprocess.run(command, input="".join(includes), text=True, cwd=tmp_path, check=True)


def test_names_avoid_the_fpga_s_cells_and_the_ports_that_hls_adds():
    model = random_forest(0)
    ports = [Port(name, model.inputs[0].type) for name in ("p_t", "score_0_ap_vld")]
    names = interface(replace(model, name="LUT6", inputs=tuple(ports)))
    assert (names.top, names.inputs) == ("x_LUT6", ("p_t", "score_0_ap_vld_x"))


def test_a_terminal_without_greek_letters_gets_the_help():
    command = [sys.executable, "-m", "tagforge", "--help"]
    shown = subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "latin-1"})
    assert b"features" in shown


def conifer_document():
    tree = {"feature": [0, -2, -2], "threshold": [0.5, 0, 0], "value": [0, -1.5, 2]}
    tree |= {"children_left": [1, -1, -1], "children_right": [2, -1, -1]}
    sizes = {"n_classes": 2, "n_trees": 1, "n_features": 1}
    return {**sizes, "trees": [[tree]], "init_predict": [0.4], "config": {"precision": "ap_fixed<10,5>"}}


@pytest.mark.parametrize("kind", ["xgboost", "conifer", "network"])
def test_a_model_with_any_value_changed_is_converted_or_refused(kind, small, tmp_path, monkeypatch):
    monkeypatch.setattr("tagforge.flow.build.choice.cost_of", lambda *arguments: None)
    document = {
        "xgboost": lambda: json.loads(small_booster(TABLE, 1, 2).save_raw("json")),
        "conifer": conifer_document,
        "network": lambda: json.loads((small / "network.json").read_text()),
    }[kind]()
    rng, refused = np.random.default_rng(0), 0
    for _ in range(rounds := 60 if kind == "network" else 400):
        (tmp_path / "model.json").write_text(json.dumps(mutated(document, rng)[0]))
        with capped(megabytes=2000):
            try:
                design_of(tmp_path / "model.json", input_types="ap_fixed<8,3>")
            except InputError:
                refused += 1
    assert 0 < refused < rounds


def test_a_report_with_any_value_changed_is_updated_or_refused(forest_build, tmp_path, monkeypatch):
    report = load_report(forest_build).to_json() | {"files": {}, "plots": {}, "lut_by_part": {}}
    (tmp_path / "model.json").touch()
    monkeypatch.setattr(datasheet, "data_url", lambda axes: "")
    for name in ("latency", "resources"):
        monkeypatch.setattr(datasheet.plots, name, lambda *_: None)
    changes = [
        {"target": report["target"] | {"clock_mhz": None}},
        {"target": report["target"] | {"budget_ns": 10**400}},
        {"target": {"clock_mhz": 360, "budget_ns": 100}},
        {"results": [report["results"][0] | {"ii": []}]},
        {"method": float("inf")},
        {"jet_definition": 1.5},
    ]
    for change in changes:
        (tmp_path / "report.json").write_text(json.dumps(report | change))
        with pytest.raises(InputError, match=r"report\.json: is damaged"):
            load_report(tmp_path)
    rng, refused = np.random.default_rng(0), 0
    for _ in range(300):
        (tmp_path / "report.json").write_text(json.dumps(mutated(report, rng)[0]))
        try:
            tagforge.report(tmp_path, budget_ns=50)
        except InputError:
            refused += 1
    assert 0 < refused < 300


def test_a_compiler_on_a_full_disk_fails_no_check(forest_copy, tmp_path, monkeypatch):
    compiler = tmp_path / "compiler"
    compiler.write_text(f"#!/bin/sh\necho 'fatal error: {os.strerror(errno.ENOSPC)}'; exit 1\n")
    compiler.chmod(0o755)
    monkeypatch.setenv("TAGFORGE_GXX", str(compiler))
    with pytest.raises(tagforge.ToolError, match=r"is full.*TMPDIR"):
        GoldenVectors.of(load_model(forest_copy), None).hls_check(forest_copy)


def test_a_tool_that_fills_the_disk_in_silence_is_noticed(monkeypatch):
    usage = shutil.disk_usage(".")
    with pytest.raises(tagforge.ToolError, match="is full"), scratch_folder():
        monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=0))


def test_a_report_and_its_views_change_together_or_not_at_all(forest_copy, monkeypatch):
    before, write_text, written = file_hashes(forest_copy), Path.write_text, []

    def write_until_full(path, *arguments, **options):
        if len(written) == 3:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        written.append(write_text(path, *arguments, **options))

    monkeypatch.setattr(Path, "write_text", write_until_full)
    monkeypatch.setattr(datasheet, "data_sheet", lambda report: "new")
    with pytest.raises(InputError, match="No space left"):
        save_report(forest_copy, load_report(forest_copy))
    assert file_hashes(forest_copy) == before


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_standard_output_on_a_full_disk_gets_one_line(forest_build):
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-m", "tagforge", "report", forest_build]
        run = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (run.returncode, run.stderr.count("\n")) == (2, 1)


def test_a_sweep_takes_one_value_for_a_list_but_nothing_in_memory(tmp_path, monkeypatch):
    targets = []

    def note(point, *_):
        targets.append(point.target)
        raise InputError("noted")

    monkeypatch.setattr(sweeping, "_measure", note)
    with pytest.raises(InputError, match="noted"):
        tagforge.sweep("xgent", tmp_path, clocks_mhz=240, parts="xcvu9p")
    assert targets == [Target("xcvu9p", 240)]
    with pytest.raises(InputError, match="takes files"):
        tagforge.sweep("xgent", tmp_path, data=TABLE)


def test_a_model_s_own_mass_and_pt_may_be_in_any_letter_case(small):
    names = ("PT", FEATURES[1], "Mass")
    tagger = replace(load_tagger(small / "network.json"), features=names)
    table = small_table().rename(columns=dict(zip(FEATURES, names, strict=True)))
    report, model = report_of(tagger, table, as_is=True, flat_efficiency=0.2, pt_threshold=0.25)
    assert model.features == names and report.fidelity.mass_spectra and not report.failures
    assert report.trigger.pt_threshold == 0.25


@pytest.mark.parametrize("mass", [np.where(np.arange(len(TABLE)) == 7, np.nan, 80), "heavy"])
def test_a_mass_that_the_model_does_not_read_cannot_stop_a_build(small, mass):
    tagger = replace(load_tagger(small / "forest.json"), features=(*FEATURES[:2], "m"))
    report = report_of(tagger, TABLE.assign(m=TABLE.mass, mass=mass))[0]
    assert not report.failures and "mass spectrum is not shown" in report.notes[0]
