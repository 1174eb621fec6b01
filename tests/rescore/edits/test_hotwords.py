import json

import numpy as np
import pytest

import rescore
from rescore import InputError
from rescore.cli import main
from rescore.edits.hotwords import MAX_HOTWORDS


@pytest.fixture(params=["model", "none"])
def rescorer(request, lm):
    lms = [lm] if request.param == "model" else []
    return rescore.Rescorer({"acoustic": 1, "lm1": 0.3 * len(lms)}, lms, force=True)


@pytest.mark.parametrize(
    ("texts", "hotword", "expected"),
    [
        (["we met kwilter", "we met killter"], "Quilter", "we met quilter"),
        (["We met Kwilter.", "We met Kilter."], "Quilter", "We met Quilter."),
        (["Ask pie torch", "Ask by torch"], "PyTorch", "Ask PyTorch"),
        (["TO SAN FRANSISKO", "TO SAND FRANSISKO"], "San Francisco", "TO SAN FRANCISCO"),
        (["we met sorsha", "we met saoirse"], "Saoirse", "we met saoirse"),
        (["мы в новосибирске", "мы в навасибирске"], "Новосибирска", "мы в новосибирска"),
        (["the old man left", "the old men left"], "Quilter", "the old man left"),
    ],
)
def test_a_hotword_is_boosted_or_proposed_for_one_call(rescorer, texts, hotword, expected):
    assert rescorer.rerank(texts, [0, -9], hotwords=[hotword])[0].text == expected
    assert rescorer.rerank(texts, [0, -9])[0].text == texts[0]


def test_a_longer_list_of_hotwords_needs_more_evidence(rescorer):
    given = (["we met kwilter", "we met killter"], [0, -9])
    many = ["Quilter", *(f"name{number}" for number in range(20_000))]
    assert rescorer.rerank(*given, hotwords=many)[0].text == "we met kwilter"


def test_an_edit_never_breaks_a_hotword(expanded, lists):
    utterance, edits = next(iter(expanded.correction.edits.items()))
    result = rescore.rerank(lists, weights=expanded.weights, hotwords=[edits[0].old])
    assert edits[0].old in result.best[lists.nbest.ids[utterance]].split()


def test_the_command_reports_recall_and_saves_the_hotwords(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    texts = ["see kwilter", "see killter", "see quilter", "x", "a pie torch", "a by torch", "no"]
    scores = {"acoustic": np.array([0.0, -1, 0, -1, 0, -1, 0])}
    references = {"a": "see Quilter", "b": "see Quilter", "c": "a pie torch", "d": "PyTorch"}
    nbest = rescore.NBest(list("abcd"), np.array([0, 2, 4, 6, 7]), texts, scores)
    rescore.write_jsonl(nbest, "lists.jsonl")
    rescore.write_kaldi_text(references, "ref.txt")
    (tmp_path / "first.txt").write_text("Quilter\n")
    (tmp_path / "more.txt").write_text("PyTorch\n")
    assert main(["run", "lists.jsonl", "--hotwords", "first.txt", "-o", "one"]) == 0
    again = "run lists.jsonl --ref ref.txt --weights one/weights.json --hotwords more.txt -o two"
    assert main(again.split()) == 0
    assert "2 of 3 found, with 1 false alarms (first pass: 1 and 0)" in capsys.readouterr().out
    report = json.loads((tmp_path / "two/report.json").read_text())
    assert report["hotwords"]["recall"] == 2 / 3
    assert [(e["id"], e["new"], e["source"], e["effect"]) for e in report["edits"]["applied"]] == [
        ("a", "quilter", "hotword", "helped"),
        ("c", "pytorch", "hotword", "hurt"),
    ]


def test_a_dev_set_moves_the_weights_towards_its_recogniser(lm, dev, lists):
    words = sorted({w for text in lists.nbest.references.values() for w in text.split() if w[6:]})
    plain = rescore.rerank(lists, [lm], dev=dev)
    default = rescore.rerank(lists, weights=plain.weights, hotwords=words)
    fitted = rescore.rerank(lists, [lm], dev=dev, hotwords=words)
    rates = [rescore.summarise(each)["wer"] for each in (fitted, default, plain)]
    assert rates[0] < rates[1] <= rates[2]


def test_a_file_as_people_save_it(tmp_path):
    content = "\ufeffNew\tYork \r\n\r\n  Saoirse\r\nNew York\r\n12:30\r\nBoeing 747"
    (tmp_path / "names.txt").write_bytes(content.encode())
    expected = ["New York", "Saoirse", "12:30", "Boeing 747"]
    assert rescore.read_hotwords(tmp_path / "names.txt") == expected
    (tmp_path / "names.txt").write_text("\n")
    with pytest.raises(InputError, match="no hotwords"):
        rescore.read_hotwords(tmp_path / "names.txt")


@pytest.mark.parametrize(
    ("phrases", "message"),
    [
        (["ok", "Quilter :2.0"], ":2: .* boost"),
        (["Quilter\t5"], "boost"),
        (["Quilter:2"], "boost"),
        (["word " * 31], "one phrase on a line"),
        ([7], "must be text"),
        (list(map(str, range(MAX_HOTWORDS + 1))), "over 200,000"),
    ],
)
def test_bad_hotwords_are_refused(phrases, message):
    with pytest.raises(InputError, match=message):
        rescore.read_hotwords(phrases)


def test_one_string_is_not_taken_for_its_letters(rescorer):
    with pytest.raises(InputError, match="list of phrases"):
        rescorer.rerank(["a"], [0], hotwords="Quilter")
