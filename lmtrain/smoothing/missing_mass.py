"""McAllester and Schapire's interpolated model, with 1 - λ(h) the Good-Turing missing mass.

The estimate n₁/n is 0 for a history without singletons and 1 for one with nothing else, so
(n₁ + ½) / (n + 1) is used, which stays strictly between them.
"""

from lmtrain.counting.counts import Counts
from lmtrain.smoothing.base import Interpolated, rule


class MissingMass(Interpolated):
    def __init__(self, counts: Counts) -> None:
        super().__init__()
        self.rules = [rule(escapes=(1, 0, 0), prior_escape=0.5, prior_total=1)] * counts.order
