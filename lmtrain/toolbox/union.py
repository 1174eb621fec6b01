"""Several models, or a model and counts, laid over one tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from lmtrain.arrays import Floats, Ints, Singles
from lmtrain.formats.backoff_model import BackoffModel
from lmtrain.models.assembly import NAN_BITS, Assembler, Placed, fill_backed_off
from lmtrain.models.sharded import linear
from lmtrain.models.tree import Level, ngram_rows, slice_histories, unigram_level
from lmtrain.models.tree_model import link_levels
from lmtrain.runtime.storage import Parcel
from lmtrain.runtime.workspace import Workspace
from lmtrain.text.vocab import Vocabulary


@dataclass
class UnionLevel(Level):
    values: Ints
    """For each entry, two columns for each source: NaN's bits and 0 where it lists nothing."""


@dataclass
class Union:
    vocab: Vocabulary
    levels: list[UnionLevel]
    links: list[Ints]

    def probabilities(
        self, source: int, model: BackoffModel, absent: float = -np.inf
    ) -> list[Floats]:
        """What a model gives every entry. Words that it lacks get log10 probability `absent`."""
        prob: list[Singles] = [np.full(len(self.vocab), absent, np.float32)]
        backoff: list[Singles] = [np.zeros(len(self.vocab), np.float32)]
        ids = self.vocab.ids(model.words)
        prob[0][ids], backoff[0][ids] = model.levels[0].log10_prob, model.levels[0].backoff
        for level in self.levels[1:]:
            prob.append(level.values[:, 2 * source].copy().view(np.float32))
            backoff.append(level.values[:, 2 * source + 1].view(np.float32))
        backoff[model.order - 1] = np.zeros_like(backoff[model.order - 1])
        fill_backed_off(self.levels, self.links, prob, backoff)
        return [linear(logs) for logs in prob]


def unite(
    vocab: Vocabulary,
    models: Sequence[BackoffModel],
    more: Callable[[Assembler], list[Parcel]] | None = None,
) -> Union:
    """`more` lists n-grams of one further source, with (source, value, value) as their payload."""
    order, largest = max(model.order for model in models), max(models, key=lambda m: sum(m.sizes))
    shares = np.full(len(vocab), -9, np.float32)
    shares[vocab.ids(largest.words)] = largest.levels[0].log10_prob
    assembler = Assembler.balanced(max(order, 2), 3, shares, sum(sum(m.sizes) for m in models))
    with Workspace() as space:
        tasks = []
        for source, model in enumerate(models):
            call = partial(_list_slice, assembler, model, vocab.ids(model.words), source)
            tasks += [
                (0, partial(call, *bounds))
                for bounds in (model.slices() if model.order > 1 else [])
            ]
        parcels = [parcel for listed in space.run(tasks, "listing") for parcel in listed]
        parcels += more(assembler) if more else []
        higher = assembler.assemble(parcels, partial(_finish, len(models) + bool(more)), space)
    unigrams = UnionLevel(
        **unigram_level(len(vocab)).shape(), values=np.zeros((len(vocab), 0), np.int32)
    )
    levels = [unigrams, *higher][:order]
    return Union(vocab, levels, link_levels(levels))


def _list_slice(
    assembler: Assembler, model: BackoffModel, new_id: Ints, source: int, start: int, stop: int
) -> list[Parcel]:
    levels = slice_histories(model.levels[1:], start, stop)
    return [
        assembler.parcel(
            new_id.take(ngram_rows(levels[:depth])), source, level.log10_prob.view(np.int32),
            level.backoff.view(np.int32),
        )
        for depth, level in enumerate(levels, 1)
    ]  # fmt: skip


def _finish(sources: int, placed: Placed) -> list[UnionLevel]:
    values = np.zeros((placed.size, 2 * sources), np.int32)
    values[:, ::2] = NAN_BITS
    cell = 2 * (placed.entry.astype(np.intp) * sources + placed.payload[:, 0])
    values.ravel()[cell], values.ravel()[cell + 1] = placed.payload[:, 1], placed.payload[:, 2]
    pairs = zip(placed.levels, placed.by_level(values), strict=True)
    return [UnionLevel(**level.shape(), values=of_level) for level, of_level in pairs]
