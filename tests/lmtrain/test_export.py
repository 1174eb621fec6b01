import gzip
import subprocess
import sys

import kenlm
import numpy as np
import oracle
import pytest

import lmtrain
from lmtrain import Export, InputError
from lmtrain.formats.kenlm import probing as kenlm_probing
from lmtrain.formats.kenlm.quantization import train_codebooks

NEW_TEXT = [*oracle.random_text(50, 80), "w1 unheard w2", ""]


def kenlm_scores(path):
    model = kenlm.Model(str(path))
    return [score for line in NEW_TEXT for score in model.full_scores(line)]


@pytest.mark.parametrize("order", [2, 3, 6])
@pytest.mark.parametrize(
    ("method", "prune"), [("kneser-ney", None), ("good-turing+mls", None), ("kneser-ney", [3, 3])]
)
def test_kenlm_scores_every_format_as_we_do(write, small_shards, tmp_path, order, method, prune):
    arpa, probing, trie = (tmp_path / name for name in ("lm.arpa", "lm.bin", "trie.bin"))
    with lmtrain.count(write(oracle.random_text(order, words=90)), order) as counts:
        model = lmtrain.estimate(counts, method, prune=prune)
        lmtrain.train(counts, [arpa, probing], method, prune=prune)
        lmtrain.train(counts, trie, method, prune=prune, export=Export(layout="trie"))
    ours = model.score(NEW_TEXT)
    expected = list(
        zip(ours.log10_prob.tolist(), ours.matched.tolist(), ours.oov.tolist(), strict=True)
    )
    for path in (arpa, probing, trie):
        assert kenlm_scores(path) == expected
        assert lmtrain.word_list(path) == lmtrain.word_list(model)
    model.save([tmp_path / "again.arpa", tmp_path / "again.bin"])
    assert oracle.read_arpa(tmp_path / "again.arpa") == oracle.read_arpa(arpa)
    assert kenlm_scores(tmp_path / "again.bin") == expected
    table = oracle.read_arpa(arpa)
    known = [" ".join(w if (w,) in table else "<unk>" for w in line.split()) for line in NEW_TEXT]
    by_definition = [oracle.backed_off(table, ngram) for ngram in oracle.events(known, order)]
    assert ours.log10_prob == pytest.approx(by_definition, abs=1e-5)


def test_probing_overflow_crosses_regions_and_wraps(write, tmp_path, monkeypatch):
    monkeypatch.setattr(kenlm_probing, "region_bits", lambda ngrams: 2)
    for seed in range(8):
        lines = oracle.random_text(seed, 40)
        lmtrain.build(write(lines), tmp_path / "lm.bin")
        matched = lmtrain.open_model(tmp_path / "lm.bin").score(lines).matched
        assert matched.tolist() == [len(ngram) for ngram in oracle.events(lines, 3)]


def test_quantised_tries_stay_close(write, small_shards, tmp_path):
    with lmtrain.count(write(oracle.random_text(1, 2000)), 4) as counts:
        model = lmtrain.estimate(counts, "good-turing")
    exact, errors = model.score(NEW_TEXT), []
    for bits in (2, 8, 16):
        model.save(tmp_path / "lm.bin", Export(quantize=bits))
        scores = lmtrain.open_model(tmp_path / "lm.bin").score(NEW_TEXT)
        assert scores.matched.tolist() == exact.matched.tolist()
        errors.append(np.abs(scores.log10_prob - exact.log10_prob).mean())
    assert errors[2] < 1e-4 < errors[1] < 1e-2 < errors[0]


@pytest.mark.parametrize("bits", [2, 8])
def test_codebooks_are_the_means_of_equal_bins(write, small_shards, bits):
    with lmtrain.count(write(oracle.random_text(1, 1500))) as counts:
        model = lmtrain.estimate(counts, "good-turing")
        (probs, backoffs), (top,) = train_codebooks(model.sharded(counts.space), bits)
    _, bigrams, trigrams = model.levels
    columns = bigrams.log10_prob, bigrams.backoff[bigrams.backoff != 0], trigrams.log10_prob
    for book, values in zip((probs, backoffs, top), columns, strict=True):
        centres = book.centres[book.reserved :]
        edges = len(values) * np.arange(len(centres) + 1) // len(centres)
        bins = np.split(np.sort(values).astype(float), edges[1:-1])
        means = [each.mean() for each in bins if len(each)]
        assert centres[np.diff(edges) > 0] == pytest.approx(means, rel=2e-7)


def test_order_one_is_exported_as_an_equivalent_bigram_model(write, tmp_path):
    with lmtrain.count(write(oracle.random_text(1)), 1) as counts:
        expected = lmtrain.estimate(counts).score(NEW_TEXT).log10_prob.tolist()
        lmtrain.train(counts, [tmp_path / "lm.arpa", tmp_path / "lm.bin"])
    for name in ("lm.arpa", "lm.bin"):
        assert [score for score, _, _ in kenlm_scores(tmp_path / name)] == expected


def test_a_binary_that_kenlm_could_not_load_is_refused_before_reading(write, tmp_path):
    with pytest.raises(InputError, match="MAX_ORDER=7"):
        lmtrain.build(write(b"\xff"), tmp_path / "lm.bin", order=7)


def test_empty_top_orders_are_dropped(write, tmp_path):
    assert lmtrain.build(write(["a", "b"]), tmp_path / "lm.arpa", order=5).order == 3
    assert kenlm.Model(str(tmp_path / "lm.arpa")).order == 3


def test_compressed_output_word_list_and_spelling_of_unk(write, tmp_path):
    outputs = [tmp_path / name for name in ("lm.arpa", "lm.arpa.gz", "lm.vocab")]
    lmtrain.build(write(["b a <UNK>"]), outputs, export=Export(unk="<UNK>"))
    assert gzip.decompress(outputs[1].read_bytes()) == outputs[0].read_bytes()
    assert "a <UNK> </s>" in outputs[0].read_text() and "<unk>" not in outputs[0].read_text()
    assert outputs[2].read_text() == "a\nb\n"


def test_an_output_never_overwrites_an_input(write):
    text = write(["a b"], "text.arpa")
    with pytest.raises(InputError, match="also an input"):
        lmtrain.build(text, text)
    assert text.read_text() == "a b\n"


def test_training_and_export_never_import_kenlm(write, tmp_path):
    code = "import sys, lmtrain; sys.modules['kenlm'] = None; lmtrain.build(*sys.argv[1:])"
    subprocess.run([sys.executable, "-c", code, write(["a b"]), tmp_path / "lm.bin"], check=True)
    assert lmtrain.word_list(tmp_path / "lm.bin") == ["a", "b"]
