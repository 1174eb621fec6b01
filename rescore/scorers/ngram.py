"""An n-gram model: a KenLM binary, or an ARPA file of any dialect and order."""

import math
import os
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lmtrain.files import StrPath
from lmtrain.normalize import EOS, UNK
from lmtrain.scoring import KenlmModel, open_model
from rescore.nbest import Floats
from rescore.parallel import map_blocks
from rescore.scorers import Coverage, Scorer, WordScore
from rescore.scorers.spelling import Spelling

NATS_PER_LOG10 = math.log(10)
CLOSED_VOCABULARY_LOG10 = -8.0
"""What an unknown word costs where the model gives it no probability (-99 or -100)."""
_BLOCK = 15_000
_LOG10_ZERO = -90.0


class NgramScorer(Scorer):
    """Scores ln P(words </s> | <s>), and counts unknown words in a second column, `_oov`."""

    def __init__(self, path: StrPath) -> None:
        self.spec = os.path.abspath(path)
        self.model = open_model(path)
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
        def score_block(block: slice) -> Floats:
            spelled, unknown = self.spelling.spell(texts[block])
            if isinstance(self.model, KenlmModel):
                # Whole sentences are several times faster than kenlm's token-by-token interface.
                return np.array([list(map(self.model._model.score, spelled)), unknown])
            return np.array([self.model.score(spelled).totals(), unknown])

        blocks = map_blocks(score_block, len(texts), _BLOCK, self.name)
        log10, unknown = np.concatenate([np.zeros((2, 0)), *blocks], axis=1)
        log10 = np.maximum(log10, -1e9) + self._refund * unknown
        return {"": log10 * NATS_PER_LOG10, "_oov": unknown}

    def coverage(self, texts: Sequence[str]) -> Coverage:
        return self.spelling.coverage(texts)

    def word_scores(self, text: str) -> list[WordScore]:
        """One score for each token as the model spells it."""
        scores = self.model.score(self.spelling.spell([text])[0])
        nats = (scores.log10_prob + self._refund * scores.oov) * NATS_PER_LOG10
        words = [*self.spelling.tokens(text), EOS]
        return list(map(WordScore, words, nats.tolist(), scores.oov.tolist()))
