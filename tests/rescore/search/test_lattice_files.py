"""Reading lattices. Every sample holds the paths `red fox` and `read fox`."""

import gzip
import io
import math
import random
import sys

import pytest

from lmtrain.errors import InputError
from rescore.formats import read_nbest
from rescore.search.lattices import is_lattice, read_lattices

ON_LINKS = """VERSION=1.0
UTTERANCE=feats/u1.plp
lmscale=10.0
N=3 L=3
I=0
I=1
I=2
J=0 S=0 E=1 W=red a=-10 l=-1
J=1 S=0 E=1 W=read a=-5 l=-2
J=2 S=1 E=2 W=fox a=-20 l=-3
"""
ON_NODES = """# by hand
UTTERANCE=u1
lmscale=10.00  wdpenalty=0.00
prscale=2.0
NODES=5 LINKS=5
I=10 t=0.00 W=<s>
t=0.30 I=7 WORD="red" v=1   # any order
I=8 t=0.30 W=read(2)
I=3 t=0.60 W=f\\157x
I=0 t=0.70 W=!SENT_END

J=0 START=10 END=7 acoustic=-10 language=-1
J=1 S=10 E=8 a=-4 l=-2 r=-0.5
J=2 S=7 E=3 a=-2e1 l=-2.5 d=:f,0.1:
J=3 S=8 E=3 a=-20 l=-2.5
J=4 S=3 E=0 l=-.5
"""
COMPACT = "u1 \n4\t1\t1\t1,10,3_3_4\n4\t1\t2\t2,5,5_6\n1\t2\t3\t2.5,19,\n1\t9\t0\n2\t0.5,1,7\n"
COMPACT += "9\tInfinity,Infinity,\n\n"
PLAIN = "u1 \n0 1 3 1 1,10\n0 1 5 2 2,5\n1 2 7 0\n2 3 0 3 3,20\n3\n\n"
SYMBOLS = "u1\n0 1 red 1,10,\n0 1 read 2,5,\n1 2 <eps>\n2 3 fox 3,20,\n3 4 !SIL\n4"
SAMPLES = {"links": ON_LINKS, "nodes": ON_NODES, "compact": COMPACT, "plain": PLAIN}
SAMPLES |= {"symbols": SYMBOLS}


