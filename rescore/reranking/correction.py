"""Going beyond the lists after reranking: finding the judges, and making the edits."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lmtrain.arrays import Floats, Longs
from lmtrain.errors import InputError
from lmtrain.runtime.console import notes
from rescore.edits.candidates import true_gains
from rescore.edits.corrector import Corrector, Judged
from rescore.edits.fitting import Labelled, fit_edits, fit_hotwords
from rescore.edits.hotword_judge import default_weights
from rescore.edits.hotwords import Hotwords
from rescore.edits.model import EditModel
from rescore.edits.pivots import Ranked
from rescore.nbest import NBest
from rescore.reranking.lists import CHAR_COUNT, WORD_COUNT, Lists
from rescore.reranking.result import Correction, Reranking
from rescore.reranking.selection import order_by_score
from rescore.reranking.weights import Weights


def ranked_lists(
    lists: Lists, nbest: NBest, weights: Weights, totals: Floats, order: Longs
) -> Ranked:
    """`totals` and `order` are the reranking's. The decoder's own columns keep their weights."""
    own = lists.nbest.scores.keys() - {WORD_COUNT, CHAR_COUNT}
    decoder = nbest.total({name: w for name, w in weights.columns.items() if w and name in own})
    texts, scale = [nbest.texts[row] for row in order.tolist()], weights.posterior_scale
    return Ranked(texts, nbest.offsets, scale * totals[order], scale * decoder[order])


def saved_model(weights: Weights, expand: bool | None) -> EditModel | None:
    if expand and not weights.edits:
        raise InputError(
            "--expand must learn from references; give --dev and --dev-ref or --ref, "
            "or weights that were tuned with --expand"
        )
    return EditModel.from_dict(weights.edits) if weights.edits and expand is not False else None


def hotword_weights(weights: Weights, corrector: Corrector) -> Mapping[str, float]:
    return default_weights(corrector.lexicon) | weights.hotword_weights


def correct(result: Reranking, expand: bool | None, phrases: list[str]) -> Reranking:
    """The reranking with its edits, and with weights that make the same edits to new lists."""
    lists, weights = result.lists, result.weights
    corrector = Corrector(result.scorers, lists.rules, weights.metric)
    phrases = list(dict.fromkeys([*weights.hotwords, *phrases]))
    hotwords = [Hotwords(phrases, corrector.splitter)] if phrases else []
    ranked = ranked_lists(lists, result.nbest, weights, result.totals, result.order)
    found: list[Judged] = []
    if result.dev and (expand or result.tuning.method == "dev"):
        dev = labelled_dev(result)
        if expand:
            model, held_out = fit_edits(corrector, dev)
            weights = replace(weights, edits=model.as_dict())
            if result.tuning.method != "dev":
                found.append(held_out)
            if not model.judges:
                notes.info("edits did not clearly win on held-out lists, so they are left off")
        if hotwords and result.tuning.method == "dev":
            weights = replace(weights, hotword_weights=fit_hotwords(corrector, dev, hotwords[0]))
    weights = replace(weights, hotwords=phrases, edits={} if expand is False else weights.edits)

    # Without a dev set, the lists were judged inside their folds already.
    judge = None if found else saved_model(weights, expand)
    context = lists.context.about(np.arange(len(lists.nbest.ids)))
    found += corrector.judge(ranked, context, judge, hotwords, hotword_weights(weights, corrector))
    correction = Correction({}, {}, [] if lists.labels else None)
    if found:
        chosen = corrector.choose(found, ranked.pivots, hotwords)
        for utterance, (text, edits) in corrector.apply(chosen, ranked.pivots).items():
            correction.texts[utterance], correction.edits[utterance] = text, edits
        if lists.labels:
            given = (ranked.pivots, lists.truth, corrector.splitter, result.metric)
            correction.saved = true_gains(chosen.candidates, *given).tolist()
    return replace(result, weights=weights, correction=correction)


def labelled_dev(result: Reranking) -> Labelled:
    """The lists that a reranking was tuned on, ranked by it."""
    assert result.dev
    lists, nbest, use = result.dev.lists, result.dev.nbest, result.dev.use
    totals, order = result.totals, result.order
    if result.tuning.method == "dev":
        totals = result.weights.total(nbest)
        order = order_by_score(nbest, totals)
    ranked = ranked_lists(lists, nbest, result.weights, totals, order)
    truth = lists.truth
    use = truth.scored if use is None else use & truth.scored
    return Labelled(ranked, lists.context.about(np.arange(len(use))), truth, lists.folds, use)
