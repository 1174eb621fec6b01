"""sclite's formats: trn, stm and CTM."""

import re
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from itertools import accumulate

from lmtrain.errors import InputError
from rescore.formats.source import NUMBER, Source, clean_id
from rescore.formats.transcripts.base import (
    Channel,
    Entry,
    Segment,
    TimedWord,
    Transcripts,
    by_id,
)
from rescore.text.alternatives import parse_markup

TRN_ID = re.compile(r"\(\s*([^()\s]+)(?:,?\s+-?[\d.]+)?\s*\)\s*$")

_STM = re.compile(rf"(\S+)\s+(\S+)\s+(\S+)\s+({NUMBER})\s+({NUMBER})(?:\s+(.*))?")
_CTM = re.compile(
    rf"(\S+)\s+(\S+)\s+({NUMBER})\s+({NUMBER})\s+(\S+)(?:\s+(?:{NUMBER}|NA)(?:\s+\S+){{0,2}})?"
)
_LABEL = re.compile(r"<[^<>]*>")


def uncommented(source: Source) -> Iterator[tuple[int, str]]:
    for number, line in source.lines():
        if not (line := line.strip()).startswith(";;"):
            yield number, line


def _all_match(source: Source, pattern: re.Pattern[str]) -> list[re.Match[str]]:
    """Every line's match, or none if any line has another shape."""
    matches = []
    for _, line in uncommented(source):
        if not (match := pattern.fullmatch(line)):
            return []
        matches.append(match)
    return matches


def is_stm(source: Source) -> bool:
    # Kaldi text made of digits has this shape too, but not a lettered channel or fractional times.
    matches = _all_match(source, _STM)
    return all(float(m[4]) <= float(m[5]) for m in matches) and any(
        m[2] in ("A", "B") or "." in m[5] for m in matches
    )


def is_ctm(source: Source) -> bool:
    return any("." in m[3] + m[4] for m in _all_match(source, _CTM))


def _marked_up(source: Source, line: int, words: str) -> str:
    try:
        return parse_markup(words)
    except InputError as error:
        raise source.fault(str(error), line) from None


def read_trn(source: Source) -> Transcripts:
    def entries() -> Iterator[Entry]:
        for number, line in uncommented(source):
            if not (match := TRN_ID.search(line)):
                raise source.fault("a trn line must end with its id, as in `red fox (u7)`", number)
            yield number, match[1], _marked_up(source, number, line[: match.start()])

    return Transcripts(by_id(source, entries()))


def read_stm(source: Source) -> Transcripts:
    """A segment's id is its recording, followed by channel and times if it has several."""
    lines = []
    for number, line in uncommented(source):
        if not (match := _STM.fullmatch(line)):
            raise source.fault("expected `file channel speaker start end words`", number)
        lines.append((number, match, "IGNORE_TIME_SEGMENT_IN_SCORING" not in line.upper()))
    uses = Counter(match[1] for _, match, scored in lines if scored)
    found = Transcripts()
    entries: list[Entry] = []
    for number, match, scored in lines:
        recording, channel, speaker, start, end, words = match.groups("")
        name = clean_id(
            f"{recording}-{channel}-{start}-{end}" if uses[recording] > 1 else recording
        )
        segment = Segment(float(start), float(end), name if scored else None)
        found.segments.setdefault((recording, channel), []).append(segment)
        if scored:
            entries.append((number, name, _marked_up(source, number, _speech(words, recording))))
            found.speakers[name] = speaker
    for segments in found.segments.values():
        segments.sort(key=lambda segment: segment.start)
    found.texts = by_id(source, entries)
    return found


def _speech(words: str, recording: str) -> str:
    """Without the leading label, and without the segment's name with which TED-LIUM ends a line."""
    label = _LABEL.match(words)
    tokens = words[label.end() if label else 0 :].split()
    if tokens and tokens[-1].startswith(f"({recording}") and tokens[-1].endswith(")"):
        tokens.pop()
    return " ".join(tokens)


def read_ctm(source: Source) -> Transcripts:
    """Without segments to follow, an utterance is a recording, or one channel if it has several."""
    channels: dict[Channel, list[TimedWord]] = defaultdict(list)
    for number, line in uncommented(source):
        if not (match := _CTM.fullmatch(line)):
            raise source.fault("expected `file channel start duration word [confidence]`", number)
        channels[match[1], match[2]].append(TimedWord(float(match[3]), float(match[4]), match[5]))
    uses = Counter(recording for recording, _ in channels)
    entries: list[Entry] = []
    for (recording, channel), words in channels.items():
        words.sort(key=lambda word: word.start)
        name = recording if uses[recording] == 1 else f"{recording}-{channel}"
        entries.append((None, name, " ".join(word.word for word in words)))
    return Transcripts(by_id(source, entries), timed_words=dict(channels))


def into_segments(ctm: Transcripts, stm: Transcripts) -> dict[str, str]:
    """A CTM's words by the stm's ids. A channel that the stm lacks keeps an id of its own.

    As in sclite, a word belongs to the first segment that ends after its middle, or to the last.
    """
    folded = {(name.casefold(), side.casefold()): (name, side) for name, side in stm.segments}
    only = _only_channels(stm.segments)
    alone = _only_channels(ctm.timed_words)
    heard: dict[str, list[str]] = {}
    for (recording, channel), words in ctm.timed_words.items():
        key = folded.get((recording.casefold(), channel.casefold()))
        if key is None and recording.casefold() in alone:
            key = only.get(recording.casefold())  # One tool's channel 1 is another's A.
        if key is None:
            heard[clean_id(f"{recording}-{channel}")] = [word.word for word in words]
            continue
        segments = stm.segments[key]
        ends = list(accumulate((segment.end for segment in segments), max))
        heard |= {segment.id: [] for segment in segments if segment.id}
        for start, duration, word in words:
            place = min(bisect_right(ends, start + duration / 2), len(ends) - 1)
            if name := segments[place].id:
                heard[name].append(word)
    return {name: " ".join(words) for name, words in heard.items()}


def _only_channels(channels: Collection[Channel]) -> dict[str, Channel]:
    uses = Counter(recording for recording, _ in channels)
    return {key[0].casefold(): key for key in channels if uses[key[0]] == 1}
