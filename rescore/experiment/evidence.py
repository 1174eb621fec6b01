"""Faithfulness to evidence: each model's probabilities after one history, beside the counts."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from lmtrain.arrays import Floats, Longs
from lmtrain.errors import InputError
from lmtrain.text.policy import BOS, EOS
from rescore.report.comparison import Evidence, Faithfulness
from rescore.text.tokens import split_words

if TYPE_CHECKING:
    from lmtrain import Counts, LanguageModel

_CANDIDATES = 24
_IDEAL_SUCCESSORS = 180
_SEEN_SHOWN, _UNSEEN_SHOWN = 200, 20
_TOLERANCE = 1e-4
"""In natural logs. Model files hold single precision."""


class Probe:
    """Collects each model's distribution after a history, so the models need not stay open."""

    def __init__(self, history: list[str], successors: dict[str, int]) -> None:
        self.history, self.successors = history, successors
        self._words: list[str] = []
        self._log_probs: dict[str, Floats] = {}

    def add(self, name: str, model: "LanguageModel") -> None:
        self._words = self._words or sorted(set(model.words) - {BOS})
        context = [word for word in self.history if word != BOS]
        prefix = "".join(f"{word} " for word in context)
        scores = model.score([prefix[:-1] if w == EOS else prefix + w for w in self._words])
        log10 = scores.log10_prob[scores.offsets[:-1] + len(context)]
        self._log_probs[name] = log10.astype(np.float64) * math.log(10)

    def evidence(self) -> Evidence:
        counts = np.array([self.successors.get(word, 0) for word in self._words])
        by_count = np.argsort(-counts, kind="stable")
        seen, unseen = np.split(by_count, [np.count_nonzero(counts)])
        likeliest = np.max(list(self._log_probs.values()), axis=0)[unseen]
        spread = np.geomspace(1, len(seen), _SEEN_SHOWN).round().astype(int) - 1
        shown = np.concatenate(
            [
                seen if len(seen) <= _SEEN_SHOWN else seen[np.unique(spread)],
                unseen[np.argsort(-likeliest)[:_UNSEEN_SHOWN]],
            ]
        )
        words = [self._words[index] for index in shown]
        evidence = Evidence(self.history, int(counts.sum()), words, counts[shown].tolist())
        for name, log_probs in self._log_probs.items():
            scale, outside = fit_bounds(counts, log_probs)
            probabilities = np.exp(log_probs[shown]).tolist()
            evidence.models.append(
                Faithfulness(name, probabilities, scale, outside[shown].tolist())
            )
        return evidence


def fit_bounds(counts: Longs, log_probs: Floats) -> tuple[float, NDArray[np.bool_]]:
    """The scale s that least violates c s <= p <= (c + 1) s in logs, and the words that still do.

    Each word allows an interval of ln s, and the point nearest to them all is their ends' median.
    Words weigh c + 1, or the many singletons alone would place the band.
    """
    lowest = log_probs - np.log(counts + 1)
    with np.errstate(divide="ignore"):
        highest = log_probs - np.log(counts)
    ends, weights = np.concatenate([lowest, highest]), np.tile(counts + 1, 2)
    rising = np.argsort(ends)
    best = float(ends[rising[np.searchsorted(weights[rising].cumsum(), weights.sum() / 2)]])
    return math.exp(best), (best < lowest - _TOLERANCE) | (best > highest + _TOLERANCE)


def choose_probe(
    counts: "Counts", order: int, sentences: Sequence[str], history: list[str] | None
) -> Probe | None:
    """Probe the given history, or one from `sentences` with enough successors for a picture."""
    if history is not None:
        full = len(history) == order - 1 or (history[:1] == [BOS] and len(history) < order)
        successors = counts.successors(history) if full else {}
        if not successors:
            raise InputError(
                f"--history must be {order - 1} words that occur together in the training text, "
                f"not {' '.join(history)!r}"
            )
        return Probe(history, successors)
    histories = Counter(
        tuple(words[start : start + order - 1])
        for words in ([BOS, *split_words(sentence)] for sentence in sentences)
        for start in range(len(words) - order + 2)
    ).most_common()
    if not histories:
        return None
    ranks = np.unique(np.geomspace(1, len(histories), _CANDIDATES).round().astype(int))
    candidates = [list(histories[rank - 1][0]) for rank in ranks]
    probes = [Probe(each, found) for each in candidates if (found := counts.successors(each))]
    return min(
        probes,
        key=lambda probe: abs(math.log(len(probe.successors) / _IDEAL_SUCCESSORS)),
        default=None,
    )
