"""Tokens that are not whole words: markers, noise labels, decoder tags and subword pieces."""

import re
from collections.abc import Sequence

from lmtrain.text.policy import BOS, EOS

MARKERS = frozenset({BOS, EOS, "<S>", "</S>", "<eps>"})
"""Never words, on either side."""
SAMPLE_SIZE = 5000

_ASCII_GAPS = "\t\n\r\v\f\x1c\x1d\x1e\x1f"
_NOISE = re.compile(
    r"!sil|\+\+\w+\+\+|[<\[](sil|silence|noise|spoken_noise|vocali[sz]ed[-_]noise|speech|spn|nsn"
    r"|laugh|laughter|cough|breath|music|blank|blank_audio)[>\]]",
    re.IGNORECASE,
)
DECODER_TAGS = re.compile(r"<\|[^<>|]*\|>|(?:<[\w.]+>){2,}|<\d+\.\d\d>")
"""Whisper's `<|en|>`, OWSM's `<eng><asr><notimestamps>`, and their times."""


def split_words(text: str) -> list[str]:
    """The tokens of normalised text, which may hold spaces other than ASCII's."""
    return text.split(" ") if text else []


def is_noise(word: str) -> bool:
    """Whether a token is one of the usual labels for sound that is not speech."""
    return word[:1] in "<[!+" and _NOISE.fullmatch(word) is not None


def join_pieces(text: str) -> str:
    """Turn SentencePiece (`▁red ▁f ox`) or BPE (`red f@@ ox`) units into words."""
    if text.startswith("▁"):
        return " ".join(filter(None, text.replace(" ", "").split("▁")))
    return text.replace("@@ ", "")


def sample(texts: Sequence[str]) -> Sequence[str]:
    """At most `SAMPLE_SIZE` texts, evenly spread."""
    return texts[:: len(texts) // SAMPLE_SIZE + 1]


def single_spaced(texts: list[str]) -> list[str]:
    """The texts with one space between their words. Most files need no change."""
    joined = "".join(texts)
    if not joined.isascii() or any(gap in joined for gap in _ASCII_GAPS):
        return [" ".join(text.split()) for text in texts]
    return [" ".join(text.split()) if "  " in text else text.strip() for text in texts]
