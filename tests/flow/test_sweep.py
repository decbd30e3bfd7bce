import csv
import os
import shutil

import pytest
import vendor_stand_ins

import tagforge
from tagforge.cli import main
from tagforge.reports.report import load_report


def table(folder):
    with (folder / "sweep.csv").open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def swept(made_once, forest_build):
    """One integer model at two clocks."""

    def run(folder):
        options = ["--clock-mhz", "200", "360", "--hls", "flat", "--ii", "1", "-j", "1", "-o", str(folder)]
        assert main(["sweep", str(forest_build), *options]) == 0

    return made_once("sweep", run)


def test_each_point_has_a_row_per_design_with_its_report_s_figures(swept):
    rows = table(swept)
    assert [(row["clock_mhz"], row["design"], row["origin"], row["verdict"]) for row in rows] == [
        (clock, "rtl", "netlist", "passed") for clock in ("200.0", "360.0")
    ]
    slow, fast = rows
    assert int(slow["latency_cycles"]) < int(fast["latency_cycles"])
    for row in (slow, fast):
        ns = 1000 * int(row["latency_cycles"]) / float(row["clock_mhz"])
        assert float(row["latency_ns"]) == pytest.approx(ns, abs=0.001)
        assert float(row["bunch_crossings"]) == pytest.approx(ns / 25, abs=0.001)
        assert int(row["lut"]) == load_report(swept / row["folder"]).to_json()["results"][0]["lut"]
    assert all("100 ns" in (swept / f"latency_by_{x}.svg").read_text() for x in ("clock", "size"))


def test_a_sweep_resumes_and_outlives_a_bad_point(swept, forest_build, tmp_path):
    folder = shutil.copytree(swept, tmp_path / "sweep")
    report = folder / table(folder)[0]["folder"] / "report.json"
    before = report.stat().st_ino
    rows = tagforge.sweep(["=absent.json", forest_build], folder, clocks_mhz=[200], hls="flat", jobs=1)
    assert [row["status"] for row in rows] == [2, 0] and "does not exist" in rows[0]["message"]
    assert report.stat().st_ino == before
    assert table(folder)[0]["tagger"] == "'=absent.json"


@pytest.mark.skipif(not all(map(shutil.which, vendor_stand_ins.NEEDED)), reason="needs tclsh, g++ and make")
@pytest.mark.parametrize(("cycles", "status", "verdict"), [(7, 0, "passed"), (21, 1, "failed")])
def test_a_vendor_tool_adds_its_figures(cycles, status, verdict, swept, forest_build, tmp_path, monkeypatch):
    folder = shutil.copytree(swept, tmp_path / "sweep")
    monkeypatch.setenv("PATH", str(vendor_stand_ins.install(tmp_path / "tools")), prepend=os.pathsep)
    monkeypatch.setenv("STAND_IN", f"latency {cycles}")
    options = ["--clock-mhz", "200", "--hls", "flat", "--tool", "vitis_hls", "--through", "csynth"]
    assert main(["sweep", str(forest_build), *options, "-o", str(folder)]) == status
    (row,) = (row for row in table(folder) if row["origin"] == "csynth")
    assert (row["latency_ns"], row["verdict"]) == (f"{5.0 * cycles}", verdict)
    if status == 0:
        required = ["--require", "hls_csynth", "--require", "cosim"]
        assert main(["sweep", str(forest_build), *options, *required, "-o", str(folder)]) == 1
        message = table(folder)[0]["message"]
        assert message.startswith("require: cosim has not run") and "hls_csynth" not in message


def test_the_chosen_columns_reach_each_build(small, tmp_path):
    options = ["--data", str(small / "jets.parquet"), "--weight", "absent", "--clock-mhz", "200"]
    assert main(["sweep", str(small / "forest.json"), *options, "-o", str(tmp_path)]) == 2
    assert "jets.parquet: has no column 'absent'" in table(tmp_path)[0]["message"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"data": tagforge.TableFile("a.root", "jets"), "test_data": "b.root"}, "same tree and columns"),
        ({"tool": "quartus"}, "quartus"),
        ({"through": "cosim"}, "vendor tool"),
        ({"clocks_mhz": [0]}, "greater than 0"),
        ({"clock_mhz": 240}, "clocks_mhz"),
        ({}, "tagforge did not write it"),
    ],
)
def test_bad_options_and_a_user_s_table_stop_it_before_any_build(options, cause, tmp_path):
    (tmp_path / "sweep.csv").write_text("mine")
    with pytest.raises(tagforge.InputError, match=cause):
        tagforge.sweep(output=tmp_path, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]
