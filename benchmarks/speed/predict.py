"""Time and peak memory of `tagforge predict`, and of two XGBoost scripts, as whole processes.

python -m benchmarks.speed.predict
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.csv as arrow_csv
import pyarrow.parquet as pq

from benchmarks.folders import TABLES
from benchmarks.measuring import TAGFORGE, measure
from benchmarks.results import store
from benchmarks.speed import emulator_cases as cases
from tagforge.ir import storage
from tagforge.ir.emulator import Emulator

CORE = cases.CORE
ROWS = {"100.parquet": 100, "100.csv": 100, "1e5.parquet": 10**5, "1e6.csv": 10**6}
ROWS |= {"1e6.parquet": 10**6, "1e7.parquet": 10**7}
JOBS = [
    *(("small_forest", table) for table in ROWS),
    ("paper_forest", "100.parquet"),
    ("paper_forest", "1e5.parquet"),
]
# The quickest script that we could write. XGBoost and Arrow would import these two if they are installed.
XGBOOST_PREDICT = """
import sys
sys.modules['sklearn'] = sys.modules['pandas'] = None
import numpy as np, pyarrow as pa, pyarrow.csv, pyarrow.parquet as pq, xgboost
booster = xgboost.Booster(model_file='{forest}')
if '{table}'.endswith('.csv'):
    types = pa.csv.ConvertOptions(column_types=dict.fromkeys(booster.feature_names, pa.float32()))
    batches = pa.csv.open_csv('{table}', convert_options=types)
else:
    batches = pq.ParquetFile('{table}', pre_buffer=False).iter_batches(columns=booster.feature_names)
with pa.csv.CSVWriter('out/scores.csv', pa.schema([('score_0', pa.float32())])) as file:
    for rows in batches:
        values = np.array([np.from_dlpack(column) for column in rows.columns]).T
        margins = booster.inplace_predict(values, predict_type='margin', validate_features=False)
        column = pa.Array.from_buffers(pa.float32(), len(margins), [None, pa.py_buffer(margins)])
        file.write(pa.table({{'score_0': column}}))
"""
USUAL_PREDICT = """
import pandas as pd, xgboost
table = (pd.read_csv if '{table}'.endswith('.csv') else pd.read_parquet)('{table}')
margins = xgboost.Booster(model_file='{forest}').inplace_predict(table, predict_type='margin')
pd.DataFrame(margins).to_csv('out/scores.csv', index=False)
"""


def write_rows(path, source, rows):
    """The rows of `source`, over and over."""
    block = source.take(np.arange(min(rows, 500_000)) % len(source))
    is_csv = path.suffix == ".csv"
    options = {} if is_csv else {"use_dictionary": False}
    with (arrow_csv.CSVWriter if is_csv else pq.ParquetWriter)(path, block.schema, **options) as file:
        for start in range(0, rows, len(block)):
            file.write_table(block.slice(0, rows - start))


def least(command, folder):
    """The quickest of three runs, or of as many as start within two CPU seconds."""
    runs = []
    while len(runs) < 3 and sum(run["cpu_s"] for run in runs) < 2:
        runs.append(measure(command, folder))
    return min(runs, key=lambda run: run["cpu_s"])


def main():
    source = pq.read_table(TABLES["jets"] / "test.parquet", columns=list(cases.JET_FEATURES))
    with tempfile.TemporaryDirectory() as scratch:
        folder, runs = Path(scratch), []
        (folder / "out").mkdir()
        for name, rows in ROWS.items():
            write_rows(folder / name, source, rows)
        for name in dict(JOBS):
            model = cases.CASES[name]().model
            (folder / f"{name}.json").write_text(storage.dumps(model))
            Emulator(model).predict(cases.jets(100))  # compiles it, once for each machine
        for name, table in JOBS:
            run = {"model": name, "table": table}
            run |= least([*TAGFORGE, "predict", f"{name}.json", table, "-o", "out.csv"], folder)
            for peer, script in (("xgboost", XGBOOST_PREDICT), ("usual_xgboost", USUAL_PREDICT)):
                text = script.format(forest=cases.booster_file(name), table=table)
                run[f"{peer}_cpu_s"] = least([sys.executable, "-c", text], folder)["cpu_s"]
            runs.append(run)
            print(run, flush=True)
    store("speed/predict", "command", {"runs": runs}, "CPU time")


if __name__ == "__main__":
    main()
