"""Counts to a model, shard by shard: smooth, project, cut, and exchange the back-off weights.

A shard holds levels 2 and up, sorted as `lmtrain.models.tree` says, and shares the unigrams. For
each order from the lowest, the smoother gives p(w|h) for each entry and a weight b(h) for each
history, such that p(w|h) = b(h) · p(w|h′) for every word that h does not list. Only the weights
leave the shard; see `lmtrain.models.backoff_exchange`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lmtrain.arrays import Ints, Mask, Singles, offsets_of
from lmtrain.counting.counts import Counts, CountShard, RawLevel
from lmtrain.kernels.grouping import group_rows, tally
from lmtrain.models.backoff_exchange import receivers
from lmtrain.models.sharded import (
    ModelLevel,
    ModelShard,
    ShardedModel,
    log10,
    unigram_logs,
    zero_backoffs,
)
from lmtrain.models.tree import left_extensions, merge_bigrams, select, unigram_level, with_bigrams
from lmtrain.runtime.partition import Partition
from lmtrain.runtime.storage import Parcel, Store, Stored, inbox
from lmtrain.smoothing.base import Distribution, Smoother, uniform
from lmtrain.smoothing.cutoffs import cut
from lmtrain.smoothing.likelihood_set import Projection, full_histories, list_capped


@dataclass
class Movement:
    """What a projection did."""

    histories: int = 0
    moved: int = 0
    capped: int = 0

    def __add__(self, other: "Movement") -> "Movement":
        return Movement(
            self.histories + other.histories, self.moved + other.moved, self.capped + other.capped
        )


def project_levels(
    projection: Projection,
    levels: Sequence[RawLevel],
    reference: Sequence[Distribution],
    bos: int,
) -> tuple[list[RawLevel], list[Distribution], Movement]:
    """Project the full histories of the unigrams and up, and list the capped words."""
    wanted = full_histories(levels, bos)
    projected = projection.solve(levels, reference, wanted)
    grown, distributions = list_capped(levels, projected)
    movement = Movement(
        histories=sum(int(np.count_nonzero(mask)) for mask in wanted),
        moved=projected.moved,
        capped=sum(len(capped.keys) for capped in projected.capped),
    )
    return grown, distributions, movement


@dataclass
class _Shared:
    """What every shard needs to know of the unigrams."""

    level: RawLevel
    distribution: Distribution
    cut: Distribution
    keep: Mask
    """The words that survive the cut-off."""
    partition: Partition


@dataclass
class _Estimated:
    shard: ModelShard
    parcels: list[Parcel]
    """The back-off weights for orders 2 and up, on their way to the shards of those n-grams."""
    word_backoffs: tuple[Ints, Singles]
    movement: Movement


def estimate_shards(
    counts: Counts,
    smoother: Smoother,
    projection: Projection | None,
    cutoffs: list[int],
    consume: bool = False,
) -> tuple[ShardedModel, Movement]:
    """Estimate the model. `consume` frees each shard's counts as soon as it is done."""
    vocab, space = counts.vocab, counts.space
    interpolated = smoother.interpolates and not projection
    shared, movement = _estimate_unigrams(counts, smoother, projection, cutoffs[0], interpolated)
    backoff = zero_backoffs(np.zeros(len(vocab), bool))
    if counts.order == 1:
        return _with_unigrams([ModelShard([], [])], shared, backoff, counts), movement

    job = _Estimator(
        space.store.put(shared), smoother, projection, cutoffs, interpolated, vocab.bos, vocab.eos,
        space.store,
    )  # fmt: skip
    shards, parcels = [], []
    extra_bytes = [smoother.extra_bytes(shard.ngrams) for shard in counts.shards]
    results = counts.map(job.estimate, "estimating", extra_bytes=extra_bytes)
    for counted, result in zip(counts.shards, results, strict=True):
        shards.append(result.shard)
        parcels.append(result.parcels)
        backoff[result.word_backoffs[0]] = result.word_backoffs[1]
        movement += result.movement
        if consume:
            counted.stored.discard()
    job.shared.discard()
    for order, sent in enumerate(zip(*parcels, strict=True), 2):
        for index, shard in enumerate(shards):
            if order in shard.orders():
                shard.backoffs[order] = inbox(sent, index)
    for word in shared.partition.split_words():
        _merge_parts([shards[i] for i in shared.partition.parts(word)], space.store)
    return _with_unigrams(shards, shared, backoff, counts), movement


def _estimate_unigrams(
    counts: Counts,
    smoother: Smoother,
    projection: Projection | None,
    cutoff: int,
    interpolated: bool,
) -> tuple[_Shared, Movement]:
    vocab, level, base = counts.vocab, counts.unigrams, uniform(counts.vocab)
    whole, movement = smoother.distribution(1, level, base), Movement()
    if projection and counts.order == 1:
        _, (whole,), movement = project_levels(projection, [level], [whole], vocab.bos)
    keep = (level.count > cutoff) | (cutoff == 0)
    keep[[0, vocab.bos, vocab.eos]] = True
    kept = (
        whole if keep.all() else cut(level, keep, whole, base, uniform(vocab, keep), interpolated)
    )
    return _Shared(level, whole, kept, keep, counts.corpus.partition), movement


