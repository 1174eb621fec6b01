"""What the reports say of a search."""

from dataclasses import asdict

from rescore.report.comparison import SearchSummary
from rescore.reranking.rounds import Searched
from rescore.reranking.steps import weights_at, without
from rescore.search.ctc import CtcLogits, peer_weights
from rescore.search.space import SearchWeights

_LACKING = ("lm_unigram", "char_count")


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
    if not any(getattr(search.weights, name) for name in _LACKING):
        return search.weights
    if not (search.tuned and (point := search.tuned[0].point)):
        return None
    union = search.tuned[0].union
    return weights_at(union.starting, union.descend(without(point, _LACKING), _LACKING))
