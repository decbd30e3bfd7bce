import os
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from network_checks import assert_follows, core_of
from shared_data import SHARED_DATA, needs_shared_data

from tagforge.errors import InputError
from tagforge.frontends import QuantizedTagger, load_tagger

HERE = Path(__file__).parent
NETWORKS = sorted(path.name for path in (SHARED_DATA / "models").glob("[hkq]*"))


def assert_follows_saved(path):
    tagger, rows = load_tagger(path), np.load(path.with_suffix(".npz"))
    # QKeras leaves traces of single precision on its levels.
    assert_follows(
        tagger, rows["inputs"], rows["outputs"], 1e-3 if isinstance(tagger, QuantizedTagger) else 0.01
    )


@needs_shared_data
@pytest.mark.parametrize("case", NETWORKS)
def test_models_that_trip_converters_give_their_outputs(case):
    folder = SHARED_DATA / "models" / case
    tagger = load_tagger(next(path for path in folder.glob("model.*") if "weights" not in path.name))
    inputs, outputs = (pd.read_csv(folder / name).to_numpy() for name in ("inputs.csv", "expected.csv"))
    assert_follows(tagger, inputs, outputs, 0.01 if case.startswith("k") else 0)


@pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_random_keras_and_qkeras_graphs(seed, quantized, tmp_path):
    pytest.importorskip("qkeras", reason="the networks extra is not installed")
    from random_keras import random_model

    model, inputs, outputs = random_model(seed, quantized)
    path = tmp_path / ("model.keras", "model.h5", "unsaved")[seed % 3]
    if path.suffix:
        model.save(path)
    assert_follows(load_tagger(path if path.suffix else model), inputs, outputs, 1e-3 if quantized else 0.01)


@pytest.mark.parametrize("path", sorted((HERE / "random_models").glob("*.keras")), ids=lambda path: path.stem)
def test_stored_random_graphs_of_keras_2_and_hgq2(path):
    assert_follows_saved(path)


@pytest.mark.parametrize("path", sorted((HERE / "random_models").glob("*.fml")), ids=lambda path: path.stem)
def test_saved_hls4ml_models_keep_every_bit_of_their_cpp(path):
    rows = np.load(path.with_suffix(".npz"))
    assert_follows(load_tagger(path), rows["inputs"], rows["outputs"], 0)


def test_the_scores_of_an_hls4ml_model_have_its_result_type():
    tagger = load_tagger(HERE / "random_models/hls4ml_stream.fml")
    assert str(tagger.score_type) == "ap_fixed<14,5,AP_RND,AP_WRAP>"


@pytest.mark.skipif("HLS4ML_SEEDS" not in os.environ, reason="HLS4ML_SEEDS does not say how many to compile")
@pytest.mark.filterwarnings("ignore")
def test_fresh_random_hls4ml_models(tmp_path):
    from random_hls4ml import converted, emulated

    for seed in range(int(os.environ["HLS4ML_SEEDS"])):
        inputs, outputs = emulated(model := converted(str(seed), tmp_path / str(seed)))
        assert np.array_equal(core_of(load_tagger(model), inputs).predict(inputs), outputs)


@pytest.mark.filterwarnings("ignore")
def test_an_hls4ml_model_in_memory_is_its_file_and_what_is_unknown_is_named(tmp_path):
    pytest.importorskip("keras", reason="the networks extra is not installed")
    from random_hls4ml import converted

    model = converted("resource", tmp_path, seed=1)
    model.save(tmp_path / "model.fml")
    inputs = np.random.default_rng(0).normal(size=(50, 14))
    assert_follows(load_tagger(model), inputs, load_tagger(tmp_path / "model.fml").margins(inputs), 0)
    list(model.graph.values())[-1].set_attr("implementation", "legacy")
    with pytest.raises(InputError, match=r"\(Softmax\): the implementation 'legacy'"):
        load_tagger(model)


@pytest.mark.skipif(
    "HGQ2_PYTHON" not in os.environ, reason="HGQ2_PYTHON does not name a Python that has hgq2"
)
def test_fresh_random_hgq2_graphs(tmp_path):
    command = [os.environ["HGQ2_PYTHON"], HERE / "random_hgq.py", tmp_path, "100", "20"]
    subprocess.run(command, check=True, env={"KERAS_BACKEND": "numpy", "HOME": tmp_path})
    for seed in range(100, 120):
        assert_follows_saved(tmp_path / f"{seed}.keras")


def assert_follows_torch(path):
    """Behind a float scale, Brevitas's outputs lie on no binary grid."""
    rows = np.load(path.with_suffix(".npz"))
    assert_follows(load_tagger(path), rows["inputs"], rows["outputs"], 0 if rows["is_exact"] else 0.01)


@pytest.mark.parametrize("path", sorted((HERE / "random_models").glob("*.onnx")), ids=lambda path: path.stem)
def test_stored_random_graphs_of_pytorch_and_brevitas(path):
    assert_follows_torch(path)


@pytest.mark.skipif(
    "TORCH_PYTHON" not in os.environ, reason="TORCH_PYTHON does not name a Python that has torch and brevitas"
)
def test_fresh_random_graphs_of_pytorch_and_brevitas(tmp_path):
    subprocess.run([os.environ["TORCH_PYTHON"], HERE / "random_torch.py", tmp_path, "100", "12"], check=True)
    for seed in range(100, 112):
        assert_follows_torch(tmp_path / f"torch_{seed}.onnx")
