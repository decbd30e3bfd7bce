"""Writes seeded random HGQ2 models with their inputs and outputs: random_hgq.py FOLDER FIRST_SEED COUNT.

HGQ2 installs its own `qkeras`, so this runs in an environment apart. `random_models/` holds a few such files.
"""

import sys
import zipfile
from pathlib import Path

import keras
import numpy as np
from hgq import layers as Q
from hgq.config import QuantizerConfig, QuantizerConfigScope

ROUNDINGS = ("TRN", "RND", "RND_CONV", "TRN_ZERO", "RND_ZERO", "RND_MIN_INF", "RND_INF", "S_RND")


def random_model(rng):
    def pick(*options):
        return options[rng.integers(len(options))]

    def activation():
        # Not tanh, which each of Keras's back ends rounds to 1 from another value on.
        return pick("relu", "relu", "linear", "softsign")

    def step(x):
        _, count, width = x.shape
        return pick(
            lambda: Q.QDense(3, activation(), use_bias=pick(True, False))(x),
            lambda: Q.QBatchNormDense(3, activation(), scale=pick(True, False))(x),
            lambda: Q.QEinsumDense("bnc,nN->bNc", (2, width), activation(), bias_axes="N")(x),
            lambda: Q.QEinsumDenseBatchnorm("bnc,ncC->bnC", (count, 3), activation(), bias_axes="C")(x),
            lambda: Q.QConv1D(
                2,
                2,
                padding=pick("same", "causal"),
                iq_conf=QuantizerConfig(place="datalane", heterogeneous_axis=(-1,)),
            )(x),
            lambda: Q.QBatchNormalization(center=pick(True, False))(x),
            lambda: Q.QDenseT(2, n_hl=pick(1, 2), d_hl=3, batch_norm=pick(True, False))(x),
            lambda: Q.QConvT1D(2, 2, padding="same", d_hl=2, subnn_activation="tanh")(x),
            lambda: Q.QEinsumDenseT(
                "bnc,cC->bnC", (count, 2), d_hl=2, bias_axes="C", batch_norm=pick(True, False)
            )(x),
            lambda: pick(Q.QUnaryFunctionLUT, Q.QAffinedUnaryFunctionLUT)(pick("tanh", "sigmoid", "gelu"))(x),
            lambda: pick(Q.QAdd, Q.QSubtract, Q.QMultiply, Q.QMaximum, Q.QAveragePow2)()(
                [x, Q.QDense(width)(x)]
            ),
            lambda: Q.QAdd(enable_oq=True)([x, Q.QSum(axes=1, scale=0.25, keepdims=True)(x)]),
            lambda: Q.QEinsum("bnc,bmc->bnm")([x, Q.Quantizer()(x)]),
            lambda: pick(Q.QMaxPooling1D, Q.QAveragePooling1D)(2, padding="same")(x),
            lambda: x[:, ::-1] + 0.5,
            lambda: Q.QSoftmax(pick(1, 2), stable=pick(True, False), enable_iq=True)(x),
            lambda: Q.QMultiHeadAttention(pick(1, 2), 2, use_bias=pick(True, False))(x, x),
            lambda: Q.QLinformerAttention(1, 2, 2, share_kv_proj=pick(True, False))(x, x),
        )()

    def scope(place):
        modes = {"round_mode": pick(*ROUNDINGS), "overflow_mode": pick("WRAP", "SAT", "SAT_SYM")}
        return QuantizerConfigScope(
            place=place, default_q_type=pick("kif", "kbi"), trainable=pick(True, True, False), **modes
        )

    x = first = keras.Input((4, 3))
    for depth in range(4):
        with scope("weight"), scope("bias"), scope("datalane"), scope("table"):
            last = pick(Q.QGlobalMaxPooling1D(), Q.QMeanPow2(axes=1), keras.layers.Flatten())
            x = step(x) if depth < 3 else Q.QDense(2)(last(x))
    model = keras.Model(first, x)
    limits = {"k": (0.8, 1.4), "b": (2, 6), "i": (0, 3), "f": (1, 4)}
    for weight in model.weights:
        if weight.name in limits:
            values = rng.uniform(*limits[weight.name], weight.shape)
            values -= (rng.random(weight.shape) < 0.05) * {"b": 6, "f": 6, "k": 0.7}.get(weight.name, 0)
            weight.assign(
                np.round(values)
                if weight.name == "k"
                else np.maximum(values, 0)
                if weight.name == "b"
                else values
            )
        elif weight.ndim:
            weight.assign(
                rng.uniform(0.5, 2, weight.shape)
                if "variance" in weight.name
                else rng.normal(size=weight.shape)
            )
    return model


def write(folder, seed):
    rng = np.random.default_rng(seed)
    model, path = random_model(rng), folder / f"{seed}.keras"
    inputs = np.round(rng.normal(size=(60, 4, 3)) * 128).astype(np.float32) / 64
    np.savez_compressed(path.with_suffix(".npz"), inputs=inputs.reshape(60, -1), outputs=model(inputs))
    model.save(path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)


if __name__ == "__main__":
    first, count = map(int, sys.argv[2:])
    for seed in range(first, first + count):
        write(Path(sys.argv[1]), seed)
