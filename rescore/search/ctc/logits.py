"""The saved logits of many utterances."""

import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.typing import ArrayLike

from lmtrain.arrays import Array, offsets_of
from lmtrain.errors import InputError
from lmtrain.runtime.console import progress
from lmtrain.runtime.files import StrPath
from rescore.nbest import NBest
from rescore.scorers.ngram import NgramScorer
from rescore.search.ctc.alphabet import Alphabet, Blank
from rescore.search.ctc.searcher import CtcSearch, checked_beam, default_weights
from rescore.search.ctc.tokens import Tokens, read_tokens
from rescore.search.space import SearchSpace, SearchWeights

_DAMAGE = (OSError, ValueError, EOFError, MemoryError, RuntimeError, SyntaxError, TokenError)


class CtcLogits(SearchSpace):
    """Arrays of frames by tokens, by utterance id. The lists have one column, `acoustic`."""

    def __init__(
        self,
        arrays: Mapping[str, ArrayLike],
        tokens: Tokens,
        *,
        blank: Blank = None,
        beam: int | None = None,
    ) -> None:
        self.arrays, self.ids = arrays, list(arrays)
        self.alphabet, self.beam = Alphabet(read_tokens(tokens), blank), checked_beam(beam)

    def starting_weights(self, scorer: NgramScorer) -> SearchWeights:
        return default_weights(self.alphabet, scorer)

    def first_pass(self, nbest: int) -> NBest:
        search = CtcSearch(self.alphabet, beam=self.beam)

        def greedy_first(logits: Array) -> dict[str, float]:
            found = {each.text: each.scores["acoustic"] for each in search(logits, nbest)}
            if (greedy := self.alphabet.greedy(logits)) not in found:
                posteriors = self.alphabet.posteriors(logits)
                found[greedy] = self.alphabet.log_probabilities(posteriors, [greedy])[0]
            return dict(list(({greedy: 0.0} | found).items())[:nbest])

        return self._lists(greedy_first)

    def search(
        self, scorer: NgramScorer, weights: SearchWeights, nbest: int, hotwords: Sequence[str] = ()
    ) -> NBest:
        search = CtcSearch(self.alphabet, scorer, weights, beam=self.beam, hotwords=hotwords)
        return self._lists(lambda x: {h.text: h.scores["acoustic"] for h in search(x, nbest)})

    def _lists(self, find: Callable[[Array], dict[str, float]]) -> NBest:
        lists = []
        for name in progress(self.ids, "searching"):
            logits = self.arrays[name]
            try:
                lists.append(find(self.alphabet.checked(logits)))
            except InputError as error:
                place = self.arrays.place(name) if isinstance(self.arrays, SavedArrays) else name
                raise InputError(f"{place}: {error}") from None
        return NBest(
            ids=list(self.ids),
            offsets=offsets_of(list(map(len, lists))),
            texts=[text for each in lists for text in each],
            scores={"acoustic": np.array([score for each in lists for score in each.values()])},
            first_pass={"acoustic": 1.0},
        )


class SavedArrays(Mapping[str, Array]):
    """A folder of ID.npy, one such file, or an .npz. An array is read when it is asked for."""

    def __init__(self, path: StrPath) -> None:
        self.path = Path(path)
        self._archive: zipfile.ZipFile | None = None
        self._opened_by = 0
        if self.path.is_dir():
            names = [file.name for file in _npy_files(self.path)]
        elif self.path.suffix.lower() == ".npz":
            with _reading(path):
                names = [name for name in self._opened().namelist() if name.endswith(".npy")]
        elif self.path.exists():
            names = [self.path.name]
        else:
            raise InputError(f"{path}: no such file or folder")
        self._names = {os.path.splitext(name)[0]: name for name in names}
        if not names:
            raise InputError(f"{path}: holds no logits; save each utterance's as ID.npy")

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_archive": None}

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def __getitem__(self, name: str) -> Array:
        member = self._names[name]
        with (
            _reading(self.place(name)),
            self._opened().open(member)
            if self._is_archive
            else open(self.place(name), "rb") as npy,
        ):
            return np.lib.format.read_array(npy, allow_pickle=False)

    def place(self, name: str) -> str:
        if self._is_archive:
            return f"{self.path}[{name}]"
        return str(self.path / self._names[name] if self.path.is_dir() else self.path)

    @property
    def _is_archive(self) -> bool:
        return self.path.suffix.lower() == ".npz" and not self.path.is_dir()

    def _opened(self) -> zipfile.ZipFile:
        """Listing an archive again for each array would take quadratic time."""
        if self._archive is None or self._opened_by != os.getpid():
            self._archive, self._opened_by = zipfile.ZipFile(self.path), os.getpid()
        return self._archive


def read_logits(
    path: StrPath, tokens: Tokens, *, blank: Blank = None, beam: int | None = None
) -> CtcLogits:
    """Open a folder of ID.npy, one such file, or an .npz with an array for each id."""
    return CtcLogits(SavedArrays(path), tokens, blank=blank, beam=beam)


def is_logits(path: StrPath) -> bool:
    """Whether this is an .npy or .npz file, or a folder with .npy files."""
    path = Path(path)
    return bool(_npy_files(path)) if path.is_dir() else path.suffix.lower() in (".npy", ".npz")


def _npy_files(folder: Path) -> list[Path]:
    """Without hidden files, such as those that macOS leaves beside each copy."""
    return sorted(file for file in folder.glob("*.npy") if not file.name.startswith("."))


@contextmanager
def _reading(place: StrPath) -> Iterator[None]:
    try:
        yield
    except (*_DAMAGE, zipfile.BadZipFile, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        if "pickle" in str(error):
            cause = "it holds Python objects, which are never loaded"
        raise InputError(
            f"{place}: cannot read it: {cause}; save one array of floats for each utterance, "
            "with numpy.save or numpy.savez"
        ) from None
