"""Recognising utterances that weights were tuned on, in any subset, order or format."""

import hashlib
import string
from collections import Counter
from collections.abc import Sequence, Set
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from lmtrain.arrays import Floats
from rescore.nbest import NBest

_IGNORED = (string.punctuation + string.whitespace).encode()

Marks = list[tuple[str, ...]]
"""For each utterance, hashes of which any one identifies it."""


def mark_utterances(
    nbest: NBest, references: Sequence[str | None], scores: Floats, shortest: int = 2
) -> Marks:
    """Hash each reference with its id, and with its hypotheses and the best of their `scores`.

    The first survives decoding again, and the second renumbering. A reference that recurs, as a
    voice command does, gets only the second: two sets that are both numbered from zero would
    share it by chance. So would lists of one hypothesis, which tuning cannot learn from anyway,
    unless they stand for logits or lattices: then `shortest` is 1.
    A reference's case, spacing and ASCII punctuation do not count.
    """
    said = [_bytes((text or "").lower()).translate(None, _IGNORED) for text in references]
    uses = Counter(said)
    best = np.maximum.reduceat(scores, nbest.starts).tolist()
    marks: Marks = []
    for index, (start, end) in enumerate(pairwise(nbest.offsets.tolist())):
        keys = []
        if references[index] is not None and uses[said[index]] == 1:
            keys.append(nbest.ids[index])
        if references[index] is not None and end - start >= shortest:
            keys.append("\t".join([f"{best[index]:.6g}", *sorted(nbest.texts[start:end])]))
        marks.append(tuple([_hash(said[index] + b"\n" + _bytes(key)) for key in keys]))
    return marks


def _bytes(text: str) -> bytes:
    return text.encode(errors="replace")


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:14]


def among(marks: Marks, known: Set[str]) -> NDArray[np.bool_]:
    """Whether each utterance has one of the `known` marks."""
    return np.array([not known.isdisjoint(each) for each in marks], dtype=bool)
