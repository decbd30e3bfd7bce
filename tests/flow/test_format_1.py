"""Files of format 1, which every later version must open. Never regenerate format_1/."""

import shutil
from pathlib import Path

import numpy as np

from tagforge.cli import main
from tagforge.flow.report_file import load_report, report_results
from tagforge.flow.report_saving import save_report
from tagforge.ir import storage
from tagforge.taggers.recipes import load_recipe

STORED = Path(__file__).with_name("format_1")


def test_the_model_gives_the_same_words():
    words = np.loadtxt(STORED / "words.txt", dtype=np.int64)
    assert np.array_equal(storage.load(STORED / "model.json").evaluate(words[:, :-1]), words[:, -1:])


def test_the_recipe_means_the_same():
    recipe = load_recipe(STORED / "recipe.yaml")
    assert (recipe.name, len(recipe.features), recipe.methods) == ("forest", 7, ("prune",))
    assert (recipe.model.rounds, recipe.model.max_depth, recipe.model.learning_rate) == (60, 4, 0.3)
    assert recipe.build_options == {"max_luts": 400}


def test_the_report_opens_and_serves_as_a_baseline(tmp_path):
    twin = report_results(load_report(STORED))[0]
    assert (twin.design, twin.origin, twin.latency_cycles, twin.lut) == ("rtl", "yosys", 5, 348)
    copy = shutil.copytree(STORED, tmp_path / "copy")
    save_report(copy, load_report(copy))
    assert "AUC 0.8027" in (copy / "summary.md").read_text()
    assert main(["report", str(copy / "report.json"), "--baseline", str(STORED / "report.json")]) == 0
