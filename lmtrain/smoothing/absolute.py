"""Interpolated absolute discounting (Ney, Essen and Kneser, 1994) on raw counts."""

from lmtrain.counting.counts import Counts
from lmtrain.smoothing.base import Interpolated, fallback_note, rule

FALLBACK_DISCOUNT = 0.5


class Absolute(Interpolated):
    def __init__(self, counts: Counts) -> None:
        self.rules, failed = [], []
        for order, t in enumerate(counts.raw_counts_of_counts, 1):
            estimable = t[1] > 0 and t[2] > 0
            discounts = [t[1] / (t[1] + 2 * t[2]) if estimable else FALLBACK_DISCOUNT] * 3
            self.rules.append(rule(discounts, discounts))
            failed += [order] * bool(t.any() and not estimable)
        self.notes = fallback_note(failed, "an absolute discount", "discount 0.5")
