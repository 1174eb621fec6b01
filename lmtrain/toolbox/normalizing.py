"""From probabilities on a tree to a model whose histories sum to 1."""

from collections.abc import Sequence

import numpy as np

from lmtrain.arrays import Floats, Ints
from lmtrain.formats.backoff_model import BackoffModel
from lmtrain.models.sharded import log10, unigram_logs, zero_backoffs
from lmtrain.models.tree import Level, left_extensions
from lmtrain.models.tree_model import finish_levels, link_levels
from lmtrain.smoothing.base import Distribution, back_off
from lmtrain.text.vocab import Vocabulary


def normalized(
    vocab: Vocabulary, levels: Sequence[Level], prob: list[Floats]
) -> list[Distribution]:
    """Choose back-off weights with which every history sums to 1. Overwrites `prob`."""
    for level, of_level in zip(levels, prob, strict=True):
        of_level[level.word == vocab.bos] = 0
    distributions = [Distribution(prob[0] / prob[0].sum(), np.ones(1))]
    for level, of_level in zip(levels[1:], prob[1:], strict=True):
        distributions.append(
            back_off(level, of_level, np.ones(len(level), bool), distributions[-1])
        )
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
    backoffs.append(zero_backoffs(np.zeros(len(levels[-1]), bool)))
    logs = [unigram_logs(distributions[0].prob, vocab.bos)]
    logs += [log10(distribution.prob) for distribution in distributions[1:]]
    finished = finish_levels(levels, links, logs, backoffs, left_extensions(levels))
    return BackoffModel(vocab, finished[: sum(len(level) > 0 for level in finished)], links)
