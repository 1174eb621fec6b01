"""Writing hypotheses the way an n-gram model's vocabulary is written.

The rules depend on the vocabulary alone, so dev lists, test lists and single lists agree.
"""

import functools
import unicodedata
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TypeVar

from lmtrain.text.policy import APOSTROPHES, BOS, EOS, UNK, WORD_BOUNDARY, TextPolicy
from rescore.scorers import Coverage
from rescore.text.tokens import DECODER_TAGS, is_noise, join_pieces, sample, split_words

_BOUNDARIES = (WORD_BOUNDARY, "<space>", "▁", "_")
_PIECE_MARKS = ("▁", "Ġ", "##")
_UNPUNCTUATED = TextPolicy(strip_punctuation=True)
_ONE_APOSTROPHE = str.maketrans(dict.fromkeys(APOSTROPHES, "'"))
_IN_CONTEXT = "\n"
_CACHED_WORDS = 1 << 18
_ENOUGH_TOKENS = 100
"""Below this, a few rare words can look like a mismatch."""

T = TypeVar("T")
Spelled = tuple[tuple[str, ...], str | None]
"""A word's tokens, and the change that gave them."""


def _fold(word: str) -> str:
    return word.lower() if word.isascii() else unicodedata.normalize("NFC", word.casefold())


def _loosely(word: str) -> str:
    """Folded, with one apostrophe and without the second dot that folding leaves on `İ`."""
    return _fold(word).translate(_ONE_APOSTROPHE).replace("i\u0307", "i")


def _is_tag(word: str) -> bool:
    return word[:1] + word[-1:] in ("<>", "[]")


def _is_piece(word: str) -> bool:
    return (word.startswith(_PIECE_MARKS) and len(word) > 1) or word.endswith("@@")


def _casings(words: list[str], unigram: Callable[[str], float]) -> tuple[dict[str, str], set[str]]:
    """The most probable word of each folded form, and the words ten times less probable."""
    folds = list(map(_fold, words))
    usual = dict(zip(folds, words, strict=True))
    if len(usual) == len(words):
        return usual, set()
    uses = Counter(folds)
    rivals = {
        word: unigram(word) for word, fold in zip(words, folds, strict=True) if uses[fold] > 1
    }
    usual |= {_fold(word): word for word in sorted(rivals, key=rivals.__getitem__)}
    return usual, {word for word in rivals if rivals[word] < rivals[usual[_fold(word)]] - 1}


class WordCache(dict[str, T]):
    """A cache whose hits cost one dictionary look-up, half of what `lru_cache` costs."""

    def __init__(self, compute: Callable[[str], T]) -> None:
        self.compute = compute

    def __missing__(self, key: str) -> T:
        if len(self) >= _CACHED_WORDS:
            self.clear()
        value = self[key] = self.compute(key)
        return value


