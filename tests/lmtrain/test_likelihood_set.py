import math

import numpy as np
import oracle
import pytest
from scipy.optimize import minimize

import lmtrain
from lmtrain.smoothing import closed_form
from lmtrain.smoothing.heldout import ALPHAS, held_out_folds, log_likelihoods
from lmtrain.smoothing.likelihood_set import Projection


def solve_pairwise(q, c, alpha):
    """Minimise D(p‖q) under every pairwise constraint, with a general solver."""
    eye, pairs = np.eye(len(q)), [(i, j) for i in range(len(q)) for j in np.flatnonzero(c)]
    rows = np.array([eye[j] * (c[i] + 1) - alpha * eye[i] * c[j] for i, j in pairs])
    return minimize(
        lambda p: p @ np.log(p / q),
        (c + 0.5) / (c + 0.5).sum(),
        jac=lambda p: np.log(p / q) + 1,
        bounds=[(1e-12, 1)] * len(q),
        constraints=[
            {"type": "eq", "fun": lambda p: p.sum() - 1},
            {"type": "ineq", "fun": lambda p: rows @ p, "jac": lambda p: rows},
        ],
        method="SLSQP",
        options={"ftol": 1e-14, "maxiter": 500},
    ).x


def cases(write, lines, order, smoother, projection, alpha):
    """(counts, reference, projected) for each full history."""
    words, raw = oracle.alphabet(lines), oracle.count(oracle.events(lines, order))
    with lmtrain.count(write(lines), order) as counts:
        reference = lmtrain.estimate(counts, smoother, delta=3)
        projected = lmtrain.estimate(counts, smoother + projection, alpha=alpha, delta=3)
    for history in sorted({ngram[:-1] for ngram in oracle.events(lines, order)}):
        c = np.array([raw[(*history, word)] for word in words], float)
        yield c, *(oracle.distribution(m, history, words) for m in (reference, projected))


@pytest.mark.parametrize("smoother", ["kneser-ney", "good-turing", "additive", "missing-mass"])
@pytest.mark.parametrize(("order", "alpha"), [(1, 1), (2, 1), (3, 1), (4, 0.6), (3, "sqrt")])
def test_projection_matches_a_general_solver(write, small_shards, smoother, order, alpha):
    lines, moved = oracle.random_text(order, 40, words=9, longest=6), 0
    for c, q, p in cases(write, lines, order, smoother, "+hls", alpha):
        own = 1 / math.sqrt(c.sum()) if alpha == "sqrt" else alpha
        assert lmtrain.in_hls(p, c, own * (1 - 1e-5))
        assert p == pytest.approx(solve_pairwise(q, c, own), abs=2e-5)
        moved += not np.allclose(p, q, rtol=1e-4)
    assert moved or order == 1 or (alpha == "sqrt" and smoother != "good-turing")


@pytest.mark.parametrize("smoother", ["kneser-ney", "good-turing"])
def test_mls_holds_every_pairwise_constraint_in_a_larger_model(write, small_shards, smoother):
    for c, _, p in cases(write, oracle.random_text(8, 200) * 2, 4, smoother, "+mls", 1):
        assert np.all(np.outer(p, c) <= np.outer(c + 1, p) * (1 + 1e-5))


@pytest.mark.parametrize("smoother", ["kneser-ney", "good-turing", "additive"])
def test_full_hls_stops_on_the_boundary_of_the_talks_set(write, small_shards, smoother):
    lines, limit, moved = oracle.random_text(7, 60, words=6, longest=5), -math.log(0.9), 0
    for c, q, p in cases(write, lines, 3, smoother, "+hls-full", 0.9):
        if c.sum() > 6:
            assert lmtrain.in_full_hls(p, c, 0.8999)
        elif oracle.likelihood_gap(q, c) <= limit:
            assert p == pytest.approx(q, rel=1e-4)
        else:
            assert oracle.likelihood_gap(p, c) == pytest.approx(limit, abs=1e-4)
            moved += 1
    assert moved


def test_membership_matches_brute_force():
    random, outcomes = np.random.default_rng(0), set()
    for _ in range(300):
        p = random.dirichlet(np.ones(4))
        c, alpha = random.multinomial(random.integers(1, 8), p), random.uniform(0.2, 1)
        gap, single = (
            oracle.likelihood_gap(p, c),
            np.all(alpha * np.outer(p, c) <= np.outer(c + 1, p)),
        )
        found = lmtrain.in_mls(p, c), lmtrain.in_full_hls(p, c, alpha), lmtrain.in_hls(p, c, alpha)
        assert found == (gap < 1e-9, gap <= -math.log(alpha), single)
        outcomes.add(found)
    assert len(outcomes) == 4


def test_summary_counts_what_moved(write, small_shards, tmp_path):
    lines = oracle.random_text(9, 120)
    found = list(cases(write, lines, 3, "kneser-ney", "+mls", 1))
    summary = lmtrain.build(write(lines), tmp_path / "lm.arpa", method="kneser-ney+mls")
    capped = sum(np.sum((p / q)[c == 0] < (p / q)[c == 0].max() * (1 - 1e-5)) for c, q, p in found)
    moved = sum(not lmtrain.in_mls(q, c) for c, q, _ in found)
    assert (summary.histories, summary.moved, summary.capped) == (len(found), moved, capped)


def test_auto_takes_the_alpha_that_suits_the_development_text(write, small_shards, tmp_path):
    text, dev = write(oracle.random_text(10)), oracle.random_text(11, 100)
    with lmtrain.count(text, 3) as counts:
        models = [lmtrain.estimate(counts, "good-turing+hls", alpha=alpha) for alpha in ALPHAS]
        exact = [lmtrain.perplexity(model, dev).log10_prob * math.log(10) for model in models]
        fold = next(held_out_folds(counts, dev, 1, 10**6))
        projections = [Projection(alpha, full=False) for alpha in ALPHAS]
        quick = log_likelihoods(fold, closed_form("good-turing", counts), projections)
        summary = lmtrain.train(
            counts, tmp_path / "lm.arpa", "good-turing+hls", dev=write(dev, "dev")
        )
    assert quick == pytest.approx(exact, rel=1e-6)
    assert summary.alpha == ALPHAS[np.argmax(exact)]
