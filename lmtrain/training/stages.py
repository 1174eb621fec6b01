"""The order of the stages: text to counts to a model to files."""

import os
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypedDict, Unpack

from lmtrain.arrays import Floats
from lmtrain.counting.corpus import VocabularyRule, partition_stream
from lmtrain.counting.counts import Counts
from lmtrain.counting.lexicon import Lexicon
from lmtrain.counting.shards import count_corpus
from lmtrain.counting.tokenizing import tokenize
from lmtrain.errors import InputError
from lmtrain.formats.backoff_model import BackoffModel
from lmtrain.formats.count_files import CountedText, partition_counts, read_counts
from lmtrain.formats.saving import Outputs, model_writer, output_paths
from lmtrain.models.sharded import ShardedModel
from lmtrain.options import Alpha, Export, check_order, parse_alpha, parse_method
from lmtrain.runtime.console import notes
from lmtrain.runtime.files import StrPath, check_outputs
from lmtrain.runtime.scratch import scratch_parent
from lmtrain.runtime.storage import discard_parcels
from lmtrain.runtime.workspace import Workspace
from lmtrain.smoothing import closed_form
from lmtrain.smoothing.base import Smoother
from lmtrain.smoothing.cutoffs import expand_cutoffs
from lmtrain.smoothing.development import read_development
from lmtrain.smoothing.heldout import DEFAULT_ALPHA, Fold, choose_alpha, log_likelihoods
from lmtrain.smoothing.likelihood_set import Projection
from lmtrain.text.policy import TextPolicy
from lmtrain.text.reading import Texts, paths_of, read_word_blocks, word_blocks
from lmtrain.training.estimation import estimate_shards
from lmtrain.training.outlook import Outlook, projection_growth


@dataclass
class Summary:
    method: str
    order: int
    tokens: int
    """Words plus sentence ends."""
    ngrams: list[int]
    """In the model, for each order."""
    counted_ngrams: list[int]
    """Before the projection added any and the cut-offs removed any."""
    alpha: float | str | None = None
    histories: int = 0
    """The full histories, which a projection looks at."""
    moved: int = 0
    capped: int = 0
    notes: list[str] = field(default_factory=list)
    seconds: float = 0.0


class CountOptions(TypedDict, total=False):
    """The keywords that `build` passes on to `count`, which documents them."""

    vocab: StrPath | Sequence[str] | None
    top_k: int | None
    min_count: int
    policy: TextPolicy
    encoding: str
    from_counts: bool
    memory: int | str | None
    threads: int | None
    temp_dir: StrPath | None
    scheduler: str | None


