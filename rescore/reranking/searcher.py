"""Searching one set's logits or lattices with one model, and scoring what is found."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from lmtrain.arrays import Floats, Longs
from rescore.nbest import NBest
from rescore.reranking.columns import with_columns
from rescore.reranking.lists import Lists
from rescore.reranking.origin import join
from rescore.scorers import Scorer, checked_columns
from rescore.scorers.ngram import NgramScorer
from rescore.search.space import SearchWeights


class Searcher:
    """The model in the column `guide` leads the search. The others score what it finds."""

    def __init__(
        self, lists: Lists, scorers: Mapping[str, Scorer], guide: str, hotwords: Sequence[str]
    ) -> None:
        model = scorers[guide]
        assert lists.origin and isinstance(model, NgramScorer)
        self.first_pass, self.origin = lists, lists.origin
        self.scorers, self.guide, self.model = scorers, guide, model
        self._hotwords = hotwords
        self._places: dict[tuple[int, str], int] = {}
        """By utterance and text, its row in `_others`."""
        self._others: dict[str, Floats] = {}

    @property
    def start(self) -> SearchWeights:
        return self.origin.space.starting_weights(self.model)

    def _search(self, weights: SearchWeights) -> NBest:
        return self.origin.search(self.model, weights, self._hotwords)

    def lists(self, weights: Sequence[SearchWeights], choice: Longs | None = None) -> Lists:
        """The recogniser's own answer, and then what utterance i gives under `weights[choice[i]]`.

        Without a `choice`, all utterances take the first.
        """
        parts = [self.origin.answers, *map(self._search, weights)]
        among = None if choice is None else choice[: len(parts[0].ids)] + 1
        return self.first_pass.with_hypotheses(join(parts, among))

    def union(self, weights: Sequence[SearchWeights]) -> Lists:
        """The first pass's lists, with all that is found under any of `weights`."""
        parts = [self.origin.first_pass, *map(self._search, weights)]
        return self.first_pass.with_hypotheses(join(parts))

    def with_guide(self, lists: Lists) -> NBest:
        return with_columns(lists, {self.guide: self.model})

    def with_all(self, lists: Lists) -> NBest:
        """The lists with every model's columns. Neural models are slow, and folds share texts."""
        nbest, others = self.with_guide(lists), self.scorers.keys() - {self.guide}
        if not others:
            return nbest
        keys = list(zip(nbest.owners.tolist(), lists.texts, strict=True))
        if new := [row for row, key in enumerate(keys) if key not in self._places]:
            texts, context = [lists.texts[r] for r in new], lists.context.about(nbest.owners[new])
            for name in sorted(others):
                for suffix, column in checked_columns(self.scorers[name], texts, context).items():
                    known = self._others.get(name + suffix, np.zeros(0))
                    self._others[name + suffix] = np.concatenate([known, column])
            self._places |= {keys[row]: n for n, row in enumerate(new, len(self._places))}
        rows = [self._places[key] for key in keys]
        return replace(nbest, scores=nbest.scores | {k: v[rows] for k, v in self._others.items()})
