"""Seeded random graphs of Keras and QKeras layers. They build alike in Keras 2 and Keras 3."""

from itertools import product

import keras
import numpy as np
import qkeras

L = keras.layers
IS_KERAS_2 = keras.__version__.startswith("2")
_ACTIVATIONS = [
    *("relu", "tanh", "sigmoid", "elu", "selu", "softplus", "softsign", "swish", "gelu", "hard_sigmoid"),
    *("mish", "relu6", "leaky_relu", "linear"),
]
WEIGHT_QUANTIZERS = [
    *("quantized_bits(5,0,alpha=1)", "quantized_bits(4)", "quantized_bits(1,alpha=1)", "quantized_po2(3,1)"),
    *("quantized_relu_po2(3,1)", "quantized_relu(3)", "quantized_relu(4,0,0,0.5)", "quantized_tanh(4)"),
    *("quantized_sigmoid(3)", "binary(alpha=1)", "ternary(alpha=1)", "ternary()"),
    *("stochastic_binary(alpha=1)", "stochastic_ternary(alpha=1)"),
]
SIGNAL_QUANTIZERS = [
    *("quantized_bits(6,2)", "quantized_bits(5,1,1,alpha=0.5)", "quantized_bits(1)", "quantized_relu(5,2)"),
    *(
        "quantized_relu(5,2,0,0.125)",
        "quantized_relu(4,1,1)",
        "quantized_relu(5,1,1,0.5)",
        "quantized_tanh(5)",
    ),
    *("quantized_tanh(5,0,1,1)", "quantized_sigmoid(4)", "quantized_sigmoid(4,1,1)", "quantized_po2(4,2)"),
    *(
        "quantized_relu_po2(3,4)",
        "quantized_relu_po2(3,4,0.25)",
        "quantized_po2(3,quadratic_approximation=1)",
    ),
    *("binary(alpha=1)", "binary(1,alpha=1)", "ternary(alpha=1)", "ternary(alpha=0.5,threshold=0.75)"),
    *("stochastic_binary(alpha=1)", "stochastic_ternary(alpha=1)", "binary_tanh", "hard_tanh", "smooth_tanh"),
]


class Maker:
    """`steps` are functions from one tensor to another, of which a model is a random sequence."""

    def __init__(self, seed, quantized):
        self.rng, self.quantized = np.random.default_rng(seed), quantized

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def weighted(self, kind, *arguments, **options):
        if not self.quantized:
            return getattr(L, kind)(*arguments, **options)
        roles = {"Dep": ["depthwise"], "Sep": ["depthwise", "pointwise"]}.get(kind[:3], ["kernel"])
        quantizers = {f"{role}_quantizer": self.pick(*WEIGHT_QUANTIZERS) for role in roles}
        return getattr(qkeras, f"Q{kind}")(
            *arguments, bias_quantizer="quantized_bits(5,1)", **quantizers, **options
        )

    def activation(self, x):
        if self.quantized:
            return qkeras.QActivation(self.pick(*SIGNAL_QUANTIZERS))(x)
        layers = (L.LeakyReLU(0.1), L.PReLU(), L.ELU(0.7), L.ReLU(2.0, 0.25), L.BatchNormalization())
        return self.pick(*layers, *map(L.Activation, _ACTIVATIONS))(x)

    def dense(self, x, units=None):
        return self.weighted("Dense", units or self.pick(2, 3, 4), use_bias=self.pick(True, True, False))(x)

    def window(self, x):
        """A convolution or a pooling that keeps the rank."""
        rank, strides = f"{len(x.shape) - 2}D", self.pick(1, 1, 2)
        size = self.pick(*(size for size in (1, 2, 3) if size <= min(x.shape[1:-1])))
        options = {"strides": strides, "padding": self.pick("same", "valid")}
        kind = self.pick("Conv", "Dilated", "DepthwiseConv", "SeparableConv", "MaxPooling", "AveragePooling")
        if kind == "Dilated":
            padding = "causal" if rank == "1D" and not self.quantized else "same"
            return self.weighted(f"Conv{rank}", 2, size, dilation_rate=2, padding=padding)(x)
        if kind == "MaxPooling" or (kind == "AveragePooling" and not (self.quantized and size == 3)):
            return getattr(L, kind + rank)(size, **options)(x)
        if kind == "DepthwiseConv" and not (self.quantized and rank == "1D"):
            return self.weighted(kind + rank, size, depth_multiplier=self.pick(1, 2), **options)(x)
        return self.weighted(("Conv" if kind != "SeparableConv" else kind) + rank, 3, size, **options)(x)

    def merge(self, x):
        other = self.activation(self.dense(x, x.shape[-1]))
        kind = self.pick("Add", "Subtract", "Multiply", "Average", "Maximum", "Minimum", "Concatenate")
        return getattr(L, kind)()([x, other])

    def shared(self, x):
        inner = keras.Input(x.shape[1:])
        layer = self.pick(
            keras.Model(inner, self.activation(self.dense(inner, x.shape[-1]))),
            self.weighted("Dense", x.shape[-1]),
        )
        return layer(self.activation(layer(x)))

    def rearranged(self, x):
        if len(x.shape) == 2:
            return self.pick(lambda: L.RepeatVector(2)(x), lambda: x[:, ::-1] * 0.5 - 0.25)()
        rank = f"{len(x.shape) - 2}D"
        return self.pick(
            L.Permute(tuple(range(len(x.shape) - 1, 0, -1))),
            getattr(L, f"ZeroPadding{rank}")(1),
            getattr(L, f"UpSampling{rank}")(2),
            L.Reshape((-1, x.shape[-1])),
            L.TimeDistributed(self.weighted("Dense", 3)),
        )(x)

    def flattened(self, x):
        if len(x.shape) == 2:
            return x
        rank = f"{len(x.shape) - 2}D"
        pools = [getattr(L, f"GlobalMaxPooling{rank}")()]
        if not self.quantized:
            pools += [getattr(L, f"GlobalAveragePooling{rank}")()]
        if rank == "1D":
            pools += [lambda y: L.Flatten()(L.Dot(1)([y, y]))]
        if rank == "1D" and not self.quantized:
            pools += [L.EinsumDense("abc,bcd->ad", 3, bias_axes="d")]
        return self.pick(L.Flatten(), *pools)(x)

    def branch(self, x):
        for _ in range(self.pick(2, 3)):
            steps = [
                self.dense,
                self.merge,
                self.shared,
                self.rearranged,
                *[self.window] * 3 * (len(x.shape) > 2),
            ]
            x = self.activation(self.pick(*steps)(x))
        x = self.flattened(x)
        return self.activation(x) if self.quantized else x