class _Recipe:
    """A method and its settings, checked before any work is done."""

    def __init__(
        self,
        order: int,
        method: str,
        alpha: Alpha,
        delta: float,
        prune: Sequence[int] | None,
        dev: StrPath | None,
        policy: TextPolicy,
        encoding: str,
    ) -> None:
        check_order(order)
        self.name, self.method, self.delta = method, parse_method(method), delta
        self.alpha = 1.0 if self.method.projection == "mls" else parse_alpha(alpha)
        self.cutoffs = expand_cutoffs(prune, order)
        if not 0 < delta < 1e9:
            raise InputError(f"--delta {delta}: give a positive number")
        chooses_alpha = self.method.projection is not None and self.alpha == "auto"
        self.fits = chooses_alpha or self.method.smoother == "leave-one-out"
        sample = None if dev is None else read_development(dev, policy, encoding)
        self.dev, self.ignores_dev = (sample, False) if self.fits else (None, bool(sample))

    def estimate(self, counts: Counts, consume: bool = False) -> tuple[ShardedModel, Summary]:
        """With `consume`, the counts are freed along the way."""
        held = sum(8 + sys.getsizeof(sentence) for sentence in self.dev or [])
        with counts.space.holding(held):
            return self._estimate(counts, consume)

    def _estimate(self, counts: Counts, consume: bool) -> tuple[ShardedModel, Summary]:
        smoother_for: Callable[[Counts], Smoother]
        if self.method.smoother == "leave-one-out":
            from lmtrain.smoothing.leave_one_out.fitting import fit_leave_one_out

            smoother_for = fit_leave_one_out(counts, self.dev)
        else:
            smoother_for = partial(closed_form, self.method.smoother, delta=self.delta)
        smoother = smoother_for(counts)
        remarks, projection = list(smoother.notes), None
        if self.ignores_dev:
            remarks.append(f"{self.name} has nothing to fit, so the development text is not used")
        if self.method.projection:
            full = self.method.projection == "hls-full"

            def score(fold: Fold, projections: list[Projection]) -> Floats:
                return log_likelihoods(fold, smoother_for(fold.counts), projections)

            alpha = (
                choose_alpha(counts, self.dev, full, score) if self.alpha == "auto" else self.alpha
            )
            if alpha is None:
                alpha = DEFAULT_ALPHA
                remarks.append(f"nothing can be held out to choose α on; fallback: α = {alpha}")
            projection = Projection(alpha, full, smoother.flat_lower_orders)
            growth = projection_growth(counts.order, alpha, full)
            shards = [replace(shard, ngrams=int(growth * shard.ngrams)) for shard in counts.shards]
            counts = replace(counts, shards=shards)
        if consume:
            discard_parcels(counts.corpus.parcels)
        model, movement = estimate_shards(counts, smoother, projection, self.cutoffs, consume)
        if model.order < counts.order:
            remarks.append(f"no n-gram is longer than {model.order}, so that is the model's order")
        for remark in remarks:
            notes.info(f"{self.name}: {remark}")
        counted = [len(counts.vocab), *counts.sizes[1:]]
        return model, Summary(
            self.name, model.order, counts.tokens, model.sizes, counted,
            projection.alpha if projection else None, **vars(movement), notes=remarks,
        )  # fmt: skip


def count(
    texts: Texts,
    order: int = 3,
    *,
    vocab: StrPath | Sequence[str] | None = None,
    top_k: int | None = None,
    min_count: int = 1,
    policy: TextPolicy = TextPolicy(),
    encoding: str = "utf-8",
    from_counts: bool = False,
    memory: int | str | None = None,
    threads: int | None = None,
    temp_dir: StrPath | None = None,
    scheduler: str | None = None,
    hold_out: bool = True,
    add_words: Sequence[str] = (),
    projections: bool = True,
) -> Counts:
    """Count the n-grams of one or more files, to train any number of models from.

    Use the result in a `with` block. `vocab` is a file or a list of words. With `from_counts`,
    the files are SRILM count files. `hold_out=False` saves time and memory, but rules out
    `leave-one-out` and `alpha="auto"`. `add_words` join the vocabulary whatever else it holds.
    What does not fit in `memory` spills to `temp_dir`: by default `$TMPDIR`, or `/var/tmp` if that
    is itself in memory. If `memory` is too small, the error names a size that does for training
    too; `projections=False` leaves out what `+mls` and `+hls` would need.
    """
    check_order(order)
    paths = paths_of(texts)
    outlook = Outlook(order, hold_out, projections)
    rule = VocabularyRule(None, top_k, min_count, add_words)
    vocab_file = vocab if isinstance(vocab, str | os.PathLike) else None
    listed = None
    if isinstance(vocab, str | os.PathLike):
        listed = read_word_blocks(vocab, policy, encoding)
    elif vocab is not None:
        listed = word_blocks(vocab)
    with ExitStack() as stack:
        space = stack.enter_context(Workspace(memory, threads, temp_dir, scheduler))
        space.plan(held_bytes=policy.cache_bytes)
        lexicon = Lexicon(space)
        text = (
            read_counts(paths, order, policy, encoding, lexicon, space)
            if from_counts
            else tokenize(paths, policy, encoding, lexicon, space)
        )
        if listed is not None:
            rule = replace(rule, words=lexicon.admit(listed, text.counts, vocab_file or "vocab"))
        space.outlook = partial(outlook.after_reading, text, lexicon, rule)
        space.expect()
        if isinstance(text, CountedText):
            corpus = partition_counts(text, order, rule, hold_out, space)
        else:
            corpus = partition_stream(text, order, rule, hold_out, space)
        corpus.policy, corpus.encoding = policy, encoding
        corpus.sources = [*paths, *filter(None, [vocab_file])]
        space.outlook = partial(outlook.after_partitioning, corpus, [])
        lexicon.shrink_to(corpus.vocab)
        del text, lexicon, listed, rule
        counts = count_corpus(corpus, space)
        space.outlook = partial(outlook.after_partitioning, corpus, counts.shards)
        if not hold_out:
            discard_parcels(corpus.parcels)
        stack.pop_all()
    return counts


