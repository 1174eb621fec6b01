"""Models that join every system of a comparison, and so should score the lists only once."""

from collections.abc import Sequence

from numpy.typing import ArrayLike

from rescore.context import Context
from rescore.scorers import Coverage, Scorer, WordScore


class Remembering(Scorer):
    """A scorer that keeps its columns for some known sets of texts."""

    def __init__(self, scorer: Scorer, known: Sequence[Sequence[str]]) -> None:
        self._scorer, self.spec, self.fingerprint = scorer, scorer.spec, scorer.fingerprint
        self._known = known
        self._columns: dict[int, dict[str, ArrayLike]] = {}

    @property
    def name(self) -> str:
        return self._scorer.name

    def score(self, texts: Sequence[str]) -> ArrayLike:
        return self._scorer.score(texts)

    def columns_in_context(self, texts: Sequence[str], context: Context) -> dict[str, ArrayLike]:
        if not any(texts is each for each in self._known):
            return self._scorer.columns_in_context(texts, context)
        if id(texts) not in self._columns:
            self._columns[id(texts)] = self._scorer.columns_in_context(texts, context)
        return self._columns[id(texts)]

    def coverage(self, texts: Sequence[str]) -> Coverage:
        return self._scorer.coverage(texts)

    def word_scores(self, text: str) -> list[WordScore]:
        return self._scorer.word_scores(text)
