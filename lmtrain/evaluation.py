"""Perplexity, in total and on seen and unseen n-grams."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from lmtrain.arrays import Mask
from lmtrain.console import progress
from lmtrain.errors import InputError
from lmtrain.files import StrPath
from lmtrain.formats.text import paths_of, sentence_batches, split_sentences
from lmtrain.normalize import TextPolicy
from lmtrain.scoring import LanguageModel, open_model


@dataclass
class Perplexity:
    """A perplexity over no tokens is None."""

    perplexity: float
    """With unknown words scored as `<unk>`."""
    perplexity_without_oov: float | None
    bits_per_word: float
    tokens: int
    """Words plus sentence ends."""
    oov: int
    perplexity_seen: float | None
    perplexity_unseen: float | None
    seen: int
    sentences: int
    log10_prob: float


def perplexity(
    model: LanguageModel | StrPath,
    text: StrPath | Sequence[str],
    *,
    seen: Mask | None = None,
    policy: TextPolicy = TextPolicy(),
    encoding: str = "utf-8",
) -> Perplexity:
    """Score a text file or a list of sentences.

    A token is seen if the model lists the whole n-gram that ends at it. Pass `Counts.seen` as
    `seen` to split by the training text instead, which is the same for every method.
    """
    batches: Iterable[list[str]]
    if isinstance(text, str | os.PathLike):
        batches = sentence_batches(paths_of(text), policy, encoding)
    else:
        batches = [split_sentences(text, policy)]
    if isinstance(model, str | os.PathLike):
        model = open_model(model)
    # Rows: all tokens, known words, seen n-grams, unseen n-grams.
    sums, tokens, sentences = np.zeros(4), np.zeros(4, np.int64), 0
    for batch in progress(batches, "scoring"):
        scores = model.score(batch)
        size = len(scores.log10_prob)
        if seen is None:
            position = np.arange(size) - np.repeat(scores.offsets[:-1], np.diff(scores.offsets))
            listed = scores.matched >= np.minimum(position + 2, model.order)
        else:
            listed = np.asarray(seen[tokens[0] : tokens[0] + size], bool)
        if len(listed) != size:
            raise InputError("`seen` needs one value for each word and sentence end")
        masks = [np.ones(size, bool), ~scores.oov, listed, ~listed]
        sums += [scores.log10_prob[mask].sum(dtype=np.float64) for mask in masks]
        tokens += [np.count_nonzero(mask) for mask in masks]
        sentences += len(batch)
    if not sentences:
        raise InputError(
            f"{text if isinstance(text, str | os.PathLike) else 'text'}: holds no words"
        )
    total, known, listed_ppl, unlisted_ppl = (
        10 ** min(-float(s / n), 300) if n else None for s, n in zip(sums, tokens, strict=True)
    )
    assert total is not None
    return Perplexity(
        perplexity=total,
        perplexity_without_oov=known,
        bits_per_word=math.log2(total),
        tokens=int(tokens[0]),
        oov=int(tokens[0] - tokens[1]),
        perplexity_seen=listed_ppl,
        perplexity_unseen=unlisted_ppl,
        seen=int(tokens[2]),
        sentences=sentences,
        log10_prob=float(sums[0]),
    )
