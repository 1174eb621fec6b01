"""Saved logits in place of audio: listing them, reading them and writing them."""

import functools
import json
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from lmtrain.arrays import Array
from lmtrain.errors import InputError
from lmtrain.runtime.files import StrPath, open_output, write_text
from rescore.harness.utterances import AUDIO_SUFFIXES, Utterance
from rescore.search.ctc.saved import SavedArrays, file_name, is_logits

TOKENS_FILE = "tokens.json"

_opened = functools.lru_cache(maxsize=1)(SavedArrays)


def list_logits(inputs: Sequence[StrPath]) -> list[Utterance]:
    found: dict[str, Utterance] = {}
    for path in inputs:
        if os.path.exists(path) and not is_logits(path):
            raise InputError(
                f"{path}: --tokens is for logits, in a folder of ID.npy or an .npz; "
                "leave it out to decode audio"
            )
        arrays = SavedArrays(path)
        for name in arrays:
            utterance = Utterance(name, os.path.abspath(arrays.file(name)))
            if found.setdefault(name, utterance) != utterance:
                raise InputError(
                    f"the id {name!r} is in both {found[name].path} and {utterance.path}; "
                    "give each utterance its own id"
                )
    return list(found.values())


def refuse_logits(inputs: Sequence[StrPath]) -> None:
    """Where audio is expected. A folder may hold arrays of any kind beside its audio."""
    for path in filter(is_logits, inputs):
        names = (file.name.lower() for file in Path(path).rglob("*"))
        if not any(name.endswith((*AUDIO_SUFFIXES, "wav.scp")) for name in names):
            raise InputError(f"{path}: holds logits; give --decoder ctc and their --tokens FILE")


def read_array(utterance: Utterance) -> Array:
    return _opened(utterance.path)[utterance.id]


def saved_path(folder: StrPath, utterance: Utterance) -> Path:
    return Path(folder, file_name(utterance.id))


def save_array(folder: StrPath, utterance: Utterance, logits: Array) -> None:
    with open_output(saved_path(folder, utterance)) as stream:
        np.save(stream, logits)


def save_tokens(folder: StrPath, tokens: list[str]) -> None:
    write_text(Path(folder, TOKENS_FILE), json.dumps(tokens, ensure_ascii=False) + "\n")
