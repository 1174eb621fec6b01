"""Finding the weights for logits or lattices, and with them the lists."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from rescore.reranking.dev_set import DevSet
from rescore.reranking.lists import Lists, decoder_weights
from rescore.reranking.rounds import Searched, tune_search
from rescore.reranking.searcher import Searcher
from rescore.reranking.searching import as_columns, as_search, search_weights
from rescore.reranking.selection import order_by_score
from rescore.reranking.untuned import guess_weights
from rescore.reranking.weighing import Plan, Weighed, tuned, untuned
from rescore.reranking.weights import Weights
from rescore.scorers import Scorer
from rescore.search.space import SearchWeights


def search_and_weigh(
    first_pass: Lists,
    scorers: Mapping[str, Scorer],
    guide: str,
    plan: Plan,
    saved: Weights | None,
    hotwords: Sequence[str],
) -> Weighed:
    """Under cross-validation, each fold has rounds of its own that never see its references."""
    hotwords = list(dict.fromkeys([*(saved.hotwords if saved else ()), *hotwords]))
    searcher = Searcher(first_pass, scorers, guide, hotwords)
    if plan.dev is None:
        return _once(searcher, saved)
    folded = plan.dev is first_pass and len(plan.uses) > 1
    tuner = searcher if folded else Searcher(plan.dev, scorers, guide, hotwords)
    whole, *folds = found = [tune_search(tuner, plan.metric, use) for use in plan.uses]
    if folded:
        lists = searcher.lists([fold.search for fold in folds], first_pass.folds)
    else:
        lists = searcher.lists([whole.search])
    nbest = searcher.with_all(lists)
    weights, *by_fold = (tuned(each.columns, each.dev, scorers) for each in found)
    # Edits are cross-validated on the very lists that they are made to.
    dev = DevSet(lists, nbest, scorers, plan.metric) if folded else whole.dev
    weights = _with_search(weights, whole.search, tuner)
    return Weighed(lists, nbest, weights, by_fold, dev, Searched(searcher, whole.search, found))


def _once(searcher: Searcher, saved: Weights | None) -> Weighed:
    guide, decoder = searcher.guide, decoder_weights(searcher.first_pass.nbest)
    if saved is None:
        search = searcher.start
    elif saved.keeps_first_pass(decoder):
        search = as_search(decoder, guide)
    else:
        search = search_weights(saved, guide)
    lists = searcher.lists([search])
    nbest = searcher.with_all(lists)
    if saved is None:
        columns = as_columns(search, guide)
        if others := {name: nbest.scores[name] for name in searcher.scorers if name != guide}:
            # To the other models, the search is the first pass.
            ranked = replace(nbest, first_pass=columns).take(
                order_by_score(nbest, nbest.total(columns))
            )
            columns = guess_weights(ranked, {name: ranked.scores[name] for name in others})
        columns = {guide: 0.0} | columns
        saved = _with_search(untuned(columns, lists, searcher.scorers), search, searcher)
    return Weighed(lists, nbest, saved, search=Searched(searcher, search, []))


def _with_search(weights: Weights, search: SearchWeights, searcher: Searcher) -> Weights:
    """Beside a second model the guide weighs less, which must not weaken the search."""
    differs = as_search(weights.columns, searcher.guide) != search
    columns = as_columns(search, searcher.guide) if differs else {}
    return replace(weights, search_columns=columns, search_limits=searcher.origin.limits)
