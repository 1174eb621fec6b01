"""Each system's figures, and the tests between systems."""

from dataclasses import asdict
from itertools import combinations

import numpy as np

from rescore.metrics.significance import holm, sign_flip_p_value
from rescore.metrics.wer import error_rate
from rescore.nbest import Ints, spread
from rescore.report.comparison import ModelFacts, System
from rescore.reranking.evaluation import evaluate, resampling_groups
from rescore.reranking.lists import Lists
from rescore.reranking.stages import Reranking

_CURVE_POINTS = 31


def judge(name: str, facts: ModelFacts, result: Reranking, seed: int) -> System:
    truth, picks = result.lists.truth, result.picks
    found = evaluate(result.lists, picks, seed=seed)
    (column,) = result.scorers
    return System(
        **vars(facts),
        **asdict(found.paired),
        name=name,
        wer=found.wer,
        wer_interval=found.wer_interval,
        cer=error_rate(truth.character_errors[picks].sum(), sum(map(len, truth.references))),
        weights=result.weights.columns,
        lm_weight=result.weights.columns[column],
        wer_by_lm_weight=_wer_by_weight(result, column),
    )


def _wer_by_weight(result: Reranking, column: str) -> list[tuple[float, float]]:
    """Up to three times the tuned weight or, if that is zero, until the LM rivals the rest."""
    nbest, tuned = result.nbest, result.weights.columns[column]
    lm = nbest.scores[column]
    rest = nbest.total(result.weights.columns | {column: 0.0})
    end = 3 * tuned or (spread(rest, nbest.offsets) or 1.0) / (spread(lm, nbest.offsets) or 1.0)
    return [
        (weight, result.lists.truth.wer(nbest.best(rest + weight * lm)))
        for weight in np.linspace(0, end, _CURVE_POINTS).tolist()
    ]


def correct_for_many(
    lists: Lists, systems: list[System], picks: list[Ints], best: System, seed: int
) -> None:
    """Fill in the p-values that depend on the other systems."""
    for system, p in zip(systems, holm([system.p_value for system in systems]), strict=True):
        system.p_value_holm = p
    groups = resampling_groups(lists)
    totals = [groups.totals(lists.truth.errors[rows]) for rows in picks]
    pairs = list(combinations(range(len(systems)), 2))
    p_values = [sign_flip_p_value(totals[a] - totals[b], seed=seed) for a, b in pairs]
    for (a, b), p in zip(pairs, holm(p_values) if pairs else [], strict=True):
        if systems[a] is best:
            systems[b].p_value_against_best = p
        elif systems[b] is best:
            systems[a].p_value_against_best = p


def oracle_by_depth(lists: Lists) -> list[tuple[int, float]]:
    """The oracle WER of the first N hypotheses, for every small N and a spread of larger ones."""
    nbest, truth = lists.nbest, lists.truth
    deepest, ranks = int(nbest.sizes.max()), nbest.ranks
    depths = {*range(1, min(deepest, 10) + 1), *np.geomspace(1, deepest, 20).round().astype(int)}
    return [
        (int(depth), truth.wer(nbest.best(np.where(ranks < depth, -truth.errors, -np.inf))))
        for depth in sorted(depths)
    ]
