"""Each system's figures, and the tests between systems."""

from dataclasses import asdict
from itertools import combinations

import numpy as np

from lmtrain.arrays import Longs
from rescore.metrics.significance import holm, sign_flip_p_value
from rescore.metrics.truth import Metric
from rescore.nbest import spread
from rescore.report.comparison import ModelFacts, System
from rescore.reranking.evaluation import evaluate
from rescore.reranking.lists import Lists
from rescore.reranking.stages import Reranking

_CURVE_POINTS = 31


def judge(name: str, facts: ModelFacts, result: Reranking, seed: int) -> System:
    found = evaluate(result.lists, result.picks, metric=result.metric, seed=seed)
    (column,) = result.scorers
    return System(
        **vars(facts),
        **asdict(found.paired),
        name=name,
        wer=found.wer,
        wer_interval=found.wer_interval,
        cer=found.cer,
        cer_interval=found.cer_interval,
        weights=result.weights.columns,
        lm_weight=result.weights.columns[column],
        wer_by_lm_weight=_rate_by_weight(result, column, "wer"),
        cer_by_lm_weight=_rate_by_weight(result, column, "cer") if result.metric == "cer" else None,
    )


def _rate_by_weight(result: Reranking, column: str, metric: Metric) -> list[tuple[float, float]]:
    """Up to three times the tuned weight or, if that is zero, until the LM rivals the rest."""
    nbest, tuned = result.nbest, result.weights.columns[column]
    lm = nbest.scores[column]
    rest = nbest.total(result.weights.columns | {column: 0.0})
    end = 3 * tuned or (spread(rest, nbest.offsets) or 1.0) / (spread(lm, nbest.offsets) or 1.0)
    return [
        (weight, result.lists.truth.by(metric).rate(nbest.best(rest + weight * lm)))
        for weight in np.linspace(0, end, _CURVE_POINTS).tolist()
    ]


def correct_for_many(
    lists: Lists, systems: list[System], picks: list[Longs], best: System, metric: Metric, seed: int
) -> None:
    """Fill in the p-values that depend on the other systems."""
    for system, p in zip(systems, holm([system.p_value for system in systems]), strict=True):
        system.p_value_holm = p
    scored, errors = lists.truth.scored, lists.truth.by(metric).errors
    totals = [lists.groups.among(scored).totals(errors[rows][scored]) for rows in picks]
    pairs = list(combinations(range(len(systems)), 2))
    p_values = [sign_flip_p_value(totals[a] - totals[b], seed=seed) for a, b in pairs]
    for (a, b), p in zip(pairs, holm(p_values) if pairs else [], strict=True):
        if systems[a] is best:
            systems[b].p_value_against_best = p
        elif systems[b] is best:
            systems[a].p_value_against_best = p


def oracle_by_depth(lists: Lists, metric: Metric) -> list[tuple[int, float]]:
    """The oracle rate of the first N hypotheses, for every small N and a spread of larger ones."""
    nbest, counted = lists.nbest, lists.truth.by(metric)
    deepest, ranks = int(nbest.sizes.max()), nbest.ranks
    depths = {*range(1, min(deepest, 10) + 1), *np.geomspace(1, deepest, 20).round().astype(int)}
    return [
        (int(depth), counted.rate(nbest.best(np.where(ranks < depth, -counted.errors, -np.inf))))
        for depth in sorted(depths)
    ]