class Spelling:
    """Maps text onto a vocabulary. `unigram` gives a known word's log10 probability."""

    def __init__(
        self, vocabulary: Sequence[str], unigram: Callable[[str], float], version_1: bool = False
    ) -> None:
        """Version 1 weights were tuned with tags and other apostrophes as unknown words."""
        self._version_1 = version_1
        words = [word for word in vocabulary if word not in (BOS, EOS, UNK, "<UNK>")]
        self.known = frozenset(words)
        self._examples = words[:5]
        self._pieces = 20 * sum(map(_is_piece, words)) > len(words)
        letters = [word for word in words if len(word) == 1]
        tags = sum(map(_is_tag, words))
        self._characters = bool(letters) and len(letters) >= 0.98 * (len(words) - tags)
        self._boundary = [mark for mark in _BOUNDARIES if mark in self.known][:1]
        # NeMo writes subword i as chr(i + 100), which runs through the control characters.
        controls = any("\x7f" <= letter <= "\xa0" for letter in letters)
        self._encoded = controls and min(letters) >= "d"
        self._usual, self._rare = _casings(words, unigram)
        self._written = WordCache(self._write_word)
        self._word = functools.lru_cache(maxsize=_CACHED_WORDS)(self._spell_word)

    def tokens(self, text: str) -> list[str]:
        """The text as the model would write it."""
        return [token for tokens, _ in self._spell_text(text) for token in tokens]

    def spell(self, text: str) -> str:
        """The `tokens`, joined. This is quicker, as most words are spelled once for all texts."""
        line = "".join(map(self._written.__getitem__, text.split(" ")))
        return " ".join(self.tokens(text)) if _IN_CONTEXT in line else line[1:]

    def keeps(self, word: str) -> bool:
        """Whether the word is left as it is in any text."""
        return self._write_word(word) == f" {word}"

    def _write_word(self, word: str) -> str:
        """The word's tokens, each after a space, unless they depend on the rest of the text."""
        if word in self.known:
            return _IN_CONTEXT if word in self._rare else f" {word}"
        if self._characters or _is_piece(word) or word == "▁":
            return _IN_CONTEXT
        return "".join(f" {token}" for token in self._word(word, False)[0])

    def _spell_text(self, text: str) -> list[Spelled]:
        steps: list[Spelled] = []
        words = split_words(text)
        foreign = any(_is_piece(word) or word == "▁" for word in set(words) - self.known)
        if foreign and not self._pieces and (joined := join_pieces(text)) != text:
            words = split_words(joined)
            steps.append(((), "subword pieces joined"))
        # Single-case text says nothing about case, so the model's usual casing is better.
        caseless = bool(self._rare) and (text.isupper() or text.islower())
        steps += [self._word(word, caseless) for word in words]
        if self._characters and any(len(word) > 1 and not _is_tag(word) for word in words):
            return self._with_boundaries(steps)
        return steps

    def _with_boundaries(self, words: list[Spelled]) -> list[Spelled]:
        steps: list[Spelled] = []
        for step in words:
            if step[0]:
                steps += [(tuple(self._boundary), None), step]
        return steps[1:]

    def _spell_word(self, word: str, caseless: bool) -> Spelled:
        if not word:
            return (), None
        if word in self.known and not (caseless and word in self._rare):
            return (word,), None
        if usual := self._usual.get(_fold(word)):
            return (usual,), "re-cased"
        if is_noise(word):
            return (), "noise labels skipped"
        if not self._version_1 and (respelled := self._respell(word, caseless)):
            return respelled
        if self._characters and word in _BOUNDARIES:
            return tuple(self._boundary), "word boundaries respelled"
        parts = _UNPUNCTUATED.tokens(word)
        if self._characters and len(word) > 1 and not _is_tag(word):
            letters = [token for letter in word for token in self._word(letter, caseless)[0]]
            if not self.known.isdisjoint(letters):
                return tuple(letters), "spelled out in characters"
        elif parts != [word]:
            tokens = [token for part in parts for token in self._word(part, caseless)[0]]
            if len(parts) <= 1 or self.known.issuperset(tokens):
                return tuple(tokens), "punctuation removed"
        return (word,), None

    def _respell(self, word: str, caseless: bool) -> Spelled | None:
        if "<" in word and (bare := DECODER_TAGS.sub("", word)) != word:
            return self._word(bare, caseless)[0], "decoder tags skipped"
        for written in (word, word.replace("I", "ı")):
            key = _loosely(written)
            if usual := self._usual.get(key) or self._by_loose_form.get(key):
                return (usual,), "apostrophes or Turkish casing respelled"
        return None

    @functools.cached_property
    def _by_loose_form(self) -> dict[str, str]:
        return {_loosely(fold): word for fold, word in self._usual.items() if not fold.isascii()}

    def coverage(self, texts: Sequence[str]) -> Coverage:
        """Measure the fit on a sample of the texts."""
        texts = sample(texts)
        words = [word for text in texts for word in split_words(text)]
        steps = [step for text in texts for step in self._spell_text(text)]
        tokens = [token for tokens, _ in steps for token in tokens]
        unknown = Counter(token for token in tokens if token not in self.known)
        rate = unknown.total() / max(1, len(tokens))
        changes = Counter(change for _, change in steps if change)
        problem = self._problem(tokens, rate)
        if problem and unknown:
            examples = ", ".join(repr(word[:30]) for word, _ in unknown.most_common(3))
            problem = f"{rate:.0%} of the lists' tokens are unknown to it ({examples}): {problem}"
        return Coverage(
            oov_rate=rate,
            raw_oov_rate=sum(word not in self.known for word in words) / max(1, len(words)),
            changes=[
                f"{what} ({count:,} of {len(words):,} words sampled)"
                for what, count in changes.items()
            ],
            problem=problem,
        )

    def _problem(self, tokens: list[str], rate: float) -> str | None:
        if not tokens:
            return None
        enough = len(tokens) >= _ENOUGH_TOKENS
        mostly_unknown = rate > (0.5 if enough else 0.9)
        shown = ", ".join(repr(word[:30]) for word in self._examples)
        remedy = "use a model trained on the units that the lists hold"
        if self._characters and (self._encoded or mostly_unknown) and rate > 0:
            return (
                f"its words are single characters ({shown}), probably subword ids in NeMo's "
                f"encoding or another script; {remedy}"
            )
        if self._pieces and rate > 0 and not any(map(_is_piece, tokens)):
            return f"its units are subword pieces ({shown}) and the lists' are words; {remedy}"
        letters = sum(len(token) == 1 or token in _BOUNDARIES for token in tokens)
        spelled_out = enough and letters > 0.95 * len(tokens)
        if spelled_out and 2 * sum(len(word) == 1 for word in self.known) < len(self.known):
            return f"its units are words and the lists' are characters; {remedy}"
        if mostly_unknown:
            cause = "another language, script or unit"
            if sum(token.isdigit() for token in tokens) > len(tokens) / 2:
                cause = "words, while the lists hold integer ids (map them with --words)"
            return f"its vocabulary ({shown}) seems to be of {cause}; {remedy}"
        return None
