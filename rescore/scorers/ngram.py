"""An n-gram model: a KenLM binary, or an ARPA file of any dialect and order."""

import math
import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

import lmtrain
from lmtrain.console import progress
from lmtrain.files import StrPath
from lmtrain.normalize import EOS, UNK
from rescore.nbest import Floats
from rescore.normalize import split_words
from rescore.scorers import Coverage, Scorer, WordScore
from rescore.scorers.spelling import Spelling

NATS_PER_LOG10 = math.log(10)
CLOSED_VOCABULARY_LOG10 = -8.0
"""What an unknown word costs where the model gives it no probability (-99 or -100)."""
_BATCH = 50_000
_LOG10_ZERO = -90.0


class NgramScorer(Scorer):
    """Scores ln P(words </s> | <s>), and counts unknown words in a second column, `_oov`."""

    def __init__(self, path: StrPath) -> None:
        self.spec = os.path.abspath(path)
        self.model = lmtrain.open_model(path)
        self.spelling = Spelling(self.model.words, self._unigrams)
        unknown = float(self._unigrams([UNK])[0])
        self._refund = CLOSED_VOCABULARY_LOG10 - unknown if unknown < _LOG10_ZERO else 0.0

    def _unigrams(self, words: list[str]) -> Floats:
        """Log10 probabilities after an unknown word, which leaves next to no context."""
        scores = self.model.score([f"{UNK} {word}" for word in words])
        return scores.log10_prob[scores.offsets[:-1] + 1].astype(np.float64)

    def score(self, texts: Sequence[str]) -> ArrayLike:
        return self.columns(texts)[""]

    def columns(self, texts: Sequence[str]) -> dict[str, ArrayLike]:
        log10, unknown = np.zeros(len(texts)), np.zeros(len(texts))
        starts = range(0, len(texts), _BATCH)
        for start in progress(starts, self.name) if len(starts) > 1 else starts:
            batch = slice(start, start + _BATCH)
            spelled, unknown[batch] = self.spelling.spell(texts[batch])
            log10[batch] = self.model.score(spelled).totals()
        log10 = np.maximum(log10, -1e9) + self._refund * unknown
        return {"": log10 * NATS_PER_LOG10, "_oov": unknown}

    def coverage(self, texts: Sequence[str]) -> Coverage:
        return self.spelling.coverage(texts)

    def word_scores(self, text: str) -> list[WordScore]:
        """One score for each token as the model spells it."""
        (spelled,), _ = self.spelling.spell([text])
        scores = self.model.score([spelled])
        nats = (scores.log10_prob + self._refund * scores.oov) * NATS_PER_LOG10
        words = [*split_words(spelled), EOS]
        return list(map(WordScore, words, nats.tolist(), scores.oov.tolist()))
