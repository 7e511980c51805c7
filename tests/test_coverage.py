"""A quick, seeded part of `python -m benchmarks.coverage`."""

import pytest

from benchmarks.coverage.cases import OTHERS, TARGETS, simulate
from benchmarks.coverage.curves import CURVES
from benchmarks.coverage.losses import LOSSES
from benchmarks.coverage.slices import SLICES

CASES = {(case.title, case.HEADINGS[0]): case for case in TARGETS + OTHERS + SLICES}


@pytest.mark.parametrize(
    ("title", "widest"),
    [
        ("Recall 0.95, 20 positives", 0.25),
        ("AUC 0.98, 10 positives, 40 negatives", 0.16),
        ("Recall, log-normal weights, 50 positives", 0.3),
        ("AUC, 10 very unequal groups", 0.65),
        ("MCC, 4 classes, 40 rows", 0.25),
        ("F1, one or two hits among about 10 positives", 0.62),
    ],
)
def test_intervals_cover_where_percentiles_do_not(title, widest):
    found = simulate(CASES[title, "Covers"], 120)
    assert found["Covers"] >= 0.92 > found["Percentile covers"] and found["Width"] < widest


@pytest.mark.parametrize(
    ("title", "power"),
    [("AUC, 5 groups", 0.05), ("Dice, 6 images", 0.15), ("F1, models that differ on 8 rows", 0.5)],
)
def test_equal_models_are_seldom_called_different(title, power):
    found = simulate(CASES[title, "False alarms"], 120)
    assert found["False alarms"] <= 0.065 and found["Power"] > power


def test_verdicts_among_many_models_hold():
    found = simulate(
        CASES["Accuracy of 8 correlated models, 200 rows", "An equal model is worse"], 60
    )
    assert found["An equal model is worse"] <= 0.08 and found["Power"] > 0.4
    assert found["Bound holds"] >= 0.93


@pytest.mark.parametrize("title", ["Recall 0.9, 50 positives", "Precision 0.8, 1,000 rows"])
def test_a_threshold_holds_on_new_data(title):
    found = simulate(CASES[title, "Misses"], 300)
    assert found["Misses"] <= 0.065 and found["Reachable"] > 0.95


@pytest.mark.parametrize(
    ("title", "widest"),
    [
        ("Each recall 0.95, slices of 30 to 1,000", 0.22),
        ("Gap of equal accuracy, 2 slices of 500", 0.08),
        ("Gap of equal accuracy, 5 slices of 30", 0.4),
        ("Gap of equal accuracy, 2 slices across 25 groups", 0.26),
        ("Worst of equal recall 0.95, slices of 30 to 1,000", 0.4),
        ("Mean Dice, 20 cases", 0.18),
        ("Mean Dice, 20 cases, 5% fail outright", 0.23),
    ],
)
def test_intervals_of_slices_cover_where_percentiles_do_not(title, widest):
    found = simulate(CASES[title, "Covers, by slice"], 100)
    assert found["Covers, by slice"] >= 0.93 > found["Percentile covers"]
    assert found["Width"] < widest


def test_equal_mean_dice_is_seldom_called_different():
    found = simulate(CASES["Mean Dice, 20 cases", "False alarms, by slice"], 200)
    assert found["False alarms, by slice"] <= 0.065 and found["Power"] > 0.6


def test_a_chosen_threshold_is_allowed_for():
    cases = {(case.title, case.HEADINGS[0]): case for case in CURVES}
    for title in (
        "`recall@fpr<=0.01`, 50 negatives",
        "`recall@fpr<=0.01`, 15 groups",
        "`best_youden`, 20 positives in 100 rows",
    ):
        found = simulate(cases[title, "Covers"], 250)
        assert found["Covers"] >= 0.92 > found["Percentile covers"] and found["Width"] < 0.7
    found = simulate(cases["`recall@fpr<=0.01`, 50 negatives", "False alarms"], 120)
    assert found["False alarms"] <= 0.065 < found["z test's false alarms"] and found["Power"] > 0.6


def test_on_large_data_an_operating_point_is_nearly_as_narrow_as_percentiles():
    title = "`recall@specificity>=0.95`, 10,000 rows"
    found = simulate(next(case for case in CURVES if case.title == title), 40)
    assert found["Percentile width"] <= found["Width"] <= 1.05 * found["Percentile width"]
    assert found["Covers"] >= 0.92


@pytest.mark.parametrize(
    ("title", "widest"),
    [
        ("Log loss, calibrated, 20 positives in 100 rows, AUC 0.99", 0.35),
        ("Log loss, 20 positives in 40 rows, AUC 0.99, far too bold", 3),
        ("Brier, calibrated, 10 groups", 0.13),
        ("ECE, calibrated, 20 positives in 100 rows, AUC 0.99", 0.12),
        ("ECE, calibrated, 20 positives in 200 rows", 0.1),
    ],
)
def test_intervals_of_losses_cover_where_percentiles_do_not(title, widest):
    found = simulate(next(case for case in LOSSES if case.title == title), 100)
    assert found["Covers"] >= 0.93 > found["Percentile covers"] and found["Width"] < widest


def test_a_noisier_ece_is_not_called_worse():
    found = simulate(LOSSES[-1], 40)
    assert found["False alarms"] <= 0.065 < found["z test's false alarms"] and found["Power"] > 0.7
