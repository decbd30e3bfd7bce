import numpy as np
import onnx
import pytest
from network_checks import assert_follows, core_of
from onnx import helper, numpy_helper

from tagforge.errors import InputError
from tagforge.frontends import load_tagger

QONNX = "qonnx.custom_op.general"
SHAPE = (2, 5, 4)


class Maker:
    """Seeded random graphs on an image with its channels first."""

    def __init__(self, seed, quantized=False):
        self.rng, self.quantized, self.nodes, self.constants = np.random.default_rng(seed), quantized, [], []

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def node(self, kind, *operands, **settings):
        names = [self.constant(x) if not isinstance(x, str) else x for x in operands]
        self.nodes.append(helper.make_node(kind, names, [f"t{len(self.nodes)}"], **settings))
        return self.nodes[-1].output[0]

    def constant(self, values):
        values = np.asarray(values)
        values = values.astype(np.float32) if values.dtype.kind == "f" else values
        self.constants.append(numpy_helper.from_array(values, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def model(self, *outputs, batch=1):
        entries = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None) for name in outputs]
        image = helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, (batch, *SHAPE))
        graph = helper.make_graph(self.nodes, "random", [image], entries, self.constants)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", 18), helper.make_opsetid(QONNX, 1)], ir_version=9
        )

    def shape(self, x):
        return run(self.model(x), np.zeros((1, np.prod(SHAPE))), flat=False)[0].shape

    def quantize(self, x, scale):
        signed, mode = (
            self.pick(0, 1, 1),
            self.pick("ROUND", "ROUND", "FLOOR", "CEIL", "HALF_UP", "HALF_DOWN", "DOWN"),
        )
        settings = {"signed": signed, "narrow": self.pick(0, 1), "rounding_mode": mode, "domain": QONNX}
        return self.pick(
            *[
                lambda: self.node(
                    "Quant", x, scale, self.pick(0.0, 0.0, 1.0), self.pick(3.0, 4.0, 6.0), **settings
                )
            ]
            * 4,
            lambda: self.node("BipolarQuant", x, scale, domain=QONNX),
        )()

    def weights(self, *shape):
        values = self.rng.normal(size=shape) / np.prod(shape[1:]) ** 0.5
        if not self.quantized:
            return values
        scales = self.pick(0.125, self.rng.uniform(0.05, 0.2, (shape[0], *[1] * (len(shape) - 1))))
        return self.quantize(values, scales)

    def activation(self, x):
        if self.quantized:
            return self.quantize(
                self.pick(x, self.node("Relu", x)), self.pick(0.25, self.rng.uniform(0.1, 0.3))
            )
        kinds = "Relu LeakyRelu Tanh Sigmoid Elu Selu Softplus Softsign HardSigmoid HardSwish Abs Erf Mish"
        return self.node(self.pick(*kinds.split()), x)

    def step(self, x):
        _, channels, *sides = shape = self.shape(x)
        size = [self.pick(1, min(2, side), min(3, side)) for side in sides]
        window = {"kernel_shape": size, "strides": [self.pick(1, 2), 1]}
        window |= self.pick({"pads": [(n - 1) // 2 for n in size] * 2}, {"auto_pad": "SAME_UPPER"}, {})
        norms = (*self.rng.normal(size=(3, channels)), self.rng.uniform(0.5, 2, channels))
        return self.pick(
            lambda: self.node("Conv", x, self.weights(3, channels, *size), self.rng.normal(size=3), **window),
            lambda: self.node("Conv", x, self.weights(2 * channels, 1, *size), group=channels, **window),
            lambda: self.node("MaxPool", x, ceil_mode=self.pick(0, 1), **window),
            lambda: self.node("AveragePool", x, count_include_pad=self.pick(0, 1), **window),
            lambda: self.node("BatchNormalization", x, *norms),
            lambda: self.node("MatMul", x, self.node("Transpose", self.weights(3, shape[-1]))),
            lambda: self.node(self.pick("Add", "Sub", "Mul", "Max"), x, self.activation(self.node("Neg", x))),
            lambda: self.node("Concat", x, self.node(self.pick("ReduceSum", "ReduceMin"), x, [1]), axis=1),
            lambda: self.node("Transpose", self.node("Slice", x, [-1], [-9], [3], [-1]), perm=[0, 2, 1, 3]),
            lambda: self.node("Pad", x, [0, 0, 1, 0, 0, 0, 0, 1], 0.5),
            lambda: self.node(
                "Mul", x, self.node("Cast", self.node("Greater", x, 0.3), to=onnx.TensorProto.FLOAT)
            ),
        )()

    def random(self):
        x = "x"
        for _ in range(4):
            x = self.activation(self.step(x))
        rows = self.node("Unsqueeze", self.node("Gather", self.node("Shape", x), 0), [0])
        x = self.node("Reshape", x, self.node("Concat", rows, [-1], axis=0))
        return self.model(
            self.node("Gemm", x, self.weights(3, self.shape(x)[1]), self.rng.normal(size=3), transB=1)
        )


def run(model, inputs, flat=True):
    """By ONNX's own reference evaluator, and QONNX's own functions for its operators."""
    from onnx.reference import ReferenceEvaluator
    from onnx.reference.op_run import OpRun

    pytest.importorskip("qonnx", reason="the dev extra is not installed")
    from qonnx.custom_op.general.bipolar_quant import binary_quant
    from qonnx.custom_op.general.quant import quant

    class Quant(OpRun):
        op_domain = QONNX

        def _run(self, *operands, signed, narrow, rounding_mode):
            return (quant(*operands, signed, narrow, rounding_mode).astype(np.float32),)

    class BipolarQuant(OpRun):
        op_domain = QONNX

        def _run(self, x, scale):
            return (binary_quant(x, scale),)

    results = ReferenceEvaluator(model, new_ops=[Quant, BipolarQuant]).run(
        None, {"x": np.float32(inputs).reshape(-1, *SHAPE)}
    )
    return np.hstack([y.reshape(len(inputs), -1) for y in results]) if flat else results


X = np.round(np.random.default_rng(0).normal(size=(40, np.prod(SHAPE))) * 64) / 64


@pytest.mark.parametrize("quantized", [False, True])
@pytest.mark.parametrize("seed", range(8))
def test_random_graphs(seed, quantized):
    model = Maker(seed, quantized).random()
    assert_follows(load_tagger(model), X, run(model, X), 0.01)


def test_quantize_and_dequantize_linear_keep_every_bit():
    maker = Maker(0)
    x = maker.node(
        "DequantizeLinear", maker.node("QuantizeLinear", "x", 0.125, np.uint8(9)), 0.125, np.uint8(9)
    )
    weights = maker.node(
        "DequantizeLinear", maker.rng.integers(-99, 99, (4, 3), np.int8), [0.5, 0.25, 2.0], axis=1
    )
    model = maker.model(maker.node("MatMul", x, weights))
    model.opset_import[0].version = 19
    assert_follows(load_tagger(model), X, run(model, X), 0)


def test_an_embedding_and_a_fixed_batch_with_weights_in_another_file(tmp_path):
    maker = Maker(0)
    indices = maker.node("Cast", maker.node("Abs", "x"), to=onnx.TensorProto.INT64)
    vectors = maker.node("Reshape", maker.node("Gather", maker.weights(5, 2), indices), [len(X), -1])
    logits = maker.node("MatMul", vectors, maker.weights(2, 80).T)
    outputs, model = (
        run(maker.model(logits, batch=len(X)), X),
        maker.model(maker.node("Softmax", logits), batch=len(X)),
    )
    onnx.save(
        model, tmp_path / "model.onnx", save_as_external_data=True, location="weights", size_threshold=0
    )
    assert_follows(load_tagger(tmp_path / "model.onnx"), X, outputs, 0.01)
    (tmp_path / "weights").unlink()
    with pytest.raises(InputError, match=r"model.onnx: its weights lie in a file"):
        load_tagger(tmp_path / "model.onnx")


def test_every_cause_of_a_refusal_is_named():
    maker = Maker(0)
    x = maker.node("Relu", maker.node("Quant", maker.node("LRN", "x", size=3), domain="mine"), future=1)
    with pytest.raises(InputError, match=r"(?s)3 causes.*LRN.*mine.Quant.*future"):
        load_tagger(maker.model(x))


def test_a_float_scale_on_the_outputs_loses_none_of_their_bits():
    maker, step = Maker(0), 0.0371 * 0.0123
    x = maker.node("Quant", "x", 0.0371, 0.0, 8.0, signed=1, narrow=0, rounding_mode="ROUND", domain=QONNX)
    weights = maker.node("DequantizeLinear", maker.rng.integers(-99, 99, (4, 3), np.int8), 0.0123)
    model = maker.model(maker.node("MatMul", x, weights))
    model.opset_import[0].version = 19
    scores = core_of(load_tagger(model), X).predict(X)
    assert np.array_equal(np.round(scores / step), np.round(run(model, X) / step))


def test_scales_whose_ratio_is_meant_to_be_short_round_ties_to_even():
    maker, scale = Maker(0), np.float32(0.0371)
    words = maker.node("DequantizeLinear", maker.node("QuantizeLinear", "x", scale, np.int8(0)), scale)
    thirds = maker.node(
        "QuantizeLinear", maker.node("Div", words, 3.0), scale * np.float32(2 / 3), np.int8(0)
    )
    expected = np.round(np.round(X / scale).clip(-128, 127) / 2)
    assert np.array_equal(load_tagger(maker.model(thirds)).margins(X), expected)


def test_a_first_axis_that_the_output_lacks_is_no_batch():
    maker = Maker(0)
    model, rows = (
        maker.model(maker.node("ReduceSum", maker.node("Relu", "x"), [0]), batch=4),
        X.reshape(10, -1),
    )
    with pytest.raises(InputError, match="works across the first axis"):
        load_tagger(model)
    model.graph.output[0].CopyFrom(helper.make_tensor_value_info("t1", onnx.TensorProto.FLOAT, (1, *SHAPE)))
    assert_follows(load_tagger(model), rows, np.maximum(X, 0).reshape(10, 4, -1).sum(axis=1), 0.01)


def test_a_mask_may_fill_in_an_infinity():
    maker = Maker(0)
    masked = maker.node("Where", maker.node("Greater", "x", 0.3), -np.inf, "x")
    model = maker.model(maker.node("ReduceMax", masked, [1, 2, 3]))
    assert_follows(load_tagger(model), X, run(model, X), 0.01)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("classes", [2, 3])
def test_a_perceptron_of_scikit_learn_gives_its_logits_without_its_label(classes):
    from scipy.special import expit, softmax
    from skl2onnx import to_onnx
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    model = make_pipeline(StandardScaler(), MLPClassifier(4, max_iter=5, random_state=0))
    tagger = load_tagger(to_onnx(model.fit(X, np.arange(len(X)) % classes), np.float32(X[:1])))
    found = expit(tagger.margins(X)) if classes == 2 else softmax(tagger.margins(X), axis=1)
    assert tagger.is_classifier and found == pytest.approx(
        model.predict_proba(X)[:, int(classes == 2) :], abs=1e-5
    )


def test_a_tanh_that_single_precision_takes_to_one_is_not_rounded_down():
    maker, inputs = Maker(0), np.full((1, np.prod(SHAPE)), 12.0)
    settings = {"signed": 1, "narrow": 0, "rounding_mode": "FLOOR", "domain": QONNX}
    model = maker.model(maker.node("Quant", maker.node("Tanh", "x"), 0.25, 0.0, 4.0, **settings))
    assert (load_tagger(model).margins(inputs) == 1).all() and (run(model, inputs) == 1).all()
