import pytest

from stream_topcat.evaluation import metrics

TRUTH = ["a", "a", "a", "b", "b", "c"]
PREDICTED = ["a", "a", "b", "b", "b", None]


def test_micro_f1_is_accuracy():
    assert metrics.micro_f1(TRUTH, PREDICTED) == pytest.approx(4 / 6)


def test_macro_f1_is_the_harmonic_mean_of_macro_precision_and_recall():
    # Precision is 1, 2/3, 0 and recall 2/3, 1, 0, so both means are 5/9. The mean of F1s would be 8/15.
    assert metrics.macro_f1(TRUTH, PREDICTED) == pytest.approx(5 / 9)


def test_weighted_f1_weighs_categories_by_their_offers():
    assert metrics.weighted_f1(TRUTH, PREDICTED) == pytest.approx((3 * 0.8 + 2 * 0.8) / 6)


def test_all_wrong_scores_zero():
    assert metrics.macro_f1(["a"], ["b"]) == metrics.weighted_f1(["a"], ["b"]) == 0


def test_accuracy_by_level_credits_near_misses_and_ends_at_micro_f1():
    truth = ["A > x", "A > y", "B", "B > z"]
    predicted = ["A > x", "A > x", "B > z", None]
    assert metrics.accuracy_by_level(truth, predicted) == [0.75, 0.25]


def test_coverage_takes_the_loosest_threshold_that_meets_the_target():
    confidences, right = [0.9, 0.8, 0.7, 0.6, 0.5], [True, False, True, True, False]
    assert metrics.coverage(confidences, right, 0.75) == 0.8
    assert metrics.coverage(confidences, right, 0.95) == 0.2


def test_coverage_cannot_part_equal_confidences():
    assert metrics.coverage([1.0, 1.0, 1.0], [True, True, False], 0.95) == 0


def test_calibration_error_weighs_each_bins_gap():
    confidences, right = [1.0, 1.0, 1.0, 0.25], [True, True, False, False]
    assert metrics.expected_calibration_error(confidences, right) == pytest.approx((1 + 0.25) / 4)


def test_worst_confusions_come_first():
    found = metrics.worst_confusions(["b", "a", "a", "a"], ["a", "b", "b", "a"])
    assert found == [("a", "b", 2, 2 / 3), ("b", "a", 1, 1.0)]
