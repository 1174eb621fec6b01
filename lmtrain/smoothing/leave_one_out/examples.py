"""Held-out tokens as training examples for the leave-one-out smoother.

A token's probability needs, at each order, its own n-gram and two sums over all successors of
its history. The sums are estimated from a few successors, so that an example has a bounded size
however large the text is:

    p(w|h) = (kept(w) + E · p(w|h′)) / (K + E),    K = Σ_v kept(v),    E = Σ_v escape(v)

    K ≈ Σ kept(v) / n(v)    over the drawn v, where n(v) is how often v is drawn on average

and likewise for E. A row stands for one drawn successor of one token at one order. It holds the
successor's features, its Kneser-Ney masses divided by n(v), and the token's number. The networks'
factors multiply those masses. Rows are sorted by chunk, then by batch, then by order.
"""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from lmtrain.arrays import Array, Floats, Ints, Longs, Mask, Singles, offsets_of
from lmtrain.counting.counts import CountShard
from lmtrain.kernels.grouping import group_rows
from lmtrain.models.tree import locate
from lmtrain.runtime.storage import Parcel, Store, Stored, discard_parcels, inbox
from lmtrain.runtime.workspace import Workspace
from lmtrain.smoothing.base import uniform
from lmtrain.smoothing.heldout import Fold
from lmtrain.smoothing.kneser_ney import KneserNey
from lmtrain.smoothing.leave_one_out.features import (
    DESCRIPTION_BYTES,
    FEATURES,
    Describer,
    Description,
)

SAMPLED_SUCCESSORS = 6
CHUNKS = 64
BATCH_TOKENS = 400

