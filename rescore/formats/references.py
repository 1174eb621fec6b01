"""Transcripts by utterance id: Kaldi text, trn, stm, MLF, NeMo manifests, LibriSpeech folders."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from lmtrain.console import notes
from lmtrain.errors import InputError
from lmtrain.files import StrPath, write_text
from rescore.formats import htk
from rescore.formats.source import NUMBER, ReadOptions, Source, clean_id, shorten

Entry = tuple[int | None, str, str]
"""A line number, an utterance id and its words."""

_TRN_ID = re.compile(r"\(\s*([^()\s]+)(?:,?\s+-?[\d.]+)?\s*\)\s*$")
_STM = re.compile(rf"(\S+)\s+(\S+)\s+(\S+)\s+({NUMBER})\s+({NUMBER})(?:\s+(.*))?")
_ALTERNATIVES = re.compile(r"\{([^{}/]*)/[^{}]*\}")
_OPTIONAL = re.compile(r"(?<!\S)\(([^()\s]+)\)(?!\S)")
_WORD = re.compile(r"(?:[^\W\d_]|['’])+")


def read_references(
    path: StrPath, *, encoding: str = "utf-8", ids: Collection[str] | None = None
) -> dict[str, str]:
    """Read transcripts, recognising the format from the content.

    Pass the `ids` that they will be compared with, so that speaker prefixes can be matched.
    """
    references = parse_references(Source(path, ReadOptions(encoding)))
    return references if ids is None else match_ids(references, ids)


def parse_references(source: Source) -> dict[str, str]:
    references: dict[str, str] = {}
    for file, entries in _entries(source):
        for line, written, words in entries:
            name = clean_id(written)
            if name in references or not name:
                raise file.fault(
                    f"the id {shorten(name)} is empty or repeated; every line needs its own "
                    "utterance id, as in `u7 red fox` or `red fox (u7)`",
                    line,
                )
            references[name] = " ".join(words.split())
    if not references:
        raise source.fault("holds no transcripts; expected lines like `u7 red fox`")
    return references


def lacks_ids(source: Source) -> bool:
    """Whether this would be read as Kaldi text although its lines start with ordinary words."""
    if htk.detect(source) or _is_trn(source):
        return False
    return 2 * sum(bool(_WORD.fullmatch(line.split()[0])) for line in source.head) > len(
        source.head
    )


def match_ids(references: Mapping[str, str], ids: Collection[str]) -> dict[str, str]:
    """Rename references to `ids` where one side, like ESPnet's trn, has `speaker-` prefixes."""
    wanted = set(ids)
    if wanted & references.keys():
        return dict(references)
    renamed = {name: short for name in references if (short := _suffix_in(name, wanted))}
    if not renamed:
        renamed = {short: name for name in wanted if (short := _suffix_in(name, references))}
    matched = {renamed.get(name, name): words for name, words in references.items()}
    if len(matched) < len(references):
        return dict(references)
    if renamed:
        notes.info("matched ids by a speaker prefix, as in {} = {}".format(*min(renamed.items())))
    return matched


def _suffix_in(name: str, names: Collection[str]) -> str | None:
    """The longest of `names` that is `name` less a prefix ending in a hyphen."""
    suffixes = (name[hyphen.end() :] for hyphen in re.finditer("-", name[:256]))
    return next((suffix for suffix in suffixes if suffix in names), None)


def _entries(source: Source) -> Iterator[tuple[Source, Iterable[Entry]]]:
    if source.is_folder:
        paths = sorted(Path(source.path).rglob("[!.]*.trans.txt"))
        files = [Source(path, source.options) for path in paths]
        files = files or [file for file in source.files if file.name == "text"]
        if not files:
            raise source.fault("holds neither LibriSpeech *.trans.txt files nor a Kaldi `text`")
        yield from ((file, _kaldi_text(file)) for file in files)
    elif source.has_json_key('[^"]*'):
        yield source, _manifest(source)
    elif htk.detect(source):
        yield source, ((None, name, lists[0].text) for name, lists in htk.transcriptions(source))
    elif _is_trn(source):
        yield source, _without_markup(source, _trn(source))
    elif _is_stm(source):
        yield source, _without_markup(source, _stm(source))
    else:
        yield source, _kaldi_text(source)


def _kaldi_text(source: Source) -> Iterator[Entry]:
    for number, line in source.lines():
        name, *words = line.split(None, 1)
        yield number, name, "".join(words)


def _manifest(source: Source) -> Iterator[Entry]:
    records = list(source.json_records())
    for name, (line, record) in zip(manifest_ids([r for _, r in records]), records, strict=True):
        named = isinstance(record.get("audio_filepath"), str) or "id" in record
        if not named or not isinstance(record.get("text"), str):
            raise source.fault('a manifest line needs "audio_filepath" and "text"', line)
        yield line, name, record["text"]


