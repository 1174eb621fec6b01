"""Joining the lists of consecutive segments into one list for the recording."""

from collections.abc import Sequence

import numpy as np


def best_combinations(totals: Sequence[Sequence[float]], count: int) -> list[list[int]]:
    """The `count` best ways to take one hypothesis from each segment, as their places.

    `totals` are each segment's scores in the decoder's order. A hypothesis costs what it is
    behind the first, raised where needed to keep that order, and costs add up. So the first
    combination is always the decoder's own answer.
    """
    costs, steps = np.zeros(1), []
    for scores in totals:
        finite = np.clip(scores, -1e200, 1e200)
        behind = np.maximum.accumulate(finite[0] - finite)
        sums = (behind[:, None] + costs).ravel()
        kept = np.argsort(sums, kind="stable")[:count]
        steps.append(np.divmod(kept, len(costs)))
        costs = sums[kept]
    places, at = np.zeros((len(costs), len(steps)), dtype=np.int64), np.arange(len(costs))
    for segment, (chosen, earlier) in reversed(list(enumerate(steps))):
        places[:, segment], at = chosen[at], earlier[at]
    return places.tolist()
