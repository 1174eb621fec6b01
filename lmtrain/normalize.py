"""What a word is. Training, scoring and WER all use this one policy."""

import functools
import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

from lmtrain.errors import InputError

UNK, BOS, EOS = "<unk>", "<s>", "</s>"
WORD_BOUNDARY = "|"
"""The token that stands for a space when the units are characters."""

Case = Literal["keep", "lower", "upper"]
Units = Literal["words", "chars", "verbatim"]

ASCII_SPACE = " \t\n\r\v\f"
_ASCII_WORD = re.compile(f"[^{ASCII_SPACE}]+")
_TAG = re.compile(r"<[^<>]+>|\[[^\[\]]+\]")
_MARKERS = {marker.upper(): marker for marker in (UNK, BOS, EOS)}


@dataclass(frozen=True)
class TextPolicy:
    """How a line becomes tokens.

    Words are separated by any Unicode white space and composed to NFC; byte-order marks vanish.
    Tags such as `<unk>` and `[noise]` are never re-cased, stripped or spelled out.
    `verbatim` units split on ASCII white space alone and change nothing else, for subword
    encodings that use characters like U+00A0 as tokens.
    """

    case: Case = "keep"
    strip_punctuation: bool = False
    units: Units = "words"

    def __post_init__(self) -> None:
        if self.case not in ("keep", "lower", "upper"):
            raise InputError(f"case must be keep, lower or upper, not {self.case!r}")
        if self.units not in ("words", "chars", "verbatim"):
            raise InputError(f"units must be words, chars or verbatim, not {self.units!r}")
        if self.units == "verbatim" and (self.case != "keep" or self.strip_punctuation):
            raise InputError("verbatim units cannot be re-cased or stripped of punctuation")

    def tokens(self, line: str) -> list[str]:
        """Split one line into tokens."""
        if self.units == "verbatim":
            return _ASCII_WORD.findall(line.removeprefix("\ufeff"))
        if not line.isascii():
            line = unicodedata.normalize("NFC", line.replace("\ufeff", ""))
        words = line.split()
        if self.case != "keep" or self.strip_punctuation:
            rewrite = _rewriter(self.case, self.strip_punctuation)
            words = [part for word in words for part in rewrite(word)]
        return _spell(words) if self.units == "chars" else words


@functools.cache
def _rewriter(case: Case, strip: bool) -> "functools._lru_cache_wrapper[list[str]]":
    @functools.lru_cache(maxsize=1 << 16)
    def rewrite(word: str) -> list[str]:
        if _TAG.fullmatch(word):
            return [_MARKERS.get(word.upper(), word)]
        if case != "keep":
            word = unicodedata.normalize("NFC", word.lower() if case == "lower" else word.upper())
        return _strip_punctuation(word) if strip else [word]

    return rewrite


def _strip_punctuation(word: str) -> list[str]:
    """Turn punctuation into spaces, keeping inner apostrophes and the marks inside numbers."""
    word = word.replace("’", "'")
    kept = []
    for before, char, after in zip(" " + word, word, word[1:] + " ", strict=False):
        inner = (char == "'" and before.isalnum() and after.isalnum()) or (
            char in ".," and before.isdigit() and after.isdigit()
        )
        kept.append(char if inner or unicodedata.category(char)[0] != "P" else " ")
    return "".join(kept).split()


def _spell(words: list[str]) -> list[str]:
    tokens: list[str] = []
    for word in words:
        if tokens and word not in (BOS, EOS) and tokens[-1] not in (BOS, EOS):
            tokens.append(WORD_BOUNDARY)
        tokens.extend([word] if _TAG.fullmatch(word) else word)
    return tokens
