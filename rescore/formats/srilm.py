"""SRILM N-best lists, a file an utterance: headerless, `NBestList1.0` or `NBestList2.0`."""

import math
import re

from rescore.formats.assemble import Convention, from_lists
from rescore.formats.source import NUMBER, Source
from rescore.nbest import NBest

_BYTELOG = 1024 / 10000.5
_APART = "kept apart as first_pass_lm"
_HEADERLESS = Convention(_APART, log_base="10", nats=math.log(10), lm_weight=8.0)
_VERSION_1 = Convention("inside the score", log_base="bytelog", nats=_BYTELOG)
_VERSION_2 = Convention(f"{_APART}, already weighted", log_base="bytelog", nats=_BYTELOG)
_HEADERS = {"NBestList1.0": _VERSION_1, "NBestList2.0": _VERSION_2}

_THREE_COLUMNS = re.compile(rf"(?:{NUMBER})\s+(?:{NUMBER})\s+\d+(?:\s|$)")
_TOTAL = re.compile(rf"\(({NUMBER})\)")
_NOT_WORDS = {"<s>", "</s>", "-pau-"}

Row = tuple[list[str], float, float]
"""Words, acoustic score and LM score."""


def _convention(file: Source) -> Convention | None:
    if file.first_line in _HEADERS:
        return _HEADERS[file.first_line]
    if _TOTAL.match(file.first_line):
        return _VERSION_1
    return _HEADERLESS if _THREE_COLUMNS.match(file.first_line) else None


def detect(source: Source) -> bool:
    return source.most_files(lambda file: _convention(file) is not None)


def read(source: Source) -> NBest:
    files = source.list_files
    convention = next(filter(None, map(_convention, files)), _HEADERLESS)
    parse = {_HEADERLESS: _headerless, _VERSION_1: _version_1, _VERSION_2: _version_2}[convention]
    sizes, texts, acoustic, lm = [], [], [], []
    for file in files:
        if _convention(file) not in (convention, None):
            raise file.fault("is in another SRILM format than the files before it; convert it")
        lines = list(file.lines())[file.first_line in _HEADERS :]
        sizes.append(len(lines))
        for number, line in lines:
            words, acoustic_score, lm_score = parse(file, line.split(), number)
            texts.append(" ".join([word for word in words if word not in _NOT_WORDS]))
            acoustic.append(acoustic_score)
            lm.append(lm_score)
    scores = {"acoustic": acoustic}
    if convention != _VERSION_1:
        scores["first_pass_lm"] = lm
    return from_lists(source, convention, [file.utterance for file in files], sizes, texts, scores)


def _headerless(file: Source, fields: list[str], line: int) -> Row:
    if len(fields) < 3 or not fields[2].isdecimal():
        raise file.fault("expected `acoustic lm count words`, as in `-349 -5.1 2 red fox`", line)
    return fields[3:], file.number(fields[0], line), file.number(fields[1], line)


def _version_1(file: Source, fields: list[str], line: int) -> Row:
    total = _TOTAL.fullmatch(fields[0])
    if not total:
        raise file.fault("expected `(score) words`, as in `(-8120) red fox`", line)
    return fields[1:], float(total[1]), 0.0


def _version_2(file: Source, fields: list[str], line: int) -> Row:
    """The acoustic score is the total less the LM's, as SRILM's tools update only the total."""
    tokens, total, _ = _version_1(file, fields, line)
    if len(tokens) % 11 or set(tokens[1::11]) - {"("}:
        raise file.fault("expected `word ( st: 0.1 et: 0.3 g: -30 a: -380 )` for each word", line)
    words, lm, word_end = [], 0.0, -math.inf
    for word, end_time, grammar in zip(tokens[::11], tokens[5::11], tokens[7::11], strict=True):
        end = file.number(end_time, line)
        # Phones end within their word's span. States end in -0, -1... and may be mistimed.
        if end > word_end and not re.search(r"-\d$", word):
            words.append(word)
            lm += file.number(grammar, line)
            word_end = end
    return words, total - lm, lm
