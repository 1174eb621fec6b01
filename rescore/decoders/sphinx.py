"""PocketSphinx: an HMM recogniser, so its acoustic scores are likelihoods, log P(A|W)."""

import math
import re
import tempfile
from collections import defaultdict
from functools import partial
from pathlib import Path

import numpy as np

from lmtrain.errors import InputError, require
from lmtrain.runtime.console import notes
from lmtrain.runtime.files import read_text
from lmtrain.text.policy import BOS, EOS
from rescore.decoders import Hypothesis, Samples
from rescore.decoders.first_pass import load_ngrams, match_words
from rescore.decoders.lattice import Lattice

MAX_ORDER = 5
"""PocketSphinx loads no higher order."""

_MIN_POSTERIOR = 1e-4
_VARIANT = re.compile(r"\(\d+\)$")


class SphinxDecoder:
    max_seconds = 40.0

    def __init__(
        self,
        nbest: int,
        model: str | None = None,
        dictionary: str | None = None,
        lm: str | None = None,
    ) -> None:
        sphinx = require("pocketsphinx", "pocketsphinx")
        self._nbest = nbest
        config = sphinx.Config(loglevel="FATAL")
        config["hmm"] = model or config["hmm"]
        config["dict"] = dictionary or config["dict"]
        with tempfile.TemporaryDirectory() as scratch:
            if lm is not None:
                config["lm"], config["dict"] = _prepare_lm(lm, config["dict"], Path(scratch))
            try:
                self._decoder = sphinx.Decoder(config)
            except RuntimeError as error:
                raise InputError(
                    f"PocketSphinx could not start with the acoustic model {config['hmm']}; "
                    "--model must be a folder of CMU Sphinx model files"
                ) from error
        self._lm = self._decoder.get_lm()
        self._log_base = math.log(config["logbase"])
        self.sample_rate = int(self._decoder.config["samprate"])
        # Its last pass scales the insertion penalty along with the LM weight.
        bonus = math.log(config["wip"]) * config["bestpathlw"] / config["lw"]
        self.weights = {"acoustic": 1.0, "first_pass_lm": config["bestpathlw"], "words": bonus}

    def decode(self, samples: Samples) -> list[Hypothesis]:
        decoder = self._decoder
        decoder.reinit_feat()  # or the noise estimate carries over from the last utterance
        decoder.start_utt()
        decoder.process_raw(to_pcm(samples), full_utt=True)
        decoder.end_utt()
        best = decoder.hyp()
        if best is None:  # too short to hold a word
            return [Hypothesis("", {"acoustic": 0.0, "first_pass_lm": self._trigram((BOS, EOS))})]
        lattice = Lattice(self._lattice(), self._trigram, self.weights)
        # Its answer stays first, though its search is approximate and others may score better.
        search = partial(lattice.best_strings, best.hypstr, self._nbest)
        return search(_MIN_POSTERIOR) or search()

    def _lattice(self) -> str:
        self._decoder.get_prob()  # fills in the links' posteriors
        with tempfile.TemporaryDirectory() as scratch:
            path = Path(scratch, "lattice.slf")
            self._decoder.get_lattice().write_htk(str(path))
            return path.read_text(encoding="utf-8")

    def _trigram(self, words: tuple[str, ...]) -> float:
        return self._lm.prob(words[::-1]) * self._log_base


def to_pcm(samples: Samples) -> bytes:
    return np.clip(np.rint(samples * 32768), -32768, 32767).astype(np.int16).tobytes()


def _prepare_lm(lm: str, dictionary: str, scratch: Path) -> tuple[str, str]:
    """Write a checked ARPA copy of a model, and a dictionary that spells words as it does.

    PocketSphinx's own reader crashes on a damaged file.
    """
    model = load_ngrams(lm, MAX_ORDER, "PocketSphinx")
    if model.order > 3:
        notes.info("%s: PocketSphinx searches with its trigrams only", lm)
    known = match_words(model.words, _pronunciations(dictionary).get, lm, "the dictionary")
    lines = [
        f"{word}({number}) {phones}\n" if number > 1 else f"{word} {phones}\n"
        for word, variants in known.items()
        for number, phones in enumerate(variants, 1)
    ]
    arpa, respelled = scratch / "lm.arpa", scratch / "words.dict"
    model.save(arpa)
    respelled.write_text("".join(lines), encoding="utf-8")
    return str(arpa), str(respelled)


def _pronunciations(dictionary: str) -> dict[str, list[str]]:
    variants = defaultdict(list)
    for line in read_text(dictionary).split("\n"):
        fields = line.split(maxsplit=1)
        if len(fields) == 2:
            variants[_VARIANT.sub("", fields[0])].append(fields[1])
    return variants
