"""A finished model in shards, which is what every writer reads."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

import numpy as np

from lmtrain.arrays import Array, Floats, Ints, Mask, Singles
from lmtrain.models.backoff_exchange import deal
from lmtrain.models.tree import Level
from lmtrain.runtime.storage import Inbox, Stored
from lmtrain.runtime.workspace import Workspace
from lmtrain.text.vocab import Vocabulary

T = TypeVar("T")

LOG_ZERO = -99.0
"""ARPA's spelling of log10(0)."""
WORD_BYTES = 32
"""What a task on a shard may use for each word of the vocabulary."""


@dataclass
class ModelLevel(Level):
    log10_prob: Singles
    backoff: Singles
    """The log10 weight of each entry as a history. As in KenLM, -0.0 marks one that is none."""
    extensions: Ints
    """The number of n-grams one word longer that end with each entry."""

    @property
    def is_history(self) -> Mask:
        """Valid while the weights are still `zero_backoffs`."""
        return ~np.signbit(self.backoff)

    @staticmethod
    def of(level: Level, log10_prob: Singles, backoff: Singles, extensions: Ints) -> "ModelLevel":
        """Rounding can leave a log probability just above 0, which KenLM refuses. It becomes 0."""
        np.minimum(log10_prob, 0, out=log10_prob)
        return ModelLevel(
            **level.shape(), log10_prob=log10_prob, backoff=backoff, extensions=extensions
        )


def zero_backoffs(is_history: Mask) -> Singles:
    """Weights of zero, signed as `ModelLevel.backoff` says."""
    return np.array([-0.0, 0.0], np.float32).take(is_history.view(np.uint8))


def unigram_logs(prob: Floats, bos: int) -> Singles:
    """`<s>` is never predicted. Like KenLM, we write 0 as its log probability."""
    logs = log10(prob)
    logs[bos] = 0
    return logs


def linear(log10_values: Array) -> Floats:
    logs = np.multiply(log10_values, np.log(10), dtype=np.float64)
    return np.exp(logs, out=logs)


def log10(values: Floats) -> Singles:
    with np.errstate(divide="ignore"):
        logs = np.log10(values.astype(np.float32))
        if len(logs) and logs.min() < -37:  # Too small for single precision.
            logs = np.where(logs < -37, np.log10(values), logs).clip(LOG_ZERO).astype(np.float32)
    return logs


@dataclass
class ModelShard:
    levels: list[Stored[ModelLevel]]
    """Orders 2 and up."""
    sizes: list[int]
    first_order: int = 2
    """3 if another part of a split word answers for the bigrams."""
    backoffs: dict[int, Inbox] = field(default_factory=dict)
    """By order, the weights that other shards sent. See `backoff_exchange`."""

    def orders(self) -> range:
        return range(self.first_order, len(self.levels) + 2)

    def tree(self, order: int) -> list[ModelLevel]:
        """Levels 2 to `order`, of which only the last has its back-off weights."""
        return [*(stored.load() for stored in self.levels[: order - 2]), self.level(order)]

    def level(self, order: int) -> ModelLevel:
        level = self.levels[order - 2].load()
        if order not in self.backoffs or not len(level):
            return level
        received = self.backoffs[order].load().view(np.float32).ravel()
        return replace(level, backoff=deal(level.word, level.is_history, received))


@dataclass
class ShardedModel:
    vocab: Vocabulary
    unigrams: ModelLevel
    shards: list[ModelShard]
    space: Workspace

    def __post_init__(self) -> None:
        # An empty top order breaks some readers.
        while self.order > 1 and not self.sizes[-1]:
            self.shards = [
                replace(s, levels=s.levels[:-1], sizes=s.sizes[:-1]) for s in self.shards
            ]

    @property
    def order(self) -> int:
        return len(self.shards[0].levels) + 1

    @property
    def sizes(self) -> list[int]:
        """The number of n-grams of each order."""
        higher = (
            sum(shard.sizes[order - 2] for shard in self.shards if order in shard.orders())
            for order in range(2, self.order + 1)
        )
        return [len(self.vocab), *higher]

    def discard(self) -> None:
        for shard in self.shards:
            for stored in shard.levels:
                stored.discard()
            for rows, _, _ in (
                piece for waiting in shard.backoffs.values() for piece in waiting.pieces
            ):
                rows.discard()

    def map(self, function: Callable[[ModelShard], T], label: str, ngram_bytes: int) -> Iterable[T]:
        """Call a function on each shard. It may use `ngram_bytes` for each of their n-grams."""
        per_word = WORD_BYTES * len(self.vocab)
        tasks = [(ngram_bytes * sum(s.sizes) + per_word, partial(function, s)) for s in self.shards]
        self.space.expect(max(cost for cost, _ in tasks))
        return self.space.run(tasks, label)
