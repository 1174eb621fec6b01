"""Whether a model is sound, and which programs will read it."""

import codecs
from dataclasses import dataclass, field

import numpy as np

from lmtrain.arrays import Floats
from lmtrain.formats.arpa.dialects import KALDI, KENLM, POCKETSPHINX, READERS, Finding, Findings
from lmtrain.formats.arpa.reader import ArpaReader
from lmtrain.formats.arpa.sections import ArpaError, Outline
from lmtrain.formats.backoff_model import BackoffModel
from lmtrain.formats.kenlm.layout import is_binary
from lmtrain.formats.kenlm.probing import table_buckets
from lmtrain.formats.opening import KenlmModel
from lmtrain.runtime.files import StrPath, open_input
from lmtrain.text.policy import BOS, EOS, UNK, TextPolicy
from lmtrain.text.reading import read_word_list
from lmtrain.toolbox.marginals import linear

_SAMPLED_SCORES = 2_000_000


@dataclass
class Verdict:
    accepts: bool
    reasons: list[str]


@dataclass
class Check:
    ok: bool
    """Whether no fault was found."""
    faults: list[Finding]
    warnings: list[Finding]
    readers: dict[str, Verdict]
    ngrams: list[int] = field(default_factory=list)
    histories: int = 0
    """How many were summed."""
    max_error: float | None = None
    """The largest distance of a history's sum from 1."""


def check(
    path: StrPath,
    *,
    tolerance: float = 1e-3,
    symbols: StrPath | None = None,
    encoding: str = "utf-8",
) -> Check:
    """Check an ARPA file in full, or a sample of a KenLM binary's histories.

    `symbols` is a word list or a Kaldi `words.txt` that must hold every word of the model.
    """
    findings = Findings(Outline(path, encoding))
    if is_binary(path):
        binary = KenlmModel(path)
        errors = np.abs(np.array(binary.sampled_sums(_SAMPLED_SCORES)) - 1)
        findings.add("a binary cannot list its histories, so only a sample was summed", [0])
        findings.add("the file is a KenLM binary", [0], KALDI, POCKETSPHINX)
        findings.add(
            "a history does not sum to 1", [0] * int(np.sum(errors > tolerance)), fault=True
        )
        return _result(findings, [], errors)
    reader = ArpaReader(findings.outline, findings.inspect_lines)
    try:
        model = reader.read()
    except ArpaError as error:
        if not findings.outline.markers:
            raise
        findings.add(error.cause, [error.line], KENLM, KALDI, POCKETSPHINX, fault=True)
        return _result(findings, [], np.zeros(0))
    findings.inspect_outline(_starts_with_bom(path))
    _inspect_structure(reader, model, findings)
    if symbols is not None:
        _inspect_symbols(symbols, encoding, findings)
    errors = []
    for sums, lines in zip(
        history_sums(model), [[0], *(level.line for level in reader.levels)], strict=False
    ):
        errors.append(np.abs(sums - 1)[~np.isnan(sums)])
        wrong = np.asarray(lines)[np.abs(sums - 1) > tolerance]
        subject = "the words after this n-gram" if len(errors) > 1 else "the unigrams"
        findings.add(f"the probabilities of {subject} do not sum to 1", wrong, fault=True)
    return _result(findings, reader.found, np.concatenate(errors))


def history_sums(model: BackoffModel) -> list[Floats]:
    """The total probability of the next word: after nothing, then after each k-gram.

    The total is NaN after `</s>`, where no word comes.
    """
    vocab, levels = model.vocab, model.levels
    lower = linear(levels[0].log10_prob) * (levels[0].word != vocab.bos)
    sums, shorter = [lower.sum(keepdims=True)], np.full(len(vocab), lower.sum())
    for level, link, upper in zip(levels, model.links, levels[1:], strict=False):
        prob = linear(upper.log10_prob) * (upper.word != vocab.bos)
        listed, covered = (
            np.append(upper.sums(own), 0)[link] for own in (prob, lower[upper.suffix])
        )
        shorter = listed + linear(level.backoff) * (shorter[level.suffix] - covered)
        sums.append(np.where(level.word == vocab.eos, np.nan, shorter))
        lower = prob
    return sums


def _starts_with_bom(path: StrPath) -> bool:
    if path == "-":
        return False
    with open_input(path) as stream:
        return stream.read(3) == codecs.BOM_UTF8


def _inspect_structure(reader: ArpaReader, model: BackoffModel, findings: Findings) -> None:
    vocab, levels = model.vocab, reader.levels
    findings.add("the n-gram is listed twice", reader.repeated_lines, fault=True)
    findings.add("the n-gram's context is not listed", reader.orphan_lines, KENLM, fault=True)
    for marker, word, refused_by in (
        (BOS, vocab.bos, (KENLM, KALDI)),
        (EOS, vocab.eos, (KENLM, POCKETSPHINX)),
        (UNK, 0, ()),
    ):
        if levels[0].line[word] == 0:
            effect = "" if refused_by else ", so an unknown word gets log10 probability -100"
            findings.add(f"{marker} is missing{effect}", [0], *refused_by, fault=bool(refused_by))
    for lower, level, declared in zip(levels[1:], levels[2:], reader.found[1:], strict=False):
        lines = level.line[(lower.line[level.suffix] == 0) & (level.line > 0)]
        findings.add("the n-gram's suffix is not listed", lines)
        if len(lower) >= table_buckets(declared):
            findings.add("too many suffixes are missing for KenLM's probing tables", lines, KENLM)


def _inspect_symbols(symbols: StrPath, encoding: str, findings: Findings) -> None:
    listed = set(read_word_list(symbols, TextPolicy(units="verbatim"), encoding))
    missing = [word for word in findings.spellings if word not in listed and word not in (BOS, EOS)]
    for word in missing[:1]:
        unknown = next((w for w in missing if w.lower() == UNK), None)
        hint = f"; set the spelling of {unknown} with convert --unk" if unknown else ""
        findings.add(
            f"words such as {word!r} are not in {symbols}{hint}", [0] * len(missing), fault=True
        )


def _result(findings: Findings, ngrams: list[int], errors: Floats) -> Check:
    merged = findings.merged()
    readers = {}
    for name in READERS:
        reasons = [own.message for own in merged if name in own.refused_by]
        readers[name] = Verdict(not reasons, reasons)
    faults, warnings = ([own for own in merged if own.fault == kind] for kind in (True, False))
    largest = float(min(np.nan_to_num(errors, nan=np.inf).max(), 1e300)) if len(errors) else None
    return Check(not faults, faults, warnings, readers, ngrams, len(errors), largest)
