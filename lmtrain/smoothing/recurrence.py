"""The lines of a text that new text is expected to hold again.

How often a line was repeated does not say whether it will come again, since copying repeats lines
too. So their share of new text is left to Kneser-Ney's own estimate: a line that occurs m times in
N adds min(p(line), m/N). In prose this comes to a few short lines, and in commands or an expanded
grammar to much of the text. Within that share, lines are drawn in proportion to

    min(`_TOLERANCE` · p(line), m/N)

which is their own frequency, unless only copying can explain it.
"""

import numpy as np

from lmtrain.arrays import Floats, Ints, offsets_of
from lmtrain.counting.corpus import DistinctText, LineSample
from lmtrain.counting.counts import Counts

_TOLERANCE = 10
"""An n-gram model is only roughly right about a whole line."""
_VARIED = 0.02
"""The share that come with an unknown word. A grammar shows none, but its users will say some."""


class Recurrence:
    def __init__(self, counts: Counts, text: DistinctText, log_probs: Floats) -> None:
        """`log_probs` are Kneser-Ney's, for the tokens of the text's sample."""
        self.counts, self.sample = counts, text.sample
        lengths, lines = self.sample.lengths, counts.unigrams.count[counts.vocab.eos]
        line_logs = np.bincount(np.repeat(np.arange(len(lengths)), lengths), log_probs)
        self.chance = np.minimum(np.exp(line_logs) * lines / self.sample.occurrences, 1)
        """For each sampled line, its probability in new text over its frequency in this one."""
        again, new = self.chance @ lengths, (1 - self.chance).sum() * text.tokens / text.lines
        self.share = min(float(again / (again + new)), 0.999) if again else 0.0
        """Of the tokens of new text."""

    def draw(self, new_tokens: int, left_out: range) -> Ints:
        """Rows to go with so many tokens of new lines, from other blocks and tagged as copies."""
        sample, random = self.sample, np.random.default_rng(left_out.start)
        weights = np.minimum(_TOLERANCE * self.chance, 1) * ~np.isin(sample.blocks, left_out)
        tokens = new_tokens * self.share / (1 - self.share)
        expected = weights * tokens / max(weights @ sample.lengths, 1e-300)
        kinds = (sample.tokens, 1 - _VARIED), (with_unknown_words(sample, self.counts), _VARIED)
        parts = []
        for words, share in kinds:
            times = np.repeat(random.poisson(share * expected), sample.lengths)
            parts.append(np.repeat(self.counts.corpus.rows_of(words), times, axis=0))
        rows = np.concatenate(parts)
        rows[:, -1] = -1
        return rows


def with_unknown_words(sample: LineSample, counts: Counts) -> Ints:
    """The sample's tokens, with `<unk>` for the rarest word of each line."""
    tokens = sample.tokens.copy()
    line = np.repeat(np.arange(len(sample.lengths)), sample.lengths)
    ranked = np.lexsort((counts.unigrams.count[tokens], tokens == counts.vocab.eos, line))
    tokens[ranked[offsets_of(sample.lengths)[:-1]]] = 0
    return tokens
