"""Models and tables on which a core was once another tagger, with every check passed."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from designs import design_of, report_of, scores_of
from shared_data import SHARED_DATA, needs_shared_data
from sklearn.metrics import r2_score

from tagforge.errors import InputError

pytestmark = needs_shared_data
FAULTS = SHARED_DATA / "faults"


@pytest.fixture(scope="module")
def fresh():
    return pd.read_parquet(SHARED_DATA / "benchmark/test.parquet")


def built(name, model="model.json", **options):
    return report_of(FAULTS / name / model, next((FAULTS / name).glob("table.*")), **options)


def margins(name, table):
    booster = xgboost.Booster({"nthread": 1}, model_file=FAULTS / name / "model.json")
    return booster.predict(xgboost.DMatrix(table[booster.feature_names]), output_margin=True)


def test_a_decorrelation_is_kept_where_the_table_has_no_signal(fresh):
    report, model = built("decorrelation")
    theirs, qcd = margins("decorrelation", fresh), fresh.label == 0
    threshold = np.quantile(theirs[qcd], 0.95)
    ours = scores_of(model, fresh)[:, 0]
    for rows in (
        qcd & fresh.mass.between(65, 105),
        qcd & fresh.mass.between(150, 250),
        ~qcd & (fresh.mass > 250),
    ):
        assert (ours[rows] >= threshold).mean() == pytest.approx((theirs[rows] >= threshold).mean(), rel=0.1)
    assert not report.failures


@pytest.mark.parametrize(("options", "within"), [({}, 0.1), ({"max_luts": 300, "methods": "prune"}, 0.4)])
def test_class_weights_are_kept(fresh, options, within):
    report, model = built("imbalance", **options)
    qcd = fresh[fresh.label == 0]
    threshold = np.quantile(margins("imbalance", qcd), 0.99)
    assert (scores_of(model, qcd) >= threshold).mean() == pytest.approx(0.01, rel=within)
    assert not report.failures


def test_a_regressor_stays_one_though_the_table_has_labels(fresh):
    report, model = built("regression")
    assert r2_score(margins("regression", fresh), scores_of(model, fresh)) > 0.999
    assert report.accuracy.auc is None and not report.failures


def test_a_classifier_with_a_custom_loss_takes_a_trigger():
    report = built("regression", "custom_loss.json", trigger_efficiency=0.01)[0]
    assert report.trigger.test.background_efficiency == pytest.approx(0.01, abs=0.008) and not report.failures


def test_rows_on_a_threshold_keep_the_model_s_auc():
    report = built("imputed")[0]
    assert (
        report.accuracy.auc == pytest.approx(report.accuracy.float_on_unquantized_inputs.auc, abs=1e-3)
        and not report.failures
    )


def test_ports_too_coarse_fail_both_checks_with_types_that_would_do():
    report = built("coarse_port", as_is=True, input_types="ap_fixed<8,8>")[0]
    assert report.checks["float_agreement"] == report.checks["port_range"] == "failed"
    assert "would do: --input-type" in report.check_details["port_range"]


def test_event_numbers_never_become_ports():
    with pytest.raises(InputError, match="names no features"):
        design_of(FAULTS / "event_numbers/recipe.yaml", FAULTS / "event_numbers/table.parquet", as_is=True)
