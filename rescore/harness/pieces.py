"""Decoding audio that is too long for a recogniser in pieces, and joining their lists."""

import heapq
from collections.abc import Iterator
from itertools import accumulate

import numpy as np

from rescore.decoders import Hypothesis, Samples

_PAUSE_SECONDS = 0.2


def split_at_pauses(samples: Samples, sample_rate: int, max_seconds: float) -> Iterator[Samples]:
    """Cut at the quietest moment that leaves both sides a third of the limit or more."""
    limit, window = int(max_seconds * sample_rate), int(_PAUSE_SECONDS * sample_rate)
    while len(samples) > limit:
        first, last = limit // 3, min(limit, len(samples) - limit // 3)
        energy = np.cumsum(np.square(samples[first:last], dtype=np.float64))
        cut = first + int((energy[window:] - energy[:-window]).argmin()) + window // 2
        yield samples[:cut]
        samples = samples[cut:]
    yield samples


def join_lists(
    lists: list[list[Hypothesis]], weights: dict[str, float], nbest: int
) -> list[Hypothesis]:
    """The best ways to pick one hypothesis from each list. Scores add up."""
    joined = list(zip(_regrets(lists[0], weights), lists[0], strict=True))
    for hypotheses in lists[1:]:
        pairs = (
            (regret + extra, before, after)
            for extra, after in zip(_regrets(hypotheses, weights), hypotheses, strict=True)
            for regret, before in joined
        )
        best = heapq.nsmallest(nbest, pairs, key=lambda pair: pair[0])
        joined = [(regret, _concatenate(before, after)) for regret, before, after in best]
    return [hypothesis for _, hypothesis in joined]


def _regrets(hypotheses: list[Hypothesis], weights: dict[str, float]) -> list[float]:
    """How far each is behind the first, raised where needed to keep the decoder's order."""
    totals = [hypothesis.total(weights or {"acoustic": 1.0}) for hypothesis in hypotheses]
    return list(accumulate((totals[0] - total for total in totals), max))


def _concatenate(before: Hypothesis, after: Hypothesis) -> Hypothesis:
    scores = {name: score + after.scores[name] for name, score in before.scores.items()}
    return Hypothesis(f"{before.text} {after.text}".strip(), scores)
