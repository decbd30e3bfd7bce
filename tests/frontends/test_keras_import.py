import json
import subprocess
import sys
import zipfile

import numpy as np
import pytest
from shared_data import SHARED_DATA, needs_shared_data

import tagforge
from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.frontends import load_tagger
from tagforge.taggers import as_is
from tagforge.taggers.floats import FloatNetwork, chain_view
from tagforge.taggers.ports import choose_ports

keras = pytest.importorskip("keras", reason="the networks extra is not installed")
qkeras = pytest.importorskip("qkeras", reason="the networks extra is not installed")
layers, QDense, QActivation = keras.layers, qkeras.QDense, qkeras.QActivation

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::UserWarning")
X = np.round(np.random.default_rng(0).normal(size=(4000, 5)) * 2 * 256).astype(np.float32) / 256
KERAS_2_MODEL = SHARED_DATA / "reports/nrp-vitis-hls-2022.2/keras_model.keras"


def chain(*parts, functional=False):
    if functional:
        signal = inputs = keras.Input((5,))
        for part in parts:
            signal = part(signal)
        model = keras.Model(inputs, signal)
    else:
        model = keras.Sequential([keras.Input((5,)), *parts])
    rng = np.random.default_rng(1)
    for weight in model.weights:
        if "variance" in weight.name:
            weight.assign(rng.uniform(0.3, 3, weight.shape))
        elif "mask" in weight.name:
            weight.assign(rng.random(weight.shape) < 0.6)
        elif "float" in weight.dtype:
            weight.assign(rng.normal(size=weight.shape) / 2)
    return model


def every_form(model, folder):
    for name in ("model.keras", "model.h5"):
        model.save(folder / name)
    return [load_tagger(source) for source in (model, folder / "model.keras", folder / "model.h5")]


def core_margins(tagger, input_types=()):
    table = Dataset(tagger.features, X[:1000], None, np.ones(1000))
    ports = choose_ports(tagger.features, table, input_types, tagger)
    if isinstance(tagger, FloatNetwork):
        model, notes = as_is.convert(tagger, ports, "core", table), ()
    else:
        model, notes = tagger.convert(ports, "core", table)
    return model.to_values(model.evaluate(model.to_words(X))), " ".join(notes)


def qdense(units, kernel="quantized_bits(6,0,alpha=1)", bias="quantized_bits(6,1)", **options):
    return QDense(units, kernel_quantizer=kernel, bias_quantizer=bias, **options)


@pytest.mark.parametrize("functional", [False, True])
def test_every_float_layer_matches_keras(functional, tmp_path):
    adapted = layers.Normalization()
    adapted.adapt(X)
    inner = keras.Sequential(
        [keras.Input((9,)), layers.Dense(7), layers.BatchNormalization(), layers.Dense(6)]
    )
    model = chain(
        layers.Rescaling([1, 2, 3, 0.1, 0.7], 0.5),
        layers.Normalization(mean=[1, 2, 3, 4, 5], variance=[5, 4, 3, 2, 1]),
        layers.Dense(12, activation="relu"),
        layers.BatchNormalization(scale=False),
        layers.Dropout(0.3),
        layers.Dense(9, use_bias=False),
        layers.BatchNormalization(center=False, trainable=False),
        layers.ReLU(max_value=2.5),
        inner,
        layers.Activation("relu"),
        layers.Dense(3),
        functional=functional,
    )
    for source in (model, keras.Sequential([keras.Input((5,)), adapted, layers.Dense(2)])):
        expected = source(X).numpy()
        for tagger in every_form(source, tmp_path):
            assert np.abs(tagger.margins(X) - expected).max() < 1e-4
        assert np.abs(core_margins(tagger, ["ap_fixed<13,5>"])[0] - expected).max() <= 0.01


def test_the_core_gives_the_logits_of_a_final_sigmoid():
    model = chain(layers.Dense(1, activation="sigmoid"))
    network = load_tagger(model)
    assert np.allclose(1 / (1 + np.exp(-network.margins(X))), model(X), atol=1e-6)
    assert "final sigmoid" in network.notes[0]


