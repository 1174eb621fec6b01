"""Upper bounds on the tasks that a job has yet to run, so that one refusal is enough.

Each stage asks the workspace for what its own tasks need, once it knows their sizes. The
functions here bound all those requests beforehand, for any method and output, from the size of
the largest shard. They never refuse a job: they only set the figure that a refusal names.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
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


@dataclass(frozen=True)
class _Shape:
    """What decides the size of a job's tasks."""

    order: int
    tagged: bool
    tokens: int
    words: int
    letters: int
    rows: int
    """Of the largest shard."""
    ngrams: int
    """Of the largest shard, of all orders together."""

    def task_bytes(self) -> int:
        depth = max(self.order, 2)
        # A trie is parted anew, and its parts may be as large as any ordinary shard.
        ordinary = min(2 * shard_size(self.tokens), self.tokens)
        sizes = max(min(self.rows, self.ngrams), ordinary), self.ngrams, depth * self.tokens
        of_one_order, of_all_orders, total = (int(_PROJECTION_GROWTH * size) for size in sizes)
        return max(
            counting_bytes(self.rows, depth, self.tagged, self.words),
            estimation_bytes(self.ngrams, self.words),
            writing_bytes(depth, self.words, self.letters, of_one_order, of_all_orders, total),
        )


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
    rows, piece = np.zeros(len(partition), np.int64), 0
    for word, before, times in text.histories(new_id):
        rows += np.bincount(partition.shards(word, before), times, len(rows)).astype(np.int64)
        piece = max(piece, len(word))
    # With the whole vocabulary, the cuts between shards fall elsewhere.
    most = min(int(rows.max()) + lexicon.overflowed * shard_size(tokens), tokens)
    ngrams = _most_ngrams(most, order, min(words, int(weights.max())))
    routed = min(shard_size(tokens) + piece, tokens)
    return max(
        (8 * max(order, 2) + 64) * routed,
        _Shape(order, tagged, tokens, words, letters, most, ngrams).task_bytes(),
    )


def after_partitioning(corpus: Corpus) -> int:
    return _shape_of(corpus).task_bytes()


def after_counting(corpus: Corpus, shards: list[CountShard]) -> int:
    return replace(_shape_of(corpus), ngrams=max(shard.ngrams for shard in shards)).task_bytes()


def _shape_of(corpus: Corpus) -> _Shape:
    vocab, partition = corpus.vocab, corpus.partition
    rows = np.diff(sum(parcel.offsets for parcel in corpus.parcels))
    of_words = [int(rows[partition.parts(word)].sum()) for word in partition.split_words()]
    most = int(rows.max())
    ngrams = _most_ngrams(most, corpus.order, min(len(vocab), max(of_words, default=0)))
    return _Shape(
        corpus.order, corpus.tagged, corpus.tokens, len(vocab), len(vocab.spelling), most, ngrams
    )


def _most_ngrams(rows: int, order: int, successors: int) -> int:
    """Each row may bring an n-gram of each order, and a split word brings all its successors."""
    return rows * (max(order, 2) - 1) + successors
