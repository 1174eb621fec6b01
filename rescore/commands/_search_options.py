"""The options for logits and lattices, which the commands take wherever they take lists."""

import argparse
from typing import TYPE_CHECKING

from lmtrain.errors import InputError

if TYPE_CHECKING:
    from lmtrain.runtime.files import StrPath
    from rescore.reranking.origin import Origin
    from rescore.reranking.weights import Weights
    from rescore.search.space import SearchSpace

_FOR_A_SEARCH = {"tokens": "--tokens", "blank": "--blank", "beam": "--beam", "list_size": "--nbest"}
_FOR_LISTS = {"sign": "--sign", "log_base": "--log-base", "beam_size": "--beam-size"}


def add_search_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("searching logits and lattices").add_argument
    add("--tokens", metavar="FILE", help="the CTC model's vocabulary, for ID.npy files or an .npz")
    add(
        "--blank",
        metavar="TOKEN",
        help="first, last, a token or a column (default: a usual name such as <pad>, or else last)",
    )
    add(
        "--beam",
        type=int,
        metavar="N",
        help="prefixes to keep in logits (default: 100), or histories at a lattice's node "
        "(default: all that fit)",
    )
    add("--nbest", dest="list_size", type=int, metavar="N", help="hypotheses a list (default: 50)")


def search_options(args: argparse.Namespace) -> list[str]:
    """Those that were given."""
    return [flag for key, flag in _FOR_A_SEARCH.items() if getattr(args, key) is not None]


def read_origin(
    args: argparse.Namespace, path: "StrPath", ref: "StrPath | None", saved: "Weights | None"
) -> "Origin | None":
    """The logits or lattices at `path` with their first pass, or None if it holds neither.

    The list size and the beam are by default those with which the `saved` weights were tuned.
    """
    from rescore.formats.source import ReadOptions, Source
    from rescore.formats.transcripts.files import TranscriptFile
    from rescore.formats.transcripts.pairs import attach_references
    from rescore.reranking.origin import Origin

    space = _read_space(args, path, saved)
    if space is None:
        return None
    for key, flag in _FOR_LISTS.items():
        if getattr(args, key) not in (None, saved and saved.reading.get(key)):
            raise InputError(f"{path}: {flag} is for N-best lists, which these are not; drop it")
    references = None
    if ref is not None:
        source = Source(ref, ReadOptions(args.encoding))
        references = TranscriptFile(source, "ref", args.ref_format, args.ref_column, args.id_column)
    origin = Origin.of(space, _limit(args, "list_size", saved))
    if references:
        attach_references(origin.first_pass, references)
    return origin


def _read_space(
    args: argparse.Namespace, path: "StrPath", saved: "Weights | None"
) -> "SearchSpace | None":
    from rescore.search.ctc import is_logits, read_logits
    from rescore.search.lattices import FORMATS, is_lattice, read_lattices

    # A beam means one thing for logits and another for lattices.
    for_lattices = bool(saved and saved.reading.get("format") in FORMATS)
    if args.format not in FORMATS and is_logits(path):
        if not args.tokens:
            raise InputError(f"{path}: holds logits; give the model's vocabulary with --tokens")
        beam = _limit(args, "beam", None if for_lattices else saved)
        return read_logits(path, args.tokens, blank=args.blank, beam=beam)
    if args.format not in FORMATS and not is_lattice(path):
        return None
    if args.tokens or args.blank:
        raise InputError(f"{path}: holds lattices, and --tokens and --blank are for logits")
    return read_lattices(
        path,
        args.format,
        words=args.words,
        encoding=args.encoding,
        beam=_limit(args, "beam", saved if for_lattices else None),
        first_pass_lm_weight=args.first_pass_lm_weight,
    )


def _limit(args: argparse.Namespace, key: str, saved: "Weights | None") -> int | None:
    given: int | None = getattr(args, key)
    if given is None and saved and key in saved.search_limits:
        return int(saved.search_limits[key])
    return given
