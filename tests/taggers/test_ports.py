import re

import numpy as np
import pytest
from shared_data import SHARED_DATA, needs_shared_data

from tagforge.dataset import Dataset
from tagforge.errors import InputError
from tagforge.frontends import load_tagger, name_features
from tagforge.results import State
from tagforge.tables import read_table
from tagforge.taggers import as_is
from tagforge.taggers.floats import FloatForest, FloatNetwork
from tagforge.taggers.graph.chain import Chain, FloatLayer
from tagforge.taggers.port_check import PortMisfit, count_misfits, port_check
from tagforge.taggers.ports import choose_ports
from tagforge.taggers.trees import FloatTree

RNG = np.random.default_rng(0)


def table(**columns):
    values = np.stack(list(columns.values()), axis=1).astype(float)
    return Dataset(tuple(columns), values, None, np.ones(len(values)))


def types(dataset, *options, tagger=None):
    ports = choose_ports(dataset.features, dataset, options, tagger)
    return [str(port.type).removesuffix(",AP_TRN,AP_SAT>") for port in ports]


def test_jet_features_keep_their_defaults_whatever_the_data():
    assert types(table(tau1_b1=[-3.0], pt=[1e6])) == ["ap_ufixed<16,0", "ap_ufixed<14,12"]


def test_in_another_model_mass_keeps_its_default_only_where_that_suits():
    assert types(table(mass=[10.3, 400], n=[0, 5])) == ["ap_ufixed<14,12", "ap_ufixed<3,3"]
    assert types(table(mass=[0.125, 3], n=[-5, 5])) == ["ap_ufixed<5,2", "ap_fixed<4,4"]


def test_a_named_type_beats_the_one_for_all():
    data = table(pt=[1], x=[1])
    assert types(data, " x = AP_INT<4>", "ap_fixed<9, 2>") == ["ap_fixed<9,2", "ap_fixed<4,4"]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["y=ap_int<4>"], "no port 'y'"),
        (["ap_int<4>", "ap_int<5>"], "two types"),
        (["x=float"], "not a fixed-point type"),
        (["x=ap_int<4>,pt=ap_int<4>"], "once for each port"),
        ([], "ports of x.*--data"),
    ],
)
def test_bad_options_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        choose_ports(["pt", "x"], None, options)


@pytest.mark.parametrize(
    "values",
    [
        RNG.normal(size=2000) * 1e-6,
        np.exp(RNG.uniform(-8, 4, 2000)),
        np.r_[RNG.random(2000), -999],
        RNG.normal(1000, 0.01, 2000),
        RNG.normal(size=2000) * 1e9,
    ],
)
def test_a_type_from_the_data_holds_and_resolves_it(values):
    data = table(x=values)
    (port,) = choose_ports(["x"], data)
    assert count_misfits([port], data)[0].saturated == 0
    assert len(np.unique(port.type.to_words(values))) > 1200


def test_rows_that_saturate_or_underflow_are_counted():
    data = table(pt=[-1, 0, 0.1, 0.25, 4095.9, 4096, 1e30])
    assert count_misfits(choose_ports(["pt"], data), data) == (PortMisfit("pt", 3, 1),)


def stumps(cuts, name="x"):
    """Scores the number of `cuts` at or below the value."""
    lists = (np.array(values) for values in ([0, -1, -1], [1, -1, -1], [2, -1, -1], [0.0, 0, 1]))
    feature, left, right, value = lists
    trees = (FloatTree(0, feature, np.array([cut, 0, 0], float), left, right, value) for cut in cuts)
    return FloatForest((name,), tuple(trees), np.zeros(1))


def worst_error(tagger, data, *options, values=None):
    ports = choose_ports(tagger.features, data, options, tagger)
    core = as_is.convert(tagger, ports, "core", data)
    values = data.values if values is None else values
    return np.abs(core.predict(values) - tagger.margins(values)).max()


