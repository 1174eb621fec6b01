"""PocketSphinx's lattice, searched with the whole of a model."""

import math
import random
from importlib.resources import files

import pytest

import lmtrain
from lmtrain.errors import InputError
from lmtrain.text.policy import TextPolicy
from rescore.decoders.sphinx import SphinxDecoder, to_pcm
from rescore.decoders.sphinx_trie import SphinxTrie
from rescore.harness import Settings, decode
from rescore.scorers.ngram import NgramScorer
from rescore.search.lattices import is_lattice, read_lattices


@pytest.fixture(scope="module")
def samples(needs, speech):
    needs("pocketsphinx")
    return needs("soundfile").read(speech[0], dtype="float32")[0]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder, text = tmp_path_factory.mktemp("models"), files("rescore") / "example/train.txt"
    lmtrain.build(text, [folder / "7.arpa"], order=7, policy=TextPolicy("upper"))
    lmtrain.build(text, [folder / "3.arpa", folder / "3.bin"], policy=TextPolicy("upper"))
    return folder


def test_its_own_model_scores_as_it_does_itself(needs):
    decoder = needs("pocketsphinx").Decoder(loglevel="FATAL")
    model, oracle, rng = SphinxTrie(decoder.config["lm"]), decoder.get_lm(), random.Random(0)
    lines = (files("rescore") / "example/train.txt").read_text().lower().split("\n")[:300]
    known = set(model.words)
    sentences = [[word for word in line.split() if word in known] for line in lines]
    sentences += [rng.choices(model.words, k=5) for _ in range(100)]
    expected = [
        oracle.prob(["<s>", *words, "</s>"][: end + 2][::-1][:3]) * math.log10(1.0001)
        for words in sentences
        for end in range(len(words) + 1)
    ]
    scores = model.score(list(map(" ".join, sentences)))
    assert scores.log10_prob == pytest.approx(expected, abs=1e-4)  # It rounds to whole units.
    assert set(scores.matched) == {1, 2, 3}


def test_a_model_of_any_order_searches_the_whole_lattice(samples, speech, models):
    decoder = SphinxDecoder(30, lm=str(models / "7.arpa"))
    found = decoder.decode(samples)
    assert found[0].text == speech[1].upper()
    scores = NgramScorer(models / "7.arpa").score([each.text for each in found])
    assert [each.scores["first_pass_lm"] for each in found] == pytest.approx(scores)
    totals = [each.total(decoder.weights) for each in found]
    assert totals == sorted(totals, reverse=True)


def test_its_answer_stays_first_when_others_score_better(samples):
    decoder = SphinxDecoder(3)
    own = decoder.decode(samples)[0]
    decoder.weights = {**decoder.weights, "words": 500.0}
    first, second, _ = decoder.decode(samples)
    assert (first.text, first.scores) == (own.text, pytest.approx(own.scores))
    assert second.total(decoder.weights) > first.total(decoder.weights)


def test_a_saved_lattice_gives_its_answer(needs, samples, tmp_path):
    decoder = needs("pocketsphinx").Decoder(loglevel="FATAL")
    decoder.start_utt()
    decoder.process_raw(to_pcm(samples), full_utt=True)
    decoder.end_utt()
    answer = decoder.hyp().hypstr
    decoder.get_lattice().write_htk(str(tmp_path / "u.lat"))
    assert read_lattices(tmp_path / "u.lat").first_pass(1).texts == [answer]
    decoder.get_lattice().write(str(tmp_path / "native.lat"))
    assert is_lattice(tmp_path / "native.lat")
    with pytest.raises(InputError, match="-outlatfmt htk"):
        read_lattices(tmp_path / "native.lat")


def test_models_that_pocketsphinx_cannot_use(needs, speech, models, tmp_path):
    needs("pocketsphinx")
    arpa = (models / "7.arpa").read_text()
    (tmp_path / "cut.arpa").write_text(arpa[: len(arpa) // 2])
    (tmp_path / "units.txt").write_text("ġ Ĉ\nĈ ġ ġ Ĉ ġ\n", encoding="utf-8")
    lmtrain.build(tmp_path / "units.txt", [tmp_path / "units.arpa"])
    lmtrain.load(models / "3.arpa").save(
        tmp_path / "wordless.bin", lmtrain.Export("trie", words=False)
    )
    for lm, message in {
        models / "3.bin": "probing binary, which holds only hashes .* the ARPA file or a trie",
        tmp_path / "wordless.bin": "only hashes of its words",
        tmp_path / "cut.arpa": "cut.arpa",
        tmp_path / "units.arpa": "none of its words",
    }.items():
        with pytest.raises(InputError, match=message):
            decode(speech[0], tmp_path / "out.jsonl", settings=Settings(lm=lm))
