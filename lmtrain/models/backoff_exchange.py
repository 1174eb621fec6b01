"""Moving back-off weights between shards.

The weight of the history `a b c` is computed in the shard of `c`, where `a b c` predicts. A file
stores it with the n-gram `a b c`, which is in the shard of `b`. The weights travel as bare numbers,
because both sides meet those n-grams in a known order:

    the senders' histories are sorted by   (c, b, a)
    the receiver's n-grams are sorted by   (b, a, c)

So the weights arrive grouped by last word, and within a group in the receiver's own order. The
receiver keeps a cursor for each last word, and takes the next weight for each n-gram that is a
history.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from lmtrain.arrays import Ints, Mask, Singles, offsets_of
from lmtrain.kernels.grouping import tally
from lmtrain.kernels.tree import deal_backoffs
from lmtrain.models.tree import Level
from lmtrain.runtime.partition import Partition


def receivers(levels: Sequence[Level], partition: Partition) -> Iterator[Ints]:
    """For levels 3 and up of the unigrams and up: the shard that holds each history as an n-gram.

    That depends only on the history's second and third words from the end.
    """
    if len(levels) > 2:
        yield partition.first.take(levels[2].context)
    if len(levels) > 3:
        shard = partition.shards(levels[2].context.take(levels[3].parent), levels[3].context)
        yield shard
        for level in levels[4:]:
            shard = shard.take(level.parent)
            yield shard


def deal(last_word: Ints, is_history: Mask, received: Singles) -> Singles:
    """The weight of each of a level's entries. One that is no history gets -0.0."""
    cursor = offsets_of(tally(last_word[is_history], int(last_word.max()) + 1))
    assert cursor[-1] == len(received), "every history must be an n-gram of the order below"
    backoff = np.empty(len(last_word), np.float32)
    deal_backoffs(last_word, is_history, received, cursor, backoff)
    return backoff