def _randomise(model, rng, quantized):
    for weight in model.weights:
        if "variance" in weight.name:
            weight.assign(rng.uniform(0.5, 2, weight.shape))
        elif "float" in str(weight.dtype):
            fan_in = np.prod(weight.shape[:-1])
            weight.assign(rng.normal(size=weight.shape) / (2 + fan_in**0.5 * (not quantized)))


def random_model(seed, quantized, rows=200):
    """A model with two inputs and two outputs, flat rows for it, and its flat outputs on them."""
    maker = Maker(seed, quantized)
    rng = maker.rng
    inputs = [keras.Input(maker.pick((4, 3), (4, 3, 2))), keras.Input((3,))]
    vocabulary = keras.Input((3,))
    embedded = L.Embedding(5, 2, mask_zero=True)(vocabulary)
    tails = [] if quantized or seed % 3 else [L.GlobalAveragePooling1D()(L.Dense(2)(embedded))]
    joined = L.Concatenate()([*map(maker.branch, inputs), *tails])
    model = keras.Model([*inputs, *[vocabulary] * len(tails)], [maker.dense(joined), maker.dense(joined, 1)])
    _randomise(model, rng, quantized)
    arrays = [np.round(rng.normal(size=(rows, *x.shape[1:])) * 32).astype(np.float32) / 32 for x in inputs]
    arrays += [np.c_[rng.integers(1, 5, rows), rng.integers(5, size=(rows, 2))].astype(np.float32)] * len(
        tails
    )
    return model, *(np.hstack([np.reshape(x, (rows, -1)) for x in part]) for part in (arrays, model(arrays)))


def _ops():
    if not IS_KERAS_2:
        return keras.ops.sum, keras.ops.square, keras.ops.concatenate, keras.ops.maximum, keras.ops.exp
    import tensorflow as tf

    return tf.reduce_sum, tf.square, tf.concat, tf.maximum, tf.exp


def _anomaly_score(x):
    total, square, join, maximum, exp = _ops()
    x = L.Flatten()(x)
    decoded = L.Dense(x.shape[-1])(
        join([L.Dense(2, activation="relu")(x), exp(-maximum(x[:, :2], 0.0))], axis=1)
    )
    return total(square(1.5 - x / 2 - decoded), axis=1, keepdims=True)


def _weighted_particles(x):
    kinds = L.Embedding(3, 2)(L.ReLU(2.0)(x[..., 0]))
    weights = L.Dense(1, activation="tanh")(L.Concatenate()([x, kinds]))
    return L.GlobalAveragePooling1D()(L.Multiply()([weights, x]))


def _transposed_convolutions(x):
    shapes = product((1, 2, 3, 4), ((1, None), (2, None), (3, None), (2, 1)), ("same", "valid"))
    made = (L.Conv2DTranspose(1, size, stride, padding, extra) for size, (stride, extra), padding in shapes)
    return L.Concatenate()([L.Flatten()(layer(x[:, :2, :2])) for layer in made])


