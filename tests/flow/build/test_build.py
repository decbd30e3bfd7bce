import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.metrics import roc_auc_score
from small_taggers import FEATURES, small_booster, small_table

import tagforge
from tagforge.cli import main
from tagforge.flow.build import evaluation, steps
from tagforge.ir import storage
from tagforge.reports.report import load_report
from tagforge.target import Capacity, Target


def core_outputs(folder, table):
    model = storage.load(folder / "model.json")
    return model.predict(table[list(model.features)].to_numpy())


def rebuild(small, folder, *options):
    files = [str(small / "forest.json"), "--data", str(small / "jets.parquet"), "-o", str(folder)]
    return main(["build", *files, "--as-is", *options])


def edit(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count
    path.write_text(text)


@pytest.mark.parametrize("name", ["forest", "network"])
def test_the_folder_keeps_the_contract(name, request):
    folder = request.getfixturevalue(f"{name}_build")
    report = json.loads((folder / "report.json").read_text())
    assert (report["format"], report["top"]) == (1, name)
    assert {"model.json", "hls", "rtl", "cmssw", "report.html"} <= {path.name for path in folder.iterdir()}
    assert [path.name for path in (folder / "rtl").iterdir()] == [f"{name}.v"]
    ports = [(port["name"], port["signed"], port["bits"], port["frac"]) for port in report["inputs"]]
    assert ports == [("tau1_b1", False, 16, 16), ("tau2_b1", False, 16, 16), ("mass", False, 14, 2)]
    not_run = {check for check, state in report["checks"].items() if state != "passed"}
    assert not_run == {"cosim", "hls_budget"} and report["checks"]["hls_budget"] == "not run"
    (twin,) = report["results"]
    assert twin["design"] == "rtl", "the HLS core has no figure until a tool has measured it"
    assert twin["latency_ns"] == pytest.approx(twin["latency_cycles"] / 0.36, abs=0.001)
    assert twin["lut"] > 0 and twin["slowest_path_ns"] <= twin["clock_ns"]


def test_the_reported_auc_is_that_of_the_stored_model_and_of_xgboost(forest_build, small):
    table, accuracy = small_table(), load_report(forest_build).to_json()["accuracy"]
    margins = xgboost.Booster(model_file=small / "forest.json").inplace_predict(table[list(FEATURES)])
    for scores, power in (
        (core_outputs(forest_build, table), accuracy),
        (margins, accuracy["float_on_unquantized_inputs"]),
    ):
        assert power["auc"] == pytest.approx(
            roc_auc_score(table["label"], scores, sample_weight=table["weight"])
        )


def test_a_second_build_does_nothing(forest_copy, small, monkeypatch):
    monkeypatch.setattr(steps, "build_into", lambda *arguments: 1 / 0)
    assert rebuild(small, forest_copy) == 0
    with pytest.raises(ZeroDivisionError):
        rebuild(small, forest_copy, "--clock-mhz", "240")
    edit(forest_copy / "report.json", '"cosim": "not run"', '"cosim": "passed"')
    with pytest.raises(ZeroDivisionError):
        rebuild(small, forest_copy)


def test_an_impossible_budget_names_the_nearest(forest_build, tmp_path, capsys):
    arguments = ["build", str(forest_build), "-o", str(tmp_path), "--hls", "flat"]
    assert main([*arguments, "--budget-ns", "3", "--max-luts", "10"]) == 1
    report = load_report(tmp_path).to_json()
    twin, nearest = report["results"][0], report["nearest_budget"]
    assert nearest == {
        "budget_ns": pytest.approx(twin["latency_ns"] + 0.05, abs=0.051),
        "max_luts": twin["lut"],
    }
    assert f"--budget-ns {nearest['budget_ns']} --max-luts {twin['lut']}" in capsys.readouterr().out
    assert (report["checks"]["hls_csim"], report["hls_form"]) == ("passed", "flat")
    assert not (tmp_path / "hls/conifer").exists()


def test_a_model_far_too_large_fails_but_can_predict(small, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(Target, "capacity", Capacity(lut=5, ff=10, dsp=0, bram18=0))
    monkeypatch.setattr(evaluation, "_ROWS_FOR_A_REFUSAL", 1)
    assert rebuild(small, tmp_path) == 1
    assert "leaves and weights" in capsys.readouterr().out
    assert not (tmp_path / "hls").exists() and load_report(tmp_path).to_json()["accuracy"]["rows"] <= 3
    assert main(["verify", str(tmp_path)]) == 1
    assert main(["predict", str(tmp_path), str(small / "jets.parquet"), "-o", str(tmp_path / "out.csv")]) == 0
    assert np.array_equal(pd.read_csv(tmp_path / "out.csv"), core_outputs(tmp_path, small_table()))


def test_a_network_too_large_for_a_twin_still_gets_verified_hls(small, tmp_path, monkeypatch):
    monkeypatch.setattr(Target, "capacity", Capacity(lut=5, ff=10, dsp=1000, bram18=0))
    options = {"tagger": small / "network.json", "output": tmp_path, "hls": "flat", "check": False}
    assert tagforge.build(max_luts=10**5, **options)["checks"]["size"] == "failed"
    report = tagforge.build(**options)
    states = [report["checks"][name] for name in ("emulator", "hls_csim", "rtl_sim", "rtl_budget")]
    assert states == ["passed", "passed", "not run", "not run"]
    assert report["results"] == [] and not (tmp_path / "rtl").exists()
    (tmp_path / "hls/network.cpp").write_text("")
    assert tagforge.verify(tmp_path, check=False)["checks"]["hls_csim"] == "failed"


def test_a_model_and_a_table_in_memory_get_a_trigger(tmp_path, without_firmware):
    table, test = small_table(), small_table(1000, seed=1)
    report = tagforge.build(
        small_booster(table), table, tmp_path, test_data=test, as_is=True, trigger_efficiency=0.05
    )
    assert [port["name"] for port in report["outputs"]] == ["score_0", "trigger"]
    score, fires = core_outputs(tmp_path, test).T
    qcd = (test["label"] == 0).to_numpy()
    assert np.array_equal(fires, score >= report["trigger"]["cut"])
    reached = np.average(fires[qcd], weights=test["weight"][qcd])
    assert report["trigger"]["test"]["background_efficiency"] == pytest.approx(reached)
    assert (
        0 < np.average(core_outputs(tmp_path, table)[:, 1], weights=table.weight * (table.label == 0)) <= 0.05
    )


def test_options_may_be_numpy_numbers(small, tmp_path, without_firmware):
    numbers = {
        "max_luts": np.int64(900),
        "seed": np.int32(3),
        "clock_mhz": np.float32(240),
        "as_is": np.True_,
    }
    tagforge.build(small / "forest.json", output=tmp_path, **numbers)
    assert load_report(tmp_path).to_json()["options"].items() >= numbers.items()
    for wrong in ("many", 900.5):
        with pytest.raises(tagforge.InputError, match="valid integer"):
            tagforge.build(small / "forest.json", output=tmp_path, max_luts=wrong)


def test_a_port_too_narrow_fails_the_build(small, tmp_path, without_firmware):
    assert rebuild(small, tmp_path, "--input-type", "tau2_b1=ap_ufixed<12,-4>") == 1
    report = load_report(tmp_path).to_json()
    assert report["checks"]["port_range"] == "failed" and "tau2_b1" in report["check_details"]["port_range"]
    assert report["inputs"][1]["saturated"] == (small_table()["tau2_b1"] >= 2**-4).sum()


def test_a_model_needs_no_table_if_its_ports_are_typed(small, tmp_path, without_firmware):
    report = tagforge.build(small / "network.json", output=tmp_path, input_types="ap_ufixed<10,2>")
    assert (report["checks"]["float_agreement"], report["checks"]["port_range"]) == ("passed", "not run")
    assert report["accuracy"]["auc"] is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["build", "absent.json"], "absent.json: does not exist"),
        (["build", "--clock-mhz", "nan"], "--clock-mhz is 'nan'"),
        (["build", "--max-auc-loss", "-1"], "--max-auc-loss"),
        (["build", "--trigger-efficiency", "1"], "less than 1"),
        (["build", "--seed", "-1"], "--seed"),
        (["build", "--as-is", "--method", "prune"], "--as-is"),
        (["build", "forest.json", "--trigger-efficiency", "0.01"], "needs labelled"),
        (["build", "forest.json", "--test-data", "jets.parquet"], "Give --data"),
        (["build", "forest.json", "--data", "jets.parquet", "--method", "qat"], "does not compress a forest"),
        (["build", "forest.json", "--data", "few.csv", "--retrain"], "too few rows"),
        (["build", "forest.json", "-o", "jets.parquet"], "is not a folder"),
        (["verify", "."], "is not a build folder"),
    ],
)
def test_bad_input_gets_one_message(arguments, cause, small, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(small, tmp_path / "work"))
    small_table(12).to_csv("few.csv")
    assert main(arguments) == 2
    error = capsys.readouterr().err
    assert cause in error and error.count("\n") == 1
    assert not list(tmp_path.rglob("report.json")) and not list(tmp_path.rglob(".tagforge*"))


def test_a_build_is_not_replaced_by_one_that_starts_from_it(forest_build, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    folder = shutil.copytree(forest_build, tmp_path / "build/forest")
    for tagger in ("build/forest", folder / "model.json"):
        with pytest.raises(tagforge.InputError, match="is the build to start from"):
            tagforge.build(tagger, clock_mhz=240)
    assert (folder / "float/tagger.json").is_file()
