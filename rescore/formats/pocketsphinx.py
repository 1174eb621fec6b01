"""PocketSphinx's batch N-best files, one an utterance: `words score`."""

import math
import re

from rescore.formats.assemble import Convention, from_lists
from rescore.formats.source import Source
from rescore.nbest import NBest

CONVENTION = Convention(
    "inside the score", log_base="1.0001, shifted by 10 bits", nats=1024 * math.log(1.0001)
)


def _is_list(file: Source) -> bool:
    return all(re.search(r"(?:^|\s)-\d+$", line) and "|||" not in line for line in file.head)


def detect(source: Source) -> bool:
    # A lone file with a tab before the score is NeMo's.
    return "\t" not in source.first_line and source.most_files(_is_list)


def read(source: Source) -> NBest:
    files = source.list_files
    sizes, texts, scores = [], [], []
    for file in files:
        lines = list(file.lines())
        sizes.append(len(lines))
        for number, line in lines:
            *words, score = line.split()
            if not re.fullmatch(r"-?\d+", score):
                raise file.fault("expected words and an integer, as in `red fox -28100`", number)
            # C prints a hypothesis without words as (null).
            texts.append("" if words == ["(null)"] else " ".join(words))
            scores.append(float(score))
    ids = [file.utterance for file in files]
    return from_lists(source, CONVENTION, ids, sizes, texts, {"acoustic": scores})
