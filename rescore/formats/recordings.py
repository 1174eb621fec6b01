"""Lists from services that answer with alternatives for each segment of a recording."""

from collections.abc import Callable, Iterable
from typing import Any

from rescore.formats.assemble import Convention, from_lists
from rescore.formats.source import Source, clean_id
from rescore.nbest import NBest
from rescore.segments import best_combinations

Segment = list[tuple[str, float | None]]
"""Texts and their natural-log scores, the service's choice first."""
Parser = Callable[[Source, int, dict[str, Any]], list[Segment] | None]
"""From a JSON object and its line to its segments, or to None if it is not a result."""


def read_recordings(source: Source, convention: Convention, parse: Parser) -> NBest:
    """A folder has a file for each utterance. A lone file's results are each an utterance,
    unless the references name the file."""
    if source.is_folder or clean_id(source.utterance) in (source.options.utterances or ()):
        ids = [file.utterance for file in source.list_files]
        results = [_results(file, parse) for file in source.list_files]
        recordings = [[part for _, parts in each for part in parts] for each in results]
    else:
        found = list(_results(source, parse))
        ids = [str(name) for name, _ in found if name is not None]
        recordings = [parts for _, parts in found]
        if len(ids) < len(found):
            alone = len(found) == 1 and source.options.utterances is None
            ids = [source.utterance] if alone else source.name_lists(len(found))

    segments = [part for parts in recordings for part in parts]
    scored = all(score is not None for part in segments if len(part) > 1 for _, score in part)
    lists = [_join(parts, scored) for parts in recordings]
    texts = [text for hyps in lists for text, _ in hyps]
    scores = {"acoustic": [score for hyps in lists for _, score in hyps]}
    nbest = from_lists(source, convention, ids, list(map(len, lists)), texts, scores)
    if not scored:
        stand_in = "some alternatives have no score, so minus the rank stands in for all"
        nbest.assumptions |= {"sign": stand_in, "log_base": "none"}
    return nbest


def _results(file: Source, parse: Parser) -> Iterable[tuple[object, list[Segment]]]:
    """Yield each result's `id`, which users may have added, and its segments."""
    for line, record in file.json_records():
        try:
            segments = parse(file, line, record)
        except (KeyError, IndexError, TypeError, AttributeError) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else "it has another shape"
            raise file.fault(
                f"this is not a result as the service writes it: {cause}", line
            ) from None
        if segments is not None:
            yield record.get("id"), segments


def _join(segments: list[Segment], scored: bool) -> list[tuple[str, float]]:
    """The best ways through the segments, as many as the longest has alternatives."""
    segments = [segment for segment in segments if segment]
    totals = [
        [(score or 0.0) if scored else -rank for rank, (_, score) in enumerate(segment)]
        for segment in segments
    ]
    return [
        (
            " ".join(filter(None, (part[i][0] for part, i in zip(segments, places, strict=True)))),
            sum(scores[i] for scores, i in zip(totals, places, strict=True)),
        )
        for places in best_combinations(totals, max(map(len, segments), default=0))
    ]
