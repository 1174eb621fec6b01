"""Count cut-offs, as `lmplz --prune` applies them."""

from collections.abc import Sequence

import numpy as np

from lmtrain.arrays import Mask
from lmtrain.errors import InputError
from lmtrain.models.tree import Level
from lmtrain.smoothing.base import Distribution, back_off


def expand_cutoffs(cutoffs: Sequence[int] | None, order: int) -> list[int]:
    """One threshold for each order, the last repeated. N-grams seen that often or less go."""
    given = list(cutoffs or [0])
    if len(given) > order:
        raise InputError(f"--prune has {len(given)} thresholds, but the order is {order}")
    if given[0] < 0 or given != sorted(given):
        raise InputError("--prune thresholds must be 0 or more and must not fall as order rises")
    return given + given[-1:] * (order - len(given))


def cut(
    level: Level,
    keep: Mask,
    uncut: Distribution,
    lower: Distribution,
    cut_lower: Distribution,
    interpolated: bool,
) -> Distribution:
    """Give the mass of the dropped entries to the lower order, which has itself been cut."""
    if not interpolated:
        return back_off(level, uncut.prob.copy(), keep, cut_lower)
    direct = np.maximum(uncut.prob - level.spread(uncut.backoff) * lower.prob.take(level.suffix), 0)
    backoff = uncut.backoff + level.sums(direct * ~keep)
    prob = direct * keep + level.spread(backoff) * cut_lower.prob.take(level.suffix)
    return Distribution(prob, backoff)
