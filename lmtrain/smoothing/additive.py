"""Additive smoothing: (c + δ) / (n + δV) after a full history, and uniform after an unseen one."""

import numpy as np

from lmtrain.arrays import Ints
from lmtrain.counting.counts import CountLevel, Counts
from lmtrain.smoothing.base import Interpolated, rule


class Additive(Interpolated):
    flat_lower_orders = True

    def __init__(self, counts: Counts, delta: float) -> None:
        super().__init__()
        added = delta * (len(counts.vocab) - 1)
        self.rules = [rule(prior_escape=added, prior_total=added)] * counts.order

    def counts(self, level: CountLevel) -> Ints:
        return np.where(level.extensions > 0, np.int32(0), level.count)