def _with_unigrams(
    shards: list[ModelShard], shared: _Shared, backoff: Singles, counts: Counts
) -> ShardedModel:
    log10_prob = unigram_logs(shared.cut.prob, counts.vocab.bos)[shared.keep]
    vocab = counts.vocab if shared.keep.all() else counts.vocab.subset(shared.keep)
    extensions = np.zeros(len(vocab), np.int32)
    for shard in shards:
        if 2 in shard.orders():
            extensions += tally(shard.levels[0].load().word, len(vocab))
    unigrams = ModelLevel.of(
        unigram_level(len(vocab)), log10_prob, backoff[shared.keep], extensions
    )
    return ShardedModel(vocab, unigrams, shards, counts.space)


def _merge_parts(parts: list[ModelShard], store: Store) -> None:
    """Give the first part of a split word the suffixes and extensions that the others found."""
    owner = parts[0]
    merged = merge_bigrams([part.levels[0].load() for part in parts], {"extensions": np.add})
    for place, level in enumerate(
        with_bigrams([stored.load() for stored in owner.levels[:2]], merged)
    ):
        owner.levels[place].discard()
        owner.levels[place], owner.sizes[place] = store.put(level), len(level)


@dataclass
class _Estimator:
    shared: Stored[_Shared]
    smoother: Smoother
    projection: Projection | None
    cutoffs: list[int]
    interpolated: bool
    bos: int
    eos: int
    store: Store

    def estimate(self, shard: CountShard) -> _Estimated:
        shared, counted = self.shared.load(), shard.load()
        levels: list[RawLevel] = [shared.level, *counted]
        distributions = self.smoother.smooth(counted, shared.distribution)
        movement = Movement()
        if self.projection:
            levels, distributions, movement = project_levels(
                self.projection, levels, distributions, self.bos
            )
            only_bigrams = len(levels) == 2 or levels[1].context.tolist() == [self.bos]
            if only_bigrams and not shard.owns_bigrams:
                movement = Movement()
        keep = self._cut(levels, distributions, shared.cut) if any(self.cutoffs) else None

        backoffs = [log10(distribution.backoff) for distribution in distributions]
        if keep:
            for level, mask, weights in zip(levels[1:], keep, backoffs[1:], strict=True):
                weights[level.sums(mask) == 0] = -0.0  # No successor is left, so it is no history.
        parcels = self._send(levels, backoffs, shared.partition)
        word_backoffs = (levels[1].context, backoffs[1])

        finished = [self._finish(*pair) for pair in zip(levels[1:], distributions[1:], strict=True)]
        if keep:
            finished = select(finished, keep)
        if not shared.keep.all():
            finished = _renumber(finished, offsets_of(shared.keep, np.int32))
        for finished_level, extensions in zip(finished, left_extensions(finished), strict=True):
            finished_level.extensions = extensions
        stored = [self.store.put(level) for level in finished]
        result = ModelShard(stored, list(map(len, finished)), 2 if shard.owns_bigrams else 3)
        return _Estimated(result, parcels, word_backoffs, movement)

    def _cut(
        self, levels: list[RawLevel], distributions: list[Distribution], unigrams: Distribution
    ) -> list[Mask]:
        """Replace the distributions with those of the cut model, and say which entries stay."""
        keep = [
            (level.count > cutoff) | (cutoff == 0)
            for level, cutoff in zip(levels[1:], self.cutoffs[1:], strict=True)
        ]
        uncut, distributions[0] = list(distributions), unigrams
        for depth, mask in enumerate(keep, 1):
            distributions[depth] = cut(
                levels[depth],
                mask,
                uncut[depth],
                uncut[depth - 1],
                distributions[depth - 1],
                self.interpolated,
            )
        return keep

    def _send(
        self, levels: list[RawLevel], backoffs: list[Singles], partition: Partition
    ) -> list[Parcel]:
        """Send each history's weight to the shard that holds the history as an n-gram."""
        parcels = []
        for depth, shard in enumerate(receivers(levels, partition), 2):
            level, weights = levels[depth], backoffs[depth].view(np.int32)[:, None]
            if cutoff := self.cutoffs[depth - 1]:
                # As an n-gram, a history was seen once for each word that followed it.
                survives = level.sums(level.count) > cutoff
                weights, shard = weights[survives], shard[survives]
            parcels.append(self.store.send(*group_rows(weights, shard, len(partition))))
        return parcels

    def _finish(self, level: RawLevel, distribution: Distribution) -> ModelLevel:
        """The weights come later, from other shards, and the extensions after the cut-offs."""
        # Something followed every n-gram of the text, except at the end of a sentence.
        is_history = (level.count > 0) & (level.word != self.eos)
        extensions = np.zeros(len(level), np.int32)
        return ModelLevel.of(level, log10(distribution.prob), zero_backoffs(is_history), extensions)


def _renumber(levels: list[ModelLevel], new_id: Ints) -> list[ModelLevel]:
    renumbered = [
        replace(level, word=new_id.take(level.word), context=new_id.take(level.context))
        for level in levels
    ]
    renumbered[0].suffix = renumbered[0].word
    return renumbered
