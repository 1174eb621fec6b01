"""The counts of a text with each distinct line once.

Estimates that leave out one token at a time assume that its copies do not stay behind.
"""

from dataclasses import replace
from functools import partial

from lmtrain.arrays import offsets_of
from lmtrain.counting.counts import Counts
from lmtrain.counting.shards import count_corpus
from lmtrain.runtime.storage import Inbox, Parcel, Store, discard_parcels


def distinct_counts(counts: Counts) -> Counts:
    """The result shares the workspace of `counts`, and nothing can be held out of it."""
    corpus, space = counts.corpus, counts.space
    if corpus.distinct_tokens == corpus.tokens:
        return counts
    tasks = [
        (
            (8 * parcel.width + 16) * int(parcel.offsets[-1]),
            partial(_originals, parcel, space.store),
        )
        for parcel in corpus.parcels
    ]
    parcels = list(space.run(tasks, "dropping copies"))
    distinct = count_corpus(replace(corpus, parcels=parcels, tokens=corpus.distinct_tokens), space)
    discard_parcels(parcels)
    return distinct


def _originals(parcel: Parcel, store: Store) -> Parcel:
    rows = Inbox([(parcel.rows, 0, int(parcel.offsets[-1]))], parcel.width).load()
    keep = rows[:, -1] >= 0
    return store.send(rows[keep], offsets_of(keep)[parcel.offsets])
