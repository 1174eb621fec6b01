"""Vosk's results: `{"alternatives": [{"text", "confidence"}]}` for each segment of speech."""

import heapq
from collections.abc import Iterator
from itertools import islice

from rescore.formats.assemble import Convention, from_lists
from rescore.formats.source import Source, clean_id
from rescore.nbest import NBest

# "confidence" is minus the lattice cost: often in the positive hundreds, and no probability.
CONVENTION = Convention("inside the score")

Alternatives = list[tuple[str, float]]


def detect(source: Source) -> bool:
    return source.most_files(lambda file: file.has_json_key("alternatives"))


def read(source: Source) -> NBest:
    """A folder has a file for each utterance. A lone file's segments are each an utterance,
    unless the references name the file."""
    if source.is_folder or clean_id(source.utterance) in (source.options.utterances or ()):
        ids = [file.utterance for file in source.list_files]
        lists = [_join([hyps for _, hyps in _segments(file)]) for file in source.list_files]
    else:
        segments = list(_segments(source))
        ids = [str(name) for name, _ in segments if name is not None]
        lists = [hyps for _, hyps in segments]
        if len(ids) < len(lists):
            alone = len(lists) == 1 and source.options.utterances is None
            ids = [source.utterance] if alone else source.name_lists(len(lists))
    texts = [text for hyps in lists for text, _ in hyps]
    scores = {"acoustic": [score for hyps in lists for _, score in hyps]}
    return from_lists(source, CONVENTION, ids, list(map(len, lists)), texts, scores)


def _segments(file: Source) -> Iterator[tuple[object, Alternatives]]:
    """Yield each result's `id`, which users may have added, and its alternatives."""
    for line, record in file.json_records():
        if isinstance(record.get("alternatives"), list):
            hyps = record["alternatives"]
            yield record.get("id"), [file.hypothesis(h, "confidence", line=line) for h in hyps]
        elif isinstance(record.get("text"), str):
            yield record.get("id"), [(record["text"], 0.0)]
        elif "partial" not in record:
            raise file.fault('expected "alternatives"; call SetMaxAlternatives in Vosk', line)


def _join(segments: list[Alternatives]) -> Alternatives:
    """The best ways through consecutive segments, as many as the longest has alternatives."""
    if len(segments) <= 1:
        return segments[0] if segments else []
    middle = len(segments) // 2
    left, right = _join(segments[:middle]), _join(segments[middle:])
    if not left or not right:
        return left or right

    def extend(text: str, score: float) -> Iterator[tuple[str, float]]:
        return ((f"{text} {more}".strip(), score + extra) for more, extra in right)

    merged = heapq.merge(*(extend(*hyp) for hyp in left), key=lambda hyp: -hyp[1])
    return list(islice(merged, max(len(left), len(right))))
