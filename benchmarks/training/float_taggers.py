"""Float training beside the papers' settings in plain XGBoost and Keras: power, speed and memory.

python -m benchmarks.training.float_taggers [--tables FOLDER] [--only power|equal_forests|memory]
"""

import argparse
import re
import tempfile
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import xgboost
from threadpoolctl import threadpool_limits

from benchmarks.folders import TABLES
from benchmarks.measuring import TAGFORGE, cpu_seconds, measure
from benchmarks.results import store
from tagforge.dataset import JET_FEATURES
from tagforge.metrics import roc
from tagforge.tables import read_table
from tagforge.taggers import recipes
from tagforge.training import train

PAPER_ROWS = 5_594_624
RESAMPLES = 100
# Memory does not grow with the rounds or epochs, so these runs take few.
SHORTENED = {
    "XGenT_paper": {"rounds": 2},
    "GenT_paper": {"attempts": 1, "epochs": 1, "batch": 2048},
}


def plain_xgboost(rows, validation):
    parameters = {"objective": "binary:logistic", "max_depth": 7, "learning_rate": 0.15}
    weights = rows.weights / rows.weights.mean()
    booster = xgboost.train(parameters, xgboost.DMatrix(rows.values, rows.labels > 0, weight=weights), 500)
    return lambda values: booster.inplace_predict(values, predict_type="margin")


def plain_keras(rows, validation):
    """One of the paper's five attempts, at four times Keras's default batch."""
    from tagforge.training.frameworks import keras

    keras.utils.set_random_seed(0)
    background = rows.values[rows.labels == 0]
    mean, spread = background.mean(axis=0), background.std(axis=0)
    dense = keras.layers.Dense
    model = keras.Sequential([dense(512, "relu"), dense(32, "relu"), dense(1, "sigmoid")])
    model.compile(keras.optimizers.RMSprop(1e-3), "binary_crossentropy")
    (x, y, weights), held_out = (
        ((part.values - mean) / spread, 1.0 * (part.labels > 0), part.weights / part.weights.mean())
        for part in (rows, validation)
    )
    stops = [
        keras.callbacks.ReduceLROnPlateau(factor=0.1, patience=3),
        keras.callbacks.EarlyStopping(patience=5, restore_best_weights=True),
    ]
    model.fit(x, y, 128, 100, 0, stops, validation_data=held_out, sample_weight=weights)
    return lambda values: model.predict((values - mean) / spread, 4096, 0)[:, 0]


def built_in(name, alone=False, **settings):
    """`alone` leaves out the recipe's ensemble."""

    def fit(rows, validation):
        recipe = recipes.load_recipe(name)
        recipe = replace(
            recipe, model=replace(recipe.model, **settings), ensemble=0 if alone else recipe.ensemble
        )
        model = train(recipe, recipe.select(rows), recipe.select(validation), 0)
        return lambda values: model.margins(values)[:, 0]

    return fit


def rounds_to_match(rows, validation):
    """How few rounds of xgent reach the published forest's AUC on the validation rows."""

    def auc(fit):
        return roc(fit(rows, validation)(validation.values), validation.labels > 0, validation.weights).auc

    wanted = auc(plain_xgboost)
    return next(
        (n for n in (50, 75, 100, 150, 200) if auc(built_in("xgent", alone=True, rounds=n)) >= wanted), 500
    )


def parts(tables):
    rows, validation = read_table(tables / "train.parquet", JET_FEATURES).split(0.2, 0)
    return rows, validation, read_table(tables / "test.parquet", JET_FEATURES)


def power(tables):
    import_module("tagforge.training.frameworks")  # before the clock starts
    fits = {"plain XGBoost": plain_xgboost, "plain Keras": plain_keras}
    fits |= {name: built_in(name) for name in ("XGenT_paper", "xgent", "gent", "gent_best")}
    return compare(fits, "XGenT_paper", *parts(tables))


def equal_forests(tables):
    rows, validation, test = parts(tables)
    rounds = rounds_to_match(rows, validation)
    fits = {
        "plain XGBoost": plain_xgboost,
        f"xgent, {rounds} rounds": built_in("xgent", alone=True, rounds=rounds),
    }
    return compare(fits, "plain XGBoost", rows, validation, test)


def compare(fits, published, rows, validation, test):
    draws = np.random.default_rng(0).poisson(size=(RESAMPLES, len(test)))
    results, rejections = {}, {}
    for name, fit in fits.items():
        started = cpu_seconds()
        score = fit(rows, validation)
        seconds, scores = cpu_seconds() - started, score(test.values)
        started = cpu_seconds()
        score(test.values)
        scoring = cpu_seconds() - started
        curves = [roc(scores, test.labels > 0, test.weights * draw) for draw in (1, *draws)]
        rejections[name] = np.array([1 / curve.background_at(0.5) for curve in curves])
        results[name] = {
            "cpu_s": round(seconds, 2),
            "microseconds_per_jet": round(1e6 * scoring / len(test), 2),
            "auc": round(curves[0].auc, 4),
            "rejection_at_50": round(rejections[name][0], 2),
            "rejection_error": round(rejections[name][1:].std(), 2),
        }
        print(name, results[name], flush=True)
    for name, result in results.items():
        gains = rejections[name] / rejections[published] - 1
        result |= {"gain_over_published": round(gains[0], 3), "gain_error": round(gains[1:].std(), 3)}
    return {"rows": {"train": len(rows), "validation": len(validation), "test": len(test)}, **results}


def memory(tables):
    tile, results = pq.read_table(tables / "train.parquet"), {"rows": PAPER_ROWS}
    with tempfile.TemporaryDirectory() as folder:
        with pq.ParquetWriter(Path(folder, "jets.parquet"), tile.schema, use_dictionary=False) as writer:
            for start in range(0, PAPER_ROWS, len(tile)):
                writer.write_table(tile[: PAPER_ROWS - start])
        for name, changes in SHORTENED.items():
            text = (Path(recipes.__file__).parent / f"builtin/{name}.yaml").read_text(encoding="utf-8")
            for key, value in changes.items():
                text = re.sub(rf"\b{key}: \d+", f"{key}: {value}", text)
            Path(folder, "recipe.yaml").write_text(text, encoding="utf-8")
            cost = measure(
                [*TAGFORGE, "train", "recipe.yaml", "--data", "jets.parquet", "-o", "model.json"], folder
            )
            results[name] = changes | cost
            print(name, results[name], flush=True)
    return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=Path, default=TABLES["jets"])
    parser.add_argument("--only", choices=("power", "equal_forests", "memory"))
    arguments = parser.parse_args()
    for part in (memory, power, equal_forests):
        if arguments.only in (None, part.__name__):
            with threadpool_limits(1):
                store("training/float_taggers", part.__name__, part(arguments.tables), "CPU time, test rows")


if __name__ == "__main__":
    main()
