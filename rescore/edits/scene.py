"""Some pivots, with all that is known of them before any edit is proposed."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lmtrain.arrays import Floats, Longs, Mask, Singles
from rescore.edits.doubt import Doubt
from rescore.edits.letters import Channel
from rescore.edits.lexicon import Lexicon, ScoredSentences
from rescore.edits.pivots import Pivots
from rescore.edits.recording import Recording, utterance_counts


class Scene:
    """Arrays have a cell for each word of `pivots`, and for each pivot's end."""

    def __init__(self, pivots: Pivots, lexicon: Lexicon, channel: Channel) -> None:
        self.pivots, self.lexicon, self.channel = pivots, lexicon, channel
        self.doubt = Doubt(pivots)
        self.scored = ScoredSentences(lexicon, pivots.sentences)
        self.is_word = np.ones(len(pivots.words), bool)
        self.is_word[pivots.offsets[1:] - 1] = False
        self.unigrams: Floats = np.array([lexicon.phrases[w].unigram for w in pivots.words], float)
        self.recordings: Sequence[Recording] = []
        """Each utterance's, with its own words counted. `listen` fills it."""

    @cached_property
    def own_counts(self) -> list[Recording]:
        return utterance_counts(self.pivots, self.doubt, self.lexicon)

    def listen(self, recordings: Sequence[Recording]) -> None:
        """Add each utterance to its recording. Several may share one."""
        for recording, own in zip(recordings, self.own_counts, strict=True):
            recording.add(own)
        self.recordings = recordings

    @cached_property
    def word_scores(self) -> Singles:
        """The model's score of each word where it stands, and 0 for a pivot's end."""
        scores, words = np.zeros(len(self.is_word), np.float32), np.flatnonzero(self.is_word)
        scores[words] = self.scored.as_they_are(np.stack([words, words + 1], 1))[:, 0]
        return scores

    def spans(self, length: int, among: Mask | None = None) -> Longs:
        """Shape (spans, 2): every run of `length` words, or those with a word `among` some."""
        starts = np.arange(max(0, len(self.is_word) - length))
        inside = self.pivots.owners[starts] == self.pivots.owners[starts + length]
        if among is not None:
            inside &= np.any([among[starts + i] for i in range(length)], axis=0)
        return np.stack([starts[inside], starts[inside] + length], 1)
