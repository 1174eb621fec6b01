"""The lattice search against a list of all paths."""

import os
import random
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

import lmtrain
from lmtrain.errors import InputError
from rescore.scorers.ngram import NgramScorer
from rescore.search.lattices import paths, read_lattices
from rescore.search.space import SearchWeights

WORDS = ["a", "bb", "cat", "dog"]
LABELS = {word: word for word in WORDS} | {"CAT": "CAT", "a(2)": "a", "new": "new"}
LABELS |= {"bb,": "bb,", "cat-dog": "cat-dog", "!NULL": "", "<sil>": "", "[NOISE]": ""}


@pytest.fixture(scope="module")
def scorers(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("models"), random.Random(0)
    lines = [rng.choices(WORDS, [8, 4, 2, 1], k=rng.randint(1, 9)) for _ in range(300)]
    (folder / "words").write_text("".join(" ".join(line) + "\n" for line in lines))
    (folder / "letters").write_text("".join(" ".join("|".join(line)) + "\n" for line in lines))
    for order in (1, 2, 3, 7):
        lmtrain.build(folder / "words", [folder / f"{order}.arpa"], order=order)
    lmtrain.build(folder / "letters", [folder / "letters.arpa"], order=5)
    lmtrain.build(folder / "words", [folder / "5.bin"], order=5)
    lmtrain.load(folder / "3.arpa").save(folder / "trie.bin", lmtrain.Export(quantize=8))
    closed = [
        "-99\t<unk>\t0" if "\t<unk>" in line else line
        for line in (folder / "2.arpa").read_text().split("\n")
    ]
    (folder / "closed.arpa").write_text("\n".join(closed))
    return {path.name: NgramScorer(path) for path in folder.glob("*.*")}


def random_links(rng, nodes, labels):
    spans = [(s, e) for s in range(nodes - 1) for e in range(s + 1, min(s + 4, nodes))]
    spans = [span for span in spans if span[1] == span[0] + 1 or rng.random() < 0.6]
    spans += rng.choices(spans, k=4)
    return [(*span, rng.choice(labels), -9 * rng.random(), -3 * rng.random()) for span in spans]


def write(path, links, header="", seed=0):
    """As SLF, with nodes and links in no order."""
    rng, nodes = random.Random(seed), max(link[1] for link in links) + 1
    names = rng.sample(range(nodes), nodes)
    lines = [f"{header} N={nodes} L={len(links)}", *(f"I={n}" for n in range(nodes))]
    for number, (s, e, word, a, lm) in enumerate(rng.sample(links, len(links))):
        lines.append(f"J={number} S={names[s]} E={names[e]} W={word} a={a!r} l={lm!r}")
    path.write_text("\n".join(lines) + "\n")
    return path


def all_paths(links, node=0):
    leaving = [link for link in links if link[0] == node]
    if not leaving:
        yield "", 0.0, 0.0
    for _, target, label, a, lm in leaving:
        for text, acoustic, rest in all_paths(links, target):
            yield f"{LABELS.get(label, label)} {text}".strip(), a + acoustic, lm + rest


def ranked(links, scorer, weights):
    """Each text's best path as (total, text, acoustic, first_pass_lm), best first."""
    texts, acoustic, lm = zip(*all_paths(links), strict=True)
    columns = {"acoustic": acoustic, "first_pass_lm": lm}
    columns |= {"word_count": [len(text.split()) for text in texts]}
    columns |= {"char_count": [len(text.replace(" ", "")) for text in texts]}
    if scorer:
        columns |= {f"lm{name}": each for name, each in scorer.columns(list(texts)).items()}
    totals = sum(asdict(weights)[name] * np.array(each) for name, each in columns.items())
    best = {row[1]: row for row in sorted(zip(totals, texts, acoustic, lm, strict=True))}
    return sorted(best.values(), reverse=True)


def assert_lists(found, expected):
    assert found.texts == [row[1] for row in expected]
    assert found.scores["acoustic"] == pytest.approx([row[2] for row in expected])
    assert found.scores["first_pass_lm"] == pytest.approx([row[3] for row in expected])


@pytest.mark.parametrize(
    "model",
    ["1.arpa", "2.arpa", "3.arpa", "7.arpa", "5.bin", "trie.bin", "closed.arpa", "letters.arpa"],
)
def test_the_search_equals_a_list_of_all_paths(scorers, tmp_path, model):
    # A text of one-letter words alone reaches a model of letters without boundaries.
    labels = [label for label in LABELS if model != "letters.arpa" or LABELS[label] != "a"]
    for seed in range(15):
        rng = random.Random(seed)
        links = random_links(rng, rng.randint(2, 10), labels)
        weights = SearchWeights(rng.random(), *(rng.uniform(-1, 3) for _ in range(6)))
        lattices = read_lattices(write(tmp_path / "u.slf", links, seed=seed))
        expected = ranked(links, scorers[model], weights)
        for nbest in (1, 7, 5000):
            assert_lists(lattices.search(scorers[model], weights, nbest), expected[:nbest])
        assert not lattices.pruned


def test_the_first_pass_follows_the_lattices_own_scales(tmp_path):
    for seed in range(10):
        links = random_links(random.Random(seed), 9, [*WORDS, "!NULL"])
        path = write(tmp_path / "u.slf", links, "lmscale=4 wdpenalty=-2 acscale=0.5")
        found = read_lattices(path).first_pass(10)
        assert_lists(found, ranked(links, None, SearchWeights(0.5, 4, word_count=-2))[:10])
        assert (np.diff(found.total(found.first_pass)) <= 0).all()


def test_ties_do_not_multiply_the_work(scorers, tmp_path):
    links = [(n, n + 1, word, -0.1, -0.3) for n in range(300) for word in ("x", "y", "y", "z")]
    lattices = read_lattices(write(tmp_path / "u.slf", links))
    searched = lattices.search(scorers["3.arpa"], SearchWeights(lm=1.3), 50)
    assert len(set(searched.texts)) == len(set(lattices.first_pass(50).texts)) == 50


def test_a_beam_keeps_the_best_histories_and_is_reported(scorers, tmp_path, monkeypatch, caplog):
    rng, scorer, weights = random.Random(1), scorers["5.bin"], SearchWeights(lm=2.0)
    links = [(n, n + 1, word, -9 * rng.random(), 0.0) for n in range(30) for word in WORDS]
    path = write(tmp_path / "u.slf", links)
    exact = read_lattices(path).search(scorer, weights, 1)

    greedy, state = [], scorer.model.start(4)
    for place in range(0, len(links), 4):
        log10, states = scorer.model.step(state, scorer.model.ids(WORDS))
        choice = np.argmax(2 * np.log(10) * log10 + [link[3] for link in links[place : place + 4]])
        greedy, state = [*greedy, WORDS[choice]], states[[choice] * 4]
    narrow = read_lattices(path, beam=1)
    assert narrow.search(scorer, weights, 1).texts == [" ".join(greedy)] != exact.texts
    assert narrow.pruned == {"u": 1}

    monkeypatch.setattr(paths, "MAX_ARCS", 0)
    limited = read_lattices(path)
    with caplog.at_level("INFO", "lmtrain"):
        found = limited.search(scorer, weights, 9).texts
        limited.search(scorer, weights, 1)
    assert limited.pruned == {"u": 20}
    assert found == read_lattices(path, beam=20).search(scorer, weights, 9).texts
    assert caplog.text.count("too large to search exactly") == 1


@pytest.mark.parametrize("labels", [["us", "US", "Anna"], ["US", "ANNA", "<sil>"]])
def test_a_cased_model_reads_words_as_the_scorer_does(tmp_path, labels):
    (tmp_path / "text").write_text(
        "Anna saw us\n" * 60 + "".join(f"w{n} us\n" for n in range(60)) + "the US\n"
    )
    lmtrain.build(tmp_path / "text", [tmp_path / "lm.arpa"], order=2)
    scorer, weights = NgramScorer(tmp_path / "lm.arpa"), SearchWeights(lm=3.0)
    assert scorer.spelling.rare == {"US"}
    links = [*random_links(random.Random(0), 7, labels), (6, 7, labels[2], 0.0, 0.0)]
    found = read_lattices(write(tmp_path / "u.slf", links)).search(scorer, weights, 30)
    assert_lists(found, ranked(links, scorer, weights)[:30])


def test_with_bounds_checking(tmp_path):
    """Kernels check no bounds, so this file and the readers' tests run again with checking on."""
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    files = [__file__, Path(__file__).with_name("test_lattice_files.py")]
    command = [sys.executable, "-m", "pytest", "-qx", "-p", "no:cacheprovider", *files]
    command += ["-k", "not bounds_checking", "--basetemp", tmp_path / "inner"]
    done = subprocess.run(command, env=os.environ | checked, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_bad_requests(scorers, tmp_path):
    lattices = read_lattices(write(tmp_path / "u.slf", [(0, 1, "a", -1.0, -1.0)]))
    with pytest.raises(InputError, match="at least 1"):
        lattices.first_pass(0)
    pieces = read_lattices(write(tmp_path / "u.slf", [(0, 1, "ca@@", -1.0, -1.0)]))
    with pytest.raises(InputError, match="not a model of subword pieces"):
        pieces.search(scorers["2.arpa"], SearchWeights(lm=1), 1)
    with pytest.raises(InputError, match="finite"):
        lattices.search(scorers["2.arpa"], SearchWeights(lm=float("nan")), 1)
