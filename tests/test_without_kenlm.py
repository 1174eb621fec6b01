"""Nothing needs kenlm, which does not install everywhere, and a binary does not need numba."""

import os
import subprocess
import sys

import pytest

import lmtrain
import rescore
from rescore.experiment.demo import EXAMPLE


def test_binaries_are_scored_and_checked_without_kenlm(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "kenlm", None)
    lmtrain.build(EXAMPLE / "train.txt", [tmp_path / "lm.bin", tmp_path / "lm.arpa"])
    lists = rescore.prepare(rescore.read_nbest(EXAMPLE / "test.jsonl", ref=EXAMPLE / "test.ref"))
    binary, arpa = rescore.compare(lists, lms=[tmp_path / "lm.bin", tmp_path / "lm.arpa"]).systems
    assert binary.perplexity == pytest.approx(arpa.perplexity) and binary.wer == arpa.wer
    assert lmtrain.check(tmp_path / "lm.bin").ok


def test_rescoring_with_a_binary_starts_numba_only_to_compile(tmp_path):
    lmtrain.build(EXAMPLE / "train.txt", tmp_path / "lm.bin")
    code = (
        "import sys, rescore; rescorer = rescore.Rescorer({'acoustic': 1, 'lm1': 1}, ['lm.bin']);"
        "print(rescorer.rerank(['the the', 'yes'], [0, 0])[0].score, 'numba' in sys.modules)"
    )

    def run():
        environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}
        command = [sys.executable, "-c", code]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    score, compiled = run()
    assert (compiled, run()) == ("True", [score, "False"])
    damaged = min((tmp_path / "cache").rglob("*.o"))
    damaged.write_bytes(damaged.read_bytes()[:-100])
    assert run() == [score, "True"]