@pytest.fixture
def save(tmp_path):
    (tmp_path / "words.txt").write_text("<eps> 0\nred 1\nread 2\nfox 3\n#0 4\n")

    def write(text, name="sample"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        data = text if isinstance(text, bytes) else text.encode()
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return write


def assert_red_fox(lattices, ids=("u1",)):
    nbest = lattices.first_pass(5)
    assert (nbest.ids, nbest.texts) == (list(ids), ["red fox", "read fox"] * len(ids))
    assert nbest.scores["acoustic"] == pytest.approx([-30, -25] * len(ids))
    assert nbest.scores["first_pass_lm"] == pytest.approx([-4, -5] * len(ids))
    assert nbest.first_pass == {"acoustic": 1, "first_pass_lm": 10}


@pytest.mark.parametrize("text", SAMPLES.values(), ids=SAMPLES)
def test_files_archives_and_folders(save, text, monkeypatch):
    other = text.replace("u1", "u2")
    windows = "\ufeff" + text.replace("\n", "\r\n")
    for path in (save(text), save(text, "x.gz"), save(windows, "windows")):
        assert is_lattice(path)
        assert_red_fox(read_lattices(path))
    assert is_lattice(save(text.encode("utf-16")))
    assert_red_fox(read_lattices(save(f"{text}\n\n{other}")), ["u1", "u2"])

    save(text, "all/lat.2.gz"), save(other, "all/lat.10.gz"), save("4\n", "all/num_jobs")
    folder = save("u1 red fox\n", "all/text").parent
    assert is_lattice(folder)
    assert_red_fox(read_lattices(folder), ["u1", "u2"])

    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert not is_lattice("-")
    assert_red_fox(read_lattices("-", words=folder.parent / "words.txt"))


def test_another_encoding(save):
    assert_red_fox(read_lattices(save(ON_LINKS.encode("utf-16")), encoding="utf-16"))
    escaped = save(ON_LINKS.replace("fox", "caf\\351"))
    assert read_lattices(escaped, encoding="latin-1").first_pass(1).texts == ["red café"]


def test_slf_ids_bases_and_penalties(save):
    nameless = ON_LINKS.replace("UTTERANCE=feats/u1.plp\n", "")
    assert_red_fox(read_lattices(save(nameless, "a.b.lat.gz")), ["a.b"])
    assert_red_fox(read_lattices(save(f"{ON_LINKS}.\n{nameless}.\n", "u2.slf")), ["u1", "u2"])

    tens = read_lattices(save(f"base=10 wdpenalty=-2\n{ON_LINKS}")).first_pass(1)
    assert tens.total(tens.first_pass) == pytest.approx([-74 * math.log(10)])
    linear = "base=0\nN=2 L=2\nI=0\nI=1\nJ=0 S=0 E=1 W=a a=0.25\nJ=1 S=0 E=1 W=b a=0\n"
    found = read_lattices(save(linear)).first_pass(5)
    assert (found.texts, list(found.scores)) == (["a"], ["acoustic"])
    assert found.scores["acoustic"] == pytest.approx([math.log(0.25)])

    # HTK charges for a pause as for a word, and not for !NULL.
    paused = "wdpenalty=-3\nN=2 L=2\nI=0\nI=1\nJ=0 S=0 E=1 W=sil a=-1\nJ=1 S=0 E=1 W=!NULL a=-3\n"
    assert read_lattices(save(paused)).first_pass(5).scores["acoustic"].tolist() == [-3]
    assert read_lattices(save(ON_LINKS), first_pass_lm_weight=1).first_pass(1).texts == ["read fox"]


@pytest.mark.parametrize(
    ("written", "word"),
    [
        ('"new york"', "new york"),
        ("new\\ york", "new york"),
        ("\\'em", "'em"),
        ("'em", "'em"),
        ("'a \\' b'", "a ' b"),
        ("caf\\303\\251", "café"),
        ("café", "café"),
        ("a=b#c", "a=b#c"),
        ("<unk>", "<unk>"),
    ],
)
def test_slf_quoting(save, written, word):
    lattices = read_lattices(save(ON_LINKS.replace("fox", written)))
    assert lattices.first_pass(1).texts == [f"red {word}"]


def test_pocketsphinx_lm_scores_come_from_the_posteriors(save):
    """With LM probabilities of 0.9 and 0.1, and the acoustic scores divided by 20."""
    odds = 9 * math.exp((-30 + 20) / 20)
    p, q = odds / (1 + odds), 1 / (1 + odds)
    text = (
        "# Lattice generated by PocketSphinx\n#\nVERSION=1.0\nstart=3\nend=0\n#\nN=5\tL=5\n"
        "I=0\tW=!SENT_END\nI=1\tW='n'\nI=2\tW=an\nI=3\tW=!SENT_START\nI=4\tW=!SENT_START\n#\n"
        f"J=0\tS=1\tE=0\ta=-29\tp={p}\nJ=1\tS=2\tE=0\ta=-19\tp={q}\nJ=2\tS=4\tE=0\ta=-1\tp=0\n"
        f"J=3\tS=3\tE=1\ta=-1\tp={p}\nJ=4\tS=3\tE=2\ta=-1\tp={q}\n"
    )
    found = read_lattices(save(text)).first_pass(5)
    assert (found.texts, found.scores["acoustic"].tolist()) == (["'n'", "an"], [-30, -20])
    first, second = found.scores["first_pass_lm"]
    assert first - second == pytest.approx(math.log(9))
    uncomputed = text.replace(str(p), "1").replace(str(q), "1")
    assert "first_pass_lm" not in read_lattices(save(uncomputed)).first_pass(5).scores


def test_an_empty_kaldi_lattice_is_a_blank_text(save):
    found = read_lattices(save(f"u0 \n\n{COMPACT}u2 \n\n")).first_pass(1)
    assert (found.ids, found.texts) == (["u0", "u1", "u2"], ["", "red fox", ""])


@pytest.mark.parametrize(
    ("text", "old", "new", "message"),
    [
        (ON_LINKS, "J=1 S=0 E=1", "J=1 S=2 E=1", r":10: this link closes a cycle \(with line 9\)"),
        (ON_LINKS, "J=1 S=0 E=1", "J=1 S=1 E=1", ":9: this link closes a cycle"),
        (ON_LINKS, "E=2", "E=7", ":10: 'E=7' names a node that no line I= defines"),
        (ON_LINKS, "E=2", "E=1.5", ":10: 'E=1.5' should give a node's number"),
        (ON_LINKS, " E=2", "", ":10: 'J=2' has no E="),
        (ON_LINKS, "I=2", "I=1", ":7: 'I=1' is defined twice"),
        (ON_LINKS, "L=3", "L=4", ":4: announces 4 links, but 3 follow"),
        (ON_LINKS, "a=-5", "a=-5,5", ":9: 'a=-5,5' is not a score"),
        (ON_LINKS, "a=-5", "a=nan", ":9: 'a=nan' is not a score"),
        (ON_LINKS, "a=-5", "a=-5 a=-6", ":9: 'a=-6' is the line's second a="),
        (ON_LINKS, "W=fox", "W=red fox", ":10: 'fox' is not like name=value"),
        (ON_LINKS, "S=1 E=2", "S=0 E=2", ":7: nodes 1 and 2 could both be the end"),
        (ON_LINKS, "N=3", "start=2 end=0 N=3", ":1: no path leads"),
        (ON_LINKS, "N=3", "start=9 N=3", ":4: start=9 names a node"),
        (ON_LINKS, "I=1", "I=1 L=inner", ":6: 'L=inner' names a sub-lattice"),
        (ON_LINKS, "N=3", "base=1 N=3", ":4: base=1 is no base"),
        (ON_LINKS * 2, "", "", ":11: utterance 'u1' has two lattices"),
        (ON_LINKS + ON_NODES, "=u1\nlmscale=10", "=u2\nlmscale=9", ":12: .* other scales"),
        (ON_LINKS + "N=3 L=3\n", "", "", ":11: has no nodes or links"),
        (PLAIN, "2 3 0 3", "2 1 0 3", r":5: this link closes a cycle \(with line 4\)"),
        (PLAIN, "\n3\n", "\n", ":5: '3' names a state that is not final and has no links"),
        (PLAIN, "2,5", "2;5", ":3: '2;5' is not a score"),
        (PLAIN, "2,5", "2,", ":3: '2,' is not a score"),
        (PLAIN, "1 2 7 0", "1 2 7", ":4: '1' starts a link with other fields"),
        (PLAIN, "5 2 2", "5 8 2", "words.txt: lacks the word id '8'"),
        (PLAIN + PLAIN, "\n\nu1", "\nu2", ":7: 'u2' is not a state's number"),
        (PLAIN, "\n1 2 7", "\n\n1 2 7", ":5: expected an utterance's id alone"),
    ],
)
def test_faults_are_refused_with_the_line(save, text, old, new, message):
    with pytest.raises(InputError, match=message):
        read_lattices(save(text.replace(old, new)))


def test_other_refusals(save, tmp_path):
    binary = save(b"u1 \xd6\xfd\xb2\x7e\x06\0\0\0vector", "lat.1.gz")
    assert is_lattice(binary)
    save(ON_LINKS, "some/u1.lat")
    for path, options, message in [
        (binary, {}, "lattice-copy"),
        (save("", "some/u2.lat").parent, {}, "u2.lat: is empty"),
        (save("red fox\n", "text"), {}, "no lattice format matches"),
        (save("red fox\n", "none/text").parent, {}, "holds no lattices"),
        (tmp_path / "absent", {}, "cannot read it"),
        (save(ON_LINKS), {"format": "jsonl"}, "not a lattice format"),
        (save(ON_LINKS), {"beam": 0}, "at least 1"),
        (save(PLAIN.replace("5 2", "5 2x"), "typo"), {"words": "w"}, ":3: '2x' is not a word id"),
    ]:
        with pytest.raises(InputError, match=message):
            read_lattices(path, **options)
    (tmp_path / "words.txt").unlink()
    with pytest.raises(InputError, match="--words"):
        read_lattices(save(PLAIN))


def test_lists_beside_lattices_are_lists(save):
    save(COMPACT, "decode/lat.1.gz"), save("u1-1 red fox\n", "decode/text")
    save("u1-1 4\n", "decode/lm_cost")
    folder = save("u1-1 30\n", "decode/ac_cost").parent
    assert not is_lattice(folder)
    assert read_nbest(folder).texts == ["red fox"]


@pytest.mark.parametrize("text", SAMPLES.values(), ids=SAMPLES)
def test_damage_is_read_or_refused(save, text):
    rng = random.Random(0)
    for _ in range(150):
        at = rng.randrange(len(text))
        junk = rng.choice(["", *"\n =,\\\"'#-09e", "1e400", "-inf", "é"])
        damaged = text[:at] + junk + text[at + rng.choice([0, 1, 3, 12, 999]) :]
        try:
            found = read_lattices(save(damaged), "slf" if "J=" in text else "kaldi").first_pass(3)
        except InputError:
            continue
        assert all(map(math.isfinite, found.total(found.first_pass)))
