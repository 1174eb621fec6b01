"""Tuning a search, as in minimum error rate training (Och, 2003).

1. Search with the starting weights.
2. Tune on the union of all lists so far, which shows where earlier weights went astray.
3. Stop unless the new weights make fewer errors on that union than the best so far.
4. Search with them, and go to 2.

The best weights are those whose own search made the fewest errors. The first pass competes too, and
an earlier round wins a tie. Only the guiding model takes part. The others are tuned afterwards, on
the best round's lists.
"""

from dataclasses import dataclass

from lmtrain.arrays import Mask
from rescore.metrics.truth import Metric
from rescore.reranking.dev_set import DevSet
from rescore.reranking.lists import Lists, decoder_weights
from rescore.reranking.searcher import Searcher
from rescore.reranking.searching import as_columns, as_search
from rescore.search.space import SearchWeights

MAX_ROUNDS = 6


@dataclass(frozen=True)
class TunedSearch:
    search: SearchWeights
    columns: dict[str, float]
    """The weights that rank what `search` finds."""
    dev: DevSet
    """What `search` finds in the dev set, with every model's columns."""
    union: DevSet
    """What all rounds found, with the guide's columns."""
    rates: list[float]
    """The dev error rate of each round."""
    outcome: str
    """`tuned`, `starting weights` or `first pass`: what won."""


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
    guide, start = searcher.guide, as_columns(searcher.start, searcher.guide)

    def dev_set(lists: Lists) -> DevSet:
        return DevSet(lists, searcher.with_guide(lists), [guide], metric, use, start)

    union = dev_set(searcher.first_pass)
    best, outcome = union.first_pass, "first pass"
    lowest, rates = union.rate(best), []
    tried: list[SearchWeights] = []
    columns = start
    while True:
        tried.append(as_search(columns, guide))
        rates.append(dev_set(searcher.lists(tried[-1:])).rate(columns))
        if rates[-1] < lowest:
            best, lowest = columns, rates[-1]
            outcome = "tuned" if len(rates) > 1 else "starting weights"
        union = dev_set(searcher.union(tried))
        columns = union.fit()
        if (
            len(tried) == MAX_ROUNDS
            or columns.get("acoustic", 0.0) <= 0
            or as_search(columns, guide) in tried
            or union.rate(columns) >= union.rate(best)
        ):
            break

    plain = decoder_weights(searcher.first_pass.nbest)
    search = as_search(plain if outcome == "first pass" else best, guide)
    lists = searcher.lists([search])
    dev = DevSet(lists, searcher.with_all(lists), searcher.scorers, metric, use, best)
    columns = dev.fit() if len(searcher.scorers) > 1 else dev.complete(best)
    return TunedSearch(search, columns, dev, union, rates, outcome)
