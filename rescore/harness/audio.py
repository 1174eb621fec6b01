"""Reading an utterance as one channel at the recogniser's sample rate."""

import os
import re
from typing import Any

import numpy as np

from lmtrain.errors import InputError, require
from rescore.decoders import Samples
from rescore.harness.utterances import Utterance

MAX_HOURS = 4

_BLOCK_VALUES = 1 << 20
_CUT_SHORT = re.compile(r"^ *data : (\d+) \(should be (\d+)\)", re.MULTILINE)
_UNKNOWN_SIZE = 0x7FFF0000  # programs that write WAV to a pipe declare at least this


def audio_libraries() -> tuple[Any, Any]:
    return require("soundfile", "audio"), require("soxr", "audio")


def read_audio(utterance: Utterance, sample_rate: int) -> Samples:
    """Average the channels and resample."""
    soundfile, soxr = audio_libraries()
    path = utterance.path
    if not os.path.isfile(path):
        cause = "is not a regular file" if os.path.exists(path) else "there is no such file"
        raise InputError(f"{path}: {cause}")
    try:
        with (
            open(path, "rb") as stream,
            soundfile.SoundFile(stream.fileno(), closefd=False) as file,
        ):
            samples, rate = _read_mono(file, utterance), file.samplerate
    except OSError as error:
        raise InputError(f"{path}: cannot read it: {error.strerror}") from error
    except soundfile.LibsndfileError as error:
        cause = error.error_string.rstrip(".")
        raise InputError(
            f"{path}: is damaged or not audio ({cause}); save it as WAV or FLAC"
        ) from error
    peak = float(np.abs(samples).max())
    if not np.isfinite(peak):
        raise InputError(f"{path}: holds samples that are NaN or infinite")
    if peak > 1:  # float files may have any scale
        samples /= peak
    return samples if rate == sample_rate else soxr.resample(samples, rate, sample_rate)


def _read_mono(file: Any, utterance: Utterance) -> Samples:
    path, rate = utterance.path, file.samplerate
    sizes = _CUT_SHORT.search(file.extra_info)
    if sizes and int(sizes[2]) + 1 < int(sizes[1]) < _UNKNOWN_SIZE:
        raise InputError(f"{path}: is truncated: {sizes[2]} of {sizes[1]} bytes of audio are there")
    start = round(utterance.offset * rate)
    frames = file.frames - start
    if utterance.duration is not None:
        frames = min(frames, round(utterance.duration * rate))
    if frames > MAX_HOURS * 3600 * rate:
        raise InputError(
            f"{path}: its header gives no length or more than the limit of {MAX_HOURS} hours; "
            "save it again, or list its parts with offsets"
        )
    if start and frames > 0:
        file.seek(start)
    blocks = []
    while frames > 0:
        block = file.read(min(frames, _BLOCK_VALUES // file.channels), "float32", always_2d=True)
        if not len(block):
            break
        blocks.append(block.mean(axis=1))
        frames -= len(block)
    if not blocks:
        where = f" from {utterance.offset:g} s to the segment's end" if start else ""
        raise InputError(f"{path}: holds no audio{where}")
    return np.concatenate(blocks)
