"""The words recognised in a recording. A name heard once is likely to come again."""

import math
from collections import Counter

from rescore.edits.doubt import Doubt
from rescore.edits.lexicon import Lexicon
from rescore.edits.pivots import Pivots
from rescore.scorers.cache import CACHE_SHARE, PRIOR_WORDS
from rescore.text.tokens import split_words

RARE_LOG10 = -4.0


class Recording:
    """Counts of words, which start as those of one utterance."""

    def __init__(self, words: list[str]) -> None:
        self.size = len(words)
        self.heard = Counter(words)
        """In the pivots."""
        self.offered: dict[str, float] = {}
        """In the rest of the lists, weighted by the decoder's posterior."""
        self.rare: dict[str, str] = {}
        """The letters of the rare words among those heard."""

    def add(self, other: "Recording") -> None:
        self.size += other.size
        self.heard.update(other.heard)
        self.rare |= other.rare
        for word, weight in other.offered.items():
            self.offered[word] = self.offered.get(word, 0.0) + weight


def utterance_counts(pivots: Pivots, doubt: Doubt, lexicon: Lexicon) -> list[Recording]:
    counts, phrases = list(map(Recording, pivots.sentences)), lexicon.phrases
    for own in counts:
        own.rare = {w: phrases[w].letters for w in own.heard if phrases[w].unigram < RARE_LOG10}
    owners, weights = pivots.owners[pivots.spans[:, 0]], doubt.edits["decoder_posterior"]
    for edit, owner, weight in zip(pivots.edits, owners.tolist(), weights.tolist(), strict=True):
        offered = counts[owner].offered
        for word in split_words(edit[2]):
            offered[word] = offered.get(word, 0.0) + weight
    return counts


def cache_scores(
    phrase: str, recording: Recording, own: Recording, lexicon: Lexicon
) -> tuple[float, float]:
    """`CacheScorer`'s score of a phrase, by the words heard and by those offered elsewhere."""
    heard = offered = 0.0
    share = CACHE_SHARE / (recording.size - own.size + PRIOR_WORDS)
    for word in split_words(phrase):
        times = recording.heard.get(word, 0) - own.heard.get(word, 0)
        weight = recording.offered.get(word, 0.0) - own.offered.get(word, 0.0)
        if times or weight > 1e-9:
            boost = share / 10 ** lexicon.phrases[word].unigram
            heard += math.log1p(times * boost)
            offered += math.log1p(max(weight, 0) * boost)
    return heard, offered
