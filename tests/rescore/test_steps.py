"""The bounded steps in which a search's weights move."""

import numpy as np

from rescore.reranking.steps import REACH, START, descend, weights_at
from rescore.search.space import SearchWeights


def test_steps_are_in_proportion_to_the_starting_weights():
    start = SearchWeights(first_pass_lm=4.0, lm=4.0, word_count=-1.0)
    assert weights_at(start, (4, 0, 0, 0, 0, 0)) == SearchWeights(1.0, 8.0, 8.0, word_count=-2.0)
    assert weights_at(start, (0, 4, 1, -1, 0, 0)) == SearchWeights(1.0, 0.0, 8.0, -8.0, 0.0, 1.0)


def test_a_round_goes_no_further_than_its_reach_however_much_the_lists_promise():
    def errors_at(point):
        return np.full(20, 100 - point[2] + point[5])

    assert descend(errors_at, START, ()) == (0, 0, REACH, 0, 0, -REACH)
    assert descend(errors_at, (0, 0, 3, 0, 0, 0), ["char_count"]) == (0, 0, 3 + REACH, 0, 0, 0)


def test_a_large_gain_on_one_utterance_moves_nothing():
    assert descend(lambda point: np.array([90 - 20 * point[0], 1, 1]), START, ()) == START
