"""Files that the first release wrote, in `version_1/`, and what weights remember today."""

import json
from pathlib import Path

import pytest

import rescore
from tests.rescore.toys import cli

STORED = Path(__file__).with_name("version_1")


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(STORED)

    def command(*options, output="out"):
        status, out, err = cli(
            capsys, "run", "lists.jsonl", *options, "-o", tmp_path / output, "--json"
        )
        assert status == 0, err
        return json.loads(out), (tmp_path / output / "best.txt").read_bytes()

    return command


@pytest.mark.parametrize(("options", "picks"), [([], "best.txt"), (["--mbr"], "best-mbr.txt")])
def test_version_1_weights_keep_their_picks(run, tmp_path, options, picks):
    expected = (STORED / picks).read_bytes()
    report, best = run("--weights", "weights.json", "--ref", "lists.ref", *options)
    assert best == expected and not report["tuning"]["held_out"]
    assert run("--weights", tmp_path / "out/weights.json", *options, output="again")[1] == expected
    # The lists hold tags and apostrophes that today's spelling scores differently.
    saved = json.loads((STORED / "weights.json").read_text())
    (tmp_path / "today.json").write_text(json.dumps(saved | {"version": 2}))
    assert run("--weights", tmp_path / "today.json", *options)[1] != expected


def test_version_1_lists_open_whole():
    nbest = rescore.read_nbest(STORED / "nbest.jsonl")
    lines = [json.loads(line) for line in (STORED / "nbest.jsonl").read_text("utf-8").splitlines()]
    hyps = [hyp for line in lines for hyp in line["hyps"]]
    assert nbest.texts == [hyp["text"] for hyp in hyps]
    for name, column in nbest.scores.items():
        assert column.tolist() == [hyp["scores"][name] for hyp in hyps]


def test_weights_keep_the_rules_and_take_later_options(run, tmp_path):
    (tmp_path / "map").write_text("fox dog\n")
    rules = ["--case", "lower", "--normalizer", "whisper-english", "--word-map", tmp_path / "map"]
    run("--ref", "lists.ref", "--lm", "lm.arpa", "--metric", "cer", *rules, output="tuned")
    (tmp_path / "map").unlink()
    reuse = ["--ref", "lists.ref", "--weights", tmp_path / "tuned/weights.json"]
    report, best = run(*reuse)
    assert (report["metric"], report["text"]["normalizer"]) == ("cer", "whisper-english")
    exact, same = run(*reuse, "--exact-text")
    assert same == best and exact["text"] == report["text"] | {"exact": True, "normalizer": None}
    assert exact["text"]["word_map"] == {"fox": "dog"} and exact["text"]["case"] == "lower"


def test_a_function_is_never_named_in_a_file(tmp_path):
    path = tmp_path / "weights.json"
    rescore.Weights({"acoustic": 1}, rules=rescore.TextRules(normalizer=json.dumps)).save(path)
    assert "dumps" not in path.read_text()
    assert rescore.Rescorer(path).rerank(["a", "b"], [-2, -1])[0].text == "b"
    with pytest.raises(rescore.InputError, match="pass it again"):
        rescore.word_error_rate({"u": "a"}, {"u": "a"}, rules=rescore.Weights.load(path).rules)
