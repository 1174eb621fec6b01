"""Tuning a search in rounds, as in minimum error rate training. A round is one search.

1. Search with the starting weights.
2. Make the language scores stronger, or else weaker, for as long as that helps. Then do the same
   for the cost of an unknown word. Lists understate both gains, which come from finding new words.
3. Tune on the union of all lists so far, which shows where earlier weights went astray.
4. Search with the new weights and go to 3, unless they have been tried.

The best weights are those whose own search made the fewest errors. They must clearly beat the
starting weights, or the first pass if that is no worse. Only the guiding model takes part. The
others are tuned afterwards, on the winner's lists.
"""

from collections.abc import Collection
from dataclasses import dataclass

from lmtrain.arrays import Longs, Mask
from rescore.metrics.truth import Metric
from rescore.reranking.dev_set import DevSet
from rescore.reranking.lists import RANK, Lists, decoder_weights
from rescore.reranking.searcher import Searcher
from rescore.reranking.searching import as_columns, as_search
from rescore.reranking.steps import (
    REACH,
    SCALE,
    START,
    UNKNOWN,
    Point,
    descend,
    is_clear,
    moved,
    weights_at,
)
from rescore.search.space import SearchWeights

MAX_STRIDES, MAX_TUNINGS = 8, 4
"""The most rounds of step 2 in one direction, and of step 4."""
_STRIDES = ((SCALE, 2), (UNKNOWN, -4))


@dataclass(frozen=True, kw_only=True)
class Found(DevSet):
    """What some searches found, with the columns of the one model that guided them."""

    starting: SearchWeights

    def columns_at(self, point: Point) -> dict[str, float]:
        (guide,) = self.models
        return as_columns(weights_at(self.starting, point), guide)

    def errors_at(self, point: Point) -> Longs:
        return self.errors(self.columns_at(point))

    def descend(self, centre: Point, frozen: Collection[str] = (), reach: int = REACH) -> Point:
        absent = {"first_pass_lm"} - self.nbest.scores.keys()
        return descend(self.errors_at, centre, {*frozen, *absent}, reach)

    def fit(self) -> dict[str, float]:
        """What the rounds would give if they could find nothing new."""
        best = self.descend(START, reach=MAX_TUNINGS * REACH)
        errors = {point: self.errors_at(point) for point in (START, best)}
        winner = _winner(best, errors, self.errors({RANK: 1.0}))
        return self.complete(self.first_pass if winner is None else self.columns_at(winner))


@dataclass(frozen=True)
class TunedSearch:
    point: Point | None
    """None if the first pass won."""
    search: SearchWeights
    columns: dict[str, float]
    """The weights that rank what `search` finds."""
    dev: DevSet
    """What `search` finds in the dev set, with every model's columns."""
    union: Found
    """What all rounds found."""
    rates: list[float]
    """The dev error rate of each round."""

    @property
    def outcome(self) -> str:
        return {None: "first pass", START: "starting weights"}.get(self.point, "tuned")


@dataclass(frozen=True)
class Searched:
    """How some lists were found."""

    searcher: Searcher
    weights: SearchWeights
    """For new utterances. Under cross-validation, each fold was searched with its own."""
    tuned: list[TunedSearch]
    """On the whole dev set and then, under cross-validation, without each fold. Or else empty."""


def tune_search(searcher: Searcher, metric: Metric, use: Mask | None = None) -> TunedSearch:
    """Only the references of the utterances in `use` are seen."""
    guide, start = searcher.guide, searcher.start
    errors: dict[Point, Longs] = {}
    rates: list[float] = []

    def found(lists: Lists) -> Found:
        return Found(lists, searcher.with_guide(lists), [guide], metric, use, starting=start)

    def union() -> Found:
        return found(searcher.union([weights_at(start, point) for point in errors]))

    def try_out(point: Point) -> Point:
        """Search there, and return the best point so far."""
        lists = found(searcher.lists([weights_at(start, point)]))
        errors[point] = lists.errors_at(point)
        rates.append(lists.rate(lists.columns_at(point)))
        return min(errors, key=lambda each: errors[each].sum())

    best = try_out(START)
    for axis, size in _STRIDES:
        centre = best
        for stride in (size, -size):
            for count in range(1, MAX_STRIDES + 1):
                point = moved(centre, axis, count * stride)
                if (best := try_out(point)) != point:
                    break
            if best != centre:
                break
    pool = union()
    for _ in range(MAX_TUNINGS):
        if (point := pool.descend(best)) in errors:
            break
        best, pool = try_out(point), union()

    winner = _winner(best, errors, pool.errors({RANK: 1.0}))
    if winner is None:
        search, columns = as_search(decoder_weights(pool.nbest), guide), pool.first_pass
    else:
        search, columns = weights_at(start, winner), pool.columns_at(winner)
    lists = searcher.lists([search])
    dev = DevSet(lists, searcher.with_all(lists), searcher.scorers, metric, use, columns)
    columns = dev.fit() if len(searcher.scorers) > 1 else dev.complete(columns)
    return TunedSearch(winner, search, columns, dev, pool, rates)


def _winner(best: Point, errors: dict[Point, Longs], first_pass: Longs) -> Point | None:
    """None stands for the first pass."""
    if errors[START].sum() < first_pass.sum():
        return best if is_clear(errors[START], errors[best]) else START
    return best if is_clear(first_pass, errors[best]) else None
