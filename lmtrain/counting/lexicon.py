"""The distinct words of a text, numbered within the memory budget."""

import math
from collections.abc import Sequence

import numpy as np

from lmtrain.arrays import Ints, Longs, Mask
from lmtrain.errors import InputError
from lmtrain.kernels.text import UNK_ID
from lmtrain.runtime.console import notes
from lmtrain.runtime.workspace import Workspace
from lmtrain.text.policy import WORD_BOUNDARY, lower
from lmtrain.text.vocab import MARKERS, N_MARKERS, Vocabulary, WordTable

_BYTES_PER_WORD, _BYTES_PER_LETTER = 190, 5
_ALWAYS_LEARNED = 1 << 16
"""The first words of a text include its frequent ones, which decide the size of the shards."""
_SKETCH_SIZE, _SKETCH_MARGIN = 1 << 16, 1.03
"""The margin is over seven standard errors of the estimate from a sketch of this size."""


def _vocabulary_bytes(words: int, letters: int) -> int:
    """What the driver holds for a vocabulary: first the word table, then the unigram arrays."""
    return _BYTES_PER_WORD * words + _BYTES_PER_LETTER * letters


class Lexicon:
    """A word table that reserves memory as it grows.

    If the budget runs out, the job will be refused, but what it needs depends on the rest of the
    text. So reading goes on. Further words become `<unk>`, and their number is estimated from
    the k smallest of their hashes: n ≈ k · 2⁶⁴ / (the k-th smallest).
    """

    def __init__(self, space: Workspace) -> None:
        self.table, self._space = WordTable(), space
        self._reserved = 0
        self.overflowed = False
        self._missed = np.zeros((0, 2), np.uint64)
        """The hash and the length of the words with the smallest hashes among those left out."""

    def ids(self, words: bytes) -> Ints:
        """The table id of each of some words, each of which is followed by a space."""
        table, room = self.table, self._space.room
        if not self.overflowed and _vocabulary_bytes(words.count(b" "), len(words)) > room:
            new = self._unknown(words)
            if _vocabulary_bytes(new.size - N_MARKERS, len(new.text()) - len(MARKERS)) > room:
                self.overflowed = True
                notes.info("the memory budget is too small; reading on to find what would do")
        if self.overflowed:
            self._sketch(words)
        ids = table.ids(words, learn=not self.overflowed).copy()
        self._reserve(*self.size())
        return ids

    def shrink_to(self, vocab: Vocabulary) -> None:
        """From now on, only the words of the model are held."""
        self._reserve(len(vocab), len(vocab.spelling))

    def _reserve(self, words: int, letters: int) -> None:
        before, self._reserved = self._reserved, _vocabulary_bytes(words, letters)
        self._space.plan(held_bytes=self._reserved - before)

    def size(self) -> tuple[int, int]:
        """The number of words and of their bytes, with those that the table had no room for."""
        hashes, lengths = self._missed.T
        scale = 1.0 if len(hashes) < _SKETCH_SIZE else _SKETCH_MARGIN * 2.0**64 / float(hashes[-1])
        return (
            self.table.size + math.ceil(scale * len(hashes)),
            int(self.table.starts[self.table.size]) + math.ceil(scale * int(lengths.sum())),
        )

    def _unknown(self, words: bytes) -> WordTable:
        unknown = WordTable()
        unknown.ids(_select(words, self.table.ids(words, learn=False) == UNK_ID))
        return unknown

    def _sketch(self, words: bytes) -> None:
        if self.table.size < _ALWAYS_LEARNED:
            self.table.ids(_select(words, np.arange(words.count(b" ")) < _ALWAYS_LEARNED))
        missed = self._unknown(words)
        found = np.column_stack([missed.hashes(), missed.lengths().astype(np.uint64)])
        found = np.concatenate([self._missed, found[N_MARKERS:]])
        self._missed = found[np.unique(found[:, 0], return_index=True)[1][:_SKETCH_SIZE]]

    def admit(self, listed: Sequence[bytes], counts: Longs, name: object) -> list[str]:
        """Add a `--vocab` list, in blocks, to the words of a text with these counts.

        Returns those of its words that the table holds, a block to a string.
        """
        known, is_listed = [], np.zeros(len(counts), bool)
        for words in listed:
            ids = self.ids(words)
            is_listed[ids[ids < len(counts)]] = True
            known.append(_select(words, ids != UNK_ID).decode())
        if not self.overflowed:
            self._check_coverage(listed, is_listed, counts, name)
        return known

    def _check_coverage(
        self, listed: Sequence[bytes], is_listed: Mask, counts: Longs, name: object
    ) -> None:
        """Refuse a list that matches no word, or most of the text only in another case."""
        # Markers, and the boundary between spelled words, are in every vocabulary.
        counts = counts.copy()
        boundary = self.table.ids(WORD_BOUNDARY.encode(), learn=False)
        counts[:N_MARKERS] = counts[boundary[boundary < len(counts)]] = 0
        total, covered = int(counts.sum()), int(counts[is_listed].sum())
        if 2 * covered >= total:
            return
        spelled, folded = self.table.text(), WordTable()
        for words in listed:
            folded.ids(lower(words.decode()).encode())
        matches = folded.ids(lower(spelled.decode()).encode(), learn=False)[: len(counts)] != UNK_ID
        if 2 * (recased := int(counts[matches].sum())) >= total:
            raise InputError(
                f"{name}: lists {covered / total:.0%} of the text's words, but "
                f"{recased / total:.0%} apart from case; give --case lower or --case upper"
            )
        commonest = np.argsort(-counts, kind="stable")[: min(3, np.count_nonzero(counts))]
        starts = self.table.starts
        in_text = _quoted([spelled[starts[i] : starts[i + 1] - 1] for i in commonest])
        in_list = _quoted(b"".join(listed[:1]).split()[:3])
        examples = f"the text's commonest are {in_text}, and the list starts with {in_list}"
        if not covered:
            raise InputError(
                f"{name}: lists no word of the text, so the model would know only <unk>: "
                f"{examples}; check the file, --units and --encoding"
            )
        notes.warning(f"{name}: lists only {covered / total:.0%} of the text's words: {examples}")


def _select(words: bytes, keep: Mask) -> bytes:
    """The marked ones of some words, each of which is followed by a space."""
    letters = np.frombuffer(words, np.uint8)
    lengths = np.diff(np.flatnonzero(letters == ord(" ")), prepend=-1)
    return letters[np.repeat(keep, lengths)].tobytes()


def _quoted(words: list[bytes]) -> str:
    return ", ".join(repr(word.decode(errors="replace")[:30]) for word in words) or "nothing"
