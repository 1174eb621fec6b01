import itertools

import numpy as np
import pytest
from scipy.optimize import check_grad

from rescore import NBest
from rescore.tuning.line_search import best_step, error_surface
from rescore.tuning.tune import Problem, posterior_scale, tune_columns


def errors_at(scores, errors, offsets):
    return sum(errors[a + np.argmax(scores[a:b])] for a, b in itertools.pairwise(offsets))


def linear_task(seed, true_weights, lists=300, depth=6):
    """Lists sorted by column c0, whose errors fall with a noisy weighted sum of the columns."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(len(true_weights), lists, depth))
    x[0] = -np.sort(-x[0])
    merit = np.tensordot(true_weights, x, 1) + rng.normal(0, 0.5, (lists, depth))
    errors = np.argsort(np.argsort(-merit)).ravel()
    scores = {f"c{number}": column.ravel() for number, column in enumerate(x)}
    ids = [str(number) for number in range(lists)]
    return NBest(ids, np.arange(lists + 1) * depth, [""] * len(errors), scores), errors


@pytest.mark.parametrize("integers", [False, True], ids=["general", "parallel-and-concurrent"])
def test_the_error_surface_is_exact(integers):
    rng = np.random.default_rng(0)
    for _ in range(60):
        offsets = np.cumsum([0, *rng.integers(1, 8, rng.integers(1, 7))])
        a, b = rng.normal(0, 2, (2, offsets[-1]))
        if integers:
            a, b = a.round(), b.round()
        errors = rng.integers(0, 5, offsets[-1]).astype(float)
        breakpoints, totals = error_surface(a, b, errors, offsets)
        steps = rng.normal(0, 5, 60)
        expected = [errors_at(a + t * b, errors, offsets) for t in steps]
        assert totals[np.searchsorted(breakpoints, steps)].tolist() == expected
        assert errors_at(a + best_step(a, b, errors, offsets) * b, errors, offsets) <= min(expected)


def test_the_gradient_of_expected_errors():
    nbest, errors = linear_task(0, [1, 1, 1], lists=10)
    problem = Problem(np.array(list(nbest.scores.values())), errors * 1.0, nbest.offsets, None)
    value, gradient = (
        lambda w, part=part: problem.expected_errors(w, 2.0, np.ones(3))[part] for part in (0, 1)
    )
    assert check_grad(value, gradient, np.array([0.3, -1.0, 2.0])) < 1e-5


def test_many_weights_are_recovered():
    truth = [1, 0.8, -0.6, 0, 1.5, 0.3, -1, 0]
    nbest, errors = linear_task(1, truth, lists=1500)
    weights = tune_columns(nbest, errors, list(nbest.scores), "c0")
    assert list(weights.values()) == pytest.approx(truth, abs=0.15)


def test_tuning_is_as_good_as_a_grid_on_new_lists():
    (dev, dev_errors), (test, errors) = (linear_task(seed, [1, 0.7, -0.4], 1000) for seed in (2, 3))
    steps = np.linspace(-2, 2, 21)
    grid = [{"c0": 1, "c1": a, "c2": b} for a in steps for b in steps]
    by_grid = min(grid, key=lambda weights: dev_errors[dev.best(dev.total(weights))].sum())
    tuned = tune_columns(dev, dev_errors, list(dev.scores), "c0")
    ours, theirs = (errors[test.best(test.total(weights))].sum() for weights in (tuned, by_grid))
    assert ours <= 1.03 * theirs


@pytest.mark.parametrize("scale", [1e-9, 1e-3, 1e4, 1e12])
def test_scale_and_offset_change_nothing(scale):
    nbest, errors = linear_task(4, [1, 0.7, -0.4])
    expected = nbest.best(nbest.total(tune_columns(nbest, errors, list(nbest.scores), "c0")))
    nbest.scores["c0"] = (nbest.scores["c0"] + 300 * nbest.owners) * scale
    weights = tune_columns(nbest, errors, list(nbest.scores), "c0")
    assert nbest.best(nbest.total(weights)).tolist() == expected.tolist()


def test_constant_copied_and_impossible_scores_do_no_harm():
    nbest, errors = linear_task(5, [1, 0.7])
    clean = errors[nbest.best(nbest.total(tune_columns(nbest, errors, ["c0", "c1"], "c0")))].sum()
    nbest.scores |= {"flat": np.full(len(errors), 7.0), "copy": nbest.scores["c1"].copy()}
    nbest.scores["c0"][5::60] = -1e30
    weights = tune_columns(nbest, errors, list(nbest.scores), "c0")
    assert weights["flat"] == 0
    assert errors[nbest.best(nbest.total(weights))].sum() <= 1.1 * clean


def test_the_first_pass_is_kept_when_nothing_beats_it():
    nbest, _ = linear_task(6, [1, 0])
    assert tune_columns(nbest, nbest.ranks, ["c0", "c1"], "c0") is None
    assert tune_columns(nbest, nbest.ranks * 0, ["c0", "c1"], "c0") is None


def test_the_decoder_is_never_trusted_backwards():
    nbest, errors = linear_task(7, [-1, 1])
    assert tune_columns(nbest, errors, ["c0", "c1"], "c0")["c0"] == 0


@pytest.mark.parametrize("size", [5, 10])
def test_a_few_lists_leave_a_useless_model_near_the_first_pass(size, monkeypatch):
    nbest, errors = linear_task(9, [0.5, 0, 0, 0], lists=1000)

    def losses():
        for start in range(0, 60 * size, size):
            use = np.arange(1000) // size == start // size
            weights = tune_columns(nbest, errors, list(nbest.scores), "c0", use, ["c1"])
            picks = nbest.best(nbest.total(weights)) if weights else nbest.starts
            yield errors[picks].sum() / errors[nbest.starts].sum() - 1

    shrunk = list(losses())
    monkeypatch.setattr("rescore.tuning.tune.SURE", 1.0)
    assert np.mean(shrunk) < 0.03 and np.mean(shrunk) < np.mean(list(losses())) / 2


def test_the_posterior_scale_is_recovered():
    nbest, _ = linear_task(8, [1], lists=4000)
    rng = np.random.default_rng(8)
    winners = nbest.best(2.5 * nbest.scores["c0"] + rng.gumbel(size=len(nbest.texts)))
    errors = np.ones(len(nbest.texts), int)
    errors[winners] = 0
    assert posterior_scale(nbest, errors, 100 * nbest.scores["c0"]) == pytest.approx(0.025, rel=0.1)
