"""What it means to score sentences, and the scorer for KenLM binaries. Nothing here needs numba."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from lmtrain.arrays import Floats, Ints, Longs, Mask, Singles


@dataclass
class TokenScores:
    """One value for each word and sentence end. Sentence i owns `offsets[i]:offsets[i + 1]`."""

    log10_prob: Singles
    matched: Ints
    """The length of the longest n-gram of the model that ends at the token."""
    oov: Mask
    offsets: Longs

    def totals(self) -> Floats:
        """The log10 probability of each sentence."""
        return np.add.reduceat(self.log10_prob, self.offsets[:-1], dtype=np.float64)


class HasWords(Protocol):
    @property
    def words(self) -> list[str]: ...


class LanguageModel(HasWords, Protocol):
    @property
    def order(self) -> int: ...

    def score(self, sentences: Sequence[str]) -> TokenScores:
        """Score sentences whose tokens are separated by spaces, without sentence markers."""

    def totals(self, sentences: Sequence[str]) -> Floats:
        """The log10 probability of each sentence, by the quickest way."""

    def unigram(self, word: str) -> float:
        """A word's log10 probability without any history."""
