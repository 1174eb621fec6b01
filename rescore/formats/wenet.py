"""WeNet's `decoder_main --output_nbest`: `wav KEY`, then lines of `candidate SCORE TEXT`."""

import re

from rescore.formats.assemble import Convention, from_lists
from rescore.formats.source import NUMBER, Source
from rescore.nbest import NBest

CONVENTION = Convention("any LM of the decoding graph is inside the score")

_LINE = re.compile(rf"wav\s+(\S+)|candidate\s+({NUMBER})(?:\s+(.*))?")


def detect(source: Source) -> bool:
    return source.first_line.startswith("wav") and all(map(_LINE.fullmatch, source.head))


def read(source: Source) -> NBest:
    ids, texts, scores = [], [], []
    sizes: list[int] = []
    for number, line in source.lines():
        match = _LINE.fullmatch(line.strip())
        if not match or not (match[1] or sizes):
            raise source.fault("expected `wav KEY`, then lines of `candidate SCORE TEXT`", number)
        if match[1]:
            ids.append(match[1])
            sizes.append(0)
        else:
            sizes[-1] += 1
            scores.append(source.number(match[2], number))
            texts.append(match[3] or "")
    return from_lists(source, CONVENTION, ids, sizes, texts, {"acoustic": scores})
