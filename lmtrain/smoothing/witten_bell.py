"""Interpolated Witten-Bell: a history with n tokens of z types escapes with z / (n + z)."""

from lmtrain.counting.counts import Counts
from lmtrain.smoothing.base import Interpolated, rule


class WittenBell(Interpolated):
    def __init__(self, counts: Counts) -> None:
        super().__init__()
        self.rules = [rule(escapes=(1, 1, 1), total_per_type=1)] * counts.order
