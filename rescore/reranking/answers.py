"""Leaving out score columns that hold the answer: the error count, under any name or scale."""

from dataclasses import replace

import numpy as np

from lmtrain.arrays import Floats
from lmtrain.runtime.console import notes
from rescore.formats.answers import names_an_answer
from rescore.formats.assemble import leads
from rescore.metrics.truth import Metric
from rescore.reranking.lists import DERIVED, Lists, decoder_weights

AGREEMENT = 0.8
"""Short of 1, since whoever counted the errors may have normalised the text another way."""
MIN_PAIRS = 10
"""On fewer pairs of hypotheses, a real score could agree by chance."""


def answer_columns(lists: Lists) -> set[str]:
    """The decoder's columns that are named like an error count, or that are one."""
    nbest = lists.nbest
    columns = [name for name in nbest.scores if name not in DERIVED]
    found = set(filter(names_an_answer, columns))
    decoder = list(decoder_weights(nbest))
    # A score that only repeats the decoder's choice cannot produce a gain.
    harmless = decoder if len(decoder) == 1 and lists.order_agreement == 1 else []
    if lists.labels:
        found |= {name for name in columns if name not in harmless and _counts_errors(lists, name)}
    return found


def without_answers(lists: Lists, dev: Lists | None) -> tuple[Lists, Lists | None]:
    """Both sets, less the columns that hold the answer in either."""
    names = answer_columns(lists) | (answer_columns(dev) if dev else set())
    if not names:
        return lists, dev
    notes.warning(f"leaving out the column {', '.join(sorted(names))}: it holds the error count")
    return _without(lists, names), dev and _without(dev, names)


def _without(lists: Lists, names: set[str]) -> Lists:
    nbest = lists.nbest
    scores = {name: column for name, column in nbest.scores.items() if name not in names}
    weights = {name: weight for name, weight in nbest.first_pass.items() if name not in names}
    return replace(lists, nbest=replace(nbest, scores=scores, first_pass=weights))


def _counts_errors(lists: Lists, name: str) -> bool:
    """Whether the column follows the word or character errors, as a count or as a rate."""
    nbest, truth = lists.nbest, lists.truth
    owners = np.repeat(np.arange(len(nbest.ids)), nbest.sizes - 1)
    scored = truth.scored[owners]
    steps = leads(nbest, nbest.scores[name])[scored]
    # Characters are slow to count, and a column without ties is no count.
    has_ties = 100 * np.count_nonzero(steps == 0) >= len(steps)
    metrics: list[Metric] = ["wer", "cer"] if has_ties else ["wer"]
    for counted in map(truth.by, metrics):
        errors = leads(nbest, counted.errors.astype(np.float64))[scored]
        lengths = np.maximum(1, counted.lengths[nbest.starts])[owners][scored]
        if _proportional(steps, errors) or _proportional(steps * lengths, errors):
            return True
    return False


def _proportional(steps: Floats, errors: Floats) -> bool:
    """Whether round(steps / k) = errors on `AGREEMENT` of the pairs where either is not zero.

    Both are differences between neighbours in a list, and k is their median ratio. Unlike a
    correlation, this cannot be carried by one runaway hypothesis that every score dislikes.
    """
    differ = errors != 0
    if differ.sum() < MIN_PAIRS or not (unit := np.median(steps[differ] / errors[differ])):
        return False
    implied = np.round(steps / unit)
    return bool(np.mean((implied == errors)[differ | (implied != 0)]) >= AGREEMENT)
