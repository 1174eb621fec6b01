"""Which shard an n-gram belongs to.

N-grams go by their second-to-last word, so an n-gram, its siblings, its suffixes down to the
bigram and its extensions to the left stay together. A frequent word is split over several shards
by the word before it. Shards are ranges of (word, word before), and they depend on the text
alone: never on the memory budget, the threads or the executor.
"""

import math
from dataclasses import dataclass

import numpy as np

from lmtrain.arrays import Array, Ints, Longs, offsets_of
from lmtrain.kernels.grouping import group_rows, route

MIN_SHARD_SIZE = 1 << 16
SHARD_SIZE_FACTOR = 80


def shard_size(items: int) -> int:
    """Growing with the square root keeps the pieces of an all-to-all exchange linear in number."""
    return max(MIN_SHARD_SIZE, int(SHARD_SIZE_FACTOR * math.sqrt(items)))


@dataclass
class Partition:
    first: Ints
    """Each word's first shard."""
    spread: Longs
    """For a split word, its number of shards times 2^32 over the size of the vocabulary."""
    split_word: Longs
    """For each shard, the word that it holds a part of, or -1."""

    @staticmethod
    def balance(weights: Array, split: bool = True) -> "Partition":
        """Make shards of similar weight from the weight of each word."""
        before = offsets_of(weights)
        size = shard_size(int(before[-1]))
        heavy = weights > size
        parts = np.where(heavy & split, -(-weights // size), 1).astype(np.int64)
        opens = heavy | np.roll(heavy, 1) | (np.diff(before[:-1] // size, prepend=-1) > 0)
        first = np.cumsum(np.where(opens, parts, 0)) - parts
        split_word = np.full(first[-1] + parts[-1], -1)
        for word in np.flatnonzero(parts > 1):
            split_word[first[word] : first[word] + parts[word]] = word
        spread = np.where(parts > 1, (parts << 32) // len(weights), 0)
        return Partition(first.astype(np.int32), spread, split_word)

    def __len__(self) -> int:
        return len(self.split_word)

    def shards(self, word: Ints, before: Ints) -> Ints:
        """The shard of each history that ends in `before word`; -1 stands for no word before."""
        out = np.empty(len(word), np.int32)
        word, before = np.ascontiguousarray(word), np.ascontiguousarray(before)
        route(word, before, self.first, self.spread, out)
        return out

    def group(self, rows: Ints, depth: int) -> tuple[Ints, Longs]:
        """Sort rows by shard. Their first `depth` columns hold an n-gram, last word first."""
        before = rows[:, 2] if depth > 2 else np.full(len(rows), -1, np.int32)
        return group_rows(rows, self.shards(rows[:, 1], before), len(self))

    def owns_bigrams(self, shard: int) -> bool:
        """Every part of a split word holds its bigrams, but only the first one answers for them."""
        word = self.split_word[shard]
        return bool(word < 0 or self.first[word] == shard)

    def parts(self, word: int) -> list[int]:
        return np.flatnonzero(self.split_word == word).tolist()

    def split_words(self) -> list[int]:
        return sorted(set(self.split_word.tolist()) - {-1})
