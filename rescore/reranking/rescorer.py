"""Rescoring inside someone else's pipeline: load once, then rerank one list at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lmtrain.errors import InputError
from lmtrain.runtime.files import StrPath
from rescore.nbest import NBest
from rescore.reranking.columns import with_columns
from rescore.reranking.lists import prepare
from rescore.reranking.selection import order_rows
from rescore.reranking.weights import Weights
from rescore.scorers import Scorer
from rescore.text.error_rule import ErrorRule
from rescore.text.tokens import split_words

ENOUGH_WORDS = 200
"""Models are checked until they have read this many words of first hypotheses."""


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
    `force` accepts a model that seems unable to read the lists, or is not the weights' own.
    A `Rescorer` can be pickled.
    """

    def __init__(
        self,
        weights: StrPath | Weights | Mapping[str, float],
        lms: Sequence[StrPath | Scorer] = (),
        *,
        mbr: bool = False,
        force: bool = False,
    ) -> None:
        if isinstance(weights, Mapping):
            weights = Weights(dict(weights))
        self.weights = weights if isinstance(weights, Weights) else Weights.load(weights)
        self.scorers = self.weights.scorers(lms, force)
        self.mbr = mbr
        self._checked = force or self.weights.force_lm
        self._heard: list[str] = []

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_rule"}

    def rerank(
        self, texts: Sequence[str], scores: ArrayLike | Mapping[str, ArrayLike]
    ) -> list[Hypothesis]:
        """Rerank one utterance's hypotheses, best first. Duplicates are merged.

        `scores` are the decoder's: the `acoustic` column, or columns by name. They are natural
        logs, unless the weights were tuned with `--log-base` or `--sign`, which then apply.
        """
        if isinstance(texts, str):
            raise InputError("texts must be a list of hypotheses, not one string")
        if not len(texts):
            return []
        weights = self.weights
        named = scores if isinstance(scores, Mapping) else {"acoustic": scores}
        columns = {name: np.asarray(column, dtype=np.float64) for name, column in named.items()}
        if (nats := weights.nats) != 1:
            columns = {name: column * nats for name, column in columns.items()}
        given = NBest([""], np.array([0, len(texts)]), list(texts), columns)
        lists = prepare(given, rules=weights.rules, duplicates=weights.duplicates)
        if not self._checked:
            self._check(lists.texts[0])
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

    def _check(self, text: str) -> None:
        """Refuse a model that cannot read the latest first hypotheses, taken together.

        The model that the weights were tuned with has read such lists before, so it is not
        refused for a few rare names: it is judged once there are `ENOUGH_WORDS`.
        """
        self._heard = heard = [*self._heard[-ENOUGH_WORDS:], text] if text else self._heard
        enough = sum(len(split_words(each)) for each in heard) >= ENOUGH_WORDS
        for column, scorer in self.scorers.items():
            proven = scorer.fingerprint == self.weights.fingerprints.get(column, "")
            if (enough or not proven) and (problem := scorer.coverage(heard).problem):
                raise InputError(f"{scorer.name}: {problem} (or pass force=True)")
        self._checked = enough
