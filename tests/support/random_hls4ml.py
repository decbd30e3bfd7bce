"""Writes hls4ml models with the outputs of their compiled C++: random_hls4ml.py FOLDER CASE...

Each case takes g++ a quarter of a minute, so `frontends/random_models/` holds their files.
A number is the seed of a random case. Those named qkeras_* need Keras 2 and Google's QKeras.
"""

import sys
import tempfile
from pathlib import Path

import hls4ml
import keras
import numpy as np

L = keras.layers
ACTIVATIONS = ("relu", "tanh", "sigmoid", "elu", "selu", "softplus", "softsign", "hard_sigmoid")


def dense_heads():
    x = keras.Input((5,))
    hidden = L.BatchNormalization()(L.Dense(4, activation="relu")(x))
    layers = [*map(L.Activation, ACTIVATIONS), L.LeakyReLU(0.3), L.PReLU(), L.Activation("softmax")]
    a, b = L.Dense(3)(hidden), L.Dense(3, use_bias=False)(x)
    merges = [kind()([a, b]) for kind in (L.Add, L.Subtract, L.Multiply, L.Average, L.Maximum, L.Minimum)]
    return keras.Model(
        x, [*(layer(a) for layer in layers), *merges, L.Dot(1)([a, b]), L.Concatenate()([a, b])]
    )


def images():
    image, sequence = keras.Input((5, 4, 2)), keras.Input((6, 3))
    a = L.Conv2D(2, 2, padding="same", activation="relu")(image)
    b = L.Conv1D(2, 1)(L.Conv1D(3, 3, strides=2, padding="same", activation="relu")(sequence))
    heads = [
        L.MaxPooling2D()(a),
        L.AveragePooling2D(3, 2)(a),
        L.DepthwiseConv2D(2)(a),
        L.SeparableConv2D(2, 3, activation="relu")(a),
    ]
    heads += [L.GlobalAveragePooling1D()(b), L.GlobalMaxPooling1D()(b), L.Dense(2)(L.Permute((2, 1))(b))]
    return keras.Model(
        [image, sequence], [L.Dense(2)(L.Activation("relu")(L.Flatten()(head))) for head in heads]
    )


def chain():
    layers = [
        L.Conv1D(3, 2, activation="relu"),
        L.AveragePooling1D(2),
        L.Flatten(),
        L.Dense(6, activation="tanh"),
    ]
    return keras.Sequential([keras.Input((7, 2)), *layers, L.Dense(4), L.Activation("softmax")])


def qkeras_chain():
    from qkeras import QActivation, QDense

    def dense(kernel):
        return QDense(6, kernel_quantizer=kernel, bias_quantizer="quantized_bits(6,1)")

    x = keras.Input((5,))
    hidden = QActivation("quantized_relu(5,2)")(dense("quantized_bits(5)")(x))
    signs = QActivation("binary(alpha=1)")(L.BatchNormalization()(dense("ternary(alpha=1)")(hidden)))
    signs = QActivation("ternary(alpha=1)")(L.BatchNormalization()(dense("binary(alpha=1)")(signs)))
    smooth = QActivation("quantized_tanh(5)")(dense("quantized_po2(4,1)")(hidden))
    return keras.Model(x, [dense("quantized_bits(4,0,alpha=1)")(y) for y in (signs, smooth)])


def random_case(seed):
    """A chain of random layers, with random types, strategy and back end."""
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    strategy = pick("Latency", "Latency", "Resource")

    def activated(x):
        return pick(L.Activation(pick(*ACTIVATIONS)), L.ReLU(), L.LeakyReLU(0.2), L.BatchNormalization())(x)

    def make():
        x = first = keras.Input((6, 2))
        for _ in range(2):
            windows = [L.Conv1D(3, 2, padding=pick("same", "valid")), L.Dense(3)]
            x = activated(pick(*windows, *[L.DepthwiseConv1D(2)] * (strategy == "Latency"))(x))
        x = pick(L.GlobalAveragePooling1D(), L.GlobalMaxPooling1D(), L.Flatten())(x)
        a, b = activated(L.Dense(4)(x)), L.Dense(4)(x)
        x = pick(L.Add(), L.Multiply(), L.Concatenate(), L.Maximum())([a, b])
        return keras.Model(first, L.Dense(3, pick("softmax", "sigmoid", "linear"))(x))

    modes = pick("", ",AP_RND", ",AP_RND_CONV,AP_SAT", ",AP_TRN,AP_SAT")
    general = {
        "granularity": pick("model", "name"),
        "default_precision": f"ap_fixed<{pick(14, 16)},6{modes}>",
    }
    options = {"backend": pick("Vitis", "Vivado"), "io_type": pick("io_parallel", "io_parallel", "io_stream")}
    return make, general, {"Strategy": strategy}, options


# The model, then settings of config_from_keras_model, of its Model section, and of the converter.
CASES = {
    "heads": (dense_heads, {"granularity": "model"}, {}, {"backend": "Vivado"}),
    "saturating": (
        dense_heads,
        {"default_precision": "ap_fixed<11,4,AP_RND_CONV,AP_SAT>"},
        {},
        {"backend": "Vitis"},
    ),
    "images": (images, {"granularity": "name"}, {}, {"backend": "Vitis"}),
    "narrow_images": (images, {"default_precision": "ap_fixed<12,4>"}, {}, {"backend": "Vivado"}),
    "stream": (
        chain,
        {"default_precision": "ap_fixed<14,5,AP_RND>"},
        {},
        {"backend": "Vitis", "io_type": "io_stream"},
    ),
    "resource": (chain, {}, {"Strategy": "Resource", "ReuseFactor": 2}, {"backend": "Vitis"}),
    "qkeras_named": (qkeras_chain, {"granularity": "name"}, {}, {"backend": "Vitis"}),
}


def converted(case, folder, seed=0):
    make, general, settings, options = CASES.get(case) or random_case(int(case))
    model, rng = make(), np.random.default_rng(seed)
    for weight in model.weights:
        weight.assign(
            rng.uniform(0.5, 2, weight.shape)
            if "variance" in weight.name
            else rng.normal(size=weight.shape) * 0.7
        )
    config = hls4ml.utils.config_from_keras_model(model, backend=options["backend"], **general)
    config["Model"] |= settings
    return hls4ml.converters.convert_from_keras_model(
        model, hls_config=config, output_dir=str(folder), **options
    )


def emulated(model, rows=100):
    """Flat inputs, and the flat outputs of hls4ml's C++."""
    rng = np.random.default_rng(0)
    arrays = [np.round(rng.normal(size=(rows, *x.shape)) * 2, 3) for x in model.get_input_variables()]
    model.compile()
    outputs = model.predict(arrays if len(arrays) > 1 else arrays[0])
    parts = arrays, outputs if isinstance(outputs, list | tuple) else [outputs]
    return (np.hstack([x.reshape(rows, -1) for x in part]) for part in parts)


if __name__ == "__main__":
    for name in sys.argv[2:]:
        with tempfile.TemporaryDirectory() as scratch:
            graph, path = converted(name, scratch), Path(sys.argv[1], f"hls4ml_{name}.fml")
            inputs, outputs = emulated(graph)
        np.savez_compressed(path.with_suffix(".npz"), inputs=inputs, outputs=outputs)
        graph.config.config["OutputDir"] = "project"
        graph.save(path)
