"""Upper bounds on the tasks that a job has yet to run, so that one refusal is enough.

Each stage asks the workspace for what its own tasks need, once it knows their sizes. The
functions here bound all those requests beforehand, for any method and output, from the size of
the largest shard. They never refuse a job: they only set the figure that a refusal names.
"""

from collections.abc import Iterable
from typing import Protocol

import numpy as np

from lmtrain.arrays import Ints, Longs
from lmtrain.counting.corpus import Corpus, VocabularyRule
from lmtrain.counting.counts import CountShard, estimation_bytes
from lmtrain.counting.lexicon import Lexicon
from lmtrain.counting.shards import counting_bytes
from lmtrain.formats.saving import writing_bytes
from lmtrain.runtime.partition import Partition, shard_size

_PROJECTION_GROWTH = 1.5
"""A projection lists the words that it caps, which makes a shard larger than its counts."""


class Text(Protocol):
    """A text or a count file that has been read, but not yet partitioned."""

    counts: Longs

    def histories(self, new_id: Ints) -> Iterable[tuple[Ints, Ints, Longs | None]]:
        """In pieces: each history's last word, the word before, and any multiplicities."""


def after_reading(
    text: Text, lexicon: Lexicon, rule: VocabularyRule, order: int, tagged: bool
) -> int:
    """Rehearse the partition, counting the rows of each shard without keeping them.

    If the lexicon overflowed, rare words are all `<unk>`, which makes the shards less even.
    """
    words, letters = lexicon.size()
    vocab, new_id = rule.apply(lexicon.table, text.counts)
    weights = np.bincount(new_id[: len(text.counts)], text.counts, len(vocab)).astype(np.int64)
    partition, tokens = Partition.balance(weights), int(weights.sum())
    rows, piece = np.zeros(len(partition)), 0
    for word, before, times in text.histories(new_id):
        rows += np.bincount(partition.shards(word, before), times, len(partition))
        piece = max(piece, len(word))
    # With the whole vocabulary, the cuts between shards fall elsewhere.
    most = min(int(rows.max()) + lexicon.overflowed * shard_size(tokens), tokens)
    routed = min(shard_size(tokens) + piece, tokens)
    routing = (8 * max(order, 2) + 64) * routed + 16 * words
    return max(routing, _task_bytes(order, tagged, tokens, words, letters, most))


def after_partitioning(corpus: Corpus) -> int:
    return _task_bytes(*_dimensions(corpus))


def after_counting(corpus: Corpus, shards: list[CountShard]) -> int:
    return _task_bytes(*_dimensions(corpus), max(shard.ngrams for shard in shards))


def _dimensions(corpus: Corpus) -> tuple[int, bool, int, int, int, int]:
    rows = int(np.diff(sum(parcel.offsets for parcel in corpus.parcels)).max())
    vocab = corpus.vocab
    return corpus.order, corpus.tagged, corpus.tokens, len(vocab), len(vocab.spelling), rows


def _task_bytes(
    order: int,
    tagged: bool,
    tokens: int,
    words: int,
    letters: int,
    rows: int,
    ngrams: int | None = None,
) -> int:
    """`rows` and `ngrams` are the most that any shard has."""
    depth = max(order, 2)
    if ngrams is None:
        # Each row may bring an n-gram of each order, and a split word brings all its bigrams.
        ngrams = rows * (depth - 1) + words
    # A trie is parted anew, and its parts may be as large as any ordinary shard.
    of_one_order = max(min(rows, ngrams), min(2 * shard_size(tokens), tokens))
    of_one_order, grown, total = (
        int(_PROJECTION_GROWTH * size) for size in (of_one_order, ngrams, depth * tokens)
    )
    return max(
        counting_bytes(rows, depth, tagged, words),
        estimation_bytes(ngrams, words),
        writing_bytes(depth, words, letters, of_one_order, grown, total),
    )
