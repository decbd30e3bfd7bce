"""Saves small models and their outputs with older libraries: run it where one of those is installed.

python make.py xgboost   # the files here: 1.0.2, 1.3.3, 1.7.6, 2.1.4
python make.py qkeras    # Google's QKeras 0.9.0 on TensorFlow 2.14.1
"""

import sys

import numpy as np

rng = np.random.default_rng(0)
X = np.round(rng.normal(size=(400, 4)) * 64).astype(np.float32) / 64
np.save("inputs.npy", X[:100])


def record(name, outputs):
    np.save(f"{name}.npy", np.reshape(outputs, (400, -1))[:100])


def xgboost():
    import xgboost as xgb

    signal = X[:, 0] + X[:, 1] * X[:, 2] + rng.normal(size=400)
    classes, version = np.digitize(signal, [-1, 0.5]), xgb.__version__
    common = {"max_depth": 2, "nthread": 1, "base_score": 0.3}
    cases = {"logitraw": (signal > 0, {"objective": "binary:logitraw", "booster": "dart", "rate_drop": 0.5})}
    if version >= "2":
        vector = {"objective": "multi:softprob", "num_class": 3, "multi_strategy": "multi_output_tree"}
        cases["vector"] = (classes, vector)
    for name, (labels, parameters) in cases.items():
        booster = xgb.train({**common, **parameters}, xgb.DMatrix(X, labels), 3)
        name = f"xgboost-{version}-{name}.{'ubj' if version >= '1.6' else 'json'}"
        booster.save_model(name)
        record(name, booster.predict(xgb.DMatrix(X), output_margin=True))
    stopped = xgb.XGBClassifier(max_depth=1, learning_rate=2, num_parallel_tree=2, n_jobs=1)
    early = {"early_stopping_rounds": 1}
    if version >= "1.6":
        stopped, early = stopped.set_params(**early), {}
    stopped.fit(X[:200], signal[:200] > 0, eval_set=[(X[200:], signal[200:] > 0)], verbose=False, **early)
    stopped.save_model(f"xgboost-{version}-stopped.json")
    record(f"xgboost-{version}-stopped.json", stopped.predict(X, output_margin=True))


def qkeras():
    from qkeras import QActivation, QDense, quantized_bits, quantized_relu
    from tensorflow import keras

    signal = inputs = keras.Input((4,))
    for layer in (
        QActivation("quantized_bits(8, 2)"),
        QDense(12, kernel_quantizer=quantized_bits(4), bias_quantizer="quantized_bits(6)"),
        keras.layers.BatchNormalization(),
        QActivation(quantized_relu(6, 1)),
        QDense(6, "quantized_relu(5, 2)", False, kernel_quantizer=quantized_bits(6, 0, alpha=1)),
        QDense(2, kernel_quantizer="ternary", bias_quantizer="quantized_po2(4)"),
    ):
        signal = layer(signal)
    model = keras.Model(inputs, signal)
    model.set_weights([rng.uniform(-0.7 * (w.ndim - 1), 1, w.shape) for w in model.get_weights()])
    for name in ("qkeras-0.9.h5", "qkeras-0.9.keras"):
        model.save(name)
        record(name, model(X))


{"xgboost": xgboost, "qkeras": qkeras}[sys.argv[1]]()
