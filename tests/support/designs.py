"""Builds without their firmware, for tests of what precedes the compilers."""

from tagforge.flow.build import options_for, resolve
from tagforge.flow.build.rows import Tables
from tagforge.flow.build.steps import describe, make_design


def design_of(tagger, data=None, test_data=None, rate_data=None, **given):
    source = resolve(tagger)
    return make_design(source, Tables(data, test_data, rate_data), options_for(source, given))


def report_of(tagger, data=None, test_data=None, rate_data=None, **given):
    """With the integer model."""
    source = resolve(tagger)
    options = options_for(source, given)
    design = make_design(source, Tables(data, test_data, rate_data), options)
    report = describe(design, options)
    report.checks = {name: state for name, state in report.checks.items() if not name.endswith("_budget")}
    return report, design.model


def scores_of(model, table):
    return model.predict(table[list(model.features)].to_numpy())
