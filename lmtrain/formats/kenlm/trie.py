"""Writing KenLM's trie layout: each order sorted by last word first, and packed into bits.

Shards are sorted by (word before, ..., last word), so regrouping them stably by last word gives
the trie's order without any sort. Vocabulary ids are already the trie's.
"""

import struct
from dataclasses import dataclass
from functools import partial
from typing import IO

import numpy as np

from lmtrain.arrays import Bytes, Ints, Keys, Longs, offsets_of
from lmtrain.formats.kenlm.layout import QUANTIZED_TRIE, TRIE, header
from lmtrain.formats.kenlm.quantization import Codebook, train_codebooks
from lmtrain.kernels.grouping import group_rows, tally
from lmtrain.kernels.kenlm import pack_field
from lmtrain.models.sharded import ModelShard, ShardedModel
from lmtrain.runtime.partition import Partition
from lmtrain.runtime.storage import Inbox, Parcel, Store, Stored, discard_parcels, inbox
from lmtrain.runtime.workspace import Workspace

_LAST, _FIRST, _PROB, _BACKOFF, _EXTENSIONS = range(5)
_QUANTIZER_VERSION = 2
_UNIGRAM = np.dtype([("prob", "<f4"), ("backoff", "<f4"), ("next", "<u8")])


def write_trie(model: ShardedModel, stream: IO[bytes], bits: int | None) -> None:
    sizes, vocab = model.sizes, model.vocab
    stream.write(header(QUANTIZED_TRIE if bits else TRIE, sizes))
    stream.write(struct.pack("<Q", len(vocab) - 1) + vocab.hashes[1:].tobytes() + bytes(8))
    codebooks = train_codebooks(model, bits) if bits else [[] for _ in sizes[1:]]
    if bits:
        stream.write(struct.pack("<3B5x", _QUANTIZER_VERSION, bits, bits))
        stream.writelines(book.centres.data for books in codebooks for book in books)

    unigrams = np.zeros(len(vocab) + 2, _UNIGRAM)
    unigrams["prob"][:-2] = model.unigrams.log10_prob
    unigrams["backoff"][:-2] = model.unigrams.backoff
    unigrams["next"][:-1] = offsets_of(model.unigrams.extensions)
    stream.write(unigrams.tobytes())

    parcels = _regroup_by_last_word(model)
    starts = [np.sum([parcel.offsets for parcel in own], axis=0) for own in parcels]
    for k, own in enumerate(parcels):
        top = own is parcels[-1]
        record = _Record(len(vocab), bits, codebooks[k], None if top else sizes[k + 2])
        first_children = starts[k] if top else starts[k + 1]
        _write_level(record, own, starts[k], first_children, model.space, stream)
        discard_parcels(own)
    stream.write(vocab.terminated())


def _write_level(
    record: "_Record",
    parcels: list[Parcel],
    starts: Longs,
    first_children: Longs,
    space: Workspace,
    stream: IO[bytes],
) -> None:
    tasks = []
    for part in range(len(starts) - 1):
        rows = inbox(parcels, part)
        call = partial(record.pack, rows, int(starts[part]), int(first_children[part]))
        tasks.append((96 * len(rows) + 24 * record.words, call))
    space.expect(max(cost for cost, _ in tasks))
    shared = 0
    for packed in space.run(tasks, "writing"):
        # Neighbouring parts share the byte in which one ends and the next starts.
        packed[0] |= shared
        stream.write(packed[:-1].data)
        shared = packed[-1]
    ending = record.ending(int(starts[-1]))
    ending[0] |= shared
    stream.write(ending.data)


def _regroup_by_last_word(model: ShardedModel) -> list[list[Parcel]]:
    """The parcels of orders 2 and up."""
    words, store = len(model.vocab), model.space.store
    weights = np.zeros(words, np.int64)
    for own in model.map(partial(_last_words, words), "weighing", 40):
        weights += own
    call = partial(_regroup, store.put(Partition.balance(weights)), store)
    sent = list(model.map(call, "regrouping", 96))
    return [[own[order] for own in sent if order in own] for order in range(2, model.order + 1)]


def _last_words(words: int, shard: ModelShard) -> Ints:
    """The most n-grams of any one order that end in each word."""
    tallies = [tally(shard.levels[order - 2].load().word, words) for order in shard.orders()]
    return np.max([np.zeros(words, np.int32), *tallies], axis=0)


def _regroup(stored: Stored[Partition], store: Store, shard: ModelShard) -> dict[int, Parcel]:
    partition, parcels = stored.load(), {}
    before = np.zeros(0, np.int32)
    for order in range(2, len(shard.levels) + 2):
        level = shard.level(order)
        before = level.context if order == 2 else before.take(level.parent)
        if order in shard.orders():
            values = [level.log10_prob.view(np.int32), level.backoff.view(np.int32)]
            rows = np.column_stack(
                [level.word, level.spread(level.context), *values, level.extensions]
            )
            receiver = partition.shards(level.word, level.spread(before))
            parcels[order] = store.send(*group_rows(rows, receiver, len(partition)))
    return parcels


@dataclass
class _Record:
    """One order's record: its earliest word, its values and, below the top, its first child."""

    words: int
    bits: int | None
    codebooks: list[Codebook]
    children: int | None

    @property
    def widths(self) -> list[int]:
        if self.children is None:
            return [self.words.bit_length(), self.bits or 31]
        values = [self.bits, self.bits] if self.bits else [31, 32]
        return [self.words.bit_length(), *values, self.children.bit_length()]

    def pack(self, received: Inbox, first: int, first_child: int) -> Bytes:
        """The bytes of the records from number `first` on, up to the byte in which they end."""
        rows = received.load()
        rows, _ = group_rows(rows, np.ascontiguousarray(rows[:, _LAST]), self.words)
        prob, backoff = (np.ascontiguousarray(rows[:, i]) for i in (_PROB, _BACKOFF))
        if self.codebooks:
            pairs = zip(self.codebooks, (prob, backoff), strict=False)
            values = [book.encode(column.view(np.float32)) for book, column in pairs][::-1]
        else:
            values = [
                (prob & 0x7FFFFFFF).astype(np.uint64),
                backoff.view(np.uint32).astype(np.uint64),
            ]
        pointers = (first_child + offsets_of(rows[:, _EXTENSIONS])[:-1]).view(np.uint64)
        return self._bytes([rows[:, _FIRST].astype(np.uint64), *values, pointers], first)

    def ending(self, size: int) -> Bytes:
        """The record that closes the last range of children, and KenLM's padding."""
        fields = [np.zeros(1, np.uint64)] * 3 + [np.array([self.children or 0], np.uint64)]
        stride = sum(self.widths)
        length = ((size + 1) * stride + 7) // 8 + 8 - size * stride // 8
        packed = self._bytes(fields, size)
        return np.pad(packed, (0, length - len(packed)))

    def _bytes(self, fields: list[Keys], first: int) -> Bytes:
        stride = sum(self.widths)
        position = first * stride % 8
        end = position + len(fields[0]) * stride
        out = np.zeros(end // 64 + 2, np.uint64)
        for values, width in zip(fields, self.widths, strict=False):
            pack_field(values, position, stride, out)
            position += width
        return out.view(np.uint8)[: end // 8 + 1]
