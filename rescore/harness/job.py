"""What a run asks of a recogniser, and carrying that out for one utterance."""

import inspect
import math
import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any

from lmtrain.errors import InputError
from lmtrain.runtime.files import StrPath
from lmtrain.text.policy import TextPolicy
from rescore.decoders import Decoder, Hypothesis, Samples, TooLong
from rescore.harness.audio import audio_libraries, read_audio
from rescore.harness.pieces import join_lists, split_at_pauses
from rescore.harness.utterances import Utterance
from rescore.runtime import plugins

MAX_NBEST = 1000
MAX_BEAM = 10_000
_MIN_SECONDS_TO_CUT = 1.0

WORD_COUNT = "word_count"
"""The column that the word bonus weights. Rescoring has the same name for it."""

Record = dict[str, Any]
"""One line of N-best JSON Lines."""


@dataclass(frozen=True)
class Settings:
    """A recogniser's options. None leaves its default; one that it lacks is refused."""

    model: StrPath | None = None
    """A Hugging Face name or folder, or PocketSphinx's acoustic model folder."""
    lm: StrPath | None = None
    """A language model for the first pass."""
    lm_weight: float | None = None
    word_bonus: float | None = None
    dictionary: StrPath | None = None
    beam: int | None = None
    language: str | None = None
    device: str | None = None

    def __post_init__(self) -> None:
        if self.beam is not None and not 1 <= self.beam <= MAX_BEAM:
            raise InputError(f"--beam must be from 1 to {MAX_BEAM}, not {self.beam}")
        for weight in (self.lm_weight, self.word_bonus):
            if weight is not None and (self.lm is None or not math.isfinite(weight)):
                raise InputError("--lm-weight and --word-bonus take a finite number, and need --lm")

    def given(self) -> dict[str, Any]:
        return {
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name, value in asdict(self).items()
            if value is not None
        }


@dataclass(frozen=True)
class Job:
    decoder: str
    nbest: int
    settings: Settings
    policy: TextPolicy

    def __post_init__(self) -> None:
        if not 1 <= self.nbest <= MAX_NBEST:
            raise InputError(f"--nbest must be from 1 to {MAX_NBEST}, not {self.nbest}")

    def open_decoder(self) -> Decoder:
        factory = plugins.load("decoders", self.decoder)
        options = self.settings.given()
        for name, value in options.items():
            try:
                inspect.signature(factory).bind_partial(**{name: value})
            except TypeError:
                flag = "--" + name.replace("_", "-")
                raise InputError(f"the {self.decoder} decoder takes no {flag}") from None
        decoder = factory(nbest=self.nbest, **options)
        audio_libraries()  # one install hint now, not one for each file
        return decoder

    def transcribe(self, decoder: Decoder, utterance: Utterance) -> Record:
        samples = read_audio(utterance, decoder.sample_rate)
        lists = list(_decode_pieces(decoder, samples, decoder.max_seconds))
        if not all(lists):
            raise InputError(f"{utterance.path}: the decoder returned no hypothesis")
        distinct: dict[str, dict[str, float]] = {}
        for hypothesis in join_lists(lists, decoder.weights, self.nbest):
            scores = {name: round(float(score), 4) for name, score in hypothesis.scores.items()}
            if not all(map(math.isfinite, scores.values())):
                raise InputError(f"{utterance.path}: the decoder returned the scores {scores}")
            if "words" in decoder.weights:
                scores[WORD_COUNT] = len(hypothesis.text.split())
            distinct.setdefault(" ".join(self.policy.tokens(hypothesis.text)), scores)
        hyps = [{"text": text, "scores": scores} for text, scores in distinct.items()]
        record: Record = {"id": utterance.id, "hyps": hyps[: self.nbest]}
        columns = {
            WORD_COUNT if name == "words" else name: w for name, w in decoder.weights.items()
        }
        return record | {"first_pass": columns} if len(columns) > 1 else record


def _decode_pieces(
    decoder: Decoder, samples: Samples, max_seconds: float
) -> Iterator[list[Hypothesis]]:
    """Each piece's list. A piece whose text is too long for the recogniser is cut again."""
    for piece in split_at_pauses(samples, decoder.sample_rate, max_seconds):
        try:
            yield decoder.decode(piece)
        except TooLong:
            seconds = len(piece) / decoder.sample_rate
            if seconds < _MIN_SECONDS_TO_CUT:
                raise
            yield from _decode_pieces(decoder, piece, seconds * 2 / 3)