def _functions(x):
    ops, positive = keras.ops, x * x + 1.0
    results = [
        *(ops.sin(x), ops.cos(x), ops.arctan(x), ops.rsqrt(positive), ops.log10(positive), positive**1.5),
        *(ops.take(x, [0, 2], 2), ops.unstack(x, axis=2)[1], ops.pad(x, [[0, 0], [1, 0], [0, 1]])),
        *(ops.flip(x, 1), ops.roll(x, 1, 2), ops.repeat(x, 2, 1), ops.swapaxes(x, 1, 2), ops.cumsum(x, 1)),
        *(ops.einsum("bij,bkj->bik", x, x), ops.norm(x, axis=2), ops.var(x, 1), ops.prod(x, 2)),
        *(L.Activation(name)(x) for name in ("squareplus", "soft_shrink", "tanh_shrink", "sparse_plus")),
        *(L.Dense(2, "glu")(x), L.Dense(2, L.PReLU())(x)),
    ]
    return L.Concatenate()([L.Flatten()(result) for result in results])


def _chained(*makers):
    def apply(x):
        for make in makers:
            x = make()(x)
        return L.Flatten()(x)

    return apply


def _quantized(kind, *arguments, **options):
    role = "depthwise" if "Depthwise" in kind else "average" if "Pool" in kind else "kernel"
    options[f"{role}_quantizer"] = "quantized_bits(6,0,alpha=1)"
    return lambda: getattr(qkeras, kind)(*arguments, **options)


_SET, _IMAGE = (4, 3), (4, 5, 2)
SPECIAL_CASES = {
    "anomaly_score": (_SET, _anomaly_score),
    "weighted_particles": (_SET, _weighted_particles),
    "masked_mean": (
        _SET,
        _chained(L.Masking, lambda: L.Dense(2), L.BatchNormalization, L.GlobalAveragePooling1D),
    ),
    "channels_first": (
        _IMAGE,
        _chained(
            lambda: L.ZeroPadding2D(((1, 0), (0, 2)), data_format="channels_first"),
            lambda: L.Cropping2D(((0, 1), (1, 0)), data_format="channels_first"),
            lambda: L.BatchNormalization(axis=1),
            lambda: L.GlobalMaxPooling2D(data_format="channels_first"),
        ),
    ),
    "thresholded": (_SET, _chained(lambda: L.ReLU(2.0, 0.25, 0.5), lambda: L.Conv1D(3, 2, groups=3))),
    "folded_convolutions": (
        _IMAGE,
        _chained(
            _quantized("QConv2DBatchnorm", 2, 2, bias_quantizer="quantized_bits(6,1)"),
            _quantized(
                "QDepthwiseConv2DBatchnorm", 2, depth_multiplier=2, bias_quantizer="quantized_bits(6,1)"
            ),
        ),
    ),
    "quantized_means": (
        _IMAGE,
        _chained(_quantized("QAveragePooling2D", 3, 1), _quantized("QGlobalAveragePooling2D")),
    ),
    "attention_pooling": (_SET, lambda x: L.Flatten()(L.Dot(1)([L.Softmax(1)(L.Dense(1)(x)), x]))),
    "some_classes_of_a_softmax": (_SET, lambda x: L.Dense(3, "softmax")(L.Flatten()(x))[:, 1:]),
    "transposed_convolutions": (_IMAGE, _transposed_convolutions),
    "particles_as_rows": (
        _SET,
        lambda x: keras.ops.reshape(L.Dense(2)(keras.ops.reshape(x, (-1, 3))), (-1, 8)),
    ),
    "functions": (_SET, _functions),
    "shares_of_a_sum": (_SET, lambda x: L.Flatten()(abs(x) / (keras.ops.sum(abs(x), 1, True) + 1e-7))),
    "mask_before_each_step": (
        _SET,
        _chained(L.Masking, lambda: L.TimeDistributed(L.Dense(2)), L.GlobalAveragePooling1D),
    ),
    "categories": (
        _SET,
        _chained(L.Flatten, lambda: L.Discretization([-0.7, 0.1]), lambda: L.CategoryEncoding(3, "count")),
    ),
    "scale_and_shift": (
        _SET,
        _chained(lambda: qkeras.QScaleShift(weight_quantizer="quantized_bits(6,1,alpha=1)")),
    ),
    "hard_swish": (_SET, _chained(lambda: qkeras.QActivation("quantized_hswish(7,2)"))),
    "mu_law": (_SET, _chained(lambda: qkeras.QActivation("quantized_ulaw(5,1)"), _quantized("QDense", 2))),
}


def special_model(case, rows=100):
    """Some of the particles of its rows are all zeros."""
    (shape, apply), rng = SPECIAL_CASES[case], np.random.default_rng(0)
    x = keras.Input(shape)
    model = keras.Model(x, apply(x))
    _randomise(model, rng, False)
    inputs = np.round(rng.normal(size=(rows, *shape)) * 32).astype(np.float32) / 32
    inputs[:, 1:] *= rng.random((rows, shape[0] - 1, *[1] * (len(shape) - 1))) < 0.7
    return model, inputs.reshape(rows, -1), np.array(model(inputs))
