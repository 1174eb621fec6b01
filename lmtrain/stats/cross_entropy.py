"""Leave-one-out estimates of a smoother's cross-entropy, from the training text alone."""

import math
from functools import partial
from typing import Literal

import numpy as np

from lmtrain.arrays import Floats
from lmtrain.counting.counts import CountLevel, Counts, CountShard
from lmtrain.errors import InputError
from lmtrain.kernels.smoothing import interpolate_deleted
from lmtrain.options import INTERPOLATED
from lmtrain.runtime.storage import Stored
from lmtrain.smoothing import closed_form
from lmtrain.smoothing.base import Distribution, Interpolated, uniform
from lmtrain.smoothing.heldout import FOLDS, held_out_folds, log_likelihoods

_BLOCK_TOKENS = 2_000_000


def leave_one_out_entropy(
    counts: Counts,
    method: str = "kneser-ney",
    unit: Literal["token", "block"] = "token",
    delta: float = 1.0,
) -> float:
    """Bits per word, when each token is predicted by a model that lacks it or its whole block.

    For tokens this takes one pass over the counts, with the discounts and the vocabulary held
    fixed. For blocks, each eighth of the text is left out in turn.
    """
    if method not in INTERPOLATED or unit not in ("token", "block"):
        raise InputError(f"leave out a token or a block, with one of {', '.join(INTERPOLATED)}")
    if unit == "block":
        if not counts.corpus.tagged:
            raise InputError("leaving out blocks needs the text counted with hold_out=True")
        total, tokens = 0.0, 0
        for fold in held_out_folds(counts, None, FOLDS, _BLOCK_TOKENS):
            total += log_likelihoods(fold, closed_form(method, fold.counts, delta), [None])[0]
            tokens += fold.tokens
        if not tokens:
            raise InputError("the text is too small to leave blocks out")
        return float(-total / tokens / math.log(2))
    smoother = closed_form(method, counts, delta)
    assert isinstance(smoother, Interpolated)
    base, unigrams = uniform(counts.vocab), counts.unigrams
    deleted = _deleted(smoother, 1, unigrams, base.prob, base.prob)
    total = _log_likelihood(unigrams, deleted)
    shared = counts.space.store.put((smoother.distribution(1, unigrams, base), deleted))
    total += sum(counts.map(partial(_shard_log_likelihood, smoother, shared), "leaving out"))
    return -total / counts.tokens / math.log(2)


def _shard_log_likelihood(
    smoother: Interpolated, shared: Stored[tuple[Distribution, Floats]], shard: CountShard
) -> float:
    (unigrams, deleted), levels, total = shared.load(), shard.load(), 0.0
    for order, (level, lower) in enumerate(
        zip(levels, smoother.smooth(levels, unigrams), strict=False), 2
    ):
        deleted = _deleted(smoother, order, level, lower.prob, deleted)
        if order > 2 or shard.owns_bigrams:
            total += _log_likelihood(level, deleted)
    return total


def _deleted(
    smoother: Interpolated, order: int, level: CountLevel, lower: Floats, lower_deleted: Floats
) -> Floats:
    """The probability of each n-gram once the count that its level uses has fallen by one."""
    below = np.where(
        smoother.deletion_reaches(level), lower_deleted[level.suffix], lower[level.suffix]
    )
    prob = np.empty(len(level))
    interpolate_deleted(
        level.offsets, smoother.counts(level), below, smoother.rules[order - 1], prob
    )
    return prob


def _log_likelihood(level: CountLevel, prob: Floats) -> float:
    """Each token is predicted by its longest n-gram, which is one that nothing extends."""
    full = (level.extensions == 0) & (level.count > 0)
    return float((level.count[full] * np.log(prob[full])).sum())
