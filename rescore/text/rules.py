"""The text policy of rescoring, and how references and hypotheses are made comparable."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from typing import Any

from lmtrain.console import notes
from lmtrain.normalize import BOS, EOS, Case, TextPolicy

MARKERS = frozenset({BOS, EOS, "<S>", "</S>", "<eps>"})
"""Never words, on either side."""
SAMPLE_SIZE = 5000
_BLOCK = 64
_NOISE = re.compile(
    r"!sil|\+\+\w+\+\+|[<\[](sil|silence|noise|spoken_noise|vocali[sz]ed[-_]noise|speech|spn|nsn"
    r"|laugh|laughter|cough|breath|music|blank|blank_audio)[>\]]",
    re.IGNORECASE,
)
_SENTENCE_PUNCTUATION = re.compile(r"\w\w ?[.,?!;](?!\S)|[。，？！]")
_PLAIN_BYTES = bytes(range(0x20, 0x7F)).replace(b"<", b"")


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


@dataclass(frozen=True)
class TextRules:
    """What is done to every hypothesis and reference before anything is scored."""

    policy: TextPolicy = field(default_factory=TextPolicy)
    """Its `chars` units are read as `words`: a character model is given characters anyway."""
    noise: tuple[str, ...] = ()
    """Tokens to delete."""
    exact: bool = False
    """Count errors on the text as it is, without `make_comparable`'s reconciliation."""

    def apply(self, texts: Sequence[str]) -> list[str]:
        """Normalise texts to single-spaced tokens."""
        policy = self.policy
        if policy.units == "chars":
            policy = replace(policy, units="words")
        rewrites = policy.strip_punctuation or self.noise or policy.case != "keep"
        labels = {token for label in self.noise for token in policy.tokens(label)}
        dropped = MARKERS.union(labels)
        results = list(texts)
        for start in range(0, len(results), _BLOCK):
            block = results[start : start + _BLOCK]
            if rewrites or not _plain(block):
                results[start : start + _BLOCK] = [
                    " ".join(filterfalse(dropped.__contains__, policy.tokens(text)))
                    for text in block
                ]
        return results

    def make_comparable(
        self, references: list[str], hypotheses: list[str]
    ) -> tuple[list[str], list[str], list[str]]:
        """Remove distinctions that only one side makes, since they are not recognition errors.

        Takes normalised texts. Returns both sides and the changes made, in words.
        """
        if self.exact or self.policy.units == "verbatim":
            return references, hypotheses, []
        references, hypotheses, changes = _reconcile(references, hypotheses)
        for change in changes:
            notes.info(f"counting errors with {change} (--exact-text turns this off)")
        return references, hypotheses, changes

    def as_dict(self) -> dict[str, Any]:
        return {
            "case": self.policy.case,
            "strip_punctuation": self.policy.strip_punctuation,
            "units": self.policy.units,
            "noise": list(self.noise),
            "exact": self.exact,
        }


DEFAULT_RULES = TextRules()


def _plain(texts: Sequence[str]) -> bool:
    """Whether all the texts are already single-spaced printable ASCII with no tags."""
    joined = " ".join(filter(None, texts))
    return (
        joined.isascii()
        and not joined.encode().translate(None, _PLAIN_BYTES)
        and "  " not in joined
        and joined == joined.strip()
    )


def _reconcile(
    references: list[str], hypotheses: list[str]
) -> tuple[list[str], list[str], list[str]]:
    changes = []
    if _in_pieces(hypotheses) and not _in_pieces(references):
        hypotheses = [join_pieces(text) for text in hypotheses]
        changes.append("subword pieces joined, as the references hold words")
    if _has_noise(hypotheses) and not _has_noise(references):
        hypotheses = [
            " ".join(word for word in text.split(" ") if not is_noise(word)) for text in hypotheses
        ]
        changes.append("noise labels deleted from hypotheses, as the references have none")

    cases = _case(references), _case(hypotheses)
    case: Case = "keep"
    if cases[0] != cases[1] and None not in cases:
        case = "upper" if "upper" in cases else "lower"
        changes.append(f"case ignored, as references are {cases[0]} and hypotheses {cases[1]} case")
    fewer, more = sorted([_punctuated(references), _punctuated(hypotheses)])
    strip = fewer <= 0.01 and more >= 0.25
    if strip:
        changes.append("punctuation ignored, as only one side has it")
    if strip or case != "keep":
        rules = TextRules(TextPolicy(case, strip))
        references, hypotheses = rules.apply(references), rules.apply(hypotheses)
    return references, hypotheses, changes


def _in_pieces(texts: list[str]) -> bool:
    return any(text.startswith("▁") or "@@ " in text for text in sample(texts))


def _has_noise(texts: list[str]) -> bool:
    joined = " ".join(texts)
    return any(mark in joined for mark in "<[!+") and any(map(is_noise, set(joined.split(" "))))


def _case(texts: list[str]) -> str | None:
    """`upper`, `lower` or `mixed`, going by nearly all the lines; None without cased letters."""
    lines = [re.sub(r"<[^<> ]+>|\[[^\[\] ]+\]", "", text) for text in sample(texts)]
    cased = [line for line in lines if line.lower() != line.upper()]
    if not cased:
        return None
    for name, test in (("upper", str.isupper), ("lower", str.islower)):
        if sum(map(test, cased)) >= 0.98 * len(cased):
            return name
    return "mixed"


def _punctuated(texts: list[str]) -> float:
    """The share of lines that hold sentence punctuation."""
    lines = [text for text in sample(texts) if text]
    return sum(bool(_SENTENCE_PUNCTUATION.search(line)) for line in lines) / max(1, len(lines))
