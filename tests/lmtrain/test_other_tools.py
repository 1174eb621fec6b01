"""Against models that OpenGrm and SRILM wrote. Each test first adopts the other tool's conventions,
which docs/methods.md lists, and then expects agreement on every n-gram."""

import gzip
import math

import numpy as np
import oracle
import pytest

import lmtrain
from lmtrain.runtime.files import open_input
from lmtrain.smoothing import absolute, good_turing, witten_bell
from lmtrain.smoothing.base import Distribution


def read_openfst(path):
    """{n-gram: probability}. A state's order is the length of its chain of back-off arcs."""
    rows = [line.split("\t") for line in gzip.decompress(path.read_bytes()).decode().splitlines()]
    shorter = {row[0]: row[1] for row in rows if len(row) > 2 and row[2] == "<epsilon>"}
    arcs = {}
    for row in rows:
        word, cost = (row[2], row[4:]) if len(row) > 2 else ("</s>", row[1:])
        if word != "<epsilon>":
            target = row[1] if len(row) > 2 else None
            arcs.setdefault(row[0], []).append((word, target, float(cost[0]) if cost else 0))

    def depth(state):
        return 1 + depth(shorter[state]) if state in shorter else 0

    start = rows[0][0]
    table, pending = {}, [(start, ("<s>",)), (shorter[start], ())]
    for state, history in pending:
        for word, target, cost in arcs[state]:
            table[(*history, word)] = math.exp(-cost)
            if depth(target) > len(history):
                pending.append((target, (*history, word)))
    return table


def with_unsmoothed_unigrams(monkeypatch, smoother):
    original = smoother.distribution

    def distribution(self, order, level, lower):
        if order == 1:
            return Distribution(level.count / level.count.sum(), np.ones(1))
        return original(self, order, level, lower)

    monkeypatch.setattr(smoother, "distribution", distribution)


def ours_and_opengrms(other_tools, method, name):
    theirs = read_openfst(other_tools / f"opengrm/earnest-{name}.mod.txt.gz")
    with lmtrain.count(other_tools / "opengrm/earnest.txt", 5) as counts:
        model = lmtrain.estimate(counts, method)
    ours = {g: 10**p for k in range(1, 6) for g, (p, _) in model.ngrams(k).items()}
    assert ours.keys() - theirs.keys() == {("<s>",), ("<unk>",)}
    return {g: ours[g] for g in theirs}, theirs


@pytest.mark.parametrize(
    ("method", "smoother"),
    [("witten-bell", witten_bell.WittenBell), ("absolute", absolute.Absolute)],
)
def test_interpolated_smoothers_match_opengrm(other_tools, monkeypatch, method, smoother):
    with_unsmoothed_unigrams(monkeypatch, smoother)
    ours, theirs = ours_and_opengrms(other_tools, method, method.replace("-", "_"))
    assert ours == pytest.approx(theirs, rel=1e-5)


def test_katz_matches_opengrm(other_tools, monkeypatch):
    with_unsmoothed_unigrams(monkeypatch, good_turing.GoodTuring)
    monkeypatch.setattr(good_turing, "MAX_DISCOUNTED", 5)
    ours, theirs = ours_and_opengrms(other_tools, "good-turing", "katz")
    raw = oracle.count(
        oracle.events((other_tools / "opengrm/earnest.txt").read_text().splitlines(), 5)
    )
    discounted = {g[:-1] for g in ours if raw[g] <= 5}
    for ngram in ours:
        if len(ngram) == 5:  # No 5-gram occurs six times, and the two fall back differently.
            assert raw[ngram] > 4 or ours[ngram] == pytest.approx(theirs[ngram], rel=0.03)
        elif ngram[:-1] in discounted:
            kept = 0.999 if raw[ngram] > 5 and len(ngram) > 1 else 1
            assert kept * ours[ngram] == pytest.approx(theirs[ngram], rel=1e-5)


def test_witten_bell_is_srilms_plus_the_interpolated_share(other_tools):
    theirs = oracle.read_arpa(other_tools / "srilm/lm.arpa")
    with lmtrain.count(other_tools / "srilm/corpus.txt", 2) as counts:
        model = lmtrain.estimate(counts, "witten-bell")
    unigrams, bigrams = model.ngrams(1), model.ngrams(2)
    assert {*unigrams, *bigrams} == {*theirs, ("<unk>",)}
    for ngram, (log10_prob, _) in theirs.items():
        if len(ngram) == 2:
            share = 10 ** (unigrams[ngram[:1]][1] + unigrams[ngram[1:]][0])
            assert 10 ** bigrams[ngram][0] - share == pytest.approx(10**log10_prob, rel=1e-4)
        elif ngram != ("<s>",):  # We spread the unigrams' escape over one more word, <unk>.
            assert unigrams[ngram][0] == pytest.approx(log10_prob, abs=2e-4)


@pytest.mark.parametrize(
    "name",
    [
        "sphinx/100.lm.gz",
        "sphinx/turtle.lm",
        "mitlm/wl.a.hyp",
        "srilm/lm.arpa",
        "opengrm/earnest.arpa.gz",
    ],
)
def test_their_files_convert_without_changing_a_value(other_tools, tmp_path, write, name):
    with open_input(other_tools / name) as stream:
        content = stream.read().rpartition(b"\\data\\")[2]
    theirs = oracle.read_arpa(write(content.replace(b"<UNK>", b"<unk>")))
    lmtrain.load(other_tools / name).save([tmp_path / "lm.arpa", tmp_path / "lm.bin"])
    ours = oracle.read_arpa(tmp_path / "lm.arpa")
    assert np.array([ours[g] for g in theirs]) == pytest.approx(
        np.array(list(theirs.values())), rel=2e-7
    )
    assert lmtrain.open_model(tmp_path / "lm.bin").order == max(map(len, theirs))
