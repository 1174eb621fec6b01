"""Writing KenLM's trie layout: each order sorted by last word first, and packed into bits.

Shards are sorted by (word before, ..., last word), so regrouping them stably by last word gives
the trie's order without any sort. Vocabulary ids are already the trie's.
"""

import struct
from dataclasses import dataclass
from functools import partial
from typing import IO

import numpy as np

from lmtrain.arrays import Array, Bytes, Ints, Longs, offsets_of
from lmtrain.formats.kenlm.layout import TRIE_UNIGRAM, Layout, Section
from lmtrain.formats.kenlm.quantization import Codebook, train_codebooks
from lmtrain.kernels.grouping import group_rows, tally
from lmtrain.kernels.kenlm import pack_field
from lmtrain.models.sharded import ModelShard, ShardedModel
from lmtrain.runtime.partition import Partition
from lmtrain.runtime.storage import Inbox, Parcel, Store, Stored, discard_parcels, inbox
from lmtrain.runtime.workspace import Workspace

_LAST, _FIRST, _PROB, _BACKOFF, _EXTENSIONS = range(5)
ROW_BYTES = 96
"""An upper estimate of what regrouping or packing needs for each n-gram."""


def write_trie(model: ShardedModel, layout: Layout, stream: IO[bytes]) -> None:
    vocab = model.vocab
    stream.write(layout.header())
    stream.write(struct.pack("<Q", len(vocab) - 1) + vocab.hashes[1:].tobytes() + bytes(8))
    bits = layout.code_bits
    codebooks = train_codebooks(model, bits[0]) if bits else [[] for _ in layout.sizes[1:]]
    stream.write(layout.quantizer_header())
    stream.writelines(book.centres.data for books in codebooks for book in books)

    unigrams = np.zeros(len(vocab) + 2, TRIE_UNIGRAM)
    unigrams["prob"][:-2] = model.unigrams.log10_prob
    unigrams["backoff"][:-2] = model.unigrams.backoff
    unigrams["next"][:-1] = offsets_of(model.unigrams.extensions)
    stream.write(unigrams.tobytes())

    # Part p of an order holds its records `starts[p]:starts[p + 1]`. Their children are part p
    # of the next order, since both are parted by last word.
    parcels = _regroup_by_last_word(model)
    starts = [np.sum([parcel.offsets for parcel in sent], axis=0) for sent in parcels]
    for section, books, sent, records, children in zip(
        layout.sections[1:], codebooks, parcels, starts, [*starts[1:], starts[-1]], strict=True
    ):
        stream.seek(section.at)
        packer = _Packer(section, len(vocab), books)
        index = _write_records(packer, sent, records, children, model.space, stream)
        if section.index_size:
            stream.seek(section.start)
            stream.write(layout.index_header())
            stream.seek(section.index_at)
            stream.write(index.data)
        discard_parcels(sent)
    stream.seek(layout.words_at)


def _write_records(
    packer: "_Packer",
    parcels: list[Parcel],
    starts: Longs,
    first_children: Longs,
    space: Workspace,
    stream: IO[bytes],
) -> Longs:
    """Write one order. Returns its pointer index: how many records lie below each high part."""
    tasks = []
    for part in range(len(starts) - 1):
        rows = inbox(parcels, part)
        call = partial(packer.pack, rows, int(starts[part]), int(first_children[part]))
        tasks.append((ROW_BYTES * len(rows) + 24 * packer.words, call))
    space.expect(max(cost for cost, _ in tasks))
    shared, by_high_part = 0, np.zeros(packer.section.index_size, np.int64)
    for packed, high_parts, counts in space.run(tasks, "writing"):
        # Neighbouring parts share the byte in which one ends and the next starts.
        packed[0] |= shared
        stream.write(packed[:-1].data)
        shared = packed[-1]
        by_high_part[high_parts] += counts
    ending = packer.ending(int(first_children[-1]))
    ending[0] |= shared
    stream.write(ending.tobytes().ljust(packer.section.end - stream.tell(), b"\0"))
    return offsets_of(by_high_part)[:-1]


def _regroup_by_last_word(model: ShardedModel) -> list[list[Parcel]]:
    """The parcels of orders 2 and up."""
    words, store = len(model.vocab), model.space.store
    weights = np.zeros(words, np.int64)
    for most in model.map(partial(_last_words, words), "weighing", 40):
        weights += most
    call = partial(_regroup, store.put(Partition.balance(weights)), store)
    sent = list(model.map(call, "regrouping", ROW_BYTES))
    return [
        [by_order[order] for by_order in sent if order in by_order]
        for order in range(2, model.order + 1)
    ]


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
class _Packer:
    """Packs one order's rows into the records that its section describes."""

    section: Section
    words: int
    codebooks: list[Codebook]

    def pack(self, received: Inbox, first: int, first_child: int) -> tuple[Bytes, Longs, Longs]:
        """The bytes of the records from number `first` on, up to the byte in which they end.

        Also returns the high parts of their compressed pointers, and how often each occurs.
        """
        rows = received.load()
        rows, _ = group_rows(rows, np.ascontiguousarray(rows[:, _LAST]), self.words)
        pointers = first_child + offsets_of(rows[:, _EXTENSIONS])[:-1]
        values: dict[str, Array] = {
            "word": rows[:, _FIRST],
            "prob": rows[:, _PROB],
            "backoff": rows[:, _BACKOFF],
        }
        for name, book in zip(("prob", "backoff"), self.codebooks, strict=False):
            values[name] = book.encode(np.ascontiguousarray(values[name]).view(np.float32))
        high = (
            pointers >> self.section.fields["pointer"][1]
            if self.section.index_size
            else pointers[:0]
        )
        high_parts, counts = np.unique(high, return_counts=True)
        return self._bytes(values | {"pointer": pointers}, first), high_parts, counts

    def ending(self, children: int) -> Bytes:
        """The record that closes the last range of children."""
        values = {name: np.zeros(1, np.int64) for name in self.section.fields}
        return self._bytes(values | {"pointer": np.array([children])}, self.section.size)

    def _bytes(self, values: dict[str, Array], first: int) -> Bytes:
        """Each field keeps its low bits. That drops a probability's sign, as KenLM does."""
        stride = self.section.stride
        start = first * stride % 8
        end = start + len(values["word"]) * stride
        out = np.zeros(end // 64 + 2, np.uint64)
        for name, (shift, width) in self.section.fields.items():
            bits = np.bitwise_and(values[name], (1 << width) - 1, dtype=np.int64, casting="unsafe")
            pack_field(bits.view(np.uint64), start + shift, stride, out)
        return out.view(np.uint8)[: end // 8 + 1]
