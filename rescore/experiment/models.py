"""Training the models of a comparison, and measuring any n-gram model."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import lmtrain
from lmtrain.options import KENLM_MAX_ORDER, Alpha
from lmtrain.runtime.console import notes
from lmtrain.runtime.files import read_text, write_text
from lmtrain.text.policy import TextPolicy
from lmtrain.toolbox.evaluation import require_known
from rescore.report.comparison import ModelFacts
from rescore.scorers.ngram import NgramScorer

if TYPE_CHECKING:
    from lmtrain import Counts


def model_path(folder: Path, method: str, order: int) -> Path:
    suffix = "bin" if 2 <= order <= KENLM_MAX_ORDER else "arpa"
    return folder / f"{method}.{order}gram.{suffix}"


def record_path(model: Path) -> Path:
    return model.with_suffix(".json")


def train_once(
    counts: "Counts", method: str, alpha: Alpha, path: Path, recipe: str | None
) -> ModelFacts:
    """Train a model, unless the record beside `path` shows that the same `recipe` made it."""
    record = record_path(path)
    if recipe and path.exists() and record.exists():
        with suppress(ValueError, KeyError, TypeError):
            saved = json.loads(read_text(record))
            if (saved["recipe"], saved["file"]) == (recipe, _stamp(path)):
                notes.info(f"reusing {path}")
                return ModelFacts(**saved["facts"])
    summary = lmtrain.train(counts, [path], method=method, alpha=alpha)
    facts = ModelFacts(
        ngrams=int(sum(summary.ngrams)),
        training_seconds=summary.seconds,
        alpha=summary.alpha if "+hls" in method else None,
        notes=list(summary.notes),
    )
    write_text(record, json.dumps({"recipe": recipe, "file": _stamp(path), "facts": vars(facts)}))
    return facts


def _stamp(path: Path) -> list[int]:
    return [path.stat().st_size, path.stat().st_mtime_ns]


def measure(
    facts: ModelFacts,
    name: str,
    scorer: NgramScorer,
    references: Sequence[str],
    counts: "Counts | None",
    force: bool,
) -> ModelFacts:
    """Add size, vocabulary and perplexity. `counts` split the tokens into seen and unseen."""
    # A blank line is no sentence to `lmtrain ppl`, whose figure this must equal.
    sentences = [text for text in map(scorer.spelling.spell, references) if text]
    if not sentences:
        return facts
    model = scorer.model
    perplexity = partial(lmtrain.perplexity, model, sentences, policy=TextPolicy(units="verbatim"))
    found = perplexity()
    said = found.tokens - found.sentences
    if not force:
        require_known(said - found.oov, said, name)
    # Without the counts, "seen" would mean something else for each model.
    if counts is not None:
        seen, known = counts.seen(sentences), ~model.score(sentences).oov
        facts = replace(
            facts,
            perplexity_seen=perplexity(seen=seen).perplexity_seen,
            perplexity_unseen=perplexity(seen=~seen).perplexity_seen,
            perplexity_seen_without_oov=perplexity(seen=seen & known).perplexity_seen,
            perplexity_unseen_without_oov=perplexity(seen=~seen & known).perplexity_seen,
        )
    words = "\n".join(sorted(model.words)) if model.has_words else None
    return replace(
        facts,
        perplexity=found.perplexity,
        perplexity_without_oov=found.perplexity_without_oov,
        tokens=found.tokens,
        oov=found.oov,
        oov_rate=found.oov / said,
        vocabulary=model.vocabulary_size,
        vocabulary_sha256=words and hashlib.sha256(words.encode(errors="replace")).hexdigest(),
        bytes=os.path.getsize(scorer.spec),
    )
