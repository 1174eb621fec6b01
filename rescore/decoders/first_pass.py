"""Fitting a language model to a recogniser's first pass."""

from collections.abc import Callable, Iterable
from typing import TypeVar

from lmtrain.errors import InputError
from lmtrain.runtime.console import notes
from lmtrain.text.policy import BOS, EOS, UNK
from rescore.text.casing import case_variants

T = TypeVar("T")


def match_words(
    words: Iterable[str], look_up: Callable[[str], T | None], lm: str, source: str
) -> dict[str, T]:
    """Find each word's entry in `source`, in any case, keyed by the model's own spelling.

    A recogniser that shares no words with its model returns empty text, and no error.
    """
    vocabulary = [word for word in words if word.lower() not in (BOS, EOS, UNK)]
    matched = {}
    for word in vocabulary:
        entry = next(filter(None, map(look_up, case_variants(word))), None)
        if entry:
            matched[word] = entry
    if not matched:
        raise InputError(
            f"{lm}: none of its words is in {source}; "
            "give a model of whole words in the recogniser's language"
        )
    if missing := [word for word in vocabulary if word not in matched]:
        notes.info(
            "%s: %d of its %d words are not in %s, so they cannot be recognised: %s",
            *(lm, len(missing), len(vocabulary), source, " ".join(missing[:5])),
        )
    return matched
