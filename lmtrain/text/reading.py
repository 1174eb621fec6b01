"""Reading text in blocks, as sentences and as word lists."""

import codecs
import itertools
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from lmtrain.errors import InputError
from lmtrain.runtime.files import KENLM_MAGIC, StrPath, check_encoding, decode, open_input
from lmtrain.text.policy import ASCII_SPACE, BOS, EOS, TextPolicy

Texts = StrPath | Sequence[StrPath]

BLOCK_BYTES = 1 << 21
MAX_WORD_BYTES = 1 << 22
"""Lines may be of any length, but text cannot go on for longer than this without white space."""

_BLOCK_WORDS = 1 << 15
_ARPA_HEADER = re.compile(rb"\\data\\\s*ngram\s+1\s*=")


@dataclass
class Block:
    """UTF-8 that ends with white space. A file's last block ends with a line feed."""

    data: bytes
    path: StrPath
    line: int
    """The line on which the block starts."""
    last: bool = False
    """The last block is whatever follows the file's last line feed."""

    def decode(self) -> str:
        return decode(self.data, self.path, first_line=self.line)


def count_lines(data: bytes | memoryview) -> int:
    """Several times faster than `bytes.count`, and without the GIL."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == 10))


def paths_of(texts: Texts) -> list[StrPath]:
    """One path or several as a list, checked before any is read."""
    paths = [texts] if isinstance(texts, str | os.PathLike) else list(texts)
    if not paths:
        raise InputError("no text was given")
    for path in paths:
        if path != "-" and not os.path.exists(path):
            raise InputError(f"{path}: cannot read it: No such file or directory")
    return paths


def read_blocks(
    path: StrPath, encoding: str = "utf-8", whole_lines: bool = False
) -> Iterator[Block]:
    """Cut a file at line ends or, in a very long line and unless `whole_lines`, between words."""
    rest, line = b"", 1
    for chunk in _utf8_chunks(path, encoding):
        end = chunk.rfind(b"\n") + 1
        if not end and whole_lines and line == 1 and b"\r" in chunk[:-1]:
            raise InputError(f"{path}: its lines end in CR alone; save it with LF or CRLF")
        if not end and not whole_lines:
            end = max(map(chunk.rfind, ASCII_SPACE.encode())) + 1
        if not end:
            rest += chunk
            if len(rest) > MAX_WORD_BYTES:
                unit = "line" if whole_lines else "word"
                raise InputError(f"{path}:{line}: a {unit} is longer than {MAX_WORD_BYTES:,} bytes")
            continue
        data, rest = b"".join([rest, memoryview(chunk)[:end]]), chunk[end:]
        yield Block(data, path, line)
        line += count_lines(data)
    yield Block(rest + b"\n", path, line, last=True)


def _utf8_chunks(path: StrPath, encoding: str) -> Iterator[bytes]:
    recode = check_encoding(encoding) != "utf-8"
    decoder = codecs.getincrementaldecoder(encoding)()
    with open_input(path) as stream:
        chunk = stream.read(BLOCK_BYTES)
        if chunk.startswith(KENLM_MAGIC):
            raise InputError(f"{path}: is a KenLM binary, where text or an ARPA file is needed")
        position = 0
        try:
            while chunk:
                utf8 = decoder.decode(chunk).encode() if recode else chunk
                yield utf8 if position else utf8.removeprefix(codecs.BOM_UTF8)
                position += len(chunk)
                chunk = stream.read(BLOCK_BYTES)
            decoder.decode(b"", final=True)
        except UnicodeError as error:
            at = position + getattr(error, "start", 0)
            raise InputError(f"{path}: byte {at} is not {encoding}; check --encoding") from error


def corpus_blocks(
    texts: Texts, encoding: str = "utf-8", whole_lines: bool = False
) -> Iterator[Block]:
    """The blocks of each text in turn, refusing a model that was passed as a corpus."""
    for path in paths_of(texts):
        for block in read_blocks(path, encoding, whole_lines):
            if block.line == 1 and _ARPA_HEADER.search(block.data, 0, 1 << 16):
                raise InputError(
                    f"{path}: is an ARPA model, not text; to combine models, use lmtrain mix"
                )
            yield block


def sentence_batches(
    texts: Texts, policy: TextPolicy, encoding: str = "utf-8"
) -> Iterator[list[str]]:
    """Batches of tokenised sentences. Line ends and sentence markers separate them."""
    for lines in _line_batches(corpus_blocks(texts, encoding)):
        yield split_sentences(lines, policy)


def _line_batches(blocks: Iterable[Block]) -> Iterator[list[str]]:
    """Lines end with LF, CRLF or CR."""
    unfinished: list[str] = []
    for block in blocks:
        first, *others = block.decode().replace("\r\n", "\n").replace("\r", "\n").split("\n")
        unfinished.append(first)
        if others:
            yield ["".join(unfinished), *others[:-1]]
            unfinished = [others[-1]]


def read_sentences(
    text: StrPath | Sequence[str], policy: TextPolicy = TextPolicy(), encoding: str = "utf-8"
) -> list[str]:
    """The tokenised sentences of a file or of a list of lines, of which there must be some."""
    if isinstance(text, str | os.PathLike):
        sentences = [
            sentence for batch in sentence_batches(text, policy, encoding) for sentence in batch
        ]
    else:
        sentences, text = split_sentences(text, policy), "the text"
    if not sentences:
        raise InputError(f"{text}: holds no words")
    return sentences


def _is_plain(text: str, policy: TextPolicy) -> bool:
    """Whether tokenising would change nothing. Printable text has no space but U+0020."""
    return (
        policy == TextPolicy()
        and text.isprintable()
        and not any(part in text for part in ("  ", BOS, EOS))
        and unicodedata.is_normalized("NFC", text)
    )


def split_sentences(lines: Sequence[str], policy: TextPolicy) -> list[str]:
    """Tokenise lines, and cut them at sentence markers. Nothing empty is a sentence."""
    if _is_plain(" ".join(filter(None, map(str.strip, lines))), policy):
        return [line for line in map(str.strip, lines) if line]
    sentences = []
    for line in lines:
        tokens = policy.tokens(line)
        if BOS in tokens or EOS in tokens:
            marked = " ".join("\n" if token in (BOS, EOS) else token for token in tokens)
            sentences += [part.strip(" ") for part in marked.split("\n")]
        else:
            sentences.append(" ".join(tokens))
    return [sentence for sentence in sentences if sentence]


def read_word_list(path: StrPath, policy: TextPolicy, encoding: str = "utf-8") -> list[str]:
    """Read a word a line. Symbol tables and count lists, whose second field is a number, do too."""
    return b"".join(read_word_blocks(path, policy, encoding)).decode().split(" ")[:-1]


def read_word_blocks(path: StrPath, policy: TextPolicy, encoding: str = "utf-8") -> list[bytes]:
    """`read_word_list` in the form of `word_blocks`, which takes a tenth of the memory."""
    split = TextPolicy(units="verbatim" if policy.units == "verbatim" else "words")
    lines = itertools.chain.from_iterable(_line_batches(read_blocks(path, encoding)))
    symbol_table = False

    def first_fields() -> Iterator[str]:
        nonlocal symbol_table
        for number, fields in enumerate(map(split.tokens, lines), 1):
            if len(fields) > 2 or (len(fields) == 2 and not re.fullmatch(r"[-\d.e]+", fields[1])):
                raise InputError(
                    f"{path}:{number}: has {len(fields)} fields; a vocabulary has one word a line, "
                    "followed by a number at most"
                )
            symbol_table |= fields == ["<eps>", "0"]
            yield from fields[:1]

    blocks = []
    for block in word_blocks(first_fields()):
        words = block.decode().split(" ")[:-1]
        if symbol_table:
            words = [word for word in words if not re.fullmatch(r"<eps>|#\d+", word)]
        if words:
            # Tokenising words together also yields the boundary that character units put between.
            blocks.append(_spaced(dict.fromkeys(policy.tokens(" ".join([*words, words[0]])))))
    if not blocks:
        raise InputError(f"{path}: the vocabulary is empty")
    return blocks


def word_blocks(words: Iterable[str]) -> list[bytes]:
    """Words as blocks of UTF-8, in which a space follows each."""
    remaining = iter(words)
    return list(map(_spaced, iter(lambda: list(itertools.islice(remaining, _BLOCK_WORDS)), [])))


def _spaced(words: Iterable[str]) -> bytes:
    return b" ".join([*" ".join(words).encode().split(), b""])
