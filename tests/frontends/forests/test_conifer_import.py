import json
import shutil
import subprocess
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from tagforge.errors import InputError
from tagforge.frontends import load_tagger
from tagforge.taggers.floats import FloatForest
from tagforge.taggers.ports import choose_ports

X = np.round(np.random.default_rng(0).normal(size=(1500, 3)) * 200) / 64
SATURATING = "ap_fixed<8,3,AP_RND_CONV,AP_SAT>"
# input type, score type, back end, comparison, classes, norm
CASES = [
    ("ap_fixed<10,5>", "ap_fixed<10,5>", "cpp", "<=", 2, 1),
    ("ap_fixed<7,3>", "ap_fixed<8,3>", "xilinxhls", "<", 3, 1),
    (SATURATING, SATURATING, "cpp", "<", 3, 0.3),
    (SATURATING, SATURATING, "xilinxhls", "<=", 2, 1),
]
PROGRAM = """
#include <iostream>
#include "ap_fixed.h"
#include "conifer.h"
template <class T, class U, bool tree> struct Types : conifer::ConiferConfiguration {
  using threshold_t = T; using weight_t = T; using score_t = U;
  static const bool useAddTree = tree;
};
template <class Config> void run(const char *path) {
  conifer::BDT<Config> bdt(path);
  std::cout.precision(17);
  for (std::vector<double> x(3); std::cin >> x[0] >> x[1] >> x[2];)
    for (double score : bdt._decision_function_double(x)) std::cout << score << " ";
}
int main(int, char **argv) { %s }
"""


def package_folder(name):
    spec = find_spec(name)
    return Path(spec.origin).parent if spec else Path("/nonexistent")


def forest_document(n_classes=2, **fields):
    rng = np.random.default_rng(n_classes)

    def tree():
        feature = [*rng.integers(3, size=3).tolist(), -2, -2, -2, -2]
        return {
            "feature": feature,
            "weight": [[float(k == chosen) for k in range(3)] for chosen in feature],
            "threshold": (rng.integers(-200, 200, 7) / rng.choice([8, 77], 7) / 4).tolist(),
            "value": rng.normal(size=7).tolist(),
            "children_left": [1, 3, 5, -1, -1, -1, -1],
            "children_right": [2, 4, 6, -1, -1, -1, -1],
        }

    trees = [[tree() for _ in range(1 if n_classes == 2 else n_classes)] for _ in range(11)]
    sizes = {"n_classes": n_classes, "n_trees": 11, "n_features": 3}
    return {**sizes, "trees": trees, "norm": 1, "init_predict": [0.4] * n_classes, **fields}


def saved(document, folder):
    (folder / "forest.json").write_text(json.dumps(document))
    return folder / "forest.json"


@pytest.fixture(scope="module")
def conifer_program(tmp_path_factory):
    places = [
        Path("/usr/include/nlohmann/json.hpp"),
        *package_folder("tensorflow").glob("include/external/*/include/**/nlohmann/json.hpp"),
    ]
    headers = [path for path in places if path.exists()]
    if not headers or not shutil.which("g++"):
        pytest.skip("conifer's C++ needs g++ and nlohmann/json.hpp")
    folder = tmp_path_factory.mktemp("conifer")
    calls = [
        f"if (*argv[1] == '{k}') run<Types<{inputs}, {score}, {int(backend != 'cpp')}>>(argv[2]);"
        for k, (inputs, score, backend, *_) in enumerate(CASES)
    ]
    (folder / "main.cpp").write_text(PROGRAM % "\n".join(calls))
    includes = [
        headers[0].parents[1],
        package_folder("conifer") / "backends/cpp/include",
        package_folder("hls4ml") / "templates/vivado/ap_types",
    ]
    subprocess.run(
        ["g++", "-std=c++14", "-w", *(f"-I{path}" for path in includes), "main.cpp"], cwd=folder, check=True
    )
    return folder / "a.out"


@pytest.mark.parametrize("case", range(len(CASES)))
def test_the_core_equals_conifers_own_cpp(case, conifer_program, tmp_path):
    inputs, score, backend, comparison, n_classes, norm = CASES[case]
    config = {"backend": backend, "input_precision": inputs, "score_precision": score}
    path = saved(
        forest_document(n_classes, config=config, splitting_convention=comparison, norm=norm), tmp_path
    )
    printed = subprocess.check_output(
        [conifer_program, str(case), path], input=" ".join(map(str, X.flat)), text=True
    )
    expected = np.array(printed.split(), dtype=float).reshape(len(X), -1)
    tagger = load_tagger(path)
    assert (tagger.margins(X) == expected).all()
    for input_types in ((), ["ap_fixed<14,8>"]):
        model, notes = tagger.convert(choose_ports(tagger.features, None, input_types, tagger), "core")
        assert (model.to_values(model.evaluate(model.to_words(X))) == expected).all()
    assert any("can saturate" in note for note in notes) == (score == SATURATING)


def test_the_older_spelling_that_cms_ships_is_read(tmp_path):
    document = forest_document(Config={"Backend": "cpp", "Precision": "ap_fixed<10,5>"})
    for (tree,) in document["trees"]:
        del tree["weight"]
    tagger = load_tagger(saved(document, tmp_path))
    assert str(tagger.input_types[0]) == "ap_fixed<10,5,AP_TRN,AP_WRAP>" and not tagger.named


def test_a_forest_without_fixed_point_types_is_a_float_model(tmp_path):
    document = forest_document(feature_map={"b": 1, "c": 2, "a": 0}, norm=0.5)
    forest = load_tagger(saved(document, tmp_path))
    assert isinstance(forest, FloatForest) and forest.features == ("a", "b", "c")

    def leaf(tree, row, node=0):
        while tree["feature"][node] != -2:
            node = 2 * node + 1 + (row[tree["feature"][node]] > tree["threshold"][node])
        return tree["value"][node]

    expected = [0.5 * (0.4 + sum(leaf(tree, row) for (tree,) in document["trees"])) for row in X]
    assert np.allclose(forest.margins(X)[:, 0], expected)


def test_oblique_splits_and_weights_that_cannot_hold_one_are_refused(tmp_path):
    document = forest_document(config={"precision": "ap_fixed<8,1>"})
    with pytest.raises(InputError, match="weight of 1"):
        load_tagger(saved(document, tmp_path))
    document["trees"][0][0]["weight"][0] = [0.5, 0.5, 0]
    with pytest.raises(InputError, match="oblique"):
        load_tagger(saved(document, tmp_path))
