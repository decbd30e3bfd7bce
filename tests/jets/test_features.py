"""The features command, from jet tables to a table that `build` reads."""

import os
import signal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from shared_data import SHARED_DATA, needs_shared_data

import tagforge
from tagforge.cli import main
from tagforge.dataset import JET_FEATURES
from tagforge.errors import InputError
from tagforge.jets.balance import BINS
from tagforge.jets.table import MOMENTUM_COLUMNS, describe
from tagforge.tables import read_table, require_same_jets

STORED = pq.read_table(Path(__file__).with_name("fastjet_contrib.parquet"))
COUNT = len(STORED)
TAUS = np.array(STORED["taus"].to_pylist())


def write_jets(path, copies=1, radius="0.8", **columns):
    table = pa.concat_tables([STORED.select(MOMENTUM_COLUMNS)] * copies)
    for name, values in columns.items():
        table = table.append_column(name, pa.array(np.broadcast_to(values, len(table))))
    metadata = describe({"radius": radius}, {"command": "simulate"})
    pq.write_table(table.replace_schema_metadata(metadata), path, row_group_size=10)
    return path


@pytest.fixture
def out(tmp_path):
    return tmp_path / "features.parquet"


@pytest.fixture
def jets(tmp_path):
    return write_jets(tmp_path / "jets.parquet", event=np.arange(COUNT))


@pytest.fixture
def small_shards(monkeypatch):
    monkeypatch.setattr("tagforge.jets.readers.constituents._CHUNK_JETS", 4)
    monkeypatch.setattr("tagforge.jets.readers.reading._CHUNKS_PER_PART", 2)


def test_command_writes_a_feature_table(jets, out, capsys):
    assert main(["features", str(jets), "-o", str(out), "--tau", "9:1.5", "2:1", "--label", "2"]) == 0
    assert f"Wrote {COUNT} jets" in capsys.readouterr().out
    table = read_table(out, [*JET_FEATURES[:17], "tau9_b1p5", "event"])
    np.testing.assert_allclose(table.values, np.column_stack([TAUS, np.arange(COUNT)]), rtol=1e-6)
    assert set(table.labels) == {2}
    assert table.jet_definition.keys() == {"radius", "grooming", "tau"}
    assert (table.jet_definition["radius"], table.jet_definition["grooming"]) == ("0.8", "none")


def test_the_second_paper_grooms_mass_and_pt_only(jets, out):
    plain = tagforge.features(jets, out, paper="1709.01087").jet_definition
    tagforge.features(jets, out, paper="2305.04957")
    table = read_table(out, JET_FEATURES)
    np.testing.assert_allclose(table.values[:, :17], TAUS[:, :17], rtol=1e-6)
    np.testing.assert_allclose(
        table.values[:, 17:], np.array(STORED["rsd"].to_pylist())[:, 1:], rtol=1e-6, atol=1e-4
    )
    with pytest.raises(InputError, match="grooming"):
        require_same_jets(plain, table.jet_definition, out)


def test_signal_and_qcd_are_balanced_across_files(tmp_path, out, small_shards):
    qcd = write_jets(tmp_path / "qcd.parquet", 3, label=0, flavour=21)
    top = write_jets(tmp_path / "signal.parquet", Label=3, process="top")
    written = tagforge.features([qcd, top], out, workers=1)
    table = pq.read_table(out).to_pandas()
    inside = BINS["fine"].index(table.mass, table.pt) < len(BINS["fine"])
    assert written.balanced and written.rows == 4 * COUNT and written.unweighted_rows == (~inside).sum()
    np.testing.assert_allclose(table.balance_weight, inside * np.where(table.label == 0, 1 / 3, 1), rtol=1e-6)
    assert "weight" not in table and np.array_equal(read_table(out).weights, table.balance_weight)
    assert table.process.isna().sum() == 3 * COUNT and table.flavour.isna().sum() == COUNT
    assert not tagforge.features([qcd, top], out, balance="none", workers=1).balanced
    assert "balance_weight" not in pq.read_schema(out).names


def test_own_weights_change_only_on_request(tmp_path, out):
    labels = np.repeat([0, 2], COUNT)
    jets = write_jets(tmp_path / "jets.parquet", 2, label=labels, weight=np.where(labels, 2.0, 5.0))
    tagforge.features(jets, out)
    assert set(read_table(out).weights) == {2, 5}
    tagforge.features(jets, out, balance="fine", mass=(10, 500), pt=(200, 2200))
    assert np.allclose(read_table(out).weights, 2)
    assert set(read_table(out, balanced=False).weights) == {2, 5}