@pytest.mark.parametrize(
    "kernel",
    [
        "quantized_bits(6,0,alpha=1)",
        "quantized_bits(4,1,1,alpha=0.5)",
        "quantized_bits(5,0)",
        "quantized_bits(3,2,keep_negative=False,alpha='auto_po2')",
        "quantized_linear(5,0,alpha=1)",
        "quantized_linear(4)",
        "quantized_po2(4,1)",
        "ternary()",
        "ternary(alpha=1)",
    ],
)
def test_qkeras_is_kept_bit_for_bit(kernel, tmp_path):
    model = chain(
        QActivation("quantized_bits(9,2,1)"),
        qdense(12, kernel),
        QActivation(qkeras.quantized_relu(5, 2)),
        qdense(8, kernel, activation=qkeras.quantized_bits(6, 1, alpha=1)),
        qkeras.QDenseBatchnorm(6, kernel_quantizer=kernel, bias_quantizer="quantized_bits(8,2)"),
        layers.ReLU(),
        QActivation("quantized_linear(6,2)"),
        qdense(2, kernel, use_bias=False),
        functional="linear" in kernel,
    )
    expected = model(X).numpy()
    assert len(np.unique(expected)) > 10
    for tagger in every_form(model, tmp_path):
        assert str(tagger.input_types[0]) == "ap_fixed<9,3,AP_RND_CONV,AP_SAT_SYM>"
        margins, notes = core_margins(tagger)
        assert (margins == expected).all() and (tagger.margins(X) == expected).all() and not notes


def test_the_chain_view_keeps_the_limits_of_quantizers():
    model = chain(
        qdense(8, activation="quantized_bits(14,0)"), qdense(8, activation="quantized_relu(14,0)"), qdense(1)
    )
    assert np.abs(chain_view(load_tagger(model).float_model).margins(X) - model(X).numpy()).max() < 1e-3


def test_pruning_masks_apply(tmp_path):
    model = chain(qdense(4, kernel_pruner=qkeras.MagnitudePruner(qkeras.ConstantSparsity(0.5))))
    for tagger in every_form(model, tmp_path):
        assert (core_margins(tagger, ["ap_fixed<13,5>"])[0] == model(X).numpy()).all()


@pytest.mark.parametrize(
    ("parts", "noted"),
    [
        (lambda: [qdense(16), layers.BatchNormalization()], "exact arithmetic"),
        (lambda: [qdense(16), qkeras.QBatchNormalization()], "exact arithmetic"),
        (lambda: [qdense(16, "quantized_bits(5,alpha='auto')")], "exact arithmetic"),
        (lambda: [qdense(16, "binary(alpha='auto')", None)], "exact arithmetic"),
        (lambda: [qdense(16, bias=None)], "exact arithmetic"),
        (
            lambda: [layers.BatchNormalization(), QActivation("quantized_bits(8,3)"), qdense(16)],
            "exact arithmetic",
        ),
        (lambda: [layers.BatchNormalization(), qdense(16)], "cannot be kept bit for bit"),
        (lambda: [layers.Dense(8, activation="relu"), layers.Dense(16)], "cannot be kept bit for bit"),
    ],
)
def test_float_parts_before_a_quantizer_take_the_same_steps_and_are_noted(parts, noted, tmp_path):
    model = chain(*parts(), QActivation("quantized_relu(5,2)"), qdense(1))
    model.save(tmp_path / "model.keras")
    tagger = load_tagger(tmp_path / "model.keras")
    margins, notes = core_margins(tagger, ["ap_fixed<13,5>"])
    assert noted in notes
    assert (margins != model(X).numpy()).sum() <= 2
    if noted == "exact arithmetic":
        assert (margins == tagger.margins(X)).all()


