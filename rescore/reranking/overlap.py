"""Recognising utterances that weights were tuned on, in any subset, order or format."""

import hashlib
import re
from collections import Counter
from collections.abc import Sequence, Set
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from rescore.nbest import NBest

_NOT_LETTERS = re.compile(r"[\W_]+")

Marks = list[tuple[str, ...]]
"""For each utterance, hashes of which any one identifies it."""


def mark_utterances(
    nbest: NBest, references: Sequence[str | None], scores: Sequence[float]
) -> Marks:
    """Hash each reference with its id, and with its hypotheses and their first-pass `scores`.

    The first survives decoding again, and the second renumbering. A reference that recurs, as a
    voice command does, gets only the second: two sets that are both numbered from zero would
    share it by chance. So would lists of one hypothesis, which tuning cannot learn from anyway.
    References are reduced to their letters, so that text options change nothing.
    """
    said = [_NOT_LETTERS.sub("", (text or "").casefold()) for text in references]
    uses = Counter(said)
    marks: Marks = []
    for index, (start, end) in enumerate(pairwise(nbest.offsets.tolist())):
        keys = []
        if references[index] is not None and uses[said[index]] == 1:
            keys.append(nbest.ids[index])
        if references[index] is not None and end - start > 1:
            keys.append(
                "\t".join([f"{max(scores[start:end]):.6g}", *sorted(nbest.texts[start:end])])
            )
        marks.append(tuple(_hash(f"{said[index]}\n{key}") for key in keys))
    return marks


def _hash(text: str) -> str:
    return hashlib.blake2b(text.encode(errors="replace"), digest_size=7).hexdigest()


def among(marks: Marks, known: Set[str]) -> NDArray[np.bool_]:
    """Whether each utterance has one of the `known` marks."""
    return np.array([not known.isdisjoint(each) for each in marks], dtype=bool)
