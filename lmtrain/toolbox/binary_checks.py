"""What can be checked of a KenLM binary beyond its header, and asking `kenlm` for its verdict."""

import os
import subprocess
import sys
from dataclasses import replace
from importlib.util import find_spec

import numpy as np

from lmtrain.arrays import Floats, Singles
from lmtrain.formats.backoff_model import BackoffModel
from lmtrain.formats.kenlm.mapped import MappedModel
from lmtrain.models.sharded import ModelLevel, linear
from lmtrain.options import KENLM_MAX_ORDER

_SAMPLED_SCORES = 5_000_000
_LOAD_WITH_KENLM = """
import os, sys, kenlm
config = kenlm.Config()
config.load_method, config.show_progress = kenlm.LoadMethod.LAZY, False
try:
    kenlm.Model(os.fsencode(sys.argv[1]), config)
except OSError as error:
    sys.exit(str(error))
"""


def kenlm_refusal(binary: MappedModel) -> str | None:
    """Why `kenlm` does not load the file. It runs in a process of its own, since it may crash."""
    if not find_spec("kenlm"):
        too_high = binary.order > KENLM_MAX_ORDER
        return f"the order is above KenLM's default {KENLM_MAX_ORDER}" if too_high else None
    command = [sys.executable, "-P", "-c", _LOAD_WITH_KENLM, os.fspath(binary.path)]
    result = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
    cause = " ".join(result.stderr.split())[-300:] or "it crashed"
    return f"kenlm does not load it: {cause}" if result.returncode else None


def check_tables(binary: MappedModel) -> None:
    """Every word of a probing binary must be found, and every n-gram that it counts be there."""
    layout, data = binary.layout, binary.arrays.data
    for section, count in zip(layout.sections[1:], layout.sizes[1:], strict=True):
        cells = np.frombuffer(data, np.int32, section.size * section.stride // 4, section.at)
        buckets = cells.reshape(section.size, -1)
        filled = np.count_nonzero(buckets[:, 0] | buckets[:, 1])
        if not count <= filled < section.size or np.isnan(buckets[:, 2:].view(np.float32)).any():
            raise binary.damaged()
    binary.check_words()


def sampled_sums(binary: MappedModel) -> Floats:
    """The total probability of the next word, in the states of a random walk through the model."""
    words = np.delete(np.arange(binary.vocabulary_size), binary.bos)
    random, state, sums = np.random.default_rng(0), binary.start(bos=False), []
    for _ in range(min(max(_SAMPLED_SCORES // len(words), 2), 1000)):
        scores, following = binary.step(np.repeat(state, len(words), axis=0), words)
        prob = linear(scores.clip(-99, 99))
        sums.append(prob.sum())
        chosen = random.choice(len(words), p=prob / prob.sum())
        state = binary.start() if words[chosen] == binary.eos else following[chosen, None]
    return np.array(sums)


def quantisation_bounds(binary: MappedModel, model: BackoffModel) -> list[list[ModelLevel]]:
    """The model's levels with the lowest, and with the highest, values that round to its own."""
    assert binary.layout.code_bits
    prob_bits, backoff_bits = binary.layout.code_bits

    def bounds(values: Singles, at: int, count: int) -> tuple[Singles, Singles]:
        centres = np.unique(np.frombuffer(binary.arrays.data, np.float32, count, at))
        edges = np.concatenate([[-np.inf], (centres[:-1] + centres[1:]) / 2, [np.inf]])
        place = np.searchsorted(centres, values).clip(0, len(centres) - 1)
        return edges.take(place), edges.take(place + 1)

    lowest, highest = [model.levels[0]], [model.levels[0]]
    for level, section in zip(model.levels[1:], binary.layout.sections[1:], strict=False):
        probs = bounds(level.log10_prob, section.prob_codebook_at, 1 << prob_bits)
        backoffs = (level.backoff, level.backoff)
        if section.backoff_codebook_at and backoff_bits > 1:
            # The first two codes are the zeros, which are exact.
            backoffs = bounds(
                level.backoff, section.backoff_codebook_at + 8, (1 << backoff_bits) - 2
            )
        for levels, prob, backoff in zip((lowest, highest), probs, backoffs, strict=True):
            backoff = np.where(level.backoff == 0, 0, backoff.clip(max=99))
            levels.append(replace(level, log10_prob=prob.clip(max=0), backoff=backoff))
    return [lowest, highest]