def test_window(jets, out, small_shards):
    tagforge.features(jets, out, workers=1)
    whole = pq.read_table(out).to_pandas()
    expected = whole.event[whole.mass.between(50, 200) & (whole.pt >= 800)].tolist()
    tagforge.features(jets, out, mass=(50, 200), pt=(800, np.inf), workers=1)
    assert 0 < len(expected) < COUNT and pq.read_table(out)["event"].to_pylist() == expected
    assert tagforge.features(jets, out, pt=(1e5, 1e6), workers=1).rows == 0


def test_a_files_own_values_never_take_our_names(tmp_path, out):
    jets = write_jets(tmp_path / "jets.parquet", Mass=-1, tau1_b1=-2, tau8_b1=-3, pt=-4, input_pt=-5)
    tagforge.features(jets, out)
    first = pq.read_table(out).to_pylist()[0]
    assert min(first[name] for name in JET_FEATURES) > 0
    assert {name: value for name, value in first.items() if name not in JET_FEATURES} == {
        "input_Mass": -1, "input_tau1_b1": -2, "input_tau8_b1": -3, "input_input_pt": -4, "input_pt": -5,
    }  # fmt: skip


@needs_shared_data
def test_cms_tau_keeps_its_name(out):
    written = tagforge.features(SHARED_DATA / "jets/coffea/nano_tt_v15.root", out, keep=["fatjet_tau*"])
    assert (written.rows, written.empty_rows) == (64, 2)
    table = pq.read_table(out).to_pandas()
    assert list(table) == [*JET_FEATURES, *(f"FatJet_tau{n}" for n in range(1, 5))]
    assert not np.isclose(table.tau2_b1, table.FatJet_tau2, rtol=1e-4).any()


def test_workers_give_the_same_table(jets, out, small_shards):
    tagforge.features(jets, out, workers=1)
    expected = pq.read_table(out)
    tagforge.features(jets, out, workers=2)
    assert pq.read_table(out).equals(expected)


def test_many_shards_need_no_extra_unless_workers_are_asked_for(jets, out, small_shards, monkeypatch):
    monkeypatch.setattr("tagforge.system.extras.find_spec", lambda module: None)
    monkeypatch.setattr("tagforge.system.process.usable_cores", lambda: 2)
    assert tagforge.features(jets, out).rows == COUNT
    with pytest.raises(tagforge.ToolError, match=r"-m pip install 'tagforge\[jets\]'"):
        tagforge.features(jets, out, workers=2)


def test_a_cluster_survives_a_killed_worker(tmp_path, out, small_shards):
    distributed = pytest.importorskip("distributed")
    mark = str(tmp_path / "killed")

    class DiesInSecondShard(distributed.WorkerPlugin):
        started = 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing"
            if self.started == 2 and not os.path.exists(mark):
                os.makedirs(mark, exist_ok=True)
                os.kill(os.getpid(), signal.SIGKILL)

    jets = write_jets(tmp_path / "jets.parquet", 3, event=np.arange(3 * COUNT))
    tagforge.features(jets, out, workers=1)
    expected = pq.read_table(out)
    options = {"n_workers": 2, "threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(**options) as cluster, distributed.Client(cluster) as client:
        client.register_plugin(DiesInSecondShard())
        tagforge.features(jets, out, scheduler=cluster.scheduler_address)
    assert os.path.exists(mark)
    assert pq.read_table(out).equals(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--radius 0.4", "radius 0.8 and --radius has 0.4"),
        ("--min-pt 50", "only on whole events"),
        ("--groom-tau", "needs a groomer"),
        ("--mass 500 10", "lower end first"),
        ("--pt nan 10", "should be a number"),
        ("--balance fine", "needs numbered labels"),
        ("--balance coarse", "Choose from: fine"),
        ("--keep evnt", "no such column"),
        ("--paper 1", "Choose from: 1709.01087"),
        ("--label -1", "greater than or equal to 0"),
        ("--workers 0", "1 or more"),
    ],
)
def test_bad_options_leave_nothing_behind(jets, out, capsys, options, message):
    assert main(["features", str(jets), "-o", str(out), *options.split()]) == 2
    assert message in capsys.readouterr().err
    assert list(out.parent.iterdir()) == [jets]


def test_files_that_do_not_go_together(jets, tmp_path, out):
    with pytest.raises(InputError, match="one kind of jet"):
        tagforge.features([jets, write_jets(tmp_path / "wide.parquet", radius="1.0")], out)
    labelled = write_jets(tmp_path / "labelled.parquet", label=0)
    with pytest.raises(InputError, match=r"jets\.parquet: has no label"):
        tagforge.features([labelled, jets], out, workers=1)
    with pytest.raises(InputError, match="labels of its own"):
        tagforge.features(labelled, out, label=2)


def test_the_input_is_never_replaced(jets):
    before = jets.read_bytes()
    with pytest.raises(InputError, match="did not write it"):
        tagforge.features(jets, jets)
    assert jets.read_bytes() == before
