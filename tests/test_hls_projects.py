import runpy

import pytest
from shared_data import ROOT

from tagforge.ir import ops, storage
from tagforge.taggers.recipes import load_recipe

PROJECTS = ROOT / "hls_projects"


@pytest.mark.parametrize(("name", "node"), [("forest", ops.Forest), ("mlp", ops.Dense)])
def test_an_example_is_what_its_model_generates(name, node):
    example = PROJECTS / name
    generated = runpy.run_path(PROJECTS / "refresh.py")["reviewed_files"](
        example, example / "hls/vectors.txt"
    )
    paths = [*example.glob("hls/*"), *example.glob("tcl/*")]
    stored = {path.relative_to(example).as_posix(): path.read_text("utf-8") for path in paths}
    assert stored == generated, "run python hls_projects/refresh.py --sources-only, and review the change"
    assert {f"hls/{name}.cpp", f"hls/{name}_test.cpp", "tcl/hls.tcl"} <= stored.keys()

    model = storage.load(example / "model.json")
    assert model.features == load_recipe(example / "recipe.yaml").features
    assert any(isinstance(each, node) for each in model.nodes)
