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

from lmtrain.arrays import Array, Floats, Ints, Longs, Singles, offsets_of
from lmtrain.counting.counts import CountShard
from lmtrain.kernels.grouping import group_rows
from lmtrain.models.tree import Level, locate
from lmtrain.runtime.storage import Parcel, Store, Stored, discard_parcels, inbox
from lmtrain.runtime.workspace import Workspace
from lmtrain.smoothing.base import uniform
from lmtrain.smoothing.heldout import Fold
from lmtrain.smoothing.leave_one_out.features import FEATURES, Describer, Description

SAMPLED_SUCCESSORS = 6
CHUNKS = 64
BATCH_TOKENS = 400

# An example's rows hold the packed features, and then these columns.
_KEPT, _ESCAPE, _TARGET, _TOKEN = range(FEATURES // 4, FEATURES // 4 + 4)
_WIDTH = _TOKEN + 1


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
    tokens: int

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


def collect_examples(folds: Iterable[Fold], order: int, space: Workspace) -> list[Chunk]:
    parcels: list[Parcel] = []
    tokens = 0
    for fold in folds:
        counts = fold.counts
        describer = Describer(counts)
        unigrams = space.store.put(
            describer.describe(1, counts.unigrams, None, uniform(counts.vocab))
        )
        firsts = (tokens + offsets_of(list(map(len, fold.rows))))[:-1].tolist()
        call = partial(_shard_examples, describer, unigrams, space.store)
        row_bytes = [
            4 * 4 * _WIDTH * SAMPLED_SUCCESSORS * min(order, 5) * len(held_out)
            for held_out in fold.rows
        ]
        parcels += counts.map(call, "sampling", fold.rows, firsts, extra_bytes=row_bytes)
        tokens += fold.tokens
        unigrams.discard()
    chunks = []
    for i in range(min(CHUNKS, tokens)):
        received = [inbox(parcels, i * order + depth).load() for depth in range(order)]
        rows, own_tokens = np.concatenate(received), len(range(i, tokens, CHUNKS))
        space.expect(3 * rows.nbytes)
        batches = -(-own_tokens // BATCH_TOKENS)
        rows[:, _TOKEN], batch = np.divmod(rows[:, _TOKEN] // CHUNKS, batches)
        level = np.repeat(np.arange(order, dtype=np.int32), list(map(len, received)))
        rows, offsets = group_rows(rows, batch * order + level, batches * order)
        chunks.append(Chunk(space.store.put(rows), offsets, order, own_tokens))
    discard_parcels(parcels)
    return chunks


def _shard_examples(
    describer: Describer,
    unigrams: Stored[Description],
    store: Store,
    shard: CountShard,
    held_out: Ints,
    first: int,
) -> Parcel:
    descriptions = [unigrams.load()]
    for order, level in enumerate(shard.load(), 2):
        lower = descriptions[-1]
        descriptions.append(describer.describe(order, level, lower, lower.kneser_ney))
    histories, entries = locate([description.level for description in descriptions], held_out)
    random = np.random.default_rng(first)
    parts = [
        _rows(*of_order, random) for of_order in zip(descriptions, histories, entries, strict=True)
    ]
    rows = np.concatenate(parts)
    rows[:, _TOKEN] += first
    orders = np.repeat(np.arange(len(parts), dtype=np.int32), list(map(len, parts)))
    group = rows[:, _TOKEN] % CHUNKS * len(parts) + orders
    return store.send(*group_rows(rows, group, CHUNKS * len(parts)))


def _rows(described: Description, history: Ints, entry: Ints, random: np.random.Generator) -> Ints:
    """One order's rows: the other successors drawn for each token, then its own n-gram."""
    level, starts = described.level, described.level.offsets[:-1].astype(np.intp)
    totals = [
        np.add.reduceat(mass, starts, dtype=np.float64)
        for mass in (described.kept, described.escape)
    ]
    # Half of the draws follow the kept mass, and half the escaping mass.
    shares = [
        mass / level.spread(np.maximum(total, 1e-30))
        for mass, total in zip((described.kept, described.escape), totals, strict=True)
    ]
    small = level.spread(np.diff(level.offsets) <= SAMPLED_SUCCESSORS)
    expected = np.where(small, 1, (shares[0] + shares[1]) * (SAMPLED_SUCCESSORS / 2))
    token, drawn = _draw_successors(level, expected, history, random)
    other = drawn != entry[token]
    token, drawn = token[other], drawn[other]
    # As in a sampled softmax, the token's own n-gram counts as one of the draws. Were it to
    # count only for itself, erratic factors would look like a gain.
    seen = np.flatnonzero(entry >= 0)
    token, entries = np.append(token, seen), np.append(drawn, entry[seen])
    weight = 1 / np.append(expected[drawn], np.minimum(expected[entry[seen]], 1)).clip(1e-30)

    rows = np.zeros((len(entries), _WIDTH), np.int32)
    rows[:, :_KEPT] = described.codes(entries, history[token]).view(np.int32)
    rows[:, _TOKEN] = token
    masses = rows.view(np.float32)
    for column, mass, total in zip(
        (_KEPT, _ESCAPE), (described.kept, described.escape), totals, strict=True
    ):
        # Rescaling to Kneser-Ney's known totals leaves only the factors to be estimated.
        sampled = weight * mass[entries]
        estimate = np.maximum(np.bincount(token, sampled, len(history)), 1e-30)
        masses[:, column] = sampled * total[history[token]] / estimate[token]
    masses[len(drawn) :, _TARGET] = described.kept[entry[seen]]
    return rows


def _draw_successors(
    level: Level, expected: Floats, history: Ints, random: np.random.Generator
) -> tuple[Longs, Longs]:
    """A systematic sample for each token, with each successor as often as `expected` says."""
    draws = np.append(np.minimum(np.diff(level.offsets), SAMPLED_SUCCESSORS), 0)[history]
    token = np.repeat(np.arange(len(history)), draws)
    rank = np.arange(len(token)) - offsets_of(draws)[token]
    first, end = level.offsets[history[token]], level.offsets[history[token] + 1]
    cumulative = np.append(0, np.cumsum(expected))
    point = cumulative[first] + rank + random.uniform(0.001, 0.999, len(history))[token]
    return token, np.clip(np.searchsorted(cumulative, point) - 1, first, end - 1)
