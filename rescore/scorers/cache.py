"""`cache:MODEL`: an n-gram model that also favours the words of the utterance's recording."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from lmtrain.arrays import Floats, Longs
from lmtrain.runtime.files import StrPath
from rescore.context import Context, alone
from rescore.scorers.ngram import CLOSED_VOCABULARY_LOG10, NgramScorer

CACHE_SHARE, PRIOR_WORDS = 0.1, 200
"""The cache's weight beside the model's unigrams, and the words before it has half of that."""


class CacheScorer(NgramScorer):
    """Adds the column `_cache`: Σ ln(1 + CACHE_SHARE · count(w) / ((size + PRIOR_WORDS) · P(w))).

    `count` and `size` are of the recording's other utterances. The sum is how much mixing their
    unigrams into the model's raises the text. Unknown words are told apart by their spelling.
    """

    def __init__(self, path: StrPath) -> None:
        super().__init__(path)
        self.spec = f"cache:{self.spec}"

    @property
    def name(self) -> str:
        return f"cache:{super().name}"

    def columns(self, texts: Sequence[str]) -> dict[str, ArrayLike]:
        return self.columns_in_context(texts, alone(len(texts)))

    def columns_in_context(self, texts: Sequence[str], context: Context) -> dict[str, ArrayLike]:
        return super().columns(texts) | {"_cache": self._cache_scores(texts, context)}

    def _cache_scores(self, texts: Sequence[str], context: Context) -> Floats:
        numbers: dict[str, int] = {}

        def words_of(texts: Sequence[str]) -> tuple[Longs, Longs]:
            """Each token's text, and its word's number."""
            split = [self.spelling.spell(text).split() for text in texts]
            words = [numbers.setdefault(word, len(numbers)) for each in split for word in each]
            return np.repeat(np.arange(len(split)), list(map(len, split))), np.array(words, int)

        (speaking, heard), (rows, words) = words_of(context.heard), words_of(texts)
        owners = context.owners[rows]

        def count(groups: Longs) -> Longs:
            """How often each token's word was heard in its utterance's group, and all words."""
            keys = np.sort(groups[speaking] * len(numbers) + heard)
            asked = groups[owners] * len(numbers) + words
            times = np.searchsorted(keys, asked, "right") - np.searchsorted(keys, asked)
            return np.array(
                [times, np.bincount(groups[speaking], None, len(groups))[groups[owners]]]
            )

        times, size = count(context.recordings) - count(np.arange(len(context.ids)))
        ids = self.model.ids(list(numbers))
        unigrams = 10 ** np.where(ids > 0, self.unigrams[ids], CLOSED_VOCABULARY_LOG10)
        boosts = np.log1p(CACHE_SHARE * times / (size + PRIOR_WORDS) / unigrams[words])
        return np.bincount(rows, boosts, len(texts)).astype(np.float64)
