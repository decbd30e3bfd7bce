"""Working points in kHz, against rates counted with pandas."""

import numpy as np
import pytest
from designs import design_of, report_of, scores_of
from small_taggers import small_table

import tagforge
from tagforge.errors import InputError
from tagforge.reports.physics_summary import physics_lines
from tagforge.taggers.recipes import ForestSettings, Recipe

KHZ_PER_PB = 7.5e34 * 1e-39


def events(count, seed=0, negative=0.0):
    """Two jets an event, with a falling spectrum from 100 GeV that the weights make steeper."""
    rng, table = np.random.default_rng(seed), small_table(2 * count, seed)
    pt = 100 + rng.exponential(100, count)
    weight = np.exp(-pt / 150) * np.where(rng.random(count) < negative, -1, 1) * 2e7 / count
    columns = {"event": 2**40 + np.arange(count), "pt": pt, "cross_section_pb": weight}
    table = table.assign(label=np.repeat(table.label[::2].to_numpy(), 2))
    drawn = small_table(8 * count, seed + 100)
    for label in (0, 2):
        rows = table.label == label
        table.loc[rows, ["tau1_b1", "tau2_b1", "mass"]] = (
            drawn[drawn.label == label].iloc[: rows.sum(), :3].to_numpy()
        )
    return table.assign(**{name: np.repeat(column, 2) for name, column in columns.items()})


def fired_events(model, table):
    return table[(scores_of(model, table)[:, -1] > 0) & (table.label == 0)].drop_duplicates("event")


@pytest.mark.parametrize(
    "options",
    [{}, {"pt_threshold": 180}, {"trigger_efficiency": 0.2}, {"flat_efficiency": 0.2}, {"negative": 0.15}],
    ids=str,
)
def test_fresh_events_fire_at_the_asked_rate(small, options):
    negative = options.get("negative", 0.0)
    given = {name: value for name, value in options.items() if name != "negative"}
    report, model = report_of(
        small / "network.json", events(12_000, 0, negative), as_is=True, rate_khz=12, **given
    )
    rate, fresh = report.trigger.rate, fired_events(model, events(100_000, 1, negative))
    assert rate.fitted_khz <= 12 and 0.02 < rate.fitted_khz_error / 12 < 0.15
    assert fresh.cross_section_pb.sum() * KHZ_PER_PB == pytest.approx(12, abs=3 * rate.fitted_khz_error)
    assert rate.test_khz == pytest.approx(12, abs=3 * rate.test_khz_error)
    assert fresh.pt.min() >= report.trigger.pt_threshold >= options.get("pt_threshold", 100)
    assert "kHz on the test events" in physics_lines(report)["Rate"] and not report.failures


# It learns its rows by heart, so a threshold set on them would pass several times too much.
BY_HEART = Recipe("deep", ForestSettings(rounds=8, max_depth=12, learning_rate=1), (), features=("a", "b"))


def noisy_events(count, seed=0):
    table = events(count, seed)[["event", "pt", "cross_section_pb", "label"]]
    a, b = np.random.default_rng(seed).normal(0.2 * table.label, 1, (2, len(table)))
    return table.assign(a=a, b=b, mass=b + 50)


@pytest.mark.parametrize("way", ["recipe", "recipe and its own background", "train"])
def test_no_row_that_trained_the_tagger_sets_a_rate_or_a_cut(way, tmp_path):
    table, fresh, tagger, given = noisy_events(3000), noisy_events(20_000, 1), BY_HEART, {}
    if way == "train":
        tagforge.train(BY_HEART, table, tagger := tmp_path / "deep.json")
        table = table.sample(frac=1, random_state=0)
    if "own" in way:
        given = {"rate_data": table[table.label == 0]}
    design = design_of(tagger, table, as_is=True, trigger_efficiency=0.3, rate_khz=40, **given)
    passing = scores_of(design.model, fresh[fresh.label == 0].assign(pt=1000))[:, -1].mean()
    assert passing == pytest.approx(0.3, abs=0.06)
    rate, fitted = fired_events(design.model, fresh).cross_section_pb.sum(), design.task.rows.events
    error = fitted.rate(design.model.predict(fitted.jets.columns(design.model.features))[:, -1] > 0)[1]
    assert rate * KHZ_PER_PB == pytest.approx(40, abs=3 * error) and error < 8


