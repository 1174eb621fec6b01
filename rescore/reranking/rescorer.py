"""Rescoring inside someone else's pipeline: load once, then rerank one list at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from lmtrain.errors import InputError
from lmtrain.runtime.console import notes
from lmtrain.runtime.files import StrPath
from rescore.nbest import NBest
from rescore.reranking.columns import with_columns
from rescore.reranking.lists import prepare
from rescore.reranking.selection import order_rows
from rescore.reranking.weights import Weights
from rescore.scorers import Scorer
from rescore.text.error_rule import ErrorRule


@dataclass(frozen=True)
class Hypothesis:
    """One of `Rescorer`'s results. What a recogniser returns is `rescore.decoders.Hypothesis`."""

    text: str
    """As it was passed in."""
    index: int
    """Its place among the texts passed in."""
    score: float
    posterior: float
    scores: dict[str, float]
    """The unweighted columns."""


class Rescorer:
    """Language models and their weights.

    `weights` is a `weights.json`, a `Weights`, or weights by column, as in
    `{"acoustic": 1, "lm1": 0.4, "word_count": -0.5}`. `lms` replace the models that it names.
    """

    def __init__(
        self,
        weights: StrPath | Weights | Mapping[str, float],
        lms: Sequence[StrPath | Scorer] = (),
        *,
        mbr: bool = False,
    ) -> None:
        if isinstance(weights, Mapping):
            weights = Weights(dict(weights))
        self.weights = weights if isinstance(weights, Weights) else Weights.load(weights)
        self.scorers = self.weights.scorers(lms)
        self.mbr = mbr
        self._checked = False

    def rerank(
        self, texts: Sequence[str], scores: ArrayLike | Mapping[str, ArrayLike]
    ) -> list[Hypothesis]:
        """Rerank one utterance's hypotheses, best first. Duplicates are merged.

        `scores` are the decoder's, as natural logs: the `acoustic` column, or columns by name.
        """
        if isinstance(texts, str):
            raise InputError("texts must be a list of hypotheses, not one string")
        if not len(texts):
            return []
        weights = self.weights
        named = scores if isinstance(scores, Mapping) else {"acoustic": scores}
        columns = {name: np.asarray(column, dtype=np.float64) for name, column in named.items()}
        given = NBest([""], np.array([0, len(texts)]), list(texts), columns)
        lists = prepare(given, rules=weights.rules, duplicates=weights.duplicates)
        self._check_once(lists.texts)
        nbest = with_columns(lists, self.scorers)
        totals, logs = weights.score(nbest)
        tokens = weights.risk_tokens(lists, self._rule, weights.metric) if self.mbr else None
        by_row = np.array(list(nbest.scores.values())).T.tolist()
        facts = zip(
            nbest.texts,
            lists.rows.tolist(),
            totals.tolist(),
            np.exp(logs).tolist(),
            by_row,
            strict=True,
        )
        ranked = [
            Hypothesis(*row[:4], dict(zip(nbest.scores, row[4], strict=True))) for row in facts
        ]
        return [ranked[row] for row in order_rows(nbest, totals, logs, tokens).tolist()]

    @cached_property
    def _rule(self) -> ErrorRule:
        return ErrorRule(self.weights.rules)

    def _check_once(self, texts: list[str]) -> None:
        """One list is too little evidence to stop a running service, so this only warns."""
        if self._checked or not any(texts):
            return
        self._checked = True
        for scorer in self.scorers.values():
            if problem := scorer.coverage(texts).problem:
                notes.warning(f"{scorer.name}: {problem}")
