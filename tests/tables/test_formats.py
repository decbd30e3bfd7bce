import gzip

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot
from shared_data import ROOT

from tagforge.errors import InputError
from tagforge.jets.table import describe
from tagforge.tables import (
    arrays,
    columns_for_unnamed,
    csv_file,
    feature_columns,
    parquet,
    read_chunks,
    read_table,
    root,
)
from tagforge.tables.definition import JET_DEFINITION_NAME

FEATURES = ("mass", "pt")
ROWS = 700
RNG = np.random.default_rng(0)
COLUMNS = {
    "mass": RNG.uniform(10, 500, ROWS),
    "pt": RNG.uniform(200, 2200, ROWS),
    "weight": RNG.uniform(0, 2, ROWS),
    "label": RNG.choice([0, 2, 3], ROWS),
}
VALUES = np.column_stack([COLUMNS["mass"], COLUMNS["pt"]])


def matrix(columns):
    return np.column_stack(list(columns.values()))


def write_hdf5(path, datasets):
    with h5py.File(path, "w") as file:
        for name, array in datasets.items():
            file[name] = array


def write_root(path, columns, make):
    with uproot.recreate(path) as file:
        getattr(file, make)("jets", columns)


def write_npz(path, save, **named):
    with path.open("wb") as file:
        save(file, **named)


WRITERS = {
    "t.parquet": lambda path, c: pq.write_table(pa.table(c), path, row_group_size=250),
    "indexed.parquet": lambda path, c: pd.DataFrame(c, index=np.arange(ROWS) ** 2).to_parquet(path),
    "parquet named as.csv": lambda path, c: pq.write_table(pa.table(c), path),
    "t.csv": lambda path, c: pd.DataFrame(c).to_csv(path, na_rep="nan"),
    "t.csv.gz": lambda path, c: path.write_bytes(gzip.compress(pd.DataFrame(c).to_csv().encode())),
    "savetxt.txt": lambda path, c: np.savetxt(path, matrix(c), header=" ".join(c)),
    "tree.root": lambda path, c: write_root(path, c, "mktree"),
    "rntuple.root": lambda path, c: write_root(path, c, "mkrntuple"),
    "vectors.h5": lambda path, c: write_hdf5(path, {f"jets/{name}": column for name, column in c.items()}),
    "big-endian.h5": lambda path, c: write_hdf5(path, {k: column.astype(">f8") for k, column in c.items()}),
    "records.h5": lambda path, c: write_hdf5(path, {"jets": np.rec.fromarrays(c.values(), names=list(c))}),
    "matrix.h5": lambda path, c: write_hdf5(path, {"jets": matrix(c), "names": np.array(list(c), "S")}),
    "fixed.h5": lambda path, c: pd.DataFrame(c).to_hdf(path, key="jets", complib="blosc", complevel=5),
    "table.h5": lambda path, c: pd.DataFrame(c).to_hdf(path, key="jets", format="table"),
    "t.csv.xz": lambda path, c: pd.DataFrame(c).to_csv(path, na_rep="nan"),
    "vectors.npz": lambda path, c: write_npz(path, np.savez_compressed, **c),
    "matrix.npz": lambda path, c: write_npz(path, np.savez, X=matrix(c).copy("F"), columns=list(c)),
}


@pytest.fixture(params=WRITERS)
def write(request, tmp_path, monkeypatch):
    for module in (arrays, parquet, root):
        monkeypatch.setattr(module, "CHUNK_ROWS", 300)
    monkeypatch.setattr(csv_file, "_BLOCK", 8000)

    def write(columns):
        WRITERS[request.param](tmp_path / request.param, columns)
        return tmp_path / request.param

    return write


def test_every_format_gives_the_same_table(write):
    path = write(COLUMNS)
    table = read_table(path)
    assert table.features == feature_columns(path) == FEATURES
    assert np.array_equal(table.values, VALUES)
    assert np.array_equal(table.weights, COLUMNS["weight"])
    assert np.array_equal(table.labels, COLUMNS["label"])


def test_columns_are_matched_by_name_in_any_case_and_order_and_read_in_chunks(write):
    path = write({"extra": np.full(ROWS, np.nan), "PT": COLUMNS["pt"], "Mass": COLUMNS["mass"]})
    chunks = [chunk.values for chunk in read_chunks(path, FEATURES)]
    assert len(chunks) > 1
    assert np.array_equal(np.concatenate(chunks), VALUES)
    with pytest.raises(InputError, match="has no column 'eta'; its columns are"):
        read_table(path, ["mass", "eta"])


