import itertools

import numpy as np
import pytest
from scipy import stats

from rescore.metrics.significance import (
    Variance,
    holm,
    paired_test,
    sign_flip_p_value,
    wer_interval,
)
from rescore.metrics.speakers import Groups, group_by_speaker


def singly(count):
    return Groups(np.arange(count), "utterance")


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        (["12-3-0", "12-4-1", "7-1-0"], [0, 0, 1]),
        (["corpus_ann_1", "corpus_bob_1", "corpus_ann_2"], [0, 1, 0]),
        (["utt-1", "utt-2", "utt-3"], None),
        (["0", "1", "2"], None),
        (["only"], None),
    ],
)
def test_speakers_come_from_ids(ids, expected):
    groups = group_by_speaker(ids)
    assert (groups.index.tolist() if groups.unit == "speaker" else None) == expected


def test_named_speakers_win_over_ids():
    groups = group_by_speaker(["a-1", "a-2", "b-1"], {"a-1": "x", "a-2": "y", "b-1": "y"})
    assert groups.index.tolist() == [0, 1, 1]


def test_two_speakers_are_speakers_and_one_is_not():
    groups = Groups(np.arange(50) % 2, "speaker")
    assert groups.among([True] * 50).unit == "speaker"
    assert groups.among([True, False] * 25).unit == "utterance"


def test_the_scope_says_where_the_speakers_came_from():
    ids = ["F_s0_0", "F_s1_0", "M_s2_0"]
    assert "these 2, read from the ids (F, M); --utt2spk" in group_by_speaker(ids).scope
    assert group_by_speaker(ids, dict(zip(ids, "aab", strict=True))).scope.endswith("these 2.")
    assert "these speakers only" in group_by_speaker(["1", "2"]).scope


@pytest.mark.parametrize("freedom", [1, 1.3, 2, 7.5, 39, 1e6])
def test_students_distribution_is_scipys(freedom):
    variance = Variance(4.0, freedom)
    assert variance.margin == pytest.approx(2 * stats.t.ppf(0.975, freedom), rel=1e-3)
    for t in (0, 0.5, 2, 4):
        assert variance.p_value(-2 * t) == pytest.approx(2 * stats.t.sf(t, freedom), rel=2e-3)


def test_small_tests_enumerate_every_flip():
    rng = np.random.default_rng(0)
    for _ in range(20):
        changes = rng.integers(-3, 4, 8)
        sums = [abs(np.dot(signs, changes)) for signs in itertools.product((1, -1), repeat=8)]
        assert sign_flip_p_value(changes) == np.mean(np.array(sums) >= abs(changes.sum()))


def test_large_tests_match_the_sign_test_on_unit_changes():
    changes = np.array([-1] * 60 + [1] * 42 + [0] * 500)
    assert sign_flip_p_value(changes) == pytest.approx(stats.binomtest(60, 102).pvalue, abs=0.01)


def test_identical_systems_tie():
    errors = np.arange(30) % 3
    result = paired_test(errors, errors, np.full(30, 9), singly(30))
    assert (result.p_value, result.tied, result.difference_interval) == (1, 30, (0, 0))


def test_a_gain_from_one_speaker_holds_for_these_speakers_only():
    speakers = Groups(np.arange(400) // 40, "speaker")
    baseline, words = np.ones(400, int), np.full(400, 10)
    errors = baseline - (speakers.index == 0)
    unknown, known = (paired_test(errors, baseline, words, g) for g in (singly(400), speakers))
    assert unknown.p_value == unknown.p_value_these_speakers == known.p_value_these_speakers < 0.001
    assert known.p_value > 0.3


def test_speakers_of_one_size_get_students_test():
    rng = np.random.default_rng(2)
    groups, words = Groups(np.arange(140) % 7, "speaker"), np.full(140, 20)
    change = rng.poisson(np.arange(7)[groups.index]) - 1
    found = paired_test(change + 1, np.ones(140, int), words, groups)
    expected = stats.ttest_1samp(groups.totals(change) / 400, 0)
    assert found.p_value == pytest.approx(expected.pvalue, rel=1e-3)
    assert found.difference_interval == pytest.approx(
        tuple(expected.confidence_interval()), abs=1e-4
    )


@pytest.mark.parametrize("speakers", [2, 3, 6, 11, 40])
def test_tests_and_intervals_hold_their_level(speakers, monkeypatch):
    """Speakers differ in size, in error rate, and in which of two equal systems suits them."""
    monkeypatch.setattr("rescore.metrics.significance.PERMUTATIONS", 200)
    rng, outcomes = np.random.default_rng(speakers), []
    for _ in range(400):
        index = np.repeat(np.arange(speakers), rng.integers(5, 60, speakers))
        groups, words = Groups(index, "speaker"), rng.integers(3, 30, len(index))
        rates, lean = rng.gamma(6, 0.1 / 6, speakers), rng.uniform(-0.3, 0.3, speakers)
        ours, theirs = (rng.poisson(words * (rates * (1 + s * lean))[index]) for s in (1, -1))
        test = paired_test(ours, theirs, words, groups)
        (low, high), (least, most) = wer_interval(ours, words, groups), test.difference_interval
        outcomes.append([test.p_value < 0.05, low <= 0.1 <= high, least <= 0 <= most])
    alarms, *coverage = np.mean(outcomes, axis=0)
    assert alarms <= 0.07 and min(coverage) >= 0.93


@pytest.mark.parametrize("speakers", range(4, 10))
def test_a_large_gain_is_significant_with_few_speakers_and_ten_models(speakers):
    rng = np.random.default_rng(speakers)
    groups, words = Groups(np.arange(250) % speakers, "speaker"), np.full(250, 8)
    baseline = rng.binomial(words, 0.18)
    assert 10 * paired_test(rng.binomial(baseline, 0.54), baseline, words, groups).p_value < 0.05


def test_a_few_utterances_that_agree_prove_nothing():
    for groups in singly(4), Groups(np.arange(4) % 2, "speaker"):
        assert paired_test([0] * 4, [1] * 4, [5] * 4, groups).p_value == 0.125


def test_intervals_without_evidence_are_not_points():
    assert wer_interval([1], [10], singly(1)) == (0, 1)
    assert wer_interval([0] * 10, [10] * 10, singly(10)) == pytest.approx((0, 0.0369), abs=1e-4)


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.8]) == [1, 1]
    assert holm([]) == []