def test_a_float_last_layer_is_within_tolerance():
    model = chain(qdense(16, activation="quantized_relu(6,2)"), layers.Dense(3))
    margins, notes = core_margins(load_tagger(model), ["ap_fixed<13,5>"])
    assert np.abs(margins - model(X).numpy()).max() <= 0.01 and "cannot be kept" in notes


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (lambda: [layers.LayerNormalization(name="odd")], r"'odd' \(LayerNormalization\) is not supported"),
        (lambda: [layers.Lambda(lambda x: x, name="odd")], r"'odd' \(Lambda\)"),
        (lambda: [layers.Dense(2, activation="sparsemax", name="odd")], "'odd'.*sparsemax"),
        (lambda: [QActivation("quantized_bits(4,alpha='auto')", name="odd")], "'odd'.*each batch"),
        (lambda: [QActivation("bernoulli()", name="odd")], "'odd'.*random"),
        (lambda: [lambda x: layers.Dropout(0.5, name="odd")(x, training=True)], "'odd'.*training=True"),
        (lambda: [lambda x: x - keras.ops.mean(x, axis=0, keepdims=True)], "across the rows"),
        (lambda: [keras.ops.sort], "function sort"),
    ],
)
def test_an_unsupported_layer_is_named(parts, cause, tmp_path):
    chain(*parts(), functional=True).save(tmp_path / "model.keras")
    with pytest.raises(InputError, match=f"model.keras: .*{cause}"):
        load_tagger(tmp_path / "model.keras")


def test_incomplete_files_are_refused(tmp_path):
    model = chain(layers.Dense(1))
    every_form(model, tmp_path)
    for path in tmp_path.iterdir():
        path.write_bytes(path.read_bytes()[:3000])
    model.save_weights(tmp_path / "only.weights.h5")
    (tmp_path / "architecture.json").write_text(model.to_json())
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=f"{path.name}: .*(damaged|model.save)"):
            load_tagger(path)


def test_a_quantizer_given_as_text_is_never_run(tmp_path):
    chain(QActivation("quantized_relu(4)")).save(tmp_path / "model.keras")
    with (
        zipfile.ZipFile(tmp_path / "model.keras") as good,
        zipfile.ZipFile(tmp_path / "odd.keras", "w") as odd,
    ):
        config = json.loads(good.read("config.json"))
        config["config"]["layers"][1]["config"]["activation"] = f"quantized_relu(open('{tmp_path}/ran', 'w'))"
        odd.writestr("config.json", json.dumps(config))
        odd.writestr("model.weights.h5", good.read("model.weights.h5"))
    with pytest.raises(InputError, match="not understood"):
        load_tagger(tmp_path / "odd.keras")
    assert not (tmp_path / "ran").exists()


