"""What reranking returns."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from lmtrain.arrays import Floats, Longs
from rescore.metrics.truth import Metric
from rescore.nbest import NBest
from rescore.reranking.dev_set import DevSet
from rescore.reranking.lists import (
    RESCORED,
    Lists,
)
from rescore.reranking.weighing import Tuning
from rescore.reranking.weights import Weights
from rescore.scorers import Coverage, Scorer

if TYPE_CHECKING:
    from rescore.edits.corrector import Edit
    from rescore.reranking.rounds import Searched


@dataclass
class Correction:
    """The edits that were made, by the number of the utterance."""

    texts: dict[int, str]
    edits: "dict[int, list[Edit]]"
    saved: list[int] | None
    """With references, the errors that each edit saved, in the order of `edits`."""


@dataclass
class Reranking:
    """Its rows are those of `lists`, in the decoder's order."""

    lists: Lists
    nbest: NBest
    """The lists with the models' columns."""
    totals: Floats
    order: Longs
    """All rows, each list's best first."""
    weights: Weights
    """For new lists. After cross-validation they are tuned on all folds, unlike `totals`."""
    tuning: Tuning
    scorers: dict[str, Scorer]
    coverage: dict[str, Coverage]
    mbr: bool
    metric: Metric
    dev: DevSet | None = None
    """What `weights` were tuned on, unless they were saved or guessed."""
    correction: Correction | None = None
    """The edits made to the chosen rows. `best`, `reranked` and `final` have them."""
    search: "Searched | None" = None
    """How `lists` were found, if logits or lattices were searched."""

    @cached_property
    def final(self) -> "Reranking":
        """This reranking with each edited text as the chosen row of its list.

        A text that is new to its list has the scores of the hypothesis that it was made from.
        """
        if not (self.correction and self.correction.texts):
            return self
        lists, origins, chosen = self.lists.with_texts(self.correction.texts, self.picks)
        scores = {name: column[origins] for name, column in self.nbest.scores.items()}
        places = np.argsort(self.order)[origins]
        places[chosen] = -1
        return replace(
            self,
            lists=lists,
            nbest=replace(lists.nbest, scores=scores),
            totals=self.totals[origins],
            order=np.lexsort((places, lists.nbest.owners)),
            correction=None,
        )

    @property
    def picks(self) -> Longs:
        """The chosen row of each utterance, before any edits."""
        return self.order[self.nbest.starts]

    @property
    def best(self) -> dict[str, str]:
        """The chosen text of each utterance, as the decoder wrote it."""
        return self.final.nbest.transcripts(self.final.picks)

    def reranked(self) -> NBest:
        """The lists in their new order, with each hypothesis's total as the column `rescored`."""
        final = self.final
        scores = final.nbest.scores | {RESCORED: final.totals}
        weights = {name: weight for name, weight in self.weights.columns.items() if weight}
        return replace(final.nbest, scores=scores, first_pass=weights).take(final.order)
