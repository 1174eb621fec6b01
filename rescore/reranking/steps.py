"""Moving a search's weights from their start, in whole steps.

At the point (k, n_1, n_2, ...), each weight but the acoustic one is

    w = 2^(k / 4) × (start + start.lm × Σ n_i × direction_i)

The lists of a search show little of what other weights would find, so a free optimum on them is
often far off: it may glue words together, which no listed hypothesis does. Bounded steps stay near
what has been seen. They also lead folds to the same points, which are then searched once.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import asdict

from lmtrain.arrays import Longs
from rescore.search.space import SearchWeights
from rescore.tuning.tune import deviations

Point = tuple[int, ...]

_DIRECTIONS = (
    {"lm": 0.25, "first_pass_lm": -0.25},
    {"word_count": 0.5},
    {"lm_oov": 2.0},
    {"lm_unigram": 0.1},
    {"char_count": 0.1},
)
START: Point = (0,) * (1 + len(_DIRECTIONS))
SCALE, UNKNOWN = 0, 3
"""The places in a point of k, and of the steps in `lm_oov`."""
REACH = 4
"""The most steps along any direction in one round."""
CLEAR = 1.5
"""A clear gain is this many standard deviations of the same gains with random signs."""


def weights_at(start: SearchWeights, point: Point) -> SearchWeights:
    if point == START:
        return start
    weights = asdict(start)
    for steps, direction in zip(point[1:], _DIRECTIONS, strict=True):
        for name, size in direction.items():
            weights[name] += steps * size * start.lm
    scale = 2 ** (point[SCALE] / 4)
    scaled = {name: float(f"{round(scale * w, 12):.4g}") for name, w in weights.items()}
    return SearchWeights(**scaled | {"acoustic": start.acoustic})


def moved(point: Point, axis: int, steps: int) -> Point:
    return (*point[:axis], point[axis] + steps, *point[axis + 1 :])


def without(point: Point, frozen: Collection[str]) -> Point:
    """The point with no steps in the weights named."""
    free = _axes(frozen)
    return tuple(steps if axis in free else 0 for axis, steps in enumerate(point))


def _axes(frozen: Collection[str]) -> list[int]:
    return [SCALE, *(n for n, each in enumerate(_DIRECTIONS, 1) if each.keys().isdisjoint(frozen))]


def is_clear(before: Longs, after: Longs) -> bool:
    """Whether the errors of some utterances fell by more than luck."""
    return deviations((before - after).astype(float)) >= CLEAR


def descend(
    errors_at: Callable[[Point], Longs], centre: Point, frozen: Collection[str], reach: int = REACH
) -> Point:
    """Make the best clear move until none is left. The weights named in `frozen` never step."""
    axes = _axes(frozen)

    def neighbours(point: Point) -> Iterator[Point]:
        for steps in (1, -1, 2, -2, 4, -4):
            for axis in axes:
                if abs(point[axis] + steps - centre[axis]) <= reach:
                    yield moved(point, axis, steps)

    point, errors = centre, errors_at(centre)
    while True:
        tried = ((each, errors_at(each)) for each in neighbours(point))
        better = [pair for pair in tried if is_clear(errors, pair[1])]
        if not better:
            return point
        point, errors = min(better, key=lambda pair: pair[1].sum())
