"""What the reports say of edits and hotwords."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress

from lmtrain.arrays import Longs
from rescore.edits.hotwords import Hotwords
from rescore.edits.words import WordSplitter
from rescore.metrics.truth import Truth
from rescore.report.comparison import AppliedEdit, EditSummary, HotwordCounts, HotwordSummary
from rescore.reranking.result import Reranking


def summarise_edits(result: Reranking) -> EditSummary | None:
    if not (correction := result.correction):
        return None
    ids, truth, saved = result.nbest.ids, result.lists.labels, iter(correction.saved or ())
    applied = []
    for utterance, edits in correction.edits.items():
        for edit in edits:
            gain = next(saved, None)
            gain = gain if truth and truth.scored[utterance] else None
            effect = None if gain is None else "helped" if gain > 0 else "hurt" if gain else "even"
            applied.append(AppliedEdit(ids[utterance], **vars(edit), gain=gain, effect=effect))
    learned = result.weights.edits
    return EditSummary(
        expand="on" if learned.get("judges") else "no gain" if learned else "off",
        held_out_gain=learned.get("held_out_gain"),
        rate_before=truth.rate(result.metric, result.picks) if truth else None,
        applied=applied,
    )


def summarise_hotwords(result: Reranking, phrases: Sequence[str]) -> HotwordSummary | None:
    """A hotword is found as often as both an utterance's reference and its transcript have it."""
    if not (phrases and result.lists.labels):
        return None
    truth, final = result.lists.truth, result.final
    splitter = WordSplitter(truth.rule.rules)
    hotwords = Hotwords(truth.rule.apply(phrases), splitter)

    def tally(truth: Truth, picks: Longs) -> HotwordCounts:
        totals: Counter[str] = Counter()
        for pair in compress(truth.pairs(picks), truth.scored):
            said, heard = (hotwords.count(splitter.keys(text)) for text in pair)
            totals.update(said=said.total(), found=(said & heard).total(), heard=heard.total())
        said_times, found = totals["said"], totals["found"]
        recall = found / said_times if said_times else None
        return HotwordCounts(said_times, found, recall, totals["heard"] - found)

    return HotwordSummary(
        **vars(tally(final.lists.truth, final.picks)),
        phrases=len(hotwords),
        first_pass=tally(truth, result.nbest.starts),
    )
