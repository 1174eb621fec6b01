"""NeMo's beam files: `text<TAB>score`, a beam of rows for each line of the manifest."""

import re

import numpy as np
from numpy.typing import NDArray

from lmtrain.console import notes
from rescore.formats.assemble import Convention, from_lists
from rescore.formats.source import NUMBER, Source
from rescore.nbest import NBest

CONVENTION = Convention("any LM fused while decoding is inside the score")

_ROW = re.compile(rf"(?:[^\t]*\t *)?(?:{NUMBER})")


def detect(source: Source) -> bool:
    rows = [line for line in source.head if _ROW.fullmatch(line) and "|||" not in line]
    return len(rows) == len(source.head) and any("\t" in row for row in rows)


def read(source: Source) -> NBest:
    texts, scores = [], []
    for number, line in source.lines():
        text, tab, score = line.rstrip().rpartition("\t")
        if not tab:
            raise source.fault("expected a hypothesis, a tab and a score", number)
        texts.append(text.strip())
        scores.append(source.number(score, number))
    if not scores:
        raise source.fault("holds no hypotheses; did the decoder finish?")
    sizes = _sizes(source, np.array(scores))
    ids = source.name_lists(len(sizes))
    return from_lists(source, CONVENTION, ids, sizes, texts, {"acoustic": scores})


def _sizes(source: Source, scores: NDArray[np.float64]) -> NDArray[np.int64]:
    """Find where the lists end. NeMo does not pad a short beam, which would shift all the rest.

    Lists are sorted, so a score better than the one above it can only start a list.
    """
    rows, beam, ids = len(scores), source.options.beam_size, source.options.utterances
    if source.options.sign == "cost":
        scores = -scores
    starts = np.flatnonzero(scores[1:] > scores[:-1]) + 1
    if beam:
        if rows % beam == 0:
            return np.full(rows // beam, beam)
    elif ids:
        beam = rows // len(ids)
        if rows % len(ids) == 0 and not (starts % beam).any():
            return np.full(len(ids), beam)
    else:
        beam = int(np.gcd.reduce(starts, initial=rows))
        if beam > 1 or rows == 1:
            notes.warning(f"{source.path}: the scores suggest beams of {beam}; see --beam-size")
            return np.full(rows // beam, beam)
    if ids and len(starts) + 1 == len(ids):
        notes.info(f"{source.path}: the beams differ in size; each starts where the score rises")
        return np.diff([0, *starts, rows])
    raise source.fault(
        f"cannot tell where the lists end: its {rows} rows do not make "
        f"{len(ids) if ids else 'whole'} sorted beams of one size, so some may be short; give "
        "the manifest with --ref, --beam-size if the beams are unsorted, or add ids as in a TSV"
    )
