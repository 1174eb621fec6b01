"""Recognising an N-best format and pairing its lists with references."""

import gc
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Literal

from lmtrain.errors import InputError
from lmtrain.files import StrPath
from rescore.formats.references import lacks_ids, match_ids, parse_references
from rescore.formats.source import ReadOptions, Source, shorten
from rescore.nbest import NBest
from rescore.runtime import plugins

_ALIASES = {"tsv": "csv", "mlf": "htk", "mlm": "mlm-scoring"}


def read_nbest(
    path: StrPath,
    format: str | None = None,
    *,
    ref: StrPath | None = None,
    encoding: str = "utf-8",
    sign: Literal["score", "cost"] | None = None,
    log_base: Literal["e", "10", "2"] | None = None,
    first_pass_lm_weight: float | None = None,
    words: StrPath | None = None,
    beam_size: int | None = None,
    columns: Mapping[str, str] | None = None,
) -> NBest:
    """Read N-best lists from a file or folder. The scores become natural logs, higher is better.

    Args:
        format: A name from `plugins.names("formats")`. By default the content decides.
        ref: References, returned as the result's `references`. Prefer this to reading them
            apart: lists without ids (NeMo, Moses, Vosk) take the references' ids in order,
            and speaker prefixes on ids are matched.
        sign: Whether higher (`score`) or lower (`cost`) is better, overriding the format.
        log_base: The base of the scores, overriding the format.
        first_pass_lm_weight: The decoder's LM weight. By default it is fitted to the order.
        words: Kaldi's `words.txt`, if it is not beside the archives.
        beam_size: The rows in each NeMo list, if the references do not settle it.
        columns: New names for the columns of a table, as in `{"Sentence": "text"}`.
    """
    _check_options(sign, log_base, first_pass_lm_weight, beam_size)
    references, utterances = None, None
    if ref is not None:
        transcripts = Source(ref, ReadOptions(encoding))
        references = parse_references(transcripts)
        # Pairing in order with plain sentences would take each one's first word for an id.
        utterances = None if lacks_ids(transcripts) else list(references)
    options = ReadOptions(
        encoding,
        sign,
        log_base,
        first_pass_lm_weight,
        words,
        beam_size,
        dict(columns or {}),
        utterances,
    )
    source = Source(path, options)
    format = _ALIASES.get(format, format) if format else _recognise(source)
    with paused_collector():
        nbest: NBest = plugins.load("formats", format).read(source)
    nbest.assumptions = {"format": format, **nbest.assumptions}
    if references is not None:
        nbest.references = match_ids(references, nbest.ids)
    return nbest


def _check_options(
    sign: str | None, log_base: str | None, weight: float | None, beam_size: int | None
) -> None:
    if sign not in (None, "score", "cost"):
        raise InputError(f"the sign must be 'score' or 'cost', not {sign!r}")
    if log_base not in (None, "e", "10", "2"):
        raise InputError(f"the log base must be 'e', '10' or '2', not {log_base!r}")
    if weight is not None and not (math.isfinite(weight) and 0 <= weight <= 1e6):
        raise InputError(f"the first-pass LM weight must be from 0 to a million, not {weight}")
    if beam_size is not None and beam_size < 1:
        raise InputError(f"the beam size must be at least 1, not {beam_size}")


def _recognise(source: Source) -> str:
    if not source.head and not source.children:
        raise source.fault("is empty; did the decoder finish?")
    names = plugins.names("formats")
    found, faults = [], []
    for name in names:
        try:
            if plugins.load("formats", name).detect(source):
                found.append(name)
        except InputError as fault:
            # A broken plugin or a binary file in the folder must not hide a format that matches.
            faults.append(fault)
    if len(found) == 1:
        return found[0]
    if found:
        raise source.fault(f"could be {' or '.join(found)}; choose with --format")
    if faults:
        raise faults[0]
    if source.is_folder:
        seen = f"a folder that holds {shorten(os.path.basename(source.children[0].path))}"
    else:
        seen = f"a file that starts {shorten(source.first_line)}"
    raise source.fault(
        f"no N-best format matches {seen}; to learn what is wrong with it, "
        f"name its --format ({', '.join(names)})"
    )


@contextmanager
def paused_collector() -> Iterator[None]:
    """Parsing makes millions of containers and no cycles; collecting would double its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()
