"""Building a model's tree from listed n-grams, as reading and mixing need."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from lmtrain.arrays import Array, Ints, Singles, offsets_of
from lmtrain.kernels.tree import fill_missing, final_entries, widen_rows
from lmtrain.models.tree import Level, concatenate, grow_tree
from lmtrain.models.tree_model import per_history
from lmtrain.runtime.partition import Partition
from lmtrain.runtime.storage import Parcel, Stored, discard_parcels, inbox
from lmtrain.runtime.workspace import Workspace

L = TypeVar("L", bound=Level)

NAN_BITS = int(np.float32(np.nan).view(np.int32))
"""Payload columns are integers, so probabilities travel as their bits."""


@dataclass
class Placed:
    """One shard's tree, and where in it each listed n-gram landed."""

    levels: list[Level]
    entry: Ints
    """For each row, numbered on from one level to the next."""
    payload: Ints

    @property
    def size(self) -> int:
        return sum(map(len, self.levels))

    def by_level(self, per_entry: Array) -> list[Array]:
        return np.split(per_entry, offsets_of(list(map(len, self.levels)))[1:-1])


@dataclass
class Assembler:
    """Takes n-grams of orders 2 and up in any order. Missing suffixes join the tree."""

    order: int
    payload: int
    """The number of columns that ride along with each n-gram."""
    partition: Partition

    @staticmethod
    def balanced(order: int, payload: int, unigram_log10_prob: Singles, ngrams: int) -> "Assembler":
        """Guess each word's share of the n-grams from its probability."""
        share = 10 ** np.clip(np.nan_to_num(unigram_log10_prob, nan=-9), -9, -1).astype(np.float64)
        weights = (share / share.sum() * ngrams).astype(np.int64)
        return Assembler(order, payload, Partition.balance(weights, split=False))

    def parcel(self, words: Ints, *payload: Ints | int) -> Parcel:
        """Pack n-grams of one order, last word first, each followed by its payload."""
        rows = np.empty((len(words), words.shape[1] + self.payload), np.int32)
        for column, values in enumerate([*words.T, *payload]):
            rows[:, column] = values
        grouped, offsets = self.partition.group(rows, 2)
        return Parcel(Stored(grouped), rows.shape[1], offsets)

    def assemble(
        self, parcels: Sequence[Parcel], finish: Callable[[Placed], list[L]], space: Workspace
    ) -> list[L]:
        """Levels 2 and up. `finish` turns each shard's payload into columns."""
        by_order = [
            [parcel for parcel in parcels if parcel.width == order + self.payload]
            for order in range(2, self.order + 1)
        ]
        shards = range(len(self.partition))
        tasks = ((0, partial(self._place, by_order, shard, finish)) for shard in shards)
        expected = [sum(int(parcel.offsets[-1]) for parcel in sent) for sent in by_order]
        levels = concatenate(space.run(tasks, "sorting", len(shards)), expected)
        discard_parcels(parcels)
        return levels

    def _place(
        self, by_order: list[list[Parcel]], shard: int, finish: Callable[[Placed], list[L]]
    ) -> list[L]:
        received = [inbox(parcels, shard) for parcels in by_order if parcels]
        bounds = offsets_of(list(map(len, received)))
        rows = np.empty((bounds[-1], self.order + self.payload), np.int32)
        for start, share in zip(bounds, received, strict=False):
            widen_rows(share.load(), self.payload, rows[start:])
        levels, _, rows = grow_tree(rows, self.order, len(self.partition.first))
        entry = np.empty(len(rows), np.int32)
        final_entries(rows, offsets_of(list(map(len, levels))), entry)
        return finish(Placed(levels, entry, rows[:, self.order :]))


def fill_backed_off(
    levels: Sequence[Level],
    links: Sequence[Ints],
    log10_prob: list[Singles],
    backoff: list[Singles],
) -> None:
    """Give each entry whose probability is NaN the one that backing off gives it."""
    for depth, level in enumerate(levels[1:], 1):
        if np.isnan(log10_prob[depth]).any():
            weight = per_history(backoff[depth - 1], links[depth - 1], len(level.parent))
            fill_missing(
                level.offsets, level.suffix, weight, log10_prob[depth - 1], log10_prob[depth]
            )
