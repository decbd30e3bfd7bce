"""Choosing a tree and branches, tensors in one column, and signed weights."""

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from scipy.stats import norm
from shared_data import ROOT

import tagforge
from tagforge.cli import main
from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.metrics import roc
from tagforge.tables import TableFile, columns_for_unnamed, read_table, table_hash


@pytest.fixture
def ntuple(tmp_path):
    with uproot.recreate(tmp_path / "ntuple.root") as file:
        for name, scale in (("data/jets", 1), ("emulated/jets", 2)):
            branches = {
                "jetM": ak.Array([[5.0, 0.25], [], [9.0]]) * scale,
                "jetEta": ak.Array([[0.5, 0.125], [], [1.0]]),
            }
            file.mktree(
                name,
                branches | {"muonPt": ak.Array([[1.0], [2.0], [3.0]]), "genWeight": np.array([3.0, 1, -1])},
            )
    return tmp_path / "ntuple.root"


def test_lists_of_jets_become_rows_that_repeat_their_events_numbers(ntuple):
    chosen = TableFile(ntuple, "emulated/jets", {"mass": "jetM", "weight": "genWeight"})
    table = read_table(chosen, ["mass", "jetEta"])
    assert table.values.tolist() == [[10, 0.5], [0.5, 0.125], [18, 1]] and table.weights.tolist() == [
        3,
        3,
        -1,
    ]
    assert (
        len({table_hash(each) for each in (ntuple, chosen, TableFile(ntuple, "data/jets", chosen.columns))})
        == 3
    )
    for table, features, cause in [
        (ntuple, ["jetM"], "Choose one with --tree"),
        (TableFile(ntuple, "jets"), ["jetM"], "no tree or group 'jets'. Choose from 'data/jets'"),
        (TableFile(ntuple, "data/jets", {"mass": "jetMass"}), ["mass"], "no column 'jetMass'"),
        (chosen, ["mass", "muonPt"], "differ in length"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_table(table, features)


def test_the_command_line_chooses_them_too(ntuple, capfd):
    columns = ["--column", "mass=jetM", "--column", 'Δη, "x"=jetEta']
    assert (
        main(
            [
                "predict",
                str(ROOT / "tests/ir/model_format_1.json"),
                str(ntuple),
                "--tree",
                "data/jets",
                *columns,
            ]
        )
        == 0
    )
    assert capfd.readouterr().out.splitlines()[1:3] == ["5.125,-8,1", "-0.875,20,0"]


@pytest.mark.parametrize("kind", ["dict", "frame", "parquet", "h5", "npz"])
def test_a_tensor_in_one_column_is_read_in_c_order(tmp_path, kind):
    rng, path = np.random.default_rng(0), tmp_path / f"t.{kind}"
    table = columns = {"jet": rng.random((5, 2)), "particles": rng.random((5, 3, 2)), "label": np.arange(5)}
    lists = {name: values.tolist() for name, values in columns.items()}
    if kind == "frame":
        table = pa.table(lists).to_pandas()
    elif kind == "parquet":
        pq.write_table(pa.table(lists), table := path)
    elif kind == "npz":
        np.savez(table := path, **columns)
    elif kind == "h5":
        with h5py.File(table := path, "w") as file:
            file.update(columns)
    numbered = [f"f{k}" for k in range(8)]
    names = columns_for_unnamed(table, numbered, ["particles", "jet"])
    assert np.array_equal(
        read_table(table, names).values, np.hstack([columns["particles"].reshape(5, 6), columns["jet"]])
    )
    if kind == "h5":
        with pytest.raises(InputError, match="by the alphabet"):
            columns_for_unnamed(table, numbered)
    else:
        assert columns_for_unnamed(table, numbered) == (*names[6:], *names[:6])


def subtracted(rows=30_000):
    """The background is a unit Gaussian, once its negative rows cancel the positive ones at x = 2."""
    rng, kind = np.random.default_rng(0), np.arange(rows) % 6
    x = rng.normal(np.array([0, 0, 2, 2, 1.5, 1.5])[kind])
    return pd.DataFrame(
        {
            "x": x,
            "noise": rng.normal(size=rows),
            "label": (kind > 3) * 1,
            "genWeight": np.where(kind == 3, -1.0, 1),
        }
    )


def test_signed_weights_measure_and_cancel_rightly():
    frame = subtracted()
    rows = Dataset(
        ("x", "noise"), frame[["x", "noise"]].to_numpy(), frame.label.to_numpy(), frame.genWeight.to_numpy()
    )
    positive = rows.with_positive_weights().weights
    assert positive.min() >= 0 and positive.sum() == pytest.approx(rows.weights.sum())
    for weights in (rows.weights, positive):
        curve = roc(frame.x.to_numpy(), rows.labels == 1, weights)
        assert curve.auc == pytest.approx(norm.cdf(1.5 / np.sqrt(2)), abs=0.01)
        assert curve.signal_at(0.2) == pytest.approx(norm.sf(norm.isf(0.2) - 1.5), abs=0.03)


def test_a_recipe_trains_on_genweight(tmp_path):
    subtracted().to_parquet(tmp_path / "t.parquet")
    (tmp_path / "r.yaml").write_text("format: 1\nfeatures: [x, noise]\nforest: {rounds: 20, max_depth: 2}\n")
    trained = tagforge.train(
        tmp_path / "r.yaml", TableFile(tmp_path / "t.parquet", columns={"weight": "genWeight"})
    )
    assert trained.validation_auc == pytest.approx(norm.cdf(1.5 / np.sqrt(2)), abs=0.02)
