import itertools

import numpy as np
import pytest
from scipy import stats

from rescore.metrics.significance import (
    Groups,
    group_by_speaker,
    holm,
    paired_test,
    sign_flip_p_value,
    wer_interval,
)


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


def test_too_few_speakers_are_resampled_by_utterance():
    assert Groups(np.arange(50) % 5, "speaker").among([True] * 50).unit == "utterance"
    assert Groups(np.arange(50) % 6, "speaker").among([True] * 50).unit == "speaker"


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


def test_a_gain_from_one_speaker_is_not_significant():
    speakers = Groups(np.arange(400) // 40, "speaker")
    baseline, words = np.ones(400, int), np.full(400, 10)
    errors = baseline - (speakers.index == 0)
    assert paired_test(errors, baseline, words, singly(400)).p_value < 0.001
    assert paired_test(errors, baseline, words, speakers).p_value == 1


def test_false_alarms_are_held_to_the_level_when_speakers_differ():
    rng = np.random.default_rng(1)
    speakers = Groups(np.arange(240) // 20, "speaker")
    alarms = 0
    for _ in range(400):
        changes = np.round(rng.normal(0, 1, 12)[speakers.index] + rng.normal(0, 1, 240))
        alarms += sign_flip_p_value(speakers.totals(changes)) < 0.05
    assert 5 < alarms < 32


def test_the_interval_matches_scipys_bootstrap():
    rng = np.random.default_rng(2)
    groups = Groups(np.arange(600) % 30, "speaker")
    words = rng.integers(1, 30, 600)
    errors = rng.binomial(words, rng.uniform(0.02, 0.3, 30)[groups.index])
    expected = stats.bootstrap(
        (groups.totals(errors), groups.totals(words)),
        lambda e, w, axis: e.sum(axis) / w.sum(axis),
        paired=True,
        method="percentile",
        random_state=0,
    ).confidence_interval
    assert wer_interval(errors, words, groups) == pytest.approx(tuple(expected), abs=0.003)
    assert wer_interval(errors, words, groups) == wer_interval(errors, words, groups)


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.8]) == [1, 1]
    assert holm([]) == []
