"""PocketSphinx's own binary model, as a model that our kernels can score with.

The format is a port of KenLM's quantised trie, so only its unigrams and its units need rewriting.
After the magic come the order, the counts, four unused bytes, the codebooks (probabilities, then
back-off weights, for each order from 2), the unigrams, the packed records and the words.
"""

import math
from pathlib import Path

import numpy as np

from lmtrain.arrays import Ints
from lmtrain.errors import InputError
from lmtrain.kernels import model_table as columns
from lmtrain.models.interface import LanguageModel, ModelArrays

_MAGIC = b"Trie Language Model"
_CODE_BITS = 16
_CODEBOOK_BYTES = 4 << _CODE_BITS
_LOG10_PER_UNIT = np.float32(math.log10(1.0001))
_UNIGRAM = [("prob", "<f4"), ("backoff", "<f4")]


class SphinxTrie(LanguageModel):
    """It has no `<unk>`, and needs none, as PocketSphinx finds only its words."""

    def __init__(self, path: str) -> None:
        self.name = path
        content = Path(path).read_bytes()
        if not content.startswith(_MAGIC):
            raise InputError(f"{path}: is not the model that PocketSphinx 5 ships; give --lm")
        order = content[len(_MAGIC)]
        counts = np.frombuffer(content, "<u4", order, len(_MAGIC) + 1).tolist()
        data = np.frombuffer(content, np.uint8).copy()
        table = np.zeros((order + 1, columns.COLUMNS), np.int64)
        table[0, [columns.IS_TRIE, columns.ORDER, columns.WORDS]] = 1, order, counts[0]

        codebook_at = len(_MAGIC) + 1 + 4 * order + 4
        at = codebook_at + (2 * order - 3) * _CODEBOOK_BYTES
        data[codebook_at:at].view("<f4")[:] *= _LOG10_PER_UNIT
        stored = np.frombuffer(content, [*_UNIGRAM, ("next", "<u4")], counts[0] + 1, at)
        unigrams = stored.astype([*_UNIGRAM, ("next", "<u8")])
        unigrams["prob"] *= _LOG10_PER_UNIT
        unigrams["backoff"] *= _LOG10_PER_UNIT
        table[1, : columns.STRIDE + 1] = len(data), counts[0], unigrams.itemsize
        at += stored.nbytes

        for row, count, longer in zip(table[2:], counts[1:], [*counts[2:], None], strict=True):
            widths = {
                columns.WORD: counts[0].bit_length(),
                columns.BACKOFF: 0 if longer is None else _CODE_BITS,
                columns.PROB: _CODE_BITS,
                columns.POINTER: (longer or 0).bit_length(),
            }
            for field, width in widths.items():
                row[field : field + 2] = row[columns.STRIDE], width
                row[columns.STRIDE] += width
            row[[columns.AT, columns.SIZE, columns.PROB_CODEBOOK_AT]] = at, count, codebook_at
            if longer is not None:
                row[columns.BACKOFF_CODEBOOK_AT] = codebook_at + _CODEBOOK_BYTES
            codebook_at += 2 * _CODEBOOK_BYTES
            at += ((count + 1) * int(row[columns.STRIDE]) + 7) // 8 + 8

        self._words = content[at + 4 :].decode(errors="replace").split("\0")[:-1]
        if len(self._words) != counts[0]:
            raise self.damaged()
        self._ids = {word.encode(): number for number, word in enumerate(self._words)}
        self._arrays = ModelArrays(np.append(data, unigrams.view(np.uint8)), table.ravel())

    @property
    def order(self) -> int:
        return int(self._arrays.table[columns.ORDER])

    @property
    def words(self) -> list[str]:
        return self._words

    @property
    def arrays(self) -> ModelArrays:
        return self._arrays

    def find_ids(self, text: bytes) -> Ints:
        ids = []
        for line in text.split(b"\n"):
            ids += [*(self._ids.get(word, 0) for word in line.split()), columns.LINE_END]
        return np.array(ids[:-1], np.int32)
