import gzip
import os
import random
import re
import threading

import kenlm
import oracle
import pytest

import lmtrain
from lmtrain import InputError
from lmtrain.formats.arpa.reader import load_for

CLEAN = """\\data\\
ngram 1=5
ngram 2=3
ngram 3=1

\\1-grams:
-1\t<unk>\t0
-99\t<s>\t-0.1760913
-0.69897\t</s>\t0
-0.39794\tred\t-0.5440680
-0.5228787\tcafé\t-0.2041200

\\2-grams:
-0.2218487\t<s> red\t-0.30103
-0.09691\tred café\t0
-0.30103\tcafé </s>\t0

\\3-grams:
-0.0457575\t<s> red café

\\end\\
"""
SENTENCES = ["red café", "café red owl", "red red"]

DIALECTS = {
    "clean": CLEAN,
    "SRILM": "\n" + CLEAN.replace("\t0\n", "\n"),
    "IRSTLM": CLEAN.replace("ngram ", "ngram  ")
    .replace("=", "=   ")
    .replace("\n\n\\end", "\n\\end"),
    "CMU": "Made by a toolkit.\nSee the \\data\\ mark below.\n\n" + CLEAN.replace("\t", " "),
    "all tabs": re.sub(r"(?<!ngram) ", "\t", CLEAN),
    "comment": "# note\n" + CLEAN,
    "exponents": CLEAN.replace("-0.09691", "-9.691e-2").replace("-1\t", "-.1E+1\t"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + CLEAN,
    "no final newline": CLEAN[:-1],
    "blank lines": CLEAN.replace("\n-", "\n\n-"),
    "no blank lines": CLEAN.replace("\n\n", "\n"),
    "trailing spaces": CLEAN.replace("\t0\n", "\t0 \n"),
    "upper-case unknown": CLEAN.replace("<unk>", "<UNK>"),
    "decomposed": CLEAN.replace("é", "e\u0301"),
    "top-order back-off": CLEAN.replace("<s> red café", "<s> red café\t0"),
    "text after the end": CLEAN + "bye\n",
    "minus infinity": CLEAN.replace("-99", "-inf"),
    "empty top order": CLEAN.replace("3=1", "3=1\nngram 4=0").replace(
        "\\end", "\\4-grams:\n\n\\end"
    ),
}


def loads_in_kenlm(path):
    try:
        return bool(kenlm.Model(str(path)).order)
    except OSError:
        return False


@pytest.mark.parametrize("dialect", DIALECTS)
def test_dialects_score_alike_and_convert_cleanly(write, tmp_path, dialect):
    expected = [kenlm.Model(str(write(CLEAN, "clean.arpa"))).score(line) for line in SENTENCES]
    path, outputs = (
        write(DIALECTS[dialect], "lm.arpa"),
        [tmp_path / "out.arpa", tmp_path / "out.bin"],
    )
    report = lmtrain.check(path)
    assert report.ok, report.faults
    assert report.readers["kenlm"].accepts == loads_in_kenlm(path)
    lmtrain.load(path).save(outputs)
    for each in (path, *outputs):
        assert lmtrain.open_model(each).score(SENTENCES).totals() == pytest.approx(
            expected, abs=1e-5
        )
    assert all(verdict.accepts for verdict in lmtrain.check(outputs[0]).readers.values())
    assert loads_in_kenlm(outputs[0])


# Who refused each file, of kenlm 0.3.0, kaldilm 1.15.5, PocketSphinx 5.1.1 and pyctcdecode 0.5.0.
STORED = [
    ("", "lm.arpa", ""),
    ("", "lm.lm", ""),
    ("", "lm.ARPA", ""),
    (".gz", "lm.arpa.gz", "kaldi"),
    (".gz", "lm.lm.gz", "kaldi"),
    (".gz", "lm.arpa.GZ", "kaldi"),
    (".bz2", "lm.arpa.bz2", "kaldi"),
    (".xz", "lm.arpa.xz", "kaldi pocketsphinx"),
    (".zst", "lm.arpa.zst", "kenlm kaldi pocketsphinx pyctcdecode"),
    (".gz", "lm.arpa", "kaldi pocketsphinx pyctcdecode"),
    (".bz2", "lm.arpa", "kaldi pocketsphinx pyctcdecode"),
    ("binary", "lm.bin", "kaldi pocketsphinx"),
    ("binary", "lm.arpa", "kaldi pocketsphinx pyctcdecode"),
]


@pytest.mark.parametrize(("content", "name", "refusing"), STORED)
def test_check_goes_by_the_compression_and_the_name(write, tmp_path, cli, content, name, refusing):
    made = tmp_path / ("made.bin" if content == "binary" else f"made.arpa{content}")
    lmtrain.load(write(CLEAN)).save(made)
    report = lmtrain.check(path := made.rename(tmp_path / name))
    assert report.ok
    assert [name for name, each in report.readers.items() if not each.accepts] == refusing.split()
    wordless = "pyctcdecode" not in refusing and not name.endswith(".arpa")
    assert bool(report.readers["pyctcdecode"].caveats) == wordless
    assert ("pyctcdecode: accepts, but the name" in cli("check", path)[1]) == wordless


def test_check_knows_which_words_pyctcdecode_finds(write):
    some = lmtrain.check(write(CLEAN.replace("\t-0.2041200", ""), "lm.arpa")).readers
    assert "leaves the word out" in some["pyctcdecode"].caveats[0]
    none = lmtrain.check(write(re.sub(r"(\t\S+)\t\S+", r"\1", CLEAN), "lm.arpa")).readers
    assert none["kenlm"].accepts and not none["pyctcdecode"].accepts


def test_check_reads_a_pipe_once(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[CLEAN.encode()], daemon=True).start()
    report = lmtrain.check(pipe)
    assert report.ok and not report.warnings


BROKEN = {
    "cut in a line": (CLEAN[: CLEAN.index("café </s>") + 2], 16, "truncated"),
    "cut between lines": (CLEAN[: CLEAN.index("\\3-")], 18, "truncated"),
    "too few": (CLEAN.replace("2=3", "2=4"), 3, "declares 4 2-grams, but 3 follow"),
    "too many": (CLEAN.replace("1=5", "1=4"), 2, "wrong count"),
    "huge count": (CLEAN.replace("2=3", f"2={10**12}"), 3, "past the limit"),
    "large count": (CLEAN.replace("2=3", f"2={10**9}"), 3, "wrong count"),
    "NaN": (CLEAN.replace("-0.09691", "nan"), 15, "NaN"),
    "NaN back-off": (CLEAN.replace("-0.2041200", "-NaN"), 11, "NaN"),
    "infinite back-off": (CLEAN.replace("-0.2041200", "inf"), 11, "infinite"),
    "positive": (CLEAN.replace("-0.09691", "0.5"), 15, "positive"),
    "decimal comma": (CLEAN.replace("-0.09691", "-0,09691"), 15, "expected a number"),
    "unknown word": (CLEAN.replace("café </s>", "owl </s>"), 16, "not among the 1-grams"),
    "duplicate": (CLEAN.replace("café </s>", "red café"), 16, "duplicate of the n-gram on line 15"),
    "skipped order": (CLEAN.replace("\\2-grams", "\\3-grams"), 13, "expected"),
    "no unigrams": ("\\data\\\nngram 1=0\n\\1-grams:\n\\end\\\n", 2, "no words"),
}


@pytest.mark.parametrize("fault", BROKEN)
def test_faults_name_their_line_and_cause(write, cli, fault):
    content, line, cause = BROKEN[fault]
    path = write(content.encode(), "lm.arpa")
    with pytest.raises(InputError, match=f"lm.arpa:{line}: .*{cause}"):
        lmtrain.load(path)
    status, out, _ = cli("check", path)
    assert status == 1 and f"lm.arpa:{line}: fault:" in out


def test_lone_carriage_returns_are_named(write):
    with pytest.raises(InputError, match="CR alone"):
        lmtrain.load(write(CLEAN.replace("\n", "\r")))


def test_text_is_not_a_model(write, cli):
    status, _, error = cli("check", write(["red fox"]))
    assert status == 2 and "not an ARPA file" in error


def test_check_finds_the_history_that_does_not_sum_to_one(write):
    path = write(CLEAN.replace("-0.2041200", "-0.1"), "lm.arpa")
    report = lmtrain.check(path)
    assert report.faults[0].line == 11
    model = lmtrain.load(path)
    assert report.max_error == pytest.approx(model.distribution(["café"]).sum() - 1)
    assert lmtrain.normalize_model(model).distribution(["café"]).sum() == pytest.approx(1)


def test_check_samples_a_binary(write, tmp_path):
    for content, sound in ((CLEAN, True), (CLEAN.replace("-0.2041200", "-0.1"), False)):
        lmtrain.load(write(content, "lm.arpa")).save(tmp_path / "lm.bin")
        assert lmtrain.check(tmp_path / "lm.bin").ok == sound


def test_check_compares_with_a_symbol_table(write):
    path, table = write(CLEAN, "lm.arpa"), ["<eps> 0", "red 1", "café 2", "<UNK> 3"]
    assert "--unk" in lmtrain.check(path, symbols=write(table)).faults[0].message
    assert lmtrain.check(write(DIALECTS["upper-case unknown"], "lm.arpa"), symbols=write(table)).ok


@pytest.mark.parametrize("seed", range(4))
def test_missing_suffixes_and_contexts_score_by_the_definition(write, small_shards, tmp_path, seed):
    lines, rng = oracle.random_text(seed, 100, words=12), random.Random(seed)
    lmtrain.build(write(lines), tmp_path / "whole.arpa", order=5)
    whole = oracle.read_arpa(tmp_path / "whole.arpa")
    table = {g: values for g, values in whole.items() if len(g) == 1 or rng.random() < 0.5}
    sections = [
        [f"{p} {' '.join(g)} {b}" for g, (p, b) in table.items() if len(g) == k]
        for k in range(1, 6)
    ]
    content = ["\\data\\", *(f"ngram {k}={len(own)}" for k, own in enumerate(sections, 1))]
    for k, own in enumerate(sections, 1):
        content += [f"\\{k}-grams:", *rng.sample(own, len(own))]
    path = write(gzip.compress("\n".join([*content, "\\end\\"]).encode()), "lm.arpa.gz")
    expected = [oracle.backed_off(table, ngram) for ngram in oracle.events(lines, 5)]
    lmtrain.load(path).save(tmp_path / "lm.bin")
    for each in (path, tmp_path / "lm.bin"):
        assert lmtrain.open_model(each).score(lines).log10_prob == pytest.approx(expected, abs=1e-5)
    report = lmtrain.check(path)
    assert any("context is not listed" in fault.message for fault in report.faults)
    assert any("suffix is not listed" in warning.message for warning in report.warnings)


def test_a_unigram_model_without_unk_is_scored_natively(write):
    model = lmtrain.load(
        write("\\data\\\nngram 1=3\n\\1-grams:\n-99 <s>\n-1 </s>\n-2 \u00a0\n\\end\\")
    )
    assert model.order == 1
    assert model.score(["\u00a0 owl"]).log10_prob.tolist() == [-2, -100, -1]


def test_perplexity_by_hand(write):
    result = lmtrain.perplexity(write(CLEAN, "lm.arpa"), ["red café", "owl"])
    seen, unseen = [0.6, 0.9], [0.5, 0.1 * 2 / 3, 0.2]
    assert (result.tokens, result.oov, result.seen) == (5, 1, 2)
    assert result.perplexity_seen == pytest.approx((seen[0] * seen[1]) ** (-1 / 2))
    assert result.perplexity_unseen == pytest.approx(
        (unseen[0] * unseen[1] * unseen[2]) ** (-1 / 3)
    )
    assert result.perplexity_without_oov == pytest.approx((0.6 * 0.9 * 0.5 * 0.2) ** (-1 / 4))
    assert 2**result.bits_per_word == pytest.approx(result.perplexity)


@pytest.mark.parametrize(
    "sentences", [["w1"], ["owl w0 owl"], ["w0 w1 owl"], oracle.random_text(1, 20)]
)
def test_reading_only_what_a_text_needs_changes_no_figure(write, tmp_path, sentences):
    lmtrain.build(write(oracle.random_text(0)), tmp_path / "lm.arpa", order=5)
    whole = lmtrain.load(tmp_path / "lm.arpa")
    assert sum(load_for(sentences, tmp_path / "lm.arpa").sizes) < sum(whole.sizes) / 2
    assert lmtrain.perplexity(tmp_path / "lm.arpa", sentences) == lmtrain.perplexity(
        whole, sentences
    )


def test_back_off_weights_count_when_a_text_needs_no_longer_ngram(write, tmp_path):
    lmtrain.build(write(["a b c", "b c d", "c d a"]), tmp_path / "lm.arpa", order=4)
    whole = lmtrain.load(tmp_path / "lm.arpa")
    for text in ["a a", "d c b", "a b a", "a b c a", "d d b c"]:
        assert load_for([text], tmp_path / "lm.arpa").totals([text]) == whole.totals([text])
