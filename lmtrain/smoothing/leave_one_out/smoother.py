"""Interpolation whose parameters are a fitted function of each n-gram's features x:

    p(w|h) = (kept(x) + E_h · p(w|h′)) / Σ_v (kept(x) + escape(x)),    E_h = Σ_v escape(x)

`kept` and `escape` are Kneser-Ney's a - D and D, each times a factor from a small network. With
factors of 1, which is where fitting starts, this is Kneser-Ney exactly.
"""

from dataclasses import dataclass

import numpy as np

from lmtrain.counting.counts import CountLevel, Counts
from lmtrain.smoothing.base import Distribution, Smoother
from lmtrain.smoothing.kneser_ney import KneserNey
from lmtrain.smoothing.leave_one_out.features import DESCRIPTION_BYTES, Describer, Description
from lmtrain.smoothing.leave_one_out.network import UNITS, Network

_BATCH = 4096 - 16
"""Entries evaluated at once. Rows a power of two apart would collide in the cache."""


@dataclass
class _Described(Distribution):
    description: Description


class LeaveOneOut(Smoother):
    def __init__(self, networks: list[Network], kneser_ney: KneserNey, counts: Counts) -> None:
        super().__init__()
        self.networks, self.describer = networks, Describer(counts, kneser_ney)

    @staticmethod
    def extra_bytes(ngrams: int) -> int:
        # One batch's activations are still held while the next are computed.
        return DESCRIPTION_BYTES * ngrams + 2 * 4 * sum(UNITS) * min(ngrams, _BATCH)

    def distribution(self, order: int, level: CountLevel, lower: Distribution) -> Distribution:
        shorter = lower.description if isinstance(lower, _Described) else None
        described = self.describer.describe(
            order, level, shorter, shorter.kneser_ney if shorter else lower
        )
        network, history = self.networks[order - 1], level.history()
        masses = np.stack([described.kept, described.escape])
        for start in range(0, len(level), _BATCH):
            entries = np.arange(start, min(start + _BATCH, len(level)))
            activations = network.forward(described.codes(entries, history[entries]))
            masses[:, start : start + _BATCH] *= network.factors(activations)
        kept, escape = (np.bincount(history, mass, len(level.parent)) for mass in masses)
        total = kept + escape
        prob = (masses[0] + escape.take(history) * lower.prob.take(level.suffix)) / total.take(
            history
        )
        return _Described(prob, escape / total, described)
