"""Which design stands for a peer. Validation rows decide."""

TARGETS = {
    "jets": (0.825, 0.830, 0.835, 0.840),
    "landsat": (0.970, 0.975, 0.980, 0.985),
    "letters": (0.970, 0.980, 0.990, 0.995),
    "segments": (0.970, 0.980, 0.990, 0.995),
}
# In LUTs, on jets.
BUDGETS = (94, 112, 161, 198, 262, 745)
# A front is flat at its top, where missing an AUC by this much could double a peer's size.
_NEAR_ENOUGH = 0.0002


def front(designs):
    """Those that tag the validation rows better than every smaller one, the smallest first."""
    kept = []
    for design in sorted(designs, key=lambda design: (design["lut"], -design["validation_auc"])):
        if not kept or design["validation_auc"] > kept[-1]["validation_auc"]:
            kept.append(design)
    return kept


def best_within(designs, most_luts):
    return next((design for design in reversed(front(designs)) if design["lut"] <= most_luts), None)


def reaches(design, test_auc):
    return design["test_auc"] >= test_auc - _NEAR_ENOUGH


def smallest_reaching(designs, test_auc):
    """Where a peer's front first reaches that AUC on the test rows."""
    return next((design for design in front(designs) if reaches(design, test_auc)), None)
