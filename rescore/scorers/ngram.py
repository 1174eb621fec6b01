"""An n-gram model: a KenLM binary, or an ARPA file of any dialect and order."""

import copy
import math
import os
from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lmtrain.formats.opening import open_model
from lmtrain.runtime.files import StrPath
from lmtrain.text.policy import EOS, UNK
from rescore.nbest import Floats
from rescore.runtime.parallel import map_blocks
from rescore.scorers import Coverage, Scorer, WordScore
from rescore.scorers.spelling import Spelling, WordCache

NATS_PER_LOG10 = math.log(10)
CLOSED_VOCABULARY_LOG10 = -8.0
"""What an unknown word costs where the model gives it no probability (-99 or -100)."""
_BLOCK = 15_000
_LOG10_ZERO = -90.0


class NgramScorer(Scorer):
    """Scores ln P(words </s> | <s>), with the columns `_oov` and `_unigram` beside it.

    A recogniser has already favoured frequent words, and the model would do so again. A negative
    weight on the model's own unigram score takes that out.
    """

    def __init__(self, path: StrPath) -> None:
        self.spec = os.path.abspath(path)
        self.model = model = open_model(path)
        unknown = self.model.unigram(UNK)
        self._refund = CLOSED_VOCABULARY_LOG10 - unknown if unknown < _LOG10_ZERO else 0.0
        self._spell_with(Spelling(model.words, model.unigram))

    def as_in_version_1(self) -> "NgramScorer":
        scorer = copy.copy(self)
        scorer._spell_with(Spelling(self.model.words, self.model.unigram, version_1=True))
        return scorer

    def _spell_with(self, spelling: Spelling) -> None:
        self.spelling = spelling
        self._spelled_tallies = WordCache(self._tally)
        self._raw_tallies = WordCache(
            lambda word: self._tally(word) if self.spelling.keeps(word) else complex("nan")
        )

    def _tally(self, word: str) -> complex:
        """The word's log10 unigram score, plus i if it is unknown, so that one sum gives both."""
        if not word:
            return 0j
        unknown = word not in self.spelling.known
        log10 = self.model.unigram(UNK if unknown else word)
        return complex(CLOSED_VOCABULARY_LOG10 if log10 < _LOG10_ZERO else log10, unknown)

    def _score_block(self, texts: Sequence[str]) -> Floats:
        spelled = list(texts)
        tallies = _sums(self._raw_tallies, spelled)
        respell = np.flatnonzero(np.isnan(tallies)).tolist()
        for row in respell:
            spelled[row] = self.spelling.spell(spelled[row])
        tallies[respell] = _sums(self._spelled_tallies, (spelled[row] for row in respell))
        log10 = np.maximum(self.model.totals(spelled), -1e9) + self._refund * tallies.imag
        return np.array([log10 * NATS_PER_LOG10, tallies.imag, tallies.real * NATS_PER_LOG10])

    def score(self, texts: Sequence[str]) -> ArrayLike:
        return self.columns(texts)[""]

    def columns(self, texts: Sequence[str]) -> dict[str, ArrayLike]:
        blocks = map_blocks(lambda b: self._score_block(texts[b]), len(texts), _BLOCK, self.name)
        table = np.concatenate([np.zeros((3, 0)), *blocks], axis=1)
        return dict(zip(("", "_oov", "_unigram"), table, strict=True))

    def coverage(self, texts: Sequence[str]) -> Coverage:
        return self.spelling.coverage(texts)

    def word_scores(self, text: str) -> list[WordScore]:
        """One score for each token as the model spells it."""
        tokens = self.spelling.tokens(text)
        scores = self.model.score([" ".join(tokens)])
        nats = (scores.log10_prob + self._refund * scores.oov) * NATS_PER_LOG10
        return list(map(WordScore, [*tokens, EOS], nats.tolist(), scores.oov.tolist()))


def _sums(values: WordCache[complex], texts: Iterable[str]) -> NDArray[np.complex128]:
    value = values.__getitem__
    return np.array([sum(map(value, text.split(" "))) for text in texts], dtype=np.complex128)