def test_nan_is_named_by_row_and_column(write):
    path = write(COLUMNS | {"pt": np.where(np.arange(ROWS) == 650, np.nan, COLUMNS["pt"])})
    with pytest.raises(InputError, match="row 651, column 'pt': the value is missing"):
        list(read_chunks(path, FEATURES))


def test_a_file_that_was_cut_off_is_refused(write):
    path = write(COLUMNS)
    content = path.read_bytes()
    is_text = path.name in ("t.csv", "savetxt.txt")
    path.write_bytes(content[: content.rindex(b"\n", 0, -1) + 9 if is_text else len(content) // 2])
    with pytest.raises(InputError, match=path.name):
        read_table(path)


@pytest.mark.parametrize("make", [dict, pd.DataFrame, pa.table, lambda c: pd.DataFrame(c).to_records()])
def test_tables_in_memory(make):
    table = read_table(make(COLUMNS))
    assert np.array_equal(table.values, VALUES) and np.array_equal(table.labels, COLUMNS["label"])


def test_a_bare_matrix_must_have_the_right_width():
    assert np.array_equal(read_table(VALUES, FEATURES).values, VALUES)
    with pytest.raises(InputError, match="does not fit 2 features"):
        read_table(VALUES.T, FEATURES)


def test_the_jet_definition_is_read(tmp_path):
    stated = '{"radius": 0.8}'
    pq.write_table(pa.table(COLUMNS, metadata={JET_DEFINITION_NAME: stated}), tmp_path / "t.parquet")
    np.savez(tmp_path / "t.npz", **COLUMNS, **{JET_DEFINITION_NAME: stated})
    write_hdf5(tmp_path / "t.h5", COLUMNS)
    with h5py.File(tmp_path / "t.h5", "a") as file:
        file.attrs[JET_DEFINITION_NAME] = stated
    with uproot.recreate(tmp_path / "t.root") as file:
        file["jets"], file[JET_DEFINITION_NAME] = COLUMNS, stated
    assert [read_table(path).jet_definition for path in tmp_path.iterdir()] == [{"radius": "0.8"}] * 4


def test_the_jet_definition_survives_pandas_and_arrow(tmp_path):
    stated = {"radius": "0.8", "pileup": "200"}
    pq.write_table(pa.table(COLUMNS, metadata=describe(stated, {})), tmp_path / "t.parquet")
    frame = pd.read_parquet(tmp_path / "t.parquet").query("mass > 50").assign(score=1)
    frame.to_parquet(tmp_path / "again.parquet")
    for table in (frame, tmp_path / "again.parquet", pq.read_table(tmp_path / "t.parquet")):
        assert read_table(table).jet_definition == stated


def test_a_jet_table_of_the_first_release_states_its_conditions():
    stated = read_table(ROOT / "tests/format_1/constituents/jets.parquet", ["jet_pt"]).jet_definition
    assert stated == {"radius": "0.8", "pileup": "0", "detector": "none", "min_particle_pt": "0"}


def test_minus_one_is_the_background_only_beside_plus_one():
    assert read_table({"mass": [1, 2], "label": [-1, 1]}).labels.tolist() == [-1, 1]


def test_event_numbers_and_generator_weights_never_fill_the_ports_of_a_model_without_names():
    table = {"run": [1], "a": [2.0], "event": [3], "genWeight": [4.0], "b": [5.0], "balance_weight": [1.0]}
    assert columns_for_unnamed(table, ("f0", "f1")) == ("a", "b")
    with pytest.raises(InputError, match="has 2 feature columns"):
        columns_for_unnamed(table, ("f0", "f1", "f2", "f3", "f4"))


def test_a_pandas_frame_in_hdf5_is_read_without_its_pickled_blocks(tmp_path):
    blocks = {"block0_items": np.array(FEATURES, "S"), "block0_values": VALUES}
    blocks |= {"block1_items": np.array(["label"], "S"), "block1_values": COLUMNS["label"][:, None]}
    blocks |= {"block2_items": np.array(["note"], "S"), "block2_values": np.zeros(1, np.uint8)}
    blocks |= {"axis0": np.array([*FEATURES, "label", "note"], "S"), "axis1": np.arange(ROWS)}
    write_hdf5(tmp_path / "t.h5", {f"jets/{name}": array for name, array in blocks.items()})
    with h5py.File(tmp_path / "t.h5", "a") as file:
        file["jets"].attrs["pandas_type"] = "frame"
    table = read_table(tmp_path / "t.h5")
    assert np.array_equal(table.values, VALUES) and np.array_equal(table.labels, COLUMNS["label"])


def test_the_codes_of_pandas_categories_are_not_taken_for_values(tmp_path):
    frame, path = pd.DataFrame({"mass": [1.0, 2.0], "label": ["W", "qcd"], "run": [7, 9]}), tmp_path / "t.h5"
    frame.astype({"run": "category"}).to_hdf(path, key="jets", format="table")
    table = read_table(path)
    assert (table.features, table.labels.tolist()) == (("mass",), [1, 0])
    frame.astype({"label": "category"}).to_hdf(path, key="jets", format="table")
    with pytest.raises(InputError, match="codes of categories"):
        read_table(path)


def test_named_classes_are_numbered_with_the_background_first():
    table = read_table({"mass": [1, 2, 3, 4], "label": ["top", "QCD", "W", " qcd"]})
    assert (table.labels.tolist(), table.class_names) == ([2, 0, 1, 0], ("QCD", "W", "top"))
    spellings = ["\uff31CD", "qcd", "m\u00e9son", "me\u0301son"]
    assert read_table({"mass": [1, 2, 3, 4], "label": spellings}).labels.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"mass": [1, None]}, "row 2, column 'mass': the value is missing"),
        ({"mass": [1, np.inf]}, "row 2, column 'mass': the value is infinite"),
        ({"mass": [[1.0], [2.0, 3.0]]}, "does not hold one number per row"),
        ({"mass": ["1", "2"]}, "does not hold one number per row"),
        ({"Mass": [1], "MASS": [2]}, "columns 1 and 2 are both named 'mass'"),
        ({"mass": [1, 2], "weight": [1, -2]}, "negative weights of a class outweigh"),
        ({"mass": [1, 2], "label": [0, 0.5]}, "row 2, column 'label': a class is a whole number"),
        ({"mass": [1, 2], "label": ["qcd", None]}, "row 2, column 'label': the class is missing"),
        ({"mass": [1, 2, 3], "label": [-1, 0, 2]}, "has -1 on 1 rows.* 0 stands for the background"),
        ({"mass": [1, 2, 3], "label": [-99, 2, 3]}, "has -99 on 1 rows"),
        ({"mass": [1, 2, 3], "label": np.array([255, 0, 2], np.uint8)}, "has 255 on 1 rows"),
        (
            {"mass": [1, 2, 3], "label": ["qcd", "W", "Unmatched"]},
            "'Unmatched', which would count as a signal",
        ),
        ({"mass": pa.array([], pa.float32())}, "has no rows"),
    ],
)
def test_values_that_cannot_be_used(tmp_path, columns, cause):
    pq.write_table(pa.table(columns), tmp_path / "t.parquet")
    with pytest.raises(InputError, match=cause):
        read_table(tmp_path / "t.parquet", ["mass"])


