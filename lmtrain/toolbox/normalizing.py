"""From probabilities on a tree to a model whose histories sum to 1."""

from collections.abc import Sequence

import numpy as np

from lmtrain.arrays import Floats, Ints
from lmtrain.formats.backoff_model import BackoffModel
from lmtrain.kernels.tree import flag_backoffs
from lmtrain.models.sharded import ModelLevel, log10
from lmtrain.models.tree import Level, left_extensions
from lmtrain.models.tree_model import link_levels
from lmtrain.smoothing.base import Distribution, back_off
from lmtrain.text.vocab import Vocabulary


def normalized(
    vocab: Vocabulary, levels: Sequence[Level], prob: list[Floats]
) -> list[Distribution]:
    """Choose back-off weights with which every history sums to 1. Overwrites `prob`."""
    for level, own in zip(levels, prob, strict=True):
        own[level.word == vocab.bos] = 0
    distributions = [Distribution(prob[0] / prob[0].sum(), np.ones(1))]
    for level, own in zip(levels[1:], prob[1:], strict=True):
        distributions.append(back_off(level, own, np.ones(len(level), bool), distributions[-1]))
    return distributions


def model_of(
    vocab: Vocabulary,
    levels: Sequence[Level],
    distributions: Sequence[Distribution],
    links: list[Ints] | None = None,
) -> BackoffModel:
    links = link_levels(levels) if links is None else links
    backoffs = [
        np.append(log10(upper.backoff), np.float32(0)).take(link)
        for link, upper in zip(links, distributions[1:], strict=True)
    ]
    for backoff, link in zip(backoffs, links, strict=True):
        flag_backoffs(backoff, link)
    backoffs.append(np.full(len(levels[-1]), -0.0, np.float32))
    columns = zip(levels, distributions, backoffs, left_extensions(levels), strict=True)
    finished = [
        ModelLevel(
            **level.shape(),
            log10_prob=np.minimum(log10(own.prob), 0),
            backoff=backoff,
            extensions=extensions,
        )
        for level, own, backoff, extensions in columns
    ]
    finished[0].log10_prob[vocab.bos] = 0
    return BackoffModel(vocab, finished[: sum(len(level) > 0 for level in finished)], links)