@needs_shared_data
def test_a_real_keras_2_file_loads_without_a_learning_library():
    script = (
        "import sys; from tagforge.frontends import load_tagger;"
        "from tagforge.taggers.floats import chain_view;"
        "print([layer.weights.shape for layer in chain_view(load_tagger(sys.argv[1])).layers],"
        "{'keras', 'tensorflow', 'xgboost'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, KERAS_2_MODEL], text=True)
    assert printed.strip() == "[(16, 64), (64, 32), (32, 32), (32, 5)] set()"


@pytest.mark.parametrize(
    ("activation", "loss", "is_classifier"),
    [("sigmoid", None, True), ("sigmoid", "mse", False), (None, None, False), (None, "squared_hinge", True)],
)
def test_a_classifier_is_told_by_its_last_activation_or_its_loss(activation, loss, is_classifier):
    model = chain(layers.Dense(1, activation=activation))
    if loss:
        model.compile(loss=loss)
    assert load_tagger(model).is_classifier == is_classifier


def edited(model, folder, edit):
    """The model as JSON with its weights beside it, after `edit` has changed its list of layers."""
    architecture = json.loads(model.to_json())
    edit(architecture["config"]["layers"])
    (folder / "edited.json").write_text(json.dumps(architecture))
    model.save_weights(folder / "edited.weights.h5")
    return folder / "edited.json"


def test_every_cause_of_a_refusal_is_named(tmp_path):
    def edit(specs):
        specs[1] |= {"module": "mine", "registered_name": "mine>QDense"}
        specs[2]["config"]["future"] = True
        specs[3]["config"]["kernel_quantizer"]["config"]["dither"] = 2

    model = chain(qdense(4), layers.Dense(4), qdense(4), layers.LayerNormalization())
    with pytest.raises(InputError, match=r"(?s)4 causes.*mine>QDense.*future.*dither.*LayerNormalization"):
        load_tagger(edited(model, tmp_path, edit))


def test_a_build_takes_the_weights_beside_an_architecture_or_those_given_and_sees_them_change(tmp_path):
    model = chain(qdense(1))
    path, options = (
        edited(model, tmp_path, len),
        {"input_types": ["ap_fixed<6,2>"], "output": tmp_path / "out"},
    )
    assert (load_tagger(path).margins(X) == model(X).numpy()).all()
    (tmp_path / "edited.weights.h5").rename(tmp_path / "other.h5")
    with pytest.raises(InputError, match="--weights"):
        load_tagger(path)
    first = tagforge.build(path, weights=tmp_path / "other.h5", **options)
    model.weights[0].assign(-model.weights[0])
    model.save(tmp_path / "other.h5")
    assert tagforge.build(path, weights=tmp_path / "other.h5", **options)["sources"] != first["sources"]


@pytest.mark.parametrize("is_quantized_clip", [False, True])
def test_a_relus_upper_bound_follows_its_flag_in_memory_and_is_noted_in_a_file(is_quantized_clip, tmp_path):
    relu = qkeras.quantized_relu(6, 3, relu_upper_bound=1.5, is_quantized_clip=is_quantized_clip)
    model = chain(qdense(8), QActivation(relu), qdense(2))
    in_memory, saved, _ = every_form(model, tmp_path)
    assert (in_memory.margins(X) == model(X).numpy()).all() and not in_memory.notes
    assert (saved.margins(X) == model(X).numpy()).all() != is_quantized_clip
    assert "is_quantized_clip" in saved.notes[0]


@pytest.mark.parametrize(
    "settings",
    [
        {"scale_axis": 0},
        {"scale_axis": 1, "elements_per_scale": 2},
        {"min_po2_exponent": -1, "max_po2_exponent": 0},
    ],
)
def test_the_scales_that_qkeras_does_not_save_are_read_from_memory(settings):
    keras.utils.set_random_seed(0)
    quantizer = qkeras.quantized_bits(4, 0, 1, alpha="auto_po2", **settings)
    model = keras.Sequential(
        [keras.Input((5,)), qkeras.QDense(6, kernel_quantizer=quantizer, use_bias=False)]
    )
    model.set_weights(
        [np.random.default_rng(0).normal(size=(5, 6)) * np.outer(2.0 ** np.arange(5), [1, 3] * 3) / 9]
    )
    inputs = np.round(np.random.default_rng(1).normal(size=(50, 5)) * 8) / 8
    assert load_tagger(model).margins(inputs) == pytest.approx(np.array(model(inputs)), abs=1e-5)


@pytest.mark.parametrize("sigmoid", ["smooth", "real"])
def test_qkeras_s_choice_of_sigmoid_is_read_from_memory(sigmoid):
    x, inputs = keras.Input((1,)), np.arange(-300, 300)[:, None] / 64
    texts = "quantized_tanh(4)", "quantized_sigmoid(4)", "quantized_relu(4,1,1)"
    model = keras.Model(x, keras.layers.Add()([qkeras.QActivation(text)(x) for text in texts]))
    qkeras.set_internal_sigmoid(sigmoid)
    try:
        tagger, expected = load_tagger(model), np.array(model(inputs))
    finally:
        qkeras.set_internal_sigmoid("hard")
    assert np.array_equal(tagger.margins(inputs), expected)
    assert not np.array_equal(load_tagger(model).margins(inputs), expected)