# An example's rows hold the packed features, and then these columns.
_KEPT, _ESCAPE, _TARGET, _TOKEN = range(FEATURES // 4, FEATURES // 4 + 4)
_WIDTH = _TOKEN + 1
_TOKEN_BYTES = 4 * _WIDTH * (SAMPLED_SUCCESSORS + 1)
"""The most that one token's rows of one order take."""
_SLICE = 12_000
"""A task draws examples for this many tokens over the order at a time."""


@dataclass
class Part:
    """The rows of one order in one batch."""

    codes: Array
    masses: Singles
    """Rows: the weight in the sum of kept mass, in the sum of escapes, and as the token itself."""
    token: Ints


@dataclass
class Chunk:
    """A random share of the examples, sorted by batch and then by order."""

    rows: Stored[Ints]
    offsets: Longs
    order: int
    known: Mask
    """For each token, batch after batch, whether its word is known."""
    new: Mask
    """And whether it is of a new line."""

    def __len__(self) -> int:
        return (len(self.offsets) - 1) // self.order

    def batches(self) -> Iterator[list[Part]]:
        rows = self.rows.load()
        parts = (rows[a:b] for a, b in itertools.pairwise(self.offsets.tolist()))
        for _ in range(len(self)):
            yield [
                Part(part.view(np.int8), part[:, _KEPT:_TOKEN].view(np.float32).T, part[:, _TOKEN])
                for part in itertools.islice(parts, self.order)
            ]


def sampling_bytes(order: int, tokens: int, ngrams: int) -> int:
    """What drawing examples for so many tokens adds to a shard's task."""
    return 3 * _TOKEN_BYTES * min(order * tokens, _SLICE) + DESCRIPTION_BYTES * ngrams


def chunk_bytes(order: int, tokens: int) -> int:
    """What sorting or fitting needs for the examples of so many tokens: two chunks at a time."""
    return 2 * _TOKEN_BYTES * order * -(-tokens // CHUNKS)


def collect_examples(
    folds: Iterable[Fold], kneser_ney: KneserNey, order: int, space: Workspace
) -> list[Chunk]:
    parcels: list[Parcel] = []
    known = new = np.zeros(0, bool)
    for fold in folds:
        parcels += _fold_examples(fold, Describer(fold.counts, kneser_ney), len(known))
        known, new = np.append(known, fold.known()), np.append(new, fold.new())
    space.expect(chunk_bytes(order, len(known)))
    chunks = [
        _chunk(parcels, i, order, known[i::CHUNKS], new[i::CHUNKS], space.store)
        for i in range(min(CHUNKS, len(known)))
    ]
    discard_parcels(parcels)
    return chunks


def _chunk(
    parcels: list[Parcel], index: int, order: int, known: Mask, new: Mask, store: Store
) -> Chunk:
    inboxes = [inbox(parcels, index * order + depth) for depth in range(order)]
    rows = np.concatenate([piece for received in inboxes for piece in received])
    batches = -(-len(known) // BATCH_TOKENS)
    rows[:, _TOKEN], batch = np.divmod(rows[:, _TOKEN] // CHUNKS, batches)
    level = np.repeat(np.arange(order, dtype=np.int32), list(map(len, inboxes)))
    rows, offsets = group_rows(rows, batch * order + level, batches * order)
    by_batch = np.argsort(np.arange(len(known)) % batches, kind="stable")
    return Chunk(store.put(rows), offsets, order, known[by_batch], new[by_batch])


def _fold_examples(fold: Fold, describer: Describer, first: int) -> list[Parcel]:
    counts, store = fold.counts, fold.counts.space.store
    unigrams = store.put(describer.describe(1, counts.unigrams, None, uniform(counts.vocab)))
    firsts = (first + offsets_of(list(map(len, fold.rows))))[:-1].tolist()
    extra_bytes = [
        sampling_bytes(counts.order, len(rows), shard.ngrams + len(counts.vocab))
        for rows, shard in zip(fold.rows, counts.shards, strict=True)
    ]
    call = partial(_shard_examples, describer, unigrams, store)
    sent = counts.map(call, "sampling", fold.rows, firsts, extra_bytes=extra_bytes)
    parcels = list(itertools.chain.from_iterable(sent))
    unigrams.discard()
    return parcels


def _shard_examples(
    describer: Describer,
    unigrams: Stored[Description],
    store: Store,
    shard: CountShard,
    held_out: Ints,
    first: int,
) -> list[Parcel]:
    descriptions = [unigrams.load()]
    for order, level in enumerate(shard.load(), 2):
        lower = descriptions[-1]
        descriptions.append(describer.describe(order, level, lower, lower.kneser_ney))
    samplers = [_Sampler(description) for description in descriptions]
    levels, order = [description.level for description in descriptions], len(descriptions)
    random, parcels = np.random.default_rng(first), []
    for start in range(0, len(held_out), _SLICE // order):
        located = zip(*locate(levels, held_out[start : start + _SLICE // order]), strict=True)
        parts = [own.rows(*found, random) for own, found in zip(samplers, located, strict=True)]
        orders = np.repeat(np.arange(order, dtype=np.int32), list(map(len, parts)))
        rows = np.concatenate(parts)
        del parts
        rows[:, _TOKEN] += first + start
        group = rows[:, _TOKEN] % CHUNKS * order + orders
        parcels.append(store.send(*group_rows(rows, group, CHUNKS * order)))
    return parcels


class _Sampler:
    """Draws the rows of one order."""

    def __init__(self, described: Description) -> None:
        self.described, level = described, described.level
        self.masses = (described.kept, described.escape)
        starts = level.offsets[:-1].astype(np.intp)
        self.totals = [np.add.reduceat(mass, starts, dtype=np.float64) for mass in self.masses]
        # Half of the draws follow the kept mass, and half the escaping mass.
        shares = sum(
            mass / level.spread(np.maximum(total, 1e-30))
            for mass, total in zip(self.masses, self.totals, strict=True)
        )
        small = level.spread(np.diff(level.offsets) <= SAMPLED_SUCCESSORS)
        self.expected: Floats = np.where(small, 1, shares * (SAMPLED_SUCCESSORS / 2))
        self.cumulative = offsets_of(self.expected, np.float64)

    def rows(self, history: Ints, entry: Ints, random: np.random.Generator) -> Ints:
        """The other successors drawn for each token, then its own n-gram."""
        token, drawn = self._draw_successors(history, random)
        other = drawn != entry[token]
        token, drawn = token[other], drawn[other]
        # As in a sampled softmax, the token's own n-gram counts as one of the draws. Were it to
        # count only for itself, erratic factors would look like a gain.
        seen = np.flatnonzero(entry >= 0)
        token, entries = np.append(token, seen), np.append(drawn, entry[seen])
        own = np.minimum(self.expected[entry[seen]], 1)
        weight = 1 / np.append(self.expected[drawn], own).clip(1e-30)

        rows = np.zeros((len(entries), _WIDTH), np.int32)
        rows[:, :_KEPT] = self.described.codes(entries, history[token]).view(np.int32)
        rows[:, _TOKEN] = token
        masses = rows.view(np.float32)
        for column, mass, total in zip((_KEPT, _ESCAPE), self.masses, self.totals, strict=True):
            # Rescaling to Kneser-Ney's known totals leaves only the factors to be estimated.
            sampled = weight * mass[entries]
            estimate = np.maximum(np.bincount(token, sampled, len(history)), 1e-30)
            masses[:, column] = sampled * total[history[token]] / estimate[token]
        masses[len(drawn) :, _TARGET] = self.described.kept[entry[seen]]
        return rows

    def _draw_successors(self, history: Ints, random: np.random.Generator) -> tuple[Longs, Longs]:
        """A systematic sample for each token, with each successor as often as `expected` says."""
        offsets = self.described.level.offsets
        successors = np.where(history >= 0, offsets[history + 1] - offsets[history], 0)
        draws = np.minimum(successors, SAMPLED_SUCCESSORS)
        token = np.repeat(np.arange(len(history)), draws)
        rank = np.arange(len(token)) - offsets_of(draws)[token]
        first, end = offsets[history[token]], offsets[history[token] + 1]
        point = self.cumulative[first] + rank + random.uniform(0.001, 0.999, len(history))[token]
        return token, np.clip(np.searchsorted(self.cumulative, point) - 1, first, end - 1)