def test_files_that_cannot_be_used(tmp_path):
    np.savez(tmp_path / "pickled.npz", mass=[1.0], label=np.array([{}], dtype=object))
    np.savez(tmp_path / "uneven.npz", mass=[1.0, 2.0], label=[0])
    write_hdf5(tmp_path / "two.h5", {"train/mass": [1.0], "test/mass": [2.0]})
    for name, cause in [
        ("pickled.npz", "loads no pickle"),
        ("uneven.npz", "'label' has 1 rows and 'mass' has 2"),
        ("two.h5", "holds several tables"),
        ("absent.csv", "does not exist"),
        (".", "is not a regular file"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_table(tmp_path / name, ["mass"])


def test_a_model_without_names_gets_the_columns_in_the_order_saved_or_a_refusal(write):
    path = write(
        {"z": COLUMNS["pt"], "count": COLUMNS["label"], "b": COLUMNS["mass"], "label": COLUMNS["label"]}
    )
    if path.name in ("vectors.h5", "big-endian.h5", "rntuple.root"):
        with pytest.raises(InputError, match="lists its columns by the alphabet"):
            columns_for_unnamed(path, ("f0", "f1", "f2"))
    else:
        assert columns_for_unnamed(path, ("f0", "f1", "f2")) == ("z", "count", "b")
    with pytest.raises(InputError, match="has 3 feature columns and the model, saved without names, takes 2"):
        columns_for_unnamed(path, ("f0", "f1"))


def test_numbered_columns_go_by_their_names_and_a_tracked_order_counts(tmp_path):
    numbered = tuple(f"f{k}" for k in range(12))
    write_hdf5(tmp_path / "numbered.h5", {name: [1.0] for name in (*numbered, "event")})
    assert columns_for_unnamed(tmp_path / "numbered.h5", numbered) == numbered
    for group in ("/", "jets"):
        with h5py.File(tmp_path / "tracked.h5", "w", track_order=True) as file:
            holder = file if group == "/" else file.create_group(group, track_order=True)
            holder["z"], holder["a"] = [1.0], [2.0]
        assert columns_for_unnamed(tmp_path / "tracked.h5", numbered[:2]) == ("z", "a")
