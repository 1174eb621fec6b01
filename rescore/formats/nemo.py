"""NeMo's lists: a manifest with `beams`, or rows of `text<TAB>score`, a beam an utterance."""

import re
from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Indel

from lmtrain.runtime.console import notes
from rescore.formats.assemble import Convention, from_lists
from rescore.formats.source import NUMBER, Source
from rescore.formats.transcripts.ids import manifest_ids
from rescore.nbest import NBest

CONVENTION = Convention("any LM fused while decoding is inside the score")
UNSORTED = replace(CONVENTION, sorted=False)
"""Transducers order a beam by score per token, and write the whole score."""

_ROW = re.compile(rf"(?:[^\t]*\t *)?(?:{NUMBER})")


def detect(source: Source) -> bool:
    if source.is_json:
        return source.has_json_key("beams", "[")
    rows = [line for line in source.head if _ROW.fullmatch(line) and "|||" not in line]
    return len(rows) == len(source.head) and any("\t" in row for row in rows)


def read(source: Source) -> NBest:
    return _read_manifest(source) if source.is_json else _read_rows(source)


def _read_manifest(source: Source) -> NBest:
    """Each line is a copy of the input's, so its `text` is the reference."""
    numbered = list(source.json_records())
    sizes, texts, scores = [], [], []
    for line, record in numbered:
        beams = record.get("beams")
        if not isinstance(beams, list) or not all(map(_is_beam, beams)):
            raise source.fault('expected "beams": [["red fox", -4.7], ...]', line)
        sizes.append(len(beams))
        texts += [text.strip() for text, _ in beams]
        scores += [source.number(str(score), line) for _, score in beams]
    records = [record for _, record in numbered]
    nbest = from_lists(source, UNSORTED, manifest_ids(records), sizes, texts, {"acoustic": scores})
    for name, record in zip(nbest.ids, records, strict=True):
        if isinstance(record.get("text"), str):
            nbest.references[name] = record["text"]
    if not any(nbest.references.values()):  # Audio without references gets an empty `text`.
        nbest.references = {}
    return nbest


def _is_beam(beam: object) -> bool:
    return isinstance(beam, list) and len(beam) == 2 and isinstance(beam[0], str)


def _read_rows(source: Source) -> NBest:
    texts, scores = [], []
    for number, line in source.lines():
        text, tab, score = line.rstrip().rpartition("\t")
        if not tab:
            raise source.fault("expected a hypothesis, a tab and a score", number)
        texts.append(text.strip())
        scores.append(source.number(score, number))
    if not scores:
        raise source.fault("holds no hypotheses; did the decoder finish?")
    sizes = _sizes(source, texts, np.array(scores))
    ids = source.name_lists(len(sizes))
    convention = UNSORTED if max(scores) <= 0 else CONVENTION
    return from_lists(source, convention, ids, sizes, texts, {"acoustic": scores})


def _sizes(source: Source, texts: list[str], scores: NDArray[np.float64]) -> NDArray[np.int64]:
    """Find where the lists end. NeMo does not pad a short beam, which would shift all the rest.

    In sorted lists, a score better than the one above it can only start a list.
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
        even = rows % len(ids) == 0
        if even and (not (starts % beam).any() or _texts_change_every(texts, beam)):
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


def _texts_change_every(texts: list[str], beam: int) -> bool:
    """Whether neighbours differ most, on average, where beams of this size would meet.

    A beam's hypotheses resemble each other, in whatever order they are.
    """
    gaps = np.array([Indel.normalized_distance(*pair) for pair in pairwise(texts)])
    *inside, between = (gaps[place::beam] for place in range(beam))
    return not len(between) or all(between.mean() > each.mean() for each in inside)
