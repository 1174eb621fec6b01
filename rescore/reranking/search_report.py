"""What the reports say of a search."""

from dataclasses import asdict, replace

from rescore.report.comparison import SearchSummary
from rescore.reranking.lists import CHAR_COUNT
from rescore.reranking.rounds import Searched
from rescore.reranking.searching import as_search
from rescore.search.ctc import CtcLogits, peer_weights
from rescore.search.space import SearchWeights


def summarise_search(search: Searched) -> SearchSummary:
    origin, whole = search.searcher.origin, next(iter(search.tuned), None)
    plain = _for_peers(search) if isinstance(origin.space, CtcLogits) else None
    peers = peer_weights(plain) if plain else {}
    return SearchSummary(
        list_size=origin.size,
        beam=origin.limits.get("beam"),
        rounds=len(whole.rates) if whole else 0,
        rounds_by_fold=[len(fold.rates) for fold in search.tuned[1:]],
        dev_rates=whole.rates if whole else [],
        outcome=whole.outcome if whole else None,
        weights=asdict(search.weights),
        pyctcdecode=peers["pyctcdecode"]["options"] if peers else None,
        flashlight=peers["flashlight"]["options"] if peers else None,
    )


def _for_peers(search: Searched) -> SearchWeights | None:
    """Other decoders lack two columns. Where those have a weight, the rest are tuned without them.

    Dropping them would not do: a negative `lm_unigram`, for one, goes with a higher `lm`.
    """
    guide, weights = search.searcher.guide, search.weights
    if not (weights.lm_unigram or weights.char_count):
        return weights
    if not search.tuned:
        return None
    union, lacking = search.tuned[0].union, (f"{guide}_unigram", CHAR_COUNT)
    scores = {name: column for name, column in union.nbest.scores.items() if name not in lacking}
    start = {name: w for name, w in (union.start or {}).items() if name not in lacking}
    columns = replace(union, nbest=replace(union.nbest, scores=scores), start=start).fit()
    return as_search(columns, guide) if columns.get("acoustic") else None
