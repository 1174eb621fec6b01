"""What the reports say of a search."""

from dataclasses import asdict

from rescore.report.comparison import SearchSummary
from rescore.reranking.rounds import Searched


def summarise_search(search: Searched) -> SearchSummary:
    origin, whole = search.searcher.origin, next(iter(search.tuned), None)
    return SearchSummary(
        list_size=origin.size,
        beam=origin.limits.get("beam"),
        rounds=len(whole.rates) if whole else 0,
        rounds_by_fold=[len(fold.rates) for fold in search.tuned[1:]],
        dev_rates=whole.rates if whole else [],
        outcome=whole.outcome if whole else None,
        weights=asdict(search.weights),
        pyctcdecode=None,
        flashlight=None,
    )
