import subprocess
import sys
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from random_models import random_network, random_words
from shared_data import ROOT

import tagforge
from tagforge.cli import main
from tagforge.errors import InputError
from tagforge.flow import predict as module
from tagforge.ir import storage
from tagforge.tables import JET_DEFINITION_KEY, parquet
from tagforge.tables.csv_output import exact_rows

pytestmark = pytest.mark.filterwarnings("ignore:.*does not state its jet definition")
MODEL = ROOT / "tests/ir/model_format_1.json"
TABLE = 'note,"Δη, ""x""",Mass\na,0.5,5\nb,0.125,0.25\nc,-0.3125,100\n'
PREDICTED = "score_0,score_1,trigger\n5.125,-8,1\n-0.875,20,0\n-1.625,20,0\n"


@pytest.fixture
def table(tmp_path):
    (tmp_path / "jets.csv").write_text(TABLE, encoding="utf-8")
    return tmp_path / "jets.csv"


def run(*arguments):
    return main(["predict", *map(str, arguments)])


def test_scores_and_decisions_are_written_and_overflows_noted(table, tmp_path, capfd):
    (tmp_path / "model.json").write_bytes(MODEL.read_bytes())
    for _ in range(2):
        assert run(tmp_path, table, "-o", tmp_path / "out.csv") == 0
        assert (tmp_path / "out.csv").read_text() == PREDICTED
    assert "Of 3 rows, some overflow a port, as they would in the core: 1 on 'mass'" in capfd.readouterr().err


@pytest.mark.parametrize("copies", [1, 60_000])
def test_no_job_loads_a_heavy_library(table, copies):
    table.write_text(TABLE + TABLE.partition("\n")[2] * (copies - 1), encoding="utf-8")
    tagforge.predict(MODEL, table, note=print)  # compiles the emulator, once for each machine
    script = (
        "import sys; from tagforge.cli import main; main(sys.argv[1:]);"
        "print(sys.modules.keys() & {'numba', 'xgboost', 'tensorflow', 'keras', 'pandas', 'scipy'})"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "predict", MODEL, table], capture_output=True, text=True
    )
    assert done.stdout == PREDICTED + PREDICTED.partition("\n")[2] * (copies - 1) + "set()\n"


@pytest.mark.parametrize("frac", [-128, -10, -9, -1, 0, 1, 7, 30, 53, 59, 60, 128])
def test_every_digit_is_exact(frac):
    rng = np.random.default_rng(0)
    words = rng.integers(-(1 << 53), 1 << 53, 300) >> rng.integers(0, 54, 300)
    words = np.append(words, [0, 1, -1, 10, -100, (1 << 53) - 1])
    rows = [line.split(",") for line in exact_rows(np.stack([words, words], 1), [frac, 0]).decode().split()]
    assert [Fraction(text) for text, _ in rows] == [int(word) * Fraction(2) ** -frac for word in words]
    assert [text for _, text in rows] == list(map(str, words))
    assert not any("." in text and text.endswith(("0", ".")) for text, _ in rows)


def test_rows_that_repeat_a_few_values_are_exact_too():
    words = np.random.default_rng(0).integers((-40, 7), (40, 8), (500, 2))
    assert exact_rows(words, [3, -1]).decode() == "".join(f"{a / 8:g},{2 * b}\n" for a, b in words)


@pytest.mark.parametrize(("numpy_rows", "threads"), [(0, 2), (6000, 1), (10**6, 1)])
def test_chunks_and_the_choice_of_emulator_change_nothing(tmp_path, monkeypatch, numpy_rows, threads):
    monkeypatch.setattr(module, "_rows_in_numpy", lambda model: numpy_rows)
    monkeypatch.setattr(module, "_CELLS_PER_WRITE", 1000)
    monkeypatch.setattr(parquet, "CHUNK_ROWS", 5000)
    model = random_network(5)
    words = random_words(model, 12_001)
    columns = {port.name: port.type.to_values(words[:, k]) for k, port in enumerate(model.inputs)}
    pq.write_table(pa.table(dict(reversed(columns.items()))), tmp_path / "jets.parquet")
    expected = model.to_values(model.evaluate(words))
    tagforge.predict(model, tmp_path / "jets.parquet", tmp_path / "out.csv", threads)
    assert np.array_equal(np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1, ndmin=2), expected)
    assert np.array_equal(np.column_stack(list(tagforge.predict(model, columns).values())), expected)


