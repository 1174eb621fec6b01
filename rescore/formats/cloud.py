"""The JSON of Google's, Amazon's, Azure's and Deepgram's speech services.

They give confidences, from 0 to 1, and no likelihoods. A confidence's log is the score.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rescore.formats.assemble import Convention
from rescore.formats.recordings import Parser, Segment, read_recordings
from rescore.formats.source import Source
from rescore.nbest import NBest

CONVENTION = Convention("unknown", log_base="e, taken of the confidences", sorted=False)

_LEAST_CONFIDENCE = 1e-4
"""Amazon rounds to four places, so its 0 means less than this."""

Record = dict[str, Any]


@dataclass(frozen=True)
class Service:
    fits: Callable[[Source], bool]
    parse: Parser

    def detect(self, source: Source) -> bool:
        # The answer for silence may hold nothing that shows its service.
        return any(map(self.fits, source.list_files))

    def read(self, source: Source) -> NBest:
        return read_recordings(source, CONVENTION, self.parse)


def _log(file: Source, line: int, confidence: object) -> float | None:
    if confidence is None:
        return None
    return math.log(max(file.number(str(confidence), line), _LEAST_CONFIDENCE))


def _one_channel(file: Source, line: int, channels: set[object]) -> None:
    if len(channels) > 1:
        raise file.fault(
            f"holds {len(channels)} audio channels, which are not one utterance; "
            "recognise each channel on its own",
            line,
        )


def _google(file: Source, line: int, record: Record) -> list[Segment]:
    """Results are consecutive segments. A confidence of 0 is one that was not set."""
    results = record.get("response", record).get("results", [])
    _one_channel(
        file,
        line,
        {each.get("channelTag", each.get("channel_tag")) for each in results} - {None, 0},
    )
    return [
        [
            (each.get("transcript", "").strip(), _log(file, line, each.get("confidence") or None))
            for each in result.get("alternatives", [])
        ]
        for result in results
    ]


def _amazon(file: Source, line: int, record: Record) -> list[Segment]:
    """An alternative has no confidence of its own, so its words' are multiplied."""

    def score(alternative: Record) -> float | None:
        spoken = (
            item for item in alternative.get("items", []) if item.get("type") != "punctuation"
        )
        logs = [_log(file, line, item.get("confidence")) for item in spoken]
        return None if not logs or None in logs else sum(filter(None, logs))

    results = record["results"]
    _one_channel(file, line, set(range(len(results.get("channel_labels", {}).get("channels", [])))))
    if "segments" not in results:
        return [[(each["transcript"].strip(), None)] for each in results["transcripts"]]
    return [
        [(each["transcript"].strip(), score(each)) for each in segment["alternatives"]]
        for segment in results["segments"]
    ]


def _azure(file: Source, line: int, record: Record) -> list[Segment]:
    """The spoken form, `Lexical`, is read. A batch result spells its keys in lower camel case."""
    result = _lower_keys(record)
    batch = "recognizedphrases" in result
    phrases = list(map(_lower_keys, result["recognizedphrases"])) if batch else [result]
    _one_channel(file, line, {phrase.get("channel") for phrase in phrases})
    if not batch and not result.keys() & {"nbest", "recognitionstatus"}:
        raise KeyError("NBest")
    segments = []
    for phrase in phrases:
        hyps = [_lower_keys(each) for each in phrase.get("nbest") or []]
        shown = phrase.get("displaytext")
        if shown and not hyps:
            raise file.fault('has no "NBest"; ask for the detailed output format', line)
        if not batch:  # The list may be in any order. The answer is the text that was displayed.
            hyps.sort(key=lambda hyp: (hyp.get("display", "") != shown, -hyp.get("confidence", 0)))
        segments.append(
            [(h["lexical"].strip(), _log(file, line, h.get("confidence"))) for h in hyps]
        )
    return segments


def _lower_keys(record: Record) -> Record:
    return {key.lower(): value for key, value in record.items()}


def _deepgram(file: Source, line: int, record: Record) -> list[Segment]:
    channels = record["results"]["channels"]
    _one_channel(file, line, set(range(len(channels))))
    hyps = [each for channel in channels for each in channel["alternatives"]]
    return [
        [(each["transcript"].strip(), _log(file, line, each.get("confidence"))) for each in hyps]
    ]


def _is_amazon(file: Source) -> bool:
    return file.has_json_key("results", "{") and file.has_json_key("transcripts|segments", "[")


def _is_deepgram(file: Source) -> bool:
    return (
        file.has_json_key("results", "{")
        and file.has_json_key("channels", "[")
        and not _is_amazon(file)
    )


google = Service(
    lambda f: f.has_json_key("results", "[") and f.has_json_key("alternatives"), _google
)
aws = Service(_is_amazon, _amazon)
azure = Service(lambda f: f.has_json_key("NBest|nBest") and f.has_json_key("[Ll]exical"), _azure)
deepgram = Service(_is_deepgram, _deepgram)
