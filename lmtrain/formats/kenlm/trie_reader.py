"""Listing a trie's n-grams, to make an ordinary model of them.

Record i of an order extends the record below in whose range of children i lies, by one word to
the left. So each order's words are its parents' words and one more column, last word first.
"""

from functools import partial

import numpy as np

from lmtrain.arrays import Array, Ints, Longs
from lmtrain.errors import InputError
from lmtrain.formats.backoff_model import BackoffModel
from lmtrain.formats.kenlm.layout import TRIE_UNIGRAM
from lmtrain.formats.kenlm.mapped import MappedModel
from lmtrain.kernels.lookup import read_records
from lmtrain.models.listing import Listing
from lmtrain.models.sharded import LOG_ZERO
from lmtrain.runtime.files import decode
from lmtrain.runtime.storage import Parcel
from lmtrain.runtime.workspace import Workspace
from lmtrain.text.policy import BOS, EOS, UNK
from lmtrain.text.vocab import Vocabulary

_ROWS_A_TASK = 1 << 18


def read_trie(
    binary: MappedModel, encoding: str = "utf-8", *, name_words: bool = False
) -> BackoffModel:
    """With `name_words`, a trie without words is read too, under made-up ones."""
    if not binary.layout.trie:
        raise InputError(
            f"{binary.name}: is a probing binary, which holds only hashes of its n-grams and "
            "cannot list them; give the ARPA file or a trie"
        )
    words = _stand_ins(binary) if name_words and not binary.has_words else _words(binary, encoding)
    vocab = Vocabulary.of(words)
    new_id = vocab.ids(words)
    _expect(binary, len(vocab) == len(words) == len(new_id) and len(set(words)) == len(words))

    at = binary.layout.sections[0].at
    unigrams = np.frombuffer(binary.arrays.data, TRIE_UNIGRAM, len(words) + 1, at)
    prob, backoff = (unigrams[name][:-1].copy().view(np.int32) for name in ("prob", "backoff"))
    _check_values(binary, prob, backoff)
    listing = Listing(
        vocab, binary.layout.sizes, new_id, np.column_stack([prob, backoff, new_id + 1])
    )
    columns, first_child = [new_id], unigrams["next"].astype(np.int64)
    parents: list[Ints] = []
    parcels: list[Parcel] = []
    with Workspace() as space:
        for order, size in enumerate(binary.layout.sizes[1:], 2):
            children = np.diff(first_child)
            _expect(
                binary,
                first_child[0] == 0 and first_child[-1] == size and children.min(initial=0) >= 0,
            )
            parents.append(np.repeat(np.arange(len(children), dtype=np.int32), children))
            earliest, prob, backoff, first_child = _unpack(binary, order)
            in_order = (np.diff(earliest) > 0) | (np.diff(parents[-1]) > 0)
            _expect(binary, in_order.all() and earliest.max(initial=0) < len(words))
            _check_values(binary, prob, backoff)
            columns.append(new_id.take(earliest))
            pack = partial(_parcel, listing, columns, parents, prob, backoff)
            tasks = [(0, partial(pack, start)) for start in range(0, size or 1, _ROWS_A_TASK)]
            parcels += space.run(tasks, "reading")
        levels, links = listing.assemble(parcels, space)
    return BackoffModel(vocab, levels, links)


def _words(binary: MappedModel, encoding: str) -> list[str]:
    binary.check_words()
    lines = binary.spelled_words().replace(b"\0", b"\n")
    return decode(lines, f"{binary.name}'s words", encoding).split("\n")[:-1]


def _stand_ins(binary: MappedModel) -> list[str]:
    words = list(map(str, range(binary.vocabulary_size)))
    words[0], words[binary.bos], words[binary.eos] = UNK, BOS, EOS
    return words


def _unpack(binary: MappedModel, order: int) -> tuple[Ints, Ints, Ints, Longs]:
    size = binary.layout.sizes[order - 1]
    earliest, prob, backoff = np.empty((3, size), np.int32)
    first_child = np.empty(size + 1 if order < binary.order else 0, np.int64)
    read_records(*binary.arrays, order, earliest, prob, backoff, first_child)
    return earliest, prob, backoff, first_child


def _parcel(
    listing: Listing,
    columns: list[Ints],
    parents: list[Ints],
    prob: Ints,
    backoff: Ints,
    start: int,
) -> Parcel:
    rows = slice(start, start + _ROWS_A_TASK)
    records: Array = np.arange(*rows.indices(len(prob)))
    words = np.empty((len(records), len(columns)), np.int32)
    for column in range(len(columns) - 1, -1, -1):
        words[:, column] = columns[column].take(records)
        records = parents[column - 1].take(records) if column else records
    return listing.parcel(words, prob[rows], backoff[rows], 1)


def _check_values(binary: MappedModel, prob: Ints, backoff: Ints) -> None:
    """Refuse NaN and huge values, and write minus infinity as ARPA files do."""
    _expect(
        binary, (prob.view(np.float32) < 1000).all() and (backoff.view(np.float32) < 1000).all()
    )
    for values in (prob.view(np.float32), backoff.view(np.float32)):
        values[values < 10 * LOG_ZERO] = LOG_ZERO


def _expect(binary: MappedModel, holds: object) -> None:
    if not holds:
        raise binary.damaged()
