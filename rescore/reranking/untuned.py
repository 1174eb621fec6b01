"""Weights for lists that have no references to tune on."""

import numpy as np

from lmtrain.arrays import Floats
from rescore.nbest import NBest, spread
from rescore.reranking.lists import RANK, WORD_COUNT, decoder_weights

MAX_SPREAD = 0.7
"""The most that the models vary within a list, relative to the first pass."""
FULL_AGREEMENT = 0.4
"""The `agreement` that earns all of it. Both were chosen on LibriSpeech's dev-clean lists."""


def guess_weights(decoded: NBest, models: dict[str, Floats]) -> dict[str, float]:
    """The first pass's weights, and for each of n `models`' columns, whatever the units:

    MAX_SPREAD x min(1, agreement / FULL_AGREEMENT)^2 x spread(first pass) / spread(model) / n
    """
    columns = dict(decoder_weights(decoded))
    if not spread(decoded.total(columns), decoded.offsets):
        columns[RANK] = 1.0
    width = spread(decoded.total(columns), decoded.offsets) or 1.0
    for name, scores in models.items():
        share = MAX_SPREAD * min(1.0, agreement(decoded, scores) / FULL_AGREEMENT) ** 2
        own = spread(scores, decoded.offsets)
        columns[name] = share * width / own / len(models) if own else 0.0
    return columns | {WORD_COUNT: columns.get(WORD_COUNT, 0.0)}


def agreement(nbest: NBest, scores: Floats) -> float:
    """From 0, for chance or worse, to 1: how often `scores` prefer a first hypothesis to a rival.

    The first hypothesis is usually the better of the two, so this tests a model without
    references. Ties are left out.
    """
    signs = np.sign(np.repeat(scores[nbest.starts], nbest.sizes) - scores)
    return max(0.0, float(signs.sum())) / max(1, int(np.count_nonzero(signs)))