def test_jets_that_trained_the_tagger_in_other_events_are_refused(tmp_path):
    table = noisy_events(1000)
    tagforge.train(BY_HEART, table.drop(columns="event"), tmp_path / "deep.json")
    with pytest.raises(InputError, match="has jets that trained the tagger"):
        design_of(tmp_path / "deep.json", table, as_is=True, rate_khz=40)


def test_a_test_table_without_events_leaves_the_rate_to_a_fifth_of_the_others(small):
    test = events(1000, 1).drop(columns=["event", "cross_section_pb"])
    rate = report_of(small / "network.json", events(8000), test, as_is=True, rate_khz=12)[0].trigger.rate
    assert rate.test_khz == pytest.approx(12, abs=3 * rate.test_khz_error)


def test_the_test_events_give_the_reported_rate_and_error(small):
    test = events(5000, 1)
    report, model = report_of(small / "network.json", events(8000), test, as_is=True, rate_khz=12)
    weights = fired_events(model, test).cross_section_pb * KHZ_PER_PB
    rate = report.trigger.rate
    assert (rate.test_khz, rate.test_khz_error) == pytest.approx((weights.sum(), np.linalg.norm(weights)))


def test_the_bit_is_off_below_the_sample_s_lowest_pt(small):
    model = design_of(small / "network.json", events(8000), as_is=True, rate_khz=12).model
    assert not len(fired_events(model, events(5000, 1).assign(pt=90.0)))


def test_minimum_bias_events_need_neither_weights_nor_labels(small):
    crossings = events(8000).query("label == 0").drop(columns=["cross_section_pb", "label", "pt"])
    model = design_of(
        small / "network.json", crossings, as_is=True, rate_khz=30, minimum_bias_events=400_000
    ).model
    assert len(fired_events(model, crossings.assign(label=0))) / 400_000 * 31_038 == pytest.approx(
        30, rel=0.08
    )


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"rate_khz": 0.1}, r"about 0\.\d+ of the \d+ background events.*table of [\d,]+ such events"),
        ({}, {"rate_khz": 1e5}, "pass at only"),
        ({}, {"rate_khz": 50, "pt_threshold": 40}, "background begins at 100"),
        ({"columns": "event"}, {"rate_khz": 50}, "no column `event`"),
        ({"columns": "cross_section_pb"}, {"rate_khz": 50}, "--minimum-bias-events"),
        ({}, {"rate_khz": 50, "minimum_bias_events": 10}, "more than --minimum-bias-events"),
        ({}, {"pt_threshold": 200}, "goes with either"),
    ],
)
def test_a_rate_that_the_events_cannot_set_is_refused(small, change, options, message):
    table = events(1000).drop(columns=change.get("columns", []))
    with pytest.raises(InputError, match=message):
        design_of(small / "network.json", table, as_is=True, **options)


def test_negative_weights_are_not_counted_as_positive(small):
    table = events(1000).assign(weight=np.where(np.arange(2000) % 10, 1, -1))
    with pytest.raises(InputError, match="events of negative weight"):
        design_of(small / "network.json", table, as_is=True, rate_khz=50)


def test_a_flat_cut_holds_outside_the_tagger_s_window_and_on_the_softer_jets_of_a_rate():
    def jets(count, seed, softer=0):
        table = noisy_events(count, seed)
        mass = np.random.default_rng(seed).uniform(40, 200, len(table))
        pt = table.pt + 100 - softer
        return table.assign(mass=mass, pt=pt, a=table.a + np.log(mass) + 2 * np.log(pt) - 16)

    recipe = Recipe("window", ForestSettings(rounds=20, max_depth=1), (), features=("a",), mass=(65, 105))
    options = {"as_is": True, "flat_efficiency": 0.3, "rate_khz": 50}
    report, model = report_of(recipe, jets(8000, 0), None, jets(8000, 1, 100), **options)
    fresh = jets(20_000, 2, 100).query(f"label == 0 and pt >= {report.trigger.pt_threshold}")
    fires = scores_of(model, fresh)[:, -1]
    for region in (fresh.mass < 60, fresh.mass > 150, fresh.pt < 170):
        assert fires[region].mean() == pytest.approx(0.3, abs=0.04)
    assert report.trigger.test.by_mass[-1].mass[1] > 190


def test_the_number_of_crossings_is_not_that_of_the_test_table(small):
    options = {"as_is": True, "rate_khz": 30, "minimum_bias_events": 400_000}
    rate = report_of(small / "network.json", events(8000), events(1000, 1), **options)[0].trigger.rate
    assert rate.test_khz == pytest.approx(30, abs=3 * rate.test_khz_error)
