"""Reading ARPA files of any dialect."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from lmtrain.arrays import Ints, Longs, Singles
from lmtrain.formats.arpa.sections import ArpaError, Outline, Piece
from lmtrain.formats.backoff_model import BackoffModel
from lmtrain.kernels import text as kernels
from lmtrain.models.listing import ConflictError, Listing
from lmtrain.models.sharded import LOG_ZERO
from lmtrain.runtime.files import StrPath, decode
from lmtrain.runtime.storage import Parcel
from lmtrain.runtime.workspace import Workspace
from lmtrain.text.vocab import Vocabulary, WordTable, padded

_ROUNDING = 1e-3
"""A log probability that is positive by less than this is taken for 0."""


@dataclass
class Parsed:
    """The n-grams of one piece of the file."""

    piece: Piece
    words: Ints
    """Last word first."""
    log10_prob: Singles
    backoff: Singles
    """NaN where a line has none."""
    line: Ints


class _PairFilter:
    """Passes the n-grams whose every pair of neighbours may occur in some sentences.

    That holds for an n-gram's suffix and context too, so what passes is a whole tree.
    """

    def __init__(self, vocab: Vocabulary, sentences: Sequence[str]) -> None:
        tokens = vocab.encode(sentences)
        before = np.roll(np.where(tokens == vocab.eos, vocab.bos, tokens), 1)
        self.occurs = np.zeros(1 << max(len(tokens).bit_length() + 4, 16), bool)
        self.occurs[self._cell(before, tokens)] = True

    def _cell(self, before: Ints, word: Ints) -> Ints:
        return (before * np.int32(0x2545F491) + word) & (len(self.occurs) - 1)

    def rows(self, words: Ints, new_id: Ints) -> Longs:
        rows = np.arange(len(words))
        for earlier in range(1, words.shape[1]):
            before, word = (new_id.take(words[rows, column]) for column in (earlier, earlier - 1))
            rows = rows[self.occurs.take(self._cell(before, word))]
        # An order left empty would be dropped, and the back-off weights below it too.
        return rows if len(rows) or not len(words) else np.zeros(1, np.int64)


@dataclass
class ArpaReader:
    """After `read`, the fields say what `check` needs to know of the file."""

    outline: Outline
    inspect: Callable[[Parsed, WordTable], None] | None = None
    """Sees each piece as it was written, before any repair."""
    only_for: Sequence[str] | None = None
    """If set, n-grams that cannot affect these sentences' scores are checked but not kept."""
    found: list[int] = field(default_factory=list)
    listing: Listing = field(init=False)
    table: WordTable = field(default_factory=WordTable)

    def read(self) -> BackoffModel:
        try:
            return self._read()
        except ConflictError as error:
            raise self._fail(error.line, str(error)) from None

    def _read(self) -> BackoffModel:
        pieces = self.outline.pieces()
        first = []
        for piece in pieces:
            first.append(piece)
            if piece.order > 1:
                break
        self.found = [0] * len(self.outline.declared)
        vocab, new_id = self._read_unigrams([piece for piece in first if piece.order == 1])
        parcels = []
        needed = None if self.only_for is None else _PairFilter(vocab, self.only_for)
        with Workspace() as space:
            higher = itertools.chain((piece for piece in first if piece.order > 1), pieces)
            tasks = ((0, partial(self._read_piece, piece, new_id, needed)) for piece in higher)
            for order, found, parcel in space.run(tasks, "reading"):
                self.found[order - 1] += found
                parcels.append(parcel)
            self._check_counts()
            return BackoffModel(vocab, *self.listing.assemble(parcels, space))

    def _fail(self, line: int, cause: str) -> ArpaError:
        return ArpaError(self.outline.path, line, cause)

    def _read_unigrams(self, pieces: list[Piece]) -> tuple[Vocabulary, Ints]:
        for piece in pieces:
            decode(piece.data.tobytes(), self.outline.path, first_line=piece.line)
            lines = (line.split(None, 2)[1:2] for line in piece.data.tobytes().split(b"\n"))
            self.table.ids(b" ".join(word for fields in lines for word in fields))
        parsed = [self._parse(piece) for piece in pieces]
        vocab, new_id = self.table.vocabulary()
        rows = np.concatenate([np.column_stack([p.words, *_payload(p)]) for p in parsed])
        self.found[0] = len(rows)
        self.listing = Listing(vocab, self.outline.declared, new_id[rows[:, 0]], rows[:, 1:])
        return vocab, new_id

    def _read_piece(
        self, piece: Piece, new_id: Ints, needed: _PairFilter | None
    ) -> tuple[int, int, Parcel]:
        parsed = self._parse(piece)
        kept = slice(None) if needed is None else needed.rows(parsed.words, new_id)
        payload = (column[kept] for column in _payload(parsed))
        return (
            piece.order,
            len(parsed.line),
            self.listing.parcel(new_id.take(parsed.words[kept]), *payload),
        )

    def _parse(self, piece: Piece) -> Parsed:
        table, size = self.table, len(piece.data) // (2 * piece.order + 2) + 1
        words, lines = np.empty((size, piece.order), np.int32), np.empty(size, np.int32)
        values = np.empty((2, size), np.float32)
        size, line, fault = kernels.parse_ngrams(
            padded(piece.data), table.slots, table.spelling, table.starts,
            words, values, lines,
        )  # fmt: skip
        if fault:
            raise self._fail(piece.line + line, self._explain(piece, line, fault))
        parsed = Parsed(
            piece, words[:size], values[0, :size], values[1, :size], lines[:size] + piece.line
        )
        if self.inspect:
            self.inspect(parsed, table)
        for bad, cause in (
            (parsed.log10_prob > _ROUNDING, "the log10 probability is positive"),
            (parsed.backoff > -10 * LOG_ZERO, "the back-off weight is infinite or absurdly large"),
        ):
            if bad.any():
                raise self._fail(int(parsed.line[bad.argmax()]), cause)
        for column in (parsed.log10_prob, parsed.backoff):
            column[column < 10 * LOG_ZERO] = LOG_ZERO
        np.minimum(parsed.log10_prob, 0, out=parsed.log10_prob)
        parsed.backoff[np.isnan(parsed.backoff)] = 0
        return parsed

    def _explain(self, piece: Piece, line: int, fault: int) -> str:
        fields = piece.line_text(line).split()
        shown = repr(b" ".join(fields)[:100].decode(errors="replace"))
        if piece.unterminated:
            return f"the file is truncated in the middle of {shown}"
        if fault == kernels.UNKNOWN_WORD:
            return f"{shown} has a word that is not among the 1-grams, or has too few words"
        if any(field.lower().lstrip(b"+-") == b"nan" for field in (fields[0], fields[-1])):
            return f"{shown} holds NaN, which is not a number; the tool that wrote it failed"
        return f"expected a number, {piece.order} word(s) and perhaps a number, but found {shown}"

    def _check_counts(self) -> None:
        outline = self.outline
        for order, (declared, found) in enumerate(
            zip(outline.declared, self.found, strict=True), 1
        ):
            if declared != found:
                cause = f"wrong count: the header declares {declared:,} {order}-grams"
                raise self._fail(outline.count_lines[order - 1], f"{cause}, but {found:,} follow")
        if not self.found[0]:
            raise self._fail(outline.count_lines[0], "the model has no words")


def _payload(ngrams: Parsed) -> tuple[Ints, Ints, Ints]:
    return ngrams.log10_prob.view(np.int32), ngrams.backoff.view(np.int32), ngrams.line


def read_arpa(path: StrPath, encoding: str = "utf-8") -> BackoffModel:
    """Read an ARPA file, compressed or not."""
    return ArpaReader(Outline(path, encoding)).read()


def load_for(sentences: Sequence[str], path: StrPath) -> BackoffModel:
    """Read only what scoring these sentences needs, which takes far less time and memory."""
    return ArpaReader(Outline(path, "utf-8"), only_for=sentences).read()