def manifest_ids(records: list[dict[str, Any]]) -> list[str]:
    """NeMo has no ids: use each file's stem, its path if stems collide, its offset if it recurs."""
    paths = [str(record.get("audio_filepath", "")).replace("\\", "/") for record in records]
    names = [PurePosixPath(path).stem for path in paths]
    if len(set(names)) < len(set(paths)):
        names = [path.removesuffix(PurePosixPath(path).suffix) for path in paths]
    uses = Counter(names)
    return [
        str(record.get("id", f"{name}-{record.get('offset', 0)}" if uses[name] > 1 else name))
        for name, record in zip(names, records, strict=True)
    ]


def _uncommented(source: Source) -> list[str]:
    return [line for line in source.head if not line.startswith(";;")]


def _is_trn(source: Source) -> bool:
    """Kaldi text may end in `(laughs)`, but its last words do not look like distinct ids."""
    lines = _uncommented(source)
    names = [match[1] for line in lines if (match := _TRN_ID.search(line))]
    if not names or 2 * len(names) <= len(lines):
        return False
    starts_with_ids = all(re.search(r"[\d_]", line.split()[0]) for line in lines)
    ends_with_words = all(_WORD.fullmatch(name) for name in names)
    return not (starts_with_ids and ends_with_words)


def _trn(source: Source) -> Iterator[Entry]:
    for number, line in source.lines():
        if line.lstrip().startswith(";;"):
            continue
        match = _TRN_ID.search(line)
        if not match:
            raise source.fault("a trn line must end with its id, as in `red fox (u7)`", number)
        yield number, match[1], line[: match.start()]


def _is_stm(source: Source) -> bool:
    if source.name.endswith(".stm") or source.first_line.startswith(";;"):
        return True
    # Kaldi text made of digits has this shape too, but not a lettered channel or fractional times.
    matches = [match for line in source.head if (match := _STM.fullmatch(line))]
    return (
        len(matches) == len(source.head)
        and all(len(m[2]) == 1 and float(m[4]) < float(m[5]) for m in matches)
        and any(m[2] in "AB" or "." in m[5] for m in matches)
    )


def _stm(source: Source) -> Iterator[Entry]:
    """A segment's id is its recording, followed by channel and times if it has several."""
    labels = set(re.findall(r'(?m)^;;\s*LABEL\s+"([^"]*)"', source.text)) | {""}
    segments = []
    for number, line in source.lines():
        if line.lstrip().startswith(";;") or "IGNORE_TIME_SEGMENT_IN_SCORING" in line.upper():
            continue
        match = _STM.fullmatch(line.strip())
        if not match:
            raise source.fault("expected `file channel speaker start end words`", number)
        words = (match[6] or "").split()
        # sclite takes any leading <...> for the label field, and so loses a leading <noise>.
        tag = re.fullmatch("<(.*)>", words[0]) if words else None
        if tag and ("," in tag[1] or tag[1] in labels or len(tag[1]) == 1):
            del words[0]
        segments.append((number, match, " ".join(words)))
    uses = Counter(match[1] for _, match, _ in segments)
    for number, match, text in segments:
        yield number, "-".join(match.group(1, 2, 4, 5)) if uses[match[1]] > 1 else match[1], text


def _without_markup(source: Source, entries: Iterable[Entry]) -> Iterator[Entry]:
    """Keep the first of `{ a / b }` and the word of `(a)`, and say so."""
    choices = optional = 0
    for line, name, words in entries:
        words, found = _ALTERNATIVES.subn(
            lambda match: " " if match[1].strip() == "@" else f" {match[1]} ", words
        )
        if "{" in words.split():
            raise source.fault("a { is unclosed or nested; write `{ a / b }`", line)
        choices += found
        words, found = _OPTIONAL.subn(r"\1", words)
        optional += found
        yield line, name, words
    if choices or optional:
        notes.warning(
            f"{source.path}: kept the first choice of {choices} {{ a / b }} alternations and "
            f"made {optional} (optional) words required; sclite may count fewer errors"
        )


def _write(transcripts: Mapping[str, str], path: StrPath, template: str) -> None:
    lines = (
        template.format(id=clean_id(name), words=" ".join(words.split())).strip()
        for name, words in transcripts.items()
    )
    write_text(path, "".join(f"{line}\n" for line in lines))


def write_kaldi_text(transcripts: Mapping[str, str], path: StrPath) -> None:
    """Write lines of `id words`."""
    _write(transcripts, path, "{id} {words}")


def write_trn(transcripts: Mapping[str, str], path: StrPath) -> None:
    """Write sclite's lines of `words (id)`."""
    for name in transcripts:
        if "(" in name or ")" in name:
            raise InputError(f"{path}: trn cannot hold the id {name!r}; write Kaldi text instead")
    _write(transcripts, path, "{words} ({id})")