@pytest.mark.parametrize("options", [(), ("ap_fixed<12,3>",), ("ap_fixed<12,3,AP_RND>",)])
@pytest.mark.parametrize("goes_right", [True, False])
def test_rounded_values_keep_their_branch_even_on_thresholds_that_the_table_lacks(options, goes_right):
    every = np.arange(-200, 200) / 100
    cuts = np.float32(every[::7]) if goes_right else np.nextafter(np.float32(every[::7]), np.float32(9))
    data = table(x=np.r_[RNG.choice(every[100:], 1000), -2])
    assert worst_error(stumps(cuts), data, *options, values=every[:, None]) <= 0.01
    assert types(data, tagger=stumps(cuts)) == ["ap_fixed<16,3"]


def test_values_on_the_ports_grid_keep_their_branch_beside_a_threshold_between_them():
    assert worst_error(stumps([0.5, 2.5, 3]), table(x=RNG.integers(6, size=500))) <= 0.01


def test_a_forests_training_rows_keep_their_branch():
    values = np.float32(RNG.normal(size=3000))
    assert worst_error(stumps(values[:40]), table(x=values)) <= 0.01


def test_only_the_default_ports_that_the_model_outresolves_are_made_finer():
    data = table(tau1_b1=RNG.random(4000), tau6_b2=RNG.random(4000) * 3e-5, mass=RNG.normal(80, 20, 4000))
    layer = FloatLayer(np.array([[1], [1e5], [0.01]]), np.zeros(1), False)
    network = FloatNetwork.of(Chain(data.features, (layer,)))
    tau1, tau6, mass = ports = choose_ports(data.features, data, (), network)
    assert (tau1.type.bits, mass.type.bits) == (16, 14) and tau6.type.frac == tau6.type.bits > 20
    assert port_check(network, ports, data).state is State.PASSED
    assert port_check(network, choose_ports(data.features, data), data).state is State.FAILED


def shared_case(model, rows):
    tagger = load_tagger(SHARED_DATA / model)
    data = read_table(SHARED_DATA / rows, tagger.features if tagger.named else None)
    return name_features(tagger, data.features), data


@needs_shared_data
@pytest.mark.parametrize(
    ("model", "rows"),
    [
        ("faults/imputed/model.json", "faults/imputed/table.csv"),
        ("models/x_two_decimals/model.json", "models/x_two_decimals/inputs.csv"),
        ("models/k_norm_constant_column/model.keras", "models/k_norm_constant_column/inputs.csv"),
    ],
)
def test_default_ports_keep_every_score(model, rows):
    assert worst_error(*shared_case(model, rows)) <= 0.01


@needs_shared_data
@pytest.mark.parametrize("given", ["ap_fixed<8,8>", "ap_fixed<20,4>"])
def test_ports_too_coarse_or_too_short_fail_with_types_that_do(given):
    tagger, data = shared_case("faults/coarse_port/model.json", "faults/coarse_port/table.csv")
    check = port_check(tagger, choose_ports(tagger.features, data, [given]), data)
    assert check.state is State.FAILED
    advised = re.findall(r"--input-type '(.*?)'", check.detail)
    assert (
        port_check(tagger, choose_ports(tagger.features, data, [given, *advised]), data).state is State.PASSED
    )


@pytest.mark.parametrize(
    ("name", "shown", "threshold"),
    [
        ("x", [0.5], 0.61),
        ("x", [0.25, 0.3, 0.7, 0.9], -7.3),
        ("x", [0.25, 0.3, 0.7, 0.9], 900.2),
        ("mass", [20_000.1, 90_000.0, 90_000.3, 300_000.7], 90_000.2),
        ("tau1_b1", [-1.1, 0.3, 2.7], -0.4),
    ],
)
def test_a_port_reaches_a_forest_s_thresholds_in_any_units_and_beyond_the_table(name, shown, threshold):
    children = np.array([[1, -1, -1], [2, -1, -1]], np.int32)
    split = np.array([0, -1, -1], np.int32), np.array([threshold, 0, 0])
    forest = FloatForest((name,), (FloatTree(0, *split, *children, np.array([0.0, -1, 1])),), np.zeros(1))
    core = as_is.convert(forest, choose_ports((name,), table(**{name: shown}), (), forest), "core")
    assert core.predict(np.array([[threshold - 0.1], [threshold + 0.1]])).ravel().tolist() == [-1, 1]
