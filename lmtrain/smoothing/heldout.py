"""Held-out text for choosing parameters: blocks of the training text, or a development text."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from lmtrain.arrays import Floats, Ints, Longs
from lmtrain.counting.corpus import BLOCKS
from lmtrain.counting.counts import CountLevel, Counts, CountShard, RawLevel
from lmtrain.counting.shards import count_without
from lmtrain.models.tree import find_keys, locate, pair_keys
from lmtrain.runtime.storage import Stored
from lmtrain.smoothing.base import Distribution, Smoother, uniform
from lmtrain.smoothing.likelihood_set import Capped, Projection, full_histories

FOLDS = 8
ALPHAS: tuple[float | Literal["sqrt"], ...] = (1.0, 0.5, 0.35, 0.25, 0.15, 0.1, 0.05, 0.02, "sqrt")
DEFAULT_ALPHA = 0.25
"""For a text too small to hold any of it out."""

_MIN_TOKENS = 2 * BLOCKS
_ALPHA_TOKENS = 300_000


@dataclass
class Fold:
    """Counts, and rows of text that they do not include, by shard."""

    counts: Counts
    rows: list[Ints]

    @property
    def tokens(self) -> int:
        return sum(map(len, self.rows))


def held_out_folds(
    counts: Counts, dev: Sequence[str] | None, folds: int, max_tokens: int
) -> Iterator[Fold]:
    """The development sentences if there are any, else the first few of `FOLDS` folds.

    Together the folds hold at most about `max_tokens` rows. Each is valid until the next.
    """
    corpus = counts.corpus
    if dev is not None:
        rows = corpus.rows_of(counts.vocab.encode(dev))
        yield Fold(counts, corpus.by_shard(rows[:: -(-len(rows) // max_tokens)].copy()))
    elif counts.tokens >= _MIN_TOKENS:
        stride = -(-counts.tokens * folds // (FOLDS * max_tokens))
        for fold in range(folds):
            blocks = range((FOLDS // 2 + 3 * fold) % FOLDS, BLOCKS, FOLDS)
            rest, rows_by_shard = count_without(corpus, counts.space, blocks, stride)
            if rest.tokens:
                yield Fold(rest, rows_by_shard)
            rest.discard()


def log_likelihoods(
    fold: Fold, smoother: Smoother, projections: Sequence[Projection | None]
) -> Floats:
    """The natural log probability of the held-out rows under each projection of a smoother."""
    counts, flat = fold.counts, smoother.flat_lower_orders
    projections = [each and replace(each, flat=flat) for each in projections]
    distribution = smoother.distribution(1, counts.unigrams, uniform(counts.vocab))
    shared = counts.space.store.put((counts.unigrams, distribution))
    call = partial(_score_shard, shared, smoother, projections, counts.vocab.bos)
    total = np.sum(list(counts.map(call, "scoring held-out text", fold.rows)), axis=0)
    shared.discard()
    return np.asarray(total)


def choose_alpha(
    counts: Counts,
    dev: Sequence[str] | None,
    full: bool,
    score: Callable[[Fold, list[Projection]], Floats],
    most_folds: int = FOLDS,
) -> float | Literal["sqrt"] | None:
    """The α that gives held-out text the highest probability, or None if there is no such text.

    `score` gives a fold's log probability under each projection.
    """
    total, tokens = np.zeros(len(ALPHAS)), 0
    folds = min(max(_ALPHA_TOKENS // counts.tokens, 1), most_folds)
    for fold in held_out_folds(counts, dev, folds, _ALPHA_TOKENS):
        total += score(fold, [Projection(alpha, full) for alpha in ALPHAS])
        tokens += fold.tokens
    return ALPHAS[int(total.argmax())] if tokens else None


def _score_shard(
    shared: Stored[tuple[CountLevel, Distribution]],
    smoother: Smoother,
    projections: Sequence[Projection | None],
    bos: int,
    shard: CountShard,
    rows: Ints,
) -> Floats:
    if not len(rows):
        return np.zeros(len(projections))
    (unigrams, distribution), counted = shared.load(), shard.load()
    reference = smoother.smooth(counted, distribution)
    return score_rows([unigrams, *counted], reference, rows, projections, bos)


def score_rows(
    levels: Sequence[RawLevel],
    reference: Sequence[Distribution],
    rows: Ints,
    projections: Sequence[Projection | None],
    bos: int,
) -> Floats:
    """The log probability of rows under each projection, solved only for their histories."""
    totals = np.zeros(len(projections))
    history, entry = locate(levels, rows)
    wanted = [
        mask & np.isin(np.arange(len(mask)), used)
        for mask, used in zip(full_histories(levels, bos), history, strict=True)
    ]
    for i, projection in enumerate(projections):
        projected = projection.solve(levels, reference, wanted) if projection else None
        distributions = projected.distributions if projected else reference
        prob = distributions[0].prob[entry[0]]
        for depth, distribution in enumerate(distributions[1:], 1):
            prob *= np.append(distribution.backoff, 1)[history[depth]]
            prob[entry[depth] >= 0] = distribution.prob[entry[depth][entry[depth] >= 0]]
            if projected:
                _apply_caps(prob, projected.capped[depth], pair_keys(history[depth], entry[0]))
        totals[i] = np.log(prob).sum()
    return totals


def _apply_caps(prob: Floats, capped: Capped, keys: Longs) -> None:
    found = find_keys(capped.keys, keys)
    prob[found >= 0] = capped.prob[found[found >= 0]]
