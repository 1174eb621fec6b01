"""The outline of an ARPA file: its header, and the text of each section."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from lmtrain.errors import InputError
from lmtrain.options import MAX_ORDER
from lmtrain.runtime.files import StrPath
from lmtrain.text.reading import count_lines, read_blocks

MAX_NGRAMS = 2**31 - 1
"""Of a model in memory."""
_MAX_PREAMBLE_BYTES = 1 << 20

_COUNT = re.compile(rb"ngram\s+(\d{1,9})\s*=\s*(\d{1,30})")
_SECTION = re.compile(rb"\\(\d{1,9})-grams:")


class ArpaError(InputError):
    """A fault that keeps a file from being read as a model."""

    def __init__(self, path: StrPath, line: int, cause: str) -> None:
        super().__init__(f"{path}:{line}: {cause}")
        self.line, self.cause = line, cause


@dataclass
class Piece:
    """Whole lines of one part of the file."""

    data: memoryview
    line: int
    order: int = 0
    unterminated: bool = False
    """Whether this is the file's last line and lacks a line feed."""

    def line_text(self, index: int) -> bytes:
        return self.data.tobytes().split(b"\n", index + 1)[index]


@dataclass
class Outline:
    """Reads a file once. The fields fill as `pieces` goes through it."""

    path: StrPath
    encoding: str
    declared: list[int] = field(default_factory=list)
    count_lines: list[int] = field(default_factory=list)
    preamble: list[Piece] = field(default_factory=list)
    header: list[Piece] = field(default_factory=list)
    markers: list[Piece] = field(default_factory=list)
    """The lines `\\data\\`, `\\N-grams:` and `\\end\\`."""
    after_end: int | None = None
    """The first line with text after `\\end\\`."""

    def pieces(self) -> Iterator[Piece]:
        """The n-gram lines, section by section."""
        order, ended, last_line = 0, False, 1
        for piece, marker in self._split():
            last_line = piece.line
            if ended:
                if self.after_end is None and (text := re.search(rb"\S", piece.data)):
                    self.after_end = piece.line + count_lines(piece.data[: text.start()])
            elif not self.markers and marker != b"\\data\\":
                self._add_preamble(piece)
            elif marker is None and order:
                yield replace(piece, order=order)
            elif marker is None:
                self._read_counts(piece)
            else:
                ended = marker == b"\\end\\"
                if self.markers and not ended:
                    order = self._next_section(marker, order, piece.line)
                self.markers.append(piece)
        if not self.markers:
            raise self._not_arpa()
        if not ended:
            raise ArpaError(self.path, last_line, "the file is truncated: it has no \\end\\ line")
        if not order:
            raise ArpaError(self.path, last_line, "the file has no \\1-grams: section")

    def _split(self) -> Iterator[tuple[Piece, bytes | None]]:
        """Runs of ordinary lines, and each line that starts with a backslash on its own."""
        for block in read_blocks(self.path, self.encoding, whole_lines=True):
            data, view, start, line = block.data, memoryview(block.data), 0, block.line
            at = data.find(b"\\")
            while at >= 0:
                begin, end = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at) + 1
                if not data[begin:at].strip():
                    yield Piece(view[start:begin], line), None
                    line += count_lines(view[start:begin])
                    yield Piece(view[begin:end], line), data[at:end].strip()
                    start, line = end, line + 1
                at = data.find(b"\\", end)
            yield Piece(view[start:], line, unterminated=block.last), None

    def _not_arpa(self) -> ArpaError:
        return ArpaError(
            self.path, 1, "not an ARPA file: it has no \\data\\ line; to train on text, use build"
        )

    def _add_preamble(self, piece: Piece) -> None:
        self.preamble.append(piece)
        if sum(len(each.data) for each in self.preamble) > _MAX_PREAMBLE_BYTES:
            raise self._not_arpa()
        if re.search(rb"^[iq]ARPA\b", piece.data, re.MULTILINE):
            cause = "IRSTLM's iARPA and qARPA are not ARPA; run compile-lm --text=yes on it first"
            raise ArpaError(self.path, piece.line, cause)

    def _read_counts(self, piece: Piece) -> None:
        self.header.append(piece)
        for number, text in enumerate(piece.data.tobytes().split(b"\n"), piece.line):
            if not text.strip() or text.startswith(b"#"):
                continue
            expected, match = len(self.declared) + 1, _COUNT.fullmatch(text.strip())
            if not match or int(match[1]) != expected:
                raise ArpaError(self.path, number, f"expected 'ngram {expected}=COUNT' here")
            if expected > MAX_ORDER:
                raise ArpaError(self.path, number, f"the order is past the limit of {MAX_ORDER}")
            self.declared.append(int(match[2]))
            self.count_lines.append(number)
            if sum(self.declared) > MAX_NGRAMS:
                cause = f"the header's counts add up to {sum(self.declared):,} n-grams"
                raise ArpaError(self.path, number, f"{cause}, past the limit of {MAX_NGRAMS:,}")

    def _next_section(self, marker: bytes, order: int, line: int) -> int:
        match = _SECTION.fullmatch(marker)
        if order == len(self.declared):
            raise ArpaError(self.path, line, f"the header has no count for order {order + 1}")
        if not match or int(match[1]) != order + 1:
            cause = f"expected \\{order + 1}-grams: here; the file is damaged or truncated"
            raise ArpaError(self.path, line, cause)
        return order + 1
