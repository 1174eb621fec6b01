"""Katz back-off with Good-Turing discounts (Katz, 1987)."""

import numpy as np

from lmtrain.arrays import Floats, Longs
from lmtrain.counting.counts import CountLevel, Counts
from lmtrain.kernels.smoothing import discount_katz
from lmtrain.smoothing.base import Distribution, Smoother, back_off, fallback_note

MAX_DISCOUNTED = 7


def katz_ratios(t: Longs, limit: int) -> Floats | None:
    """The share of each count 0 to `limit + 1` that is kept, or None if one is out of range."""
    if not t[1 : limit + 2].all():
        return None
    r = np.arange(1, limit + 1)
    common = (limit + 1) * t[limit + 1] / t[1]
    if common >= 1:
        return None
    ratios = ((r + 1) * t[r + 1] / (r * t[r]) - common) / (1 - common)
    return np.concatenate([[1], ratios, [1]]) if np.all((ratios > 0) & (ratios <= 1)) else None


class GoodTuring(Smoother):
    interpolates = False

    def __init__(self, counts: Counts) -> None:
        self.ratios: list[Floats] = []
        shortened, failed = [], []
        for order, t in enumerate(counts.raw_counts_of_counts, 1):
            candidates = (katz_ratios(t, limit) for limit in range(MAX_DISCOUNTED, 1, -1))
            ratios = next((ratios for ratios in candidates if ratios is not None), None)
            if ratios is None:
                ratios = np.concatenate([[1], 1 - 0.5 / np.arange(1, MAX_DISCOUNTED + 1), [1]])
                failed += [order] * bool(t.any())
            elif len(ratios) < MAX_DISCOUNTED + 2:
                shortened.append(order)
            self.ratios.append(ratios)
        self.notes = [
            *fallback_note(shortened, "Good-Turing discounts up to 7", "a lower limit"),
            *fallback_note(failed, "Good-Turing discounts", "0.5 off each count up to 7"),
        ]

    def distribution(self, order: int, level: CountLevel, lower: Distribution) -> Distribution:
        prob = np.empty(len(level))
        discount_katz(level.offsets, level.count, self.ratios[order - 1], prob)
        return back_off(level, prob, level.count > 0, lower)