def test_a_missing_value_is_named_and_the_old_output_stays(table, tmp_path, capfd):
    (tmp_path / "out.csv").write_text(PREDICTED)
    table.write_text(TABLE.replace("0.25", "nan"), encoding="utf-8")
    assert run(MODEL, table, "-o", tmp_path / "out.csv") == 2
    assert "jets.csv: row 2, column 'mass': the value is missing or NaN" in capfd.readouterr().err
    assert (tmp_path / "out.csv").read_text() == PREDICTED
    assert sorted(path.name for path in tmp_path.iterdir()) == ["jets.csv", "out.csv"]


def test_other_files_are_never_replaced(table):
    with pytest.raises(InputError, match="tagforge did not write it"):
        tagforge.predict(MODEL, table, table)
    assert table.read_text(encoding="utf-8") == TABLE
    with pytest.raises(InputError, match="writes CSV"):
        tagforge.predict(MODEL, table, table.with_suffix(".parquet"))


def test_scores_that_the_user_saved_or_edited_are_never_replaced(table, tmp_path):
    output, mine = tmp_path / "out.csv", PREDICTED.replace("5.125", "7")
    output.write_text(mine)
    assert run(MODEL, table, "-o", output) == 2 and output.read_text() == mine
    output.unlink()
    tagforge.predict(MODEL, np.array([5.0, 0.5]), output, note=print)
    assert run(MODEL, table, "-o", output) == 0 and output.read_text() == PREDICTED
    output.write_text(mine)
    assert run(MODEL, table, "-o", output) == 2 and output.read_text() == mine


def test_other_conditions_are_refused_and_unstated_ones_are_said():
    model = replace(storage.load(MODEL), jet_definition={"radius": "0.8", "pileup": "0"})
    frame = pd.DataFrame({name: [1.0] for name in model.features})
    with pytest.warns(UserWarning, match="unchecked that its jets have the model's radius .*, pileup '0'"):
        tagforge.predict(model, frame)
    frame.attrs["tagforge.jet_definition"] = {"radius": 0.8, "pileup": 200}
    with pytest.raises(InputError, match="pileup '200' where the model has '0'"):
        tagforge.predict(model, frame)
    with pytest.warns(UserWarning, match="pileup '200' where the model has '0'"):
        tagforge.predict(model, frame, any_conditions=True)


def test_a_table_without_rows_gives_the_header(table, tmp_path):
    table.write_text(TABLE.splitlines()[0], encoding="utf-8")
    tagforge.predict(MODEL, table, tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "score_0,score_1,trigger\n"


def test_jets_of_another_definition_are_refused(tmp_path):
    columns = {name: [1.0] for name in storage.load(MODEL).features}
    pq.write_table(
        pa.table(columns, metadata={JET_DEFINITION_KEY: '{"radius": 0.4}'}), tmp_path / "t.parquet"
    )
    with pytest.raises(InputError, match=r"radius '0\.4' where the model has '0\.8'"):
        tagforge.predict(MODEL, tmp_path / "t.parquet")


def test_only_a_model_without_names_takes_columns_in_order():
    model, columns = storage.load(MODEL), {"label": [1], "a": [5.0], "b": [0.5]}
    with pytest.raises(InputError, match="has no column 'mass'"):
        tagforge.predict(model, columns)
    unnamed = replace(model, inputs=tuple(replace(port, name=f"f{k}") for k, port in enumerate(model.inputs)))
    with pytest.warns(UserWarning, match="in order: 'a', 'b'"):
        assert tagforge.predict(unnamed, columns)["score_0"] == [5.125]
    assert tagforge.predict(unnamed, np.array([5.0, 0.5]))["score_0"] == [5.125]
    assert tagforge.predict(unnamed, {"f1": [0.5], "f0": [5.0]})["score_0"] == [5.125]