def _recipe_for(
    counts: Counts,
    method: str,
    alpha: Alpha,
    delta: float,
    prune: Sequence[int] | None,
    dev: StrPath | None,
) -> _Recipe:
    corpus = counts.corpus
    recipe = _Recipe(counts.order, method, alpha, delta, prune, dev, corpus.policy, corpus.encoding)
    if recipe.fits and not corpus.tagged:
        raise InputError(f"{method} has parameters to fit, so count the text with hold_out=True")
    return recipe


def estimate(
    counts: Counts,
    method: str = "kneser-ney",
    *,
    alpha: Alpha = "auto",
    dev: StrPath | None = None,
    delta: float = 1.0,
    prune: Sequence[int] | None = None,
) -> BackoffModel:
    """Estimate a model and return it in memory. The settings are those of `build`."""
    model, _ = _recipe_for(counts, method, alpha, delta, prune, dev).estimate(counts)
    gathered = BackoffModel.gather(model)
    model.discard()
    return gathered


def train(
    counts: Counts,
    outputs: Outputs,
    method: str = "kneser-ney",
    *,
    alpha: Alpha = "auto",
    dev: StrPath | None = None,
    delta: float = 1.0,
    prune: Sequence[int] | None = None,
    export: Export = Export(),
) -> Summary:
    """Estimate a model and write it, within the counts' memory budget."""
    started = time.perf_counter()
    recipe = _recipe_for(counts, method, alpha, delta, prune, dev)
    check_outputs(output_paths(outputs), [*counts.corpus.sources, dev])
    with model_writer(outputs, export, counts.order) as write:
        model, summary = recipe.estimate(counts)
        write(model)
        model.discard()
    summary.seconds = time.perf_counter() - started
    return summary


def build(
    texts: Texts,
    outputs: Outputs,
    *,
    order: int = 3,
    method: str = "kneser-ney",
    alpha: Alpha = "auto",
    dev: StrPath | None = None,
    delta: float = 1.0,
    prune: Sequence[int] | None = None,
    export: Export = Export(),
    **options: Unpack[CountOptions],
) -> Summary:
    """Turn text into model files: `count`, then `train`.

    `alpha` is for `+hls` and `+hls-full`, and `delta` for `additive`. Parameters are fitted on
    `dev` if it is given, and on held-out blocks of the text if not. `prune` holds count cut-offs.
    The other options are those of `count`, except that `temp_dir` defaults to the output's folder.
    """
    started = time.perf_counter()
    policy, encoding = options.get("policy", TextPolicy()), options.get("encoding", "utf-8")
    recipe = _Recipe(order, method, alpha, delta, prune, dev, policy, encoding)
    vocab = options.get("vocab")
    vocab_file = vocab if isinstance(vocab, str | os.PathLike) else None
    check_outputs(output_paths(outputs), [*paths_of(texts), vocab_file, dev])
    options["temp_dir"] = options.get("temp_dir") or scratch_parent(*output_paths(outputs))
    projections = recipe.method.projection is not None
    with (
        model_writer(outputs, export, order) as write,
        count(texts, order, hold_out=recipe.fits, projections=projections, **options) as counts,
    ):
        model, summary = recipe.estimate(counts, consume=True)
        write(model)
    summary.seconds = time.perf_counter() - started
    return summary
