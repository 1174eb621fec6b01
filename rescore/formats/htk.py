"""HTK master label files, with `///` between an utterance's alternatives."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lmtrain.runtime.files import decode
from rescore.formats.assemble import Convention, from_lists
from rescore.formats.source import Source
from rescore.nbest import NBest

CONVENTION = Convention("inside the score, with the insertion penalty")

NOT_WORDS = {"<s>", "</s>", "!ENTER", "!EXIT", "!NULL", "!SENT_START", "!SENT_END"}
NOT_WORDS |= {"SENT-START", "SENT-END", "sil", "sp"}
_TIME = re.compile(r"\d+")


@dataclass
class Transcription:
    words: list[str] = field(default_factory=list)
    scores: list[float | None] = field(default_factory=list)

    @property
    def text(self) -> str:
        return " ".join(word for word in self.words if word not in NOT_WORDS)


def detect(source: Source) -> bool:
    return source.first_line == "#!MLF!#"


def read(source: Source) -> NBest:
    ids, sizes, hyps = [], [], []
    for name, alternatives in transcriptions(source):
        scored = any(hyp.scores and None not in hyp.scores for hyp in alternatives)
        if scored:
            # Summed over no labels, a score would be 0 and beat every real one.
            alternatives = [hyp for hyp in alternatives if hyp.words]
        ids.append(name)
        sizes.append(len(alternatives))
        hyps += alternatives
    unscored = {score is None for hyp in hyps for score in hyp.scores}
    if len(unscored) > 1:
        raise source.fault("only some labels have scores; give them to all or to none")
    totals = [sum(filter(None, hyp.scores)) for hyp in hyps]
    scores = {"acoustic": totals} if unscored == {False} else {}
    return from_lists(source, CONVENTION, ids, sizes, [hyp.text for hyp in hyps], scores)


def transcriptions(source: Source) -> Iterator[tuple[str, list[Transcription]]]:
    """Yield each utterance's id and its alternatives."""
    name, alternatives = None, []
    for number, line in source.lines():
        line = line.strip()
        if name is None:
            if line != "#!MLF!#":
                name, alternatives = _utterance(source, line, number), [Transcription()]
        elif line == ".":
            yield name, alternatives
            name = None
        elif line == "///":
            alternatives.append(Transcription())
        else:
            word, score = _label(source, line.split(), number)
            alternatives[-1].words.append(word)
            alternatives[-1].scores.append(score)
    if name is not None:
        raise source.fault("does not end with a line holding a full stop; is it truncated?")


def _utterance(source: Source, line: str, number: int) -> str:
    pattern = re.fullmatch(r'"([^"]+)"', line)
    if not pattern:
        raise source.fault('expected a quoted file name, as in "*/u7.rec"', number)
    name = re.split(r"[/\\]", pattern[1])[-1].lstrip("*")
    return name.rpartition(".")[0] or name


def _label(source: Source, fields: list[str], line: int) -> tuple[str, float | None]:
    """Read `[start end] word [score]`."""
    if len(fields) >= 3 and _TIME.fullmatch(fields[0]) and _TIME.fullmatch(fields[1]):
        fields = fields[2:]
    if len(fields) > 2 or re.fullmatch(r'".*\.(rec|lab)"', fields[0]):
        raise source.fault(
            "expected `[start end] word [score]`; end each utterance with a full stop, "
            "and run HVite without -m and -f",
            line,
        )
    score = source.number(fields[1], line) if len(fields) > 1 else None
    return unquote(source, fields[0], line), score


def unquote(source: Source, word: str, line: int) -> str:
    """HTK quotes words that start with a quote, and writes bytes outside ASCII in octal."""
    if len(word) > 2 and word[0] == word[-1] and word[0] in "\"'":
        word = word[1:-1]
    if "\\" not in word:
        return word

    def unescape(match: re.Match[str]) -> str:
        if match[2]:
            return match[2]
        data = bytes(int(digits, 8) for digits in match[1].split("\\")[1:])
        return decode(data, source.path, source.options.encoding, line)

    return re.sub(r"((?:\\[0-3][0-7]{2})+)|\\(.)", unescape, word)
