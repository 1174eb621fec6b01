"""Writing KenLM's probing layout: a linear-probing hash table for each order.

Records are regrouped by region of their table, and each region is filled on its own.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import IO

import numpy as np

from lmtrain.arrays import Ints, Keys
from lmtrain.formats.kenlm.layout import Layout
from lmtrain.kernels.grouping import group_rows
from lmtrain.kernels.kenlm import hash_records, insert_records
from lmtrain.models.sharded import ModelShard, ShardedModel
from lmtrain.runtime.storage import Parcel, Store, discard_parcels, inbox

BUCKET_BYTES = 28
"""An upper estimate of what filling a region needs for each bucket."""


def write_probing(model: ShardedModel, layout: Layout, stream: IO[bytes]) -> None:
    sizes, vocab, space = model.sizes, model.vocab, model.space
    stream.write(layout.header())
    stream.write(np.array([0, len(vocab)], np.uint32).data)
    ids = np.arange(1, len(vocab), dtype=np.int32)
    words = np.column_stack([vocab.hashes[1:].view(np.int32).reshape(-1, 2), ids])
    buckets = layout.word_buckets
    _write_table([_fill_region([words], 3, buckets, 0, buckets)], stream)

    unigrams = np.zeros((len(vocab) + 1, 2), np.float32)
    magnitude = np.abs(model.unigrams.log10_prob)
    unigrams[:-1, 0] = np.where(model.unigrams.extensions > 0, magnitude, -magnitude)
    unigrams[:-1, 1] = model.unigrams.backoff
    stream.write(unigrams.data)

    job = _Hasher(
        [section.size for section in layout.sections], region_bits(sum(sizes)), space.store
    )
    sent = list(model.map(job.hash, "hashing", 72))
    for order in range(2, model.order + 1):
        parcels = [by_order[order] for by_order in sent if order in by_order]
        buckets, size, width = job.buckets[order - 1], 1 << job.region_bits, parcels[0].width
        tasks = [
            (
                BUCKET_BYTES * size,
                partial(_fill_region, inbox(parcels, i), width, buckets, start, size),
            )
            for i, start in enumerate(range(0, buckets, size))
        ]
        space.expect(2 * BUCKET_BYTES * size)
        _write_table(space.run(tasks, f"writing {order}-grams"), stream)
        discard_parcels(parcels)


def region_bits(ngrams: int) -> int:
    """Regions grow with the square root of the model, as shards do."""
    return max(16, 6 + ngrams.bit_length() // 2)


@dataclass
class _Hasher:
    buckets: list[int]
    region_bits: int
    store: Store

    def hash(self, shard: ModelShard) -> dict[int, Parcel]:
        parcels = {}
        keys = np.arange(self.buckets[0], dtype=np.uint64)  # The key of a word is its id.
        for order, buckets in enumerate(self.buckets[1:], 2):
            level = shard.level(order)
            lower_keys, keys = keys, np.empty(len(level), np.uint64)
            records = np.empty((len(level), 3 if order == len(self.buckets) else 4), np.int32)
            region = np.empty(len(level), np.int32)
            hash_records(
                level.offsets, level.context, level.suffix, lower_keys,
                level.log10_prob.view(np.int32), level.backoff.view(np.int32), level.extensions,
                buckets, self.region_bits, keys, records, region,
            )  # fmt: skip
            if order in shard.orders():
                regions = ((buckets - 1) >> self.region_bits) + 1
                parcels[order] = self.store.send(*group_rows(records, region, regions))
        return parcels


@dataclass
class _Region:
    table: Ints
    taken: Keys
    overflow: Ints

    def insert(self, records: Ints, buckets: int = 0, start: int = 0) -> None:
        lost = np.empty(len(records), np.int64)
        lost = lost[: insert_records(records, buckets, start, self.table, self.taken, lost)]
        if len(lost):
            self.overflow = np.concatenate([self.overflow, records[lost]])


def _fill_region(
    pieces: Iterable[Ints], width: int, buckets: int, start: int, size: int
) -> _Region:
    table = np.zeros((min(size, buckets - start), width), np.int32)
    region = _Region(table, np.zeros(len(table) // 64 + 2, np.uint64), table[:0].copy())
    for records in pieces:
        region.insert(records, buckets, start)
    return region


def _write_table(regions: Iterable[_Region], stream: IO[bytes]) -> None:
    """Write the regions in turn, carrying each one's overflow into the next."""
    start, carried = stream.tell(), None
    for region in regions:
        if carried is not None:
            region.insert(carried)
        stream.write(region.table.data)
        carried = region.overflow
    assert carried is not None
    # The table wraps around, so the last overflow takes the first free buckets.
    end = stream.tell()
    stream.seek(start)
    for record in carried:
        while any(stream.read(record.nbytes)[:8]):
            pass
        stream.seek(-record.nbytes, 1)
        stream.write(record.data)
    stream.seek(end)
