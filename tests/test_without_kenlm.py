"""Where kenlm does not install, everything but scoring a binary still works."""

import sys

import pytest

import lmtrain
import rescore
from rescore.experiment.demo import EXAMPLE


def test_compare_uses_arpa_and_a_binary_gets_a_hint(tmp_path, monkeypatch):
    def lists(name):
        return rescore.prepare(
            rescore.read_nbest(EXAMPLE / f"{name}.jsonl", ref=EXAMPLE / f"{name}.ref")
        )

    def wer():
        options = {"train": EXAMPLE / "train.txt", "methods": ["kneser-ney"], "output": tmp_path}
        return rescore.compare(lists("test"), lists("dev"), **options).systems[0].wer

    expected = wer()
    monkeypatch.setitem(sys.modules, "kenlm", None)
    assert wer() == pytest.approx(expected, abs=1e-3)
    lmtrain.build(EXAMPLE / "train.txt", tmp_path / "lm.bin")
    with pytest.raises(lmtrain.InputError, match="install_kenlm"):
        lmtrain.open_model(tmp_path / "lm.bin")
