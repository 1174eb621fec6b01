"""Interpolated modified Kneser-Ney (Chen and Goodman, 1998), as `lmplz` estimates it."""

from lmtrain.arrays import Ints, Longs, Mask
from lmtrain.counting.counts import CountLevel, Counts
from lmtrain.smoothing.base import Interpolated, fallback_note, rule

FALLBACK_DISCOUNTS = (0.5, 1.0, 1.5)


def modified_discounts(t: Longs) -> tuple[float, ...] | None:
    """D1, D2 and D3+ from the counts-of-counts `t`, or None if they do not support them."""
    if not t[1:4].all():
        return None
    y = t[1] / (t[1] + 2 * t[2])
    discounts = tuple(float(k - (k + 1) * y * t[k + 1] / t[k]) for k in (1, 2, 3))
    # A discount of zero would leave some histories no mass for unseen words.
    return discounts if min(discounts) > 1e-9 else None


class KneserNey(Interpolated):
    def __init__(self, counts: Counts) -> None:
        tables = counts.adjusted_counts_of_counts
        estimates = [modified_discounts(t) for t in tables]
        self.rules = [rule(d or FALLBACK_DISCOUNTS, d or FALLBACK_DISCOUNTS) for d in estimates]
        failed = [
            depth + 1 for depth, d in enumerate(estimates) if d is None and tables[depth].any()
        ]
        self.notes = fallback_note(failed, "Kneser-Ney discounts", "discounts 0.5, 1 and 1.5")

    def counts(self, level: CountLevel) -> Ints:
        return level.adjusted()

    def deletion_reaches(self, level: CountLevel) -> Mask:
        return level.count == 1
