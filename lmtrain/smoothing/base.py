"""What every smoother is: a step from one order's distribution to the next."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmtrain.arrays import Floats, Ints, Mask
from lmtrain.counting.counts import CountLevel
from lmtrain.kernels import smoothing as kernels
from lmtrain.models.tree import Level
from lmtrain.text.vocab import Vocabulary


@dataclass
class Distribution:
    """One level's probabilities, in double precision and not yet logarithms."""

    prob: Floats
    """For each entry."""
    backoff: Floats
    """For each history."""


def uniform(vocab: Vocabulary, words: Mask | None = None) -> Distribution:
    """The distribution below the unigrams. `<s>` is never predicted."""
    prob = np.ones(len(vocab)) if words is None else words.astype(np.float64)
    prob[vocab.bos] = 0
    return Distribution(prob / prob.sum(), np.ones(1))


def back_off(level: Level, prob: Floats, listed: Mask, lower: Distribution) -> Distribution:
    """Normalise a level whose `listed` entries have these probabilities, overwriting `prob`."""
    backoff = np.empty(len(level.parent))
    kernels.back_off(level.offsets, listed, level.suffix, lower.prob, prob, backoff)
    return Distribution(prob, backoff)


class Smoother(ABC):
    interpolates = True
    """Whether seen words also get their share of the lower order."""
    flat_lower_orders = False
    """Whether the words unseen after a full history all have the same probability."""

    def __init__(self) -> None:
        self.notes: list[str] = []

    @staticmethod
    def extra_bytes(ngrams: int) -> int:
        """What smoothing a shard needs beyond what `Counts.map` allows."""
        return 0

    @abstractmethod
    def distribution(self, order: int, level: CountLevel, lower: Distribution) -> Distribution:
        """Smooth the n-grams of one order."""

    def smooth(self, levels: Sequence[CountLevel], unigrams: Distribution) -> list[Distribution]:
        """The distributions of the unigrams and of a shard's levels 2 and up."""
        distributions = [unigrams]
        for order, level in enumerate(levels, 2):
            distributions.append(self.distribution(order, level, distributions[-1]))
        return distributions


class Interpolated(Smoother):
    """A smoother that one rule for each order describes. See `lmtrain.kernels.smoothing`."""

    rules: list[Floats]

    def counts(self, level: CountLevel) -> Ints:
        """The counts to which the rule applies."""
        return level.count

    def deletion_reaches(self, level: CountLevel) -> Mask:
        """For each entry, whether deleting an occurrence lowers the count of its suffix too."""
        return np.ones(len(level), bool)

    def distribution(self, order: int, level: CountLevel, lower: Distribution) -> Distribution:
        result = Distribution(np.empty(len(level)), np.empty(len(level.parent)))
        kernels.interpolate(
            level.offsets, self.counts(level), level.suffix, lower.prob, self.rules[order - 1],
            result.prob, result.backoff,
        )  # fmt: skip
        return result


def rule(
    discounts: Sequence[float] = (0, 0, 0),
    escapes: Sequence[float] = (0, 0, 0),
    prior_escape: float = 0,
    prior_total: float = 0,
    total_per_type: float = 0,
) -> Floats:
    """Discounts and escape weights are those of the counts 1, 2, and 3 or more."""
    return np.array([0, *discounts, 0, *escapes, prior_escape, prior_total, total_per_type], float)


def fallback_note(orders: Sequence[int], estimator: str, fallback: str) -> list[str]:
    if not orders:
        return []
    which = f"order{'s' * (len(orders) > 1)} {', '.join(map(str, orders))}"
    return [f"{which}: the counts-of-counts do not support {estimator}; fallback: {fallback}"]
