"""The back-off recursions, one level at a time.

An interpolation rule is a vector: the discount D(a) for a = 0, 1, 2 and 3 or more; the escape
weight E(a) likewise; then e, t and u. For a history with n tokens of z types,

    γ = (e + Σ E(a)) / (n + t + u·z)
    p(w|h) = (1 - γ) · (a - D(a)) / Σ (a - D(a)) + γ · p(w|h′)
"""

import numpy as np

from lmtrain.arrays import Floats, Ints, Mask
from lmtrain.kernels.jit import helper, kernel

DISCOUNT, ESCAPE, PRIOR_ESCAPE, PRIOR_TOTAL, TOTAL_PER_TYPE = 0, 4, 8, 9, 10

_NO_MASS = 1e-12
"""Left-over probability below this is rounding error."""


@helper
def _totals(rule: Floats, counts: Ints, start: int, end: int) -> tuple[float, float, float]:
    """The sum of the discounted counts, and the numerator and denominator of γ."""
    kept, escape, total = 0.0, rule[PRIOR_ESCAPE], rule[PRIOR_TOTAL]
    for entry in range(start, end):
        count = counts[np.uint64(entry)]
        bucket = np.uint64(min(count, 3))
        kept += count - rule[bucket]
        escape += rule[np.uint64(ESCAPE) + bucket]
        total += count + rule[TOTAL_PER_TYPE] * (count > 0)
    return kept, escape, total


@helper
def _weights(kept: float, escape: float, total: float) -> tuple[float, float]:
    """The factor on discounted counts, and γ. Without counts, all mass goes to the lower order."""
    if kept <= _NO_MASS:
        return 0.0, 1.0
    return (total - escape) / (total * kept), escape / total


@kernel
def interpolate(
    offsets: Ints, counts: Ints, suffix: Ints, lower: Floats, rule: Floats, prob: Floats,
    backoff: Floats,
) -> None:  # fmt: skip
    for history in range(len(backoff)):
        start, end = offsets[history], offsets[history + 1]
        kept, escape, total = _totals(rule, counts, start, end)
        scale, gamma = _weights(kept, escape, total)
        backoff[history] = gamma
        for entry in range(start, end):
            count = counts[np.uint64(entry)]
            discounted = scale * (count - rule[np.uint64(min(count, 3))])
            prob[np.uint64(entry)] = discounted + gamma * lower[np.uint32(suffix[np.uint64(entry)])]


@kernel
def interpolate_deleted(
    offsets: Ints, counts: Ints, lower: Floats, rule: Floats, prob: Floats
) -> None:
    """The probability of each entry once its own count is lowered by one, given `lower` for it."""
    for history in range(len(offsets) - 1):
        start, end = offsets[history], offsets[history + 1]
        kept, escape, total = _totals(rule, counts, start, end)
        for entry in range(start, end):
            count = max(counts[entry] - 1, 0)
            old, new = min(counts[entry], 3), min(count, 3)
            scale, gamma = _weights(
                kept - (counts[entry] - rule[old]) + (count - rule[new]),
                escape - rule[ESCAPE + old] + rule[ESCAPE + new],
                total - (counts[entry] - count) - rule[TOTAL_PER_TYPE] * (old == 1),
            )
            prob[entry] = scale * (count - rule[new]) + gamma * lower[entry]


@kernel
def discount_katz(offsets: Ints, counts: Ints, ratios: Floats, prob: Floats) -> None:
    """Discounted relative frequencies. The last ratio serves for every larger count."""
    for history in range(len(offsets) - 1):
        start, end = offsets[history], offsets[history + 1]
        kept = total = 0.0
        for entry in range(start, end):
            prob[entry] = counts[entry] * ratios[min(counts[entry], len(ratios) - 1)]
            kept += prob[entry]
            total += counts[entry]
        # Where nothing was discounted, one imaginary token pays for the unseen words.
        total += kept == total
        for entry in range(start, end):
            prob[entry] /= total


@kernel
def back_off(
    offsets: Ints, listed: Mask, suffix: Ints, lower: Floats, prob: Floats, backoff: Floats
) -> None:
    """Choose the back-off weights with which each history sums to 1.

    Entries not marked `listed` get their backed-off probability. If there is no mass to give, or
    no word to give it to, the own entries are rescaled instead.
    """
    for history in range(len(backoff)):
        start, end = offsets[history], offsets[history + 1]
        taken = covered = 0.0
        for entry in range(start, end):
            taken += prob[entry] * listed[entry]
            covered += lower[suffix[entry]] * listed[entry]
        scale, weight = 1.0, 1.0
        if 1 - covered < _NO_MASS:
            scale = 1 / taken
        elif 1 - taken < _NO_MASS:
            scale, weight = (1 - _NO_MASS) / taken, _NO_MASS / (1 - covered)
        else:
            weight = (1 - taken) / (1 - covered)
        backoff[history] = weight
        for entry in range(start, end):
            prob[entry] = prob[entry] * scale if listed[entry] else weight * lower[suffix[entry]]
