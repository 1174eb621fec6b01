import json
import subprocess
import sys
from types import SimpleNamespace

import pytest

import rescore
from rescore.cli import COMMANDS, main
from rescore.report.analysis import ANALYSIS_FILES
from tests.rescore.toys import cli, noisy_lists, write_arpa, write_set


@pytest.fixture
def files(tmp_path, monkeypatch):
    folder = tmp_path / "my files"
    folder.mkdir()
    monkeypatch.chdir(folder)
    write_set(folder, "dev", noisy_lists(1))
    write_set(folder, "test", noisy_lists(2))
    write_arpa(folder / "lm.arpa")
    return folder


@pytest.fixture
def run(files, capsys):
    def command(line):
        status, out, err = cli(capsys, *line.split())
        return SimpleNamespace(status=status, out=out, err=err)

    return command


TUNED = "run test.jsonl --ref test.ref --dev dev.jsonl --dev-ref dev.ref --lm lm.arpa -o out"


def test_run_writes_files_that_agree(files, run):
    assert "rescored WER" in run(TUNED).out
    out = files / "out"
    assert {path.name for path in out.iterdir()} == {
        "best.txt",
        "nbest.jsonl",
        "weights.json",
        "report.json",
        *ANALYSIS_FILES,
    }
    report = json.loads((out / "report.json").read_text())
    assert report["oracle_wer"] <= report["wer"] < 0.6 * report["first_pass_wer"]
    assert json.loads(run("wer test.ref out/best.txt --json").out)["wer"] == report["wer"]
    again = json.loads(run("inspect out/nbest.jsonl --ref test.ref --json").out)
    assert (again["first_pass_wer"], again["order_agreement"]) == (report["wer"], 1)
    for hyp in json.loads((out / "nbest.jsonl").read_text().split("\n")[0])["hyps"]:
        total = sum(weight * hyp["scores"][name] for name, weight in report["weights"].items())
        assert hyp["scores"]["rescored"] == pytest.approx(total)


@pytest.mark.parametrize("options", ["", " --lm lm.arpa"])
def test_saved_weights_repeat_the_choice_on_unlabelled_lists(files, run, options):
    run(TUNED + " --case upper --duplicates sum")
    result = run("run test.jsonl --weights out/weights.json -o new --json" + options)
    assert (files / "new/best.txt").read_text() == (files / "out/best.txt").read_text()
    report = json.loads(result.out)
    assert "wer" not in report
    assert (report["text"]["case"], report["duplicates"]) == ("upper", "sum")


def test_the_output_can_be_rescored_again(files, run):
    run(TUNED)
    report = json.loads(run("run out/nbest.jsonl --lm lm.arpa -o again --json").out)
    assert [model["column"] for model in report["models"]] == ["lm2"]


def test_cross_validation_and_untuned_weights_are_announced(run):
    assert "by speaker" in run("run test.jsonl --ref test.ref --lm lm.arpa --mbr -o a").err
    assert "not tuned" in run("run test.jsonl --lm lm.arpa -o b").err


def test_utt2spk_names_the_speakers(files, run):
    ids = noisy_lists(2).ids
    (files / "utt2spk").write_text("".join(f"{name} p{i % 10}\n" for i, name in enumerate(ids)))
    assert json.loads(run(TUNED + " --utt2spk utt2spk --json").out)["groups"] == 10
    (files / "utt2spk").write_text(f"{ids[0]} p0\n")
    assert f"no speaker for {ids[1]}" in run(TUNED + " --utt2spk utt2spk").err


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run test.jsonl -o out", "--lm"),
        ("run nothing.jsonl --lm lm.arpa -o out", "nothing.jsonl"),
        ("run test.jsonl --lm nothing.bin -o out", "nothing.bin"),
        ("run test.jsonl --lm test.ref -o out", "test.ref"),
        ("run test.jsonl --lm nope:x -o out", "no scorer 'nope'"),
        ("run test.jsonl --lm lm.arpa --dev dev.jsonl -o out", "--dev-ref"),
        ("run test.jsonl --lm lm.arpa --dev-ref dev.ref -o out", "needs --dev"),
        ("run test.jsonl --lm lm.arpa --ref dev.ref -o out", "test.jsonl against dev.ref"),
        ("run test.jsonl --weights test.ref -o out", "test.ref:1"),
        ("run test.jsonl --lm lm.arpa -o lm.arpa", "is a file"),
        ("run - --ref - --lm lm.arpa -o out", "standard input"),
        ("wer test.ref dev.ref", "share no"),
        ("convert test.jsonl -o test.jsonl", "also an input"),
        ("convert test.jsonl -o out.xlsx", "must end in"),
    ],
)
def test_bad_input_gets_one_message_and_no_output(files, run, line, cause):
    before = sorted(files.iterdir())
    result = run(line)
    assert (result.status, result.out, result.err.count("error:")) == (2, "", 1)
    assert cause in result.err
    assert sorted(files.iterdir()) == before


def test_an_output_never_overwrites_an_input(files, run):
    run(TUNED)
    assert "also an input" in run("run out/nbest.jsonl --lm lm.arpa -o out").err
    assert "also an input" in run("run test.jsonl --weights out/weights.json -o out").err


def test_a_failed_run_leaves_the_last_one_whole(files, run, monkeypatch):
    run(TUNED)
    before = {path: path.read_bytes() for path in (files / "out").iterdir()}

    def full_disk(*args):
        raise OSError("No space left on device")

    monkeypatch.setattr(rescore.Weights, "save", full_disk)
    assert run("run dev.jsonl --lm lm.arpa -o out").status == 2
    assert {path: path.read_bytes() for path in (files / "out").iterdir()} == before


def test_inspect_names_the_assumptions_and_a_mismatch(files, run):
    write_arpa(files / "nemo.arpa", ["ġ Ĉ"])
    result = run("inspect test.jsonl --ref test.ref --lm lm.arpa --lm nemo.arpa")
    for fact in ("higher is better", "5.0 distinct", "oracle WER", "0.00% unknown", "NeMo"):
        assert fact in result.out


def test_positive_confidences_are_log_scores(files, run):
    choices = [{"confidence": 312.5, "text": "the red fox"}, {"confidence": 310.1, "text": "the"}]
    (files / "vosk.json").write_text(json.dumps({"alternatives": choices}))
    (files / "w.json").write_text('{"weights": {"acoustic": 1}}')
    run("run vosk.json --weights w.json -o out")
    assert (files / "out/best.txt").read_text().endswith(" the red fox\n")


def test_convert(files, run):
    for output in ("copy.jsonl.gz", "first.txt", "first.trn"):
        assert run(f"convert test.jsonl --ref test.ref -o {output}").status == 0
    facts = json.loads(run("inspect copy.jsonl.gz --json").out)
    for output in ("first.txt", "first.trn"):
        assert (
            json.loads(run(f"wer test.ref {output} --json").out)["wer"] == facts["first_pass_wer"]
        )


@pytest.mark.parametrize("command", ["", *COMMANDS])
def test_help_shows_an_example(command, capsys):
    with pytest.raises(SystemExit):
        main([*command.split(), "--help"])
    assert f"  rescore {command}" in capsys.readouterr().out.partition("example")[2]


def test_help_imports_nothing_heavy():
    code = "import sys, rescore.cli; rescore.cli.build_parser(); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "scipy", "numba", "jiwer", "torch"} & set(modules)


def test_every_public_name_resolves():
    assert all(getattr(rescore, name).__name__ == name for name in dir(rescore))
