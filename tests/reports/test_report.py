import json
import tarfile
from pathlib import Path

from tagforge.reports.report import load_report

STORED = Path(__file__).parents[1] / "format_1"


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_a_report_of_format_1_loses_nothing_by_being_read(tmp_path):
    with tarfile.open(STORED / "constituents/build.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    for folder in (STORED, tmp_path):
        report = load_report(folder)
        assert holds(report.to_json(), json.loads((folder / "report.json").read_text()))
        assert not report.model_extra


def test_keys_of_a_later_release_are_kept(tmp_path):
    document = json.loads((STORED / "report.json").read_text()) | {"power_w": [0.5]}
    (tmp_path / "report.json").write_text(json.dumps(document))
    assert load_report(tmp_path).to_json()["power_w"] == [0.5]
