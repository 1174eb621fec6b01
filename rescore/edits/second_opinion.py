"""Asking the other language models, which may be slow, about the likeliest edits only."""

from collections.abc import Mapping

import numpy as np

from lmtrain.arrays import Floats, Longs
from rescore.context import Context
from rescore.edits.candidates import Candidates, excerpts
from rescore.edits.features import Features, against_rivals
from rescore.edits.forest import sigmoid
from rescore.edits.words import WordSplitter
from rescore.scorers import Scorer, checked_columns
from rescore.text.rules import TextRules

CARRIED = (
    "lm_change",
    "unigram_change",
    "cost",
    "from_list",
    "own_score",
    "old_words",
    "new_words",
    "old_unknown",
    "new_unknown",
    "letters_added",
    "cache_change",
)
"""The first judge's features that the second one sees too."""
_LEAST_CHANCE, _MOST_RIVALS = 0.025, 4
_BEFORE, _AFTER = 50, 6
"""The words that a model reads on either side of an edit."""


def shortlist(candidates: Candidates, opinions: Floats, gains: Floats) -> Longs:
    """The rows with a fair chance of being right or of helping: a few for each first word."""
    a, b = sigmoid(opinions[:2])
    chances = (1 - a) * b
    rows = np.flatnonzero((chances > _LEAST_CHANCE) | (gains > 0))
    starts = candidates.spans()[rows, 0]
    order = np.lexsort((-(chances + gains.clip(0))[rows], starts))
    rank = np.arange(len(order)) - np.searchsorted(starts[order], starts[order])
    return rows[order[rank < _MOST_RIVALS]]


def ask(
    scorers: Mapping[str, Scorer],
    candidates: Candidates,
    opinions: Floats,
    pivots: list[str],
    context: Context,
    splitter: WordSplitter,
    rules: TextRules,
) -> Features:
    """The second judge's features. `candidates` are grouped by utterance."""
    texts: list[str] = []  # In pairs: without the edit, and with it.
    owners = []
    for owner, rows in candidates.rows_by_owner().items():
        bounds = splitter.bounds(pivots[owner])
        for row in rows:
            change = candidates.changes[row]
            # Starting at few places lets a network share the work.
            first = max(0, change.start // _BEFORE - 1) * _BEFORE
            last = min(len(bounds), change.end + _AFTER)
            texts += excerpts(pivots[owner], bounds, first, last, [change])
            owners += [context.owners[owner]] * 2
    about, texts = context.about(np.array(owners, np.int64)), rules.apply(texts)
    changes = {}
    for name, scorer in scorers.items():
        for suffix, column in checked_columns(scorer, texts, about).items():
            changes[f"change_{name}{suffix}"] = column[1::2] - column[::2]
    found = {name: candidates.features[name] for name in CARRIED} | changes
    found |= {"old_right": opinions[0], "new_right": opinions[1]}
    rated = {f"change_{name}": changes[f"change_{name}"] for name in scorers}
    # A rival that reads well is no threat if it sounds nothing like the audio.
    rated |= {f"likely_{name}": opinions[1] + 0.3 * values for name, values in list(rated.items())}
    return found | against_rivals(rated, candidates.spans())
