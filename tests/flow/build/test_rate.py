"""Working points in kHz, against rates counted with pandas."""

import numpy as np
import pytest
from designs import design_of, report_of, scores_of
from small_taggers import small_table

from tagforge.errors import InputError
from tagforge.reports.physics_summary import physics_lines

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
        ({}, {"rate_khz": 0.1}, r"about 0\.\d+ of the \d+ background events.*[\d,]+ such events"),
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


def test_the_number_of_crossings_is_not_that_of_the_test_table(small):
    options = {"as_is": True, "rate_khz": 30, "minimum_bias_events": 400_000}
    rate = report_of(small / "network.json", events(8000), events(1000, 1), **options)[0].trigger.rate
    assert rate.test_khz == pytest.approx(30, abs=3 * rate.test_khz_error)
