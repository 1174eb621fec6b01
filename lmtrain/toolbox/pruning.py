"""Relative-entropy pruning, followed by a refit of what is left.

A lower order that was estimated to serve only unseen n-grams serves pruned ones too afterwards.
So the surviving probabilities are refitted to minimise the divergence from the whole model.

Removing (h, w) alone moves its probability from p = p(w|h) to b′ · q, where q = p(w|h′) and the
back-off weight goes from b to b′. With u the mass that h gave to unlisted words, the relative
entropy rises by

    loss(h, w) = P(h) · (p · ln(p / (b′ · q)) + u · ln(b / b′))

P(h), p and q come from `marginals`. The refit maximises Σ P(h, w) · ln p̂(w|h) over the pruned
model p̂, one level at a time. Arrays have a value for each entry or history, in the tree's order.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from lmtrain.arrays import Floats, Mask, Singles, offsets_of
from lmtrain.errors import InputError
from lmtrain.formats.backoff_model import BackoffModel
from lmtrain.kernels.pruning import pruning_losses, raise_to, refit_level
from lmtrain.models.sharded import linear
from lmtrain.models.tree import Level, select
from lmtrain.models.tree_model import per_history
from lmtrain.toolbox.marginals import Marginals, stationary_marginals
from lmtrain.toolbox.normalizing import model_of, normalized

_REFIT_STEPS = 6


@dataclass
class _Traffic(Level):
    log10_prob: Singles
    joint: Floats


def prune(
    model: BackoffModel, *, threshold: float | None = None, ngrams: int | None = None
) -> BackoffModel:
    """Remove the n-grams that matter least. Every word stays.

    Give either `ngrams`, the most that may remain over all orders, or `threshold`, the relative
    rise in the model's own perplexity below which an n-gram goes, as in SRILM.
    """
    if (threshold is None) == (ngrams is None):
        raise InputError("give either --threshold or --ngrams")
    if threshold is not None and not 0 <= threshold < math.inf:
        raise InputError(f"--threshold {threshold}: give a number of 0 or more, such as 1e-8")
    if ngrams is not None and ngrams < len(model.vocab):
        raise InputError(
            f"--ngrams {ngrams}: the {len(model.vocab):,} unigrams always stay, so give at least "
            "that, or build with a smaller vocabulary"
        )
    if model.order == 1 or threshold == 0 or (ngrams or 0) >= sum(model.sizes):
        return model
    marginals = stationary_marginals(model)
    losses = _losses(model, marginals)
    if ngrams is None:
        keep = [loss >= math.log1p(threshold or 0) for loss in losses]
    else:
        pooled, dropped = np.concatenate(losses), sum(model.sizes) - ngrams
        pooled.partition(dropped - 1)
        keep = [loss > pooled[dropped - 1] for loss in losses]
    del losses
    return _refit(model, marginals, keep)


def _losses(model: BackoffModel, marginals: list[Marginals]) -> list[Singles]:
    """For orders 2 and up. An n-gram is worth as much as any whose suffix or context it is."""
    losses: list[Singles] = []
    for depth in range(model.order - 1, 0, -1):
        level, usage, lower = model.levels[depth], marginals[depth], marginals[depth - 1]
        loss = np.empty(len(level), np.float32)
        pruning_losses(
            level.parent, level.offsets, level.suffix, usage.joint, usage.mass, lower.joint,
            lower.mass, loss,
        )  # fmt: skip
        if losses:
            upper = model.levels[depth + 1]
            context = per_history(
                np.arange(len(level), dtype=np.int32), model.links[depth], len(upper.parent)
            )
            raise_to(upper.suffix, losses[0], loss)
            raise_to(upper.spread(context), losses[0], loss)
        losses.insert(0, loss)
    return losses


def _refit(model: BackoffModel, marginals: list[Marginals], keep: list[Mask]) -> BackoffModel:
    whole = [
        _Traffic(**level.shape(), log10_prob=level.log10_prob, joint=usage.joint)
        for level, usage in zip(model.levels, marginals, strict=True)
    ]
    levels, mass = [whole[0], *select(whole[1:], keep)], [marginals[0].mass]
    for level, usage, mask in zip(whole[1:], marginals[1:], keep, strict=True):
        mass.append(usage.mass[np.diff(offsets_of(mask, np.int32).take(level.offsets)) > 0])
    escaped = [
        np.maximum(m - level.sums(level.joint), 1e-9 * m)
        for m, level in zip(mass, levels, strict=True)
    ]
    prob = [linear(level.log10_prob) * (level.word != model.vocab.bos) for level in levels]
    for depth, (level, upper) in enumerate(itertools.pairwise(levels)):
        taken = level.joint - np.bincount(upper.suffix, upper.joint, len(level))
        direct = mass[depth] - np.bincount(upper.parent, mass[depth + 1], len(level.parent))
        direct = np.maximum(direct, 1e-12 * mass[depth])
        offered, withheld = np.empty(len(direct)), np.empty(len(level))
        for _ in range(_REFIT_STEPS):
            refit_level(
                level.offsets, taken, escaped[depth], direct, upper.parent, upper.offsets,
                upper.suffix, escaped[depth + 1], offered, withheld, prob[depth],
            )  # fmt: skip
    return model_of(model.vocab, levels, normalized(model.vocab, levels, prob))
