"""SRILM-style count files: an n-gram, a tab and its count on each line."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from xopen import xopen

from lmtrain.arrays import Bytes, Ints, Keys, Longs, offsets_of
from lmtrain.corpus import Corpus, VocabularyRule, hold_vocabulary, scattered_tags
from lmtrain.counts import CountLevel, Counts, CountShard
from lmtrain.errors import InputError
from lmtrain.files import StrPath, atomic_output, check_outputs
from lmtrain.formats.arpa_writer import Spelling, line_buffer, padded_spelling
from lmtrain.formats.text import Block, corpus_blocks
from lmtrain.kernels.arpa import format_counts
from lmtrain.kernels.text import BOS_ID, EOS_ID, UNK_ID, UPPER_UNK_ID
from lmtrain.normalize import TextPolicy
from lmtrain.partition import Partition, shard_size
from lmtrain.storage import Stored
from lmtrain.tree import history_words
from lmtrain.vocab import WordTable
from lmtrain.workspace import Workspace

MAX_TOKENS = 2_000_000_000
"""Counts are expanded into one row for each occurrence, so their sum is limited."""


def write_counts(counts: Counts, path: StrPath) -> None:
    """Write every order's counts, as `ngram-count -write` does."""
    check_outputs([path], counts.corpus.sources)
    vocab, spelling = counts.vocab, padded_spelling(counts.vocab)
    shared = counts.space.store.put(spelling)
    unigrams = counts.unigrams.count.copy()
    unigrams[vocab.bos] = unigrams[vocab.eos]
    with atomic_output(path) as scratch, xopen(scratch, "wb", threads=0) as stream:
        root = np.zeros((1, 0), np.int32)
        stream.write(_lines(root, replace(counts.unigrams, count=unigrams), spelling).data)
        for texts in counts.map(partial(_shard_lines, shared), "writing counts"):
            stream.writelines(text.data for text in texts)


def _shard_lines(spelling: Stored[Spelling], shard: CountShard) -> list[Bytes]:
    levels, first = shard.load(), 0 if shard.owns_bigrams else 1
    return [
        _lines(history_words(levels[: k + 1]), levels[k], spelling.load())
        for k in range(first, len(levels))
    ]


def _lines(histories: Ints, level: CountLevel, spelling: Spelling) -> Bytes:
    out = line_buffer(histories, level, spelling)
    return out[: format_counts(histories, level.offsets, level.word, level.count, *spelling, out)]


def read_counts(
    paths: Sequence[StrPath],
    order: int,
    rule: VocabularyRule,
    policy: TextPolicy,
    encoding: str,
    tagged: bool,
    space: Workspace,
) -> Corpus:
    """Recover a text's rows from its longest n-grams and those that start a sentence."""
    if policy.units == "chars" or policy.strip_punctuation:
        raise InputError("counts cannot be cut into other tokens; count the text again instead")
    table, stored = WordTable(), []
    totals, balance = np.zeros(0), 0
    for block in corpus_blocks(paths, encoding, whole_lines=True):
        rows, times = _parse(block, order, policy, table)
        totals = np.pad(totals, (0, table.size - len(totals)))
        totals += np.bincount(rows[:, 0], times, table.size)
        balance += _imbalance(rows[:, :order], times)
        stored.append(space.store.put((rows, times)))
    names = ", ".join(map(str, paths))
    if balance % 2**64 or not totals.any():
        raise InputError(
            f"{names}: these are not the complete {order}-gram counts of any text; they were cut "
            "off, lack sentence markers or have a lower order"
        )
    if totals.sum() > MAX_TOKENS:
        raise InputError(f"{names}: counts more than {MAX_TOKENS:,} tokens, which is the limit")

    hold_vocabulary(space, table.size)
    totals[BOS_ID], totals[EOS_ID] = totals[EOS_ID], 0
    vocab, new_id = rule.apply(table, totals.astype(np.int64))
    weights = np.bincount(new_id[: len(totals)], totals, len(vocab)).astype(np.int64)
    corpus = Corpus(vocab, order, Partition.balance(weights), [], tagged, int(totals.sum()))
    position = 0
    for part in stored:
        rows, times = part.load()
        part.discard()
        for piece in _expanded(
            np.append(new_id, np.int32(-1))[rows], times, shard_size(corpus.tokens)
        ):
            if tagged:
                tags = scattered_tags(position + np.arange(len(piece)))
                piece = np.column_stack([piece, tags.astype(np.int32)])
            position += len(piece)
            corpus.parcels.append(space.store.send(*corpus.partition.group(piece, corpus.depth)))
    return corpus


def _parse(block: Block, order: int, policy: TextPolicy, table: WordTable) -> tuple[Ints, Longs]:
    words: list[str] = []
    lengths, times = [], []
    for number, line in enumerate(block.decode().split("\n"), block.line):
        if not (fields := policy.tokens(line)):
            continue
        count = fields.pop()
        if not (fields and count.isascii() and count.isdigit() and len(count) < 16):
            raise InputError(f"{block.path}:{number}: expected an n-gram and then a whole number")
        if fields[-1] != "<s>" and (
            len(fields) == order or (fields[0] == "<s>" and len(fields) < order)
        ):
            if "<s>" in fields[1:] or "</s>" in fields[:-1]:
                raise InputError(f"{block.path}:{number}: a sentence marker is inside the n-gram")
            words += reversed(fields)
            lengths.append(len(fields))
            times.append(int(count))
    ids = table.ids(" ".join(words).encode())
    rows = np.full((len(lengths), max(order, 2)), -1, np.int32)
    rows[np.arange(rows.shape[1]) < np.array(lengths, int)[:, None]] = np.where(
        ids == UPPER_UNK_ID, UNK_ID, ids
    )
    if order == 1:
        rows[:, 1] = BOS_ID
    return rows, np.array(times, np.int64)


def _imbalance(rows: Ints, times: Longs) -> int:
    """In a text, each history is entered as often as it is left. This hashes the difference."""
    entered = rows[:, :-1].copy()
    ends = rows[:, 0] == EOS_ID
    entered[ends], entered[ends, :1] = -1, BOS_ID
    return int(((_hashes(entered) - _hashes(rows[:, 1:])) * times.astype(np.uint64)).sum())


def _hashes(rows: Ints) -> Keys:
    hashes = np.zeros(len(rows), np.uint64)
    for column in rows.T:
        hashes = (hashes + (column + 2).astype(np.uint64)) * np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(31)
    return hashes


def _expanded(rows: Ints, times: Longs, size: int) -> Iterator[Ints]:
    """Each row as often as its count, in pieces of a bounded size."""
    ends = offsets_of(times)[1:]
    for start in range(0, int(times.sum()), size):
        occurrences = np.arange(start, min(start + size, ends[-1]))
        yield rows.take(np.searchsorted(ends, occurrences, side="right"), axis=0)
