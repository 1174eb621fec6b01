"""Logits and lattices wherever the commands take lists."""

import io
import json
import random
import subprocess
import sys

import numpy as np
import pytest

from tests.rescore.toys import (
    WORDS,
    cli,
    noisy_lists,
    sentence,
    write_arpa,
    write_logits,
    write_set,
)

KINDS = {
    "logits": ("test", "dev.npz", ["--tokens", "vocab.json"]),
    "slf": ("test.slf", "dev.slf", []),
    "kaldi": ("test.ark", "dev.ark", ["--words", "words.txt"]),
}


def write_lattices(name, references, rng):
    """The right word and a rival for each place, as a folder of SLF and as a Kaldi archive."""
    name.with_suffix(".slf").mkdir()
    archive = []
    for utterance, said in references.items():
        links = [
            (place, word, cost)
            for place, right in enumerate(said.split())
            for word, cost in ((right, rng.gauss(30, 20)), (rng.choice(WORDS), 40.0))
        ]
        slf = ["VERSION=1.0", "lmscale=10", "N=6 L=10", *(f"I={n}" for n in range(6))]
        slf += [f"J={j} S={s} E={s + 1} W={w} a={-a} l=-1" for j, (s, w, a) in enumerate(links)]
        (name.with_suffix(".slf") / f"{utterance}.slf").write_text("\n".join(slf), "utf-8")
        arcs = [f"{s}\t{s + 1}\t{WORDS.index(w) + 1}\t1,{a},1" for s, w, a in links]
        archive += [f"{utterance} ", *arcs, "5\t0,0,", ""]
    name.with_suffix(".ark").write_text("\n".join([*archive, ""]))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("spaces"), random.Random(0)
    write_arpa(folder / "lm.arpa")
    (folder / "train.txt").write_text("".join(f"{sentence(rng)}\n" for _ in range(200)), "utf-8")
    words = "".join(f"{word} {n}\n" for n, word in enumerate(["<eps>", *WORDS]))
    (folder / "words.txt").write_text(words, "utf-8")
    for name in ("test", "dev"):
        references = {f"{name}{n % 4}-{n}": sentence(rng) for n in range(20)}
        lines = "".join(f"{key} {text}\n" for key, text in references.items())
        (folder / f"{name}.ref").write_text(lines, "utf-8")
        write_logits(folder / name, folder / "vocab.json", references)
        write_lattices(folder / name, references, rng)
    np.savez(folder / "dev.npz", **{f.stem: np.load(f) for f in (folder / "dev").iterdir()})
    write_set(folder, "lists", noisy_lists(1))
    return folder


@pytest.fixture(autouse=True)
def among_the_data(data, monkeypatch):
    monkeypatch.chdir(data)


def as_json(capsys, *args):
    status, out, err = cli(capsys, *args, "--json")
    assert status == 0, err
    return json.loads(out)


@pytest.mark.parametrize("kind", KINDS)
def test_run_tunes_and_its_weights_repeat_the_search(kind, capsys, tmp_path):
    test, dev, options = KINDS[kind]
    given = [test, *options, "--ref", "test.ref"]
    tuning = ["--dev", dev, "--dev-ref", "dev.ref", "--lm", "lm.arpa", "--nbest", 4, "--beam", 9]
    report = as_json(capsys, "run", *given, *tuning, "-o", tmp_path / "a")
    facts = as_json(capsys, "inspect", *given)
    assert report["wer"] < report["first_pass_wer"] / 2 and report["warnings"] == []
    assert report["first_pass_wer"] == facts["first_pass_wer"]
    search = report["search"]
    assert (search["list_size"], search["beam"]) == (4, 9) and search["rounds"] > 1
    assert bool(search["pyctcdecode"]) == bool(search["flashlight"]) == (kind == "logits")

    saved = ["--weights", tmp_path / "a/weights.json"]
    status, out, _ = cli(capsys, "run", test, *options, *saved, "-o", tmp_path / "b")
    assert status == 0 and "lists of 4, beam 9" in out
    assert (tmp_path / "a/best.txt").read_bytes() == (tmp_path / "b/best.txt").read_bytes()
    again = [dev, *options, "--ref", "dev.ref", *saved, "--nbest", 2, "--beam", 30]
    assert not as_json(capsys, "run", *again, "-o", tmp_path / "c")["tuning"]["held_out"]


@pytest.mark.parametrize("kind", KINDS)
def test_compare_cross_validates(kind, capsys, tmp_path):
    test, _, options = KINDS[kind]
    models = ["--train", "train.txt", "--methods", "kneser-ney,witten-bell", "--nbest", 4]
    given = [test, *options, "--ref", "test.ref"]
    report = as_json(capsys, "compare", *given, *models, "-o", tmp_path)
    for system in report["systems"]:
        assert report["oracle_wer"] <= system["wer"] < report["first_pass_wer"] / 2
        assert len(system["search"]["rounds_by_fold"]) == 4


@pytest.mark.parametrize("kind", KINDS)
def test_convert_writes_the_first_pass(kind, capsys, tmp_path, monkeypatch):
    test, _, options = KINDS[kind]
    assert cli(capsys, "convert", test, *options, "--nbest", 3, "-o", tmp_path / "a.jsonl")[0] == 0
    lists = as_json(capsys, "inspect", tmp_path / "a.jsonl", "--ref", "test.ref")
    with open("test.ref", "rb") as references:
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(references))
        space = as_json(capsys, "inspect", test, *options, "--ref", "-")
    assert lists["longest_list"] == 3 and lists["first_pass_wer"] == space["first_pass_wer"] > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("test", "--tokens"),
        ("dev.npz", "--tokens"),
        ("test.slf --tokens vocab.json", "are for logits"),
        ("test.slf --sign cost", "--sign is for N-best lists"),
        ("test.slf --nbest 0", "at least 1"),
        ("lists.jsonl --beam 5", "--beam is for logits"),
        ("absent --tokens vocab.json", "absent: "),
        ("test.slf --dev lists.jsonl --dev-ref lists.ref", "rescore convert"),
        ("test.slf --ref dev.ref", "against dev.ref"),
    ],
)
def test_bad_input(arguments, message, capsys, tmp_path):
    status, _, err = cli(capsys, "run", *arguments.split(), "--lm", "lm.arpa", "-o", tmp_path / "o")
    assert status == 2 and message in err and not (tmp_path / "o").exists()


def test_lists_do_not_load_the_searches(tmp_path):
    code = (
        "import sys; from rescore.cli import main; main(sys.argv[1:]);"
        "print([name for name in sys.modules if name.startswith('rescore.search')])"
    )
    arguments = ["run", "lists.jsonl", "--ref", "lists.ref", "--lm", "lm.arpa", "-o", tmp_path]
    done = subprocess.run([sys.executable, "-c", code, *arguments], capture_output=True, text=True)
    assert done.stdout.endswith("\n[]\n"), done.stderr
