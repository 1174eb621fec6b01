"""Against KenLM's own programs, which `make peers` builds."""

import subprocess

import oracle
import pytest

import lmtrain
from lmtrain import Export


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    path = tmp_path_factory.mktemp("peers") / "text.txt"
    path.write_text("\n".join(oracle.random_text(0, 20_000, words=30_000)) + "\n")
    return path


@pytest.mark.parametrize(
    ("order", "prune"), [(2, []), (3, []), (4, []), (5, []), (4, [0, 1, 1, 2]), (3, [1, 2])]
)
def test_kneser_ney_matches_lmplz(kenlm_program, text, tmp_path, order, prune):
    theirs, ours = tmp_path / "theirs.arpa", tmp_path / "ours.arpa"
    command = [kenlm_program("lmplz"), "-o", order, "-S", "200M", "--text", text, "--arpa", theirs]
    command += ["--prune", *prune] if prune else []
    subprocess.run(list(map(str, command)), check=True, capture_output=True)
    lmtrain.build(text, ours, order=order, prune=prune)
    expected, actual = oracle.read_arpa(theirs), oracle.read_arpa(ours)
    assert expected.keys() == actual.keys()
    worst = max(abs(a - b) for g in actual for a, b in zip(actual[g], expected[g], strict=True))
    assert worst < 1e-4


def test_tries_match_build_binary(kenlm_program, text, tmp_path):
    arpa, ours, theirs = (tmp_path / name for name in ("lm.arpa", "ours.bin", "theirs.bin"))
    program = kenlm_program("build_binary")
    lmtrain.build(text, [arpa, ours], order=4, method="kneser-ney+mls", export=Export("trie"))
    subprocess.run([program, "trie", arpa, theirs], check=True, capture_output=True)
    assert ours.read_bytes() == theirs.read_bytes()

    model = lmtrain.load(arpa)
    model.save(ours, Export(quantize=8))
    command = [program, "-q", "8", "-b", "8", "trie", arpa, theirs]
    subprocess.run(command, check=True, capture_output=True)
    assert ours.stat().st_size == theirs.stat().st_size
    lines = oracle.random_text(1, 2000, words=30_000)
    actual, expected = (lmtrain.open_model(path).score(lines).log10_prob for path in (ours, theirs))
    assert actual == pytest.approx(expected, abs=1e-6)
