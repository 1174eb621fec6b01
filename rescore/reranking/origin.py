"""The logits or lattices behind some lists, and the joining of what searches find in them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

import numpy as np

from lmtrain.arrays import Longs, offsets_of
from lmtrain.errors import InputError
from rescore.nbest import NBest

if TYPE_CHECKING:
    from rescore.scorers.ngram import NgramScorer
    from rescore.search.space import SearchSpace, SearchWeights

LIST_SIZE = 50


@dataclass(frozen=True)
class Origin:
    space: "SearchSpace"
    size: int
    """The most hypotheses that a search gives for an utterance."""
    first_pass: NBest
    _found: "WeakKeyDictionary[NgramScorer, dict[Any, NBest]]" = field(
        default_factory=WeakKeyDictionary, repr=False, compare=False
    )

    @classmethod
    def of(cls, space: "SearchSpace", size: int | None = None) -> "Origin":
        size = LIST_SIZE if size is None else size
        if size < 1:
            raise InputError(f"the list size (--nbest) must be at least 1, not {size}")
        return cls(space, size, space.first_pass(size))

    @property
    def answers(self) -> NBest:
        """Lists of the recogniser's own answer alone."""
        return self.first_pass.take(self.first_pass.starts)

    @property
    def limits(self) -> dict[str, float]:
        beam = getattr(self.space, "beam", None)
        return {"list_size": self.size} | ({} if beam is None else {"beam": beam})

    def search(
        self, model: "NgramScorer", weights: "SearchWeights", hotwords: Sequence[str]
    ) -> NBest:
        """Folds and systems repeat some searches, so they are kept for as long as the model is."""
        found, key = self._found.setdefault(model, {}), (weights, *hotwords)
        if key not in found:
            found[key] = self.space.search(model, weights, self.size, hotwords)
        return found[key]


def join(parts: Sequence[NBest], among: Longs | None = None) -> NBest:
    """Each utterance's distinct texts in all `parts`, which hold the same utterances.

    Every part's best comes before any part's second best, so the first part's stays first. Of a
    repeated text, the scores that the first pass likes best are kept. If `among` is given,
    utterance i takes only the first part and part `among[i]`.
    """
    first = parts[0]
    texts = [text for part in parts for text in part.texts]
    scores = {name: np.concatenate([part.scores[name] for part in parts]) for name in first.scores}
    owners = np.concatenate([part.owners for part in parts])
    order = np.lexsort((np.concatenate([part.ranks for part in parts]), owners))
    if among is not None:
        sources = np.repeat(np.arange(len(parts)), [len(part.texts) for part in parts])
        order = order[((sources == 0) | (sources == among[owners]))[order]]
    weights = first.first_pass or {"acoustic": 1.0}
    totals = np.concatenate([part.total(weights) for part in parts]).tolist()
    kept: dict[tuple[int, str], int] = {}
    for owner, row in zip(owners[order].tolist(), order.tolist(), strict=True):
        key = owner, texts[row]
        if totals[row] > totals[kept.setdefault(key, row)]:
            kept[key] = row
    rows = list(kept.values())
    return replace(
        first,
        offsets=offsets_of(np.bincount(owners[rows])),
        texts=[texts[row] for row in rows],
        scores={name: column[rows] for name, column in scores.items()},
    )
