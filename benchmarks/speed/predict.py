"""Time and peak memory of `tagforge predict`, and of each model's own library, as whole processes.

python -m benchmarks.speed.predict
"""

import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from benchmarks.folders import TABLES
from benchmarks.measuring import TAGFORGE, measure
from benchmarks.results import store
from benchmarks.speed import emulator_cases as cases
from tagforge.frontends import load_tagger
from tagforge.ir import storage
from tagforge.tables import read_table
from tagforge.taggers.as_is import convert

CORE = cases.CORE
ROWS = {"100.parquet": 100, "100.csv": 100, "1e5.parquet": 10**5, "1e5.csv": 10**5, "1e6.csv": 10**6}
ROWS |= {"1e6.parquet": 10**6, "1e7.parquet": 10**7}
JOBS = [
    *(("small_forest", table) for table in ROWS),
    *product(("paper_forest", "lightgbm_forest", "keras_network"), ("100.parquet", "1e5.parquet")),
    ("keras_network", "1e6.parquet"),
]
# The quickest script that we could write. It keeps its library from importing what it does not need.
QUICKEST = """
import sys
sys.modules.update(dict.fromkeys({unneeded}))
import numpy as np, pyarrow as pa, pyarrow.csv, pyarrow.parquet as pq
{loading}
if '{table}'.endswith('.csv'):
    types = pa.csv.ConvertOptions(column_types=dict.fromkeys({names}, pa.float32()))
    batches = pa.csv.open_csv('{table}', convert_options=types)
else:
    batches = pq.ParquetFile('{table}', pre_buffer=False).iter_batches(columns={names})
with pa.csv.CSVWriter('out/scores.csv', pa.schema([('score_0', pa.float32())])) as file:
    for rows in batches:
        margins = np.asarray(scores(np.array([np.from_dlpack(column) for column in rows.columns]).T), 'f')
        column = pa.Array.from_buffers(pa.float32(), len(margins), [None, pa.py_buffer(margins)])
        file.write(pa.table({{'score_0': column}}))
"""
USUAL = """
import pandas as pd
{loading}
table = (pd.read_csv if '{table}'.endswith('.csv') else pd.read_parquet)('{table}')
pd.DataFrame(scores(table.to_numpy())).to_csv('out/scores.csv', index=False)
"""
# By the model file's suffix: the library, what it can do without, and how it defines `scores`.
LIBRARIES = {
    ".json": (
        "XGBoost",
        ("sklearn", "pandas"),
        "import xgboost; model = xgboost.Booster(model_file='{}')\n"
        "scores = lambda x: model.inplace_predict(x, predict_type='margin', validate_features=False)",
    ),
    ".txt": (
        "LightGBM",
        ("sklearn", "pandas", "dask", "matplotlib"),
        "import lightgbm; model = lightgbm.Booster(model_file='{}')\n"
        "scores = lambda x: model.predict(x, raw_score=True)",
    ),
    ".keras": (
        "Keras",
        ("sklearn", "matplotlib"),
        "import keras; scores = keras.models.load_model('{}', compile=False)",
    ),
}


def script(text, path, table):
    _, unneeded, loading = LIBRARIES[Path(path).suffix]
    return text.format(
        table=table, loading=loading.format(path), unneeded=unneeded, names=[*cases.JET_FEATURES]
    )


def model_file(name):
    """The small forest's size in LightGBM, or a float network of the size of the emulator's."""
    if name in cases.CASES:
        return cases.booster_file(name)
    path = cases.FOLDER / (name + (".txt" if name == "lightgbm_forest" else ".keras"))
    if path.exists():
        return path
    table = read_table(TABLES["jets"] / "test.parquet", cases.JET_FEATURES)
    if name == "lightgbm_forest":
        import lightgbm

        rows = lightgbm.Dataset(table.values, table.labels > 0, feature_name=list(table.features))
        lightgbm.train({"objective": "binary", "num_leaves": 16, "verbose": -1}, rows, 40).save_model(path)
        return path
    import keras

    keras.utils.set_random_seed(0)
    scaling = keras.layers.Normalization(mean=table.values.mean(axis=0), variance=table.values.var(axis=0))
    hidden = (keras.layers.Dense(width, "relu") for width in cases.NETWORK_WIDTHS[:-1])
    keras.Sequential([keras.Input((len(table.features),)), scaling, *hidden, keras.layers.Dense(1)]).save(
        path
    )
    return path


def write_rows(path, source, rows):
    """The rows of `source`, over and over."""
    block = source.take(np.arange(min(rows, 500_000)) % len(source))
    is_csv = path.suffix == ".csv"
    options = {} if is_csv else {"use_dictionary": False}
    with (arrow_csv.CSVWriter if is_csv else pq.ParquetWriter)(path, block.schema, **options) as file:
        for start in range(0, rows, len(block)):
            file.write_table(block.slice(0, rows - start))


def least(commands, folder):
    """For each command, the quickest of seven runs, or of as many as start within three CPU seconds.

    They take turns, so that a busy spell of the machine meets all alike.
    """
    runs = [[] for _ in commands]
    for _, (command, own) in product(range(7), zip(commands, runs, strict=True)):
        if sum(run["cpu_s"] for run in own) < 3:
            own.append(measure(command, folder))
    return [min(own, key=lambda run: run["cpu_s"]) for own in runs]


def main():
    names = list(cases.JET_FEATURES)
    source = pq.read_table(TABLES["jets"] / "test.parquet", columns=names)
    with tempfile.TemporaryDirectory() as scratch:
        folder, runs = Path(scratch), []
        (folder / "out").mkdir()
        for name, rows in ROWS.items():
            write_rows(folder / name, source, rows)
        jets = read_table(source.slice(0, 5000), names)
        for name in dict(JOBS):
            model = convert(load_tagger(model_file(name)), cases.PORTS, name, jets)
            (folder / f"{name}.json").write_text(storage.dumps(model))
            # Compiles the emulator and the reader of CSV, as happens once for each machine.
            measure([*TAGFORGE, "predict", f"{name}.json", "1e5.csv", "-o", "out.csv"], folder)
        for name, table in JOBS:
            library, path = LIBRARIES[model_file(name).suffix][0], model_file(name)
            quickest, usual = (
                [sys.executable, "-c", script(text, path, table)] for text in (QUICKEST, USUAL)
            )
            ours, theirs = least(
                [[*TAGFORGE, "predict", f"{name}.json", table, "-o", "out.csv"], quickest], folder
            )
            peers = {"library_cpu_s": theirs["cpu_s"], "usual_cpu_s": measure(usual, folder)["cpu_s"]}
            runs.append({"model": name, "table": table, "library": library} | ours | peers)
            print(runs[-1], flush=True)
    store("speed/predict", "command", {"runs": runs}, "CPU time")


if __name__ == "__main__":
    main()
