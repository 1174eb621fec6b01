"""Files as users keep them, in `cases/`, each with its right figure."""

import json
from pathlib import Path

import pytest

import lmtrain
from rescore import TextPolicy, load_scorer
from tests.rescore.toys import cli, write_arpa

CASES = Path(__file__).with_name("cases")


@pytest.fixture
def report(capsys, monkeypatch):
    def run(case, line):
        monkeypatch.chdir(CASES / case)
        status, out, err = cli(capsys, *line.split(), "--json")
        assert status == 0, err
        return json.loads(out)

    return run


@pytest.mark.parametrize(
    ("case", "files", "wer"),
    [
        ("nemo-pred-text", "test.json transcribed.json", 3 / 8),
        ("nemo-pred-text", "transcribed.json transcribed.json", 3 / 8),
        ("nemo-pred-text", "transcribed.json", 3 / 8),
        ("reconcile-flips-ranking", "ref.txt good.txt", 0),
        ("reconcile-flips-ranking", "ref.txt bad.txt", 1 / 4),
        ("cjk-punctuation-becomes-space", "ref.txt hyp.txt", 0),
        ("turkish-case", "ref.txt hyp.txt", 0),
        ("turkish-case", "ref.txt hyp.txt --case lower", 0),
        ("turkish-case", "ref.txt hyp.txt --case upper", 0),
        ("indic-arabic-punctuation", "ref.txt hyp.txt", 0),
        ("curly-apostrophe", "ref.txt hyp.txt", 0),
        ("plain-lines-no-ids", "ref.txt hyp.txt", 1 / 6),
        ("plain-lines-no-ids", "ref1.txt hyp1.txt", 1 / 5),
        ("table-references", "ref.tsv hyp.tsv", 0),
        ("table-references", "ref2.tsv hyp2.tsv", 1 / 11),
        ("table-references", "ref.csv hyp.csv", 1 / 11),
        ("table-references", "ref.tsv hyp.csv", 1 / 11),
        ("ctm", "ref.stm hyp.ctm", 0),
        ("trn-id-case", "ref.trn hyp.trn", 0),
    ],
)
def test_wer(report, case, files, wer):
    found = report(case, f"wer {files}")
    assert found["wer"] == pytest.approx(wer) and (found["cer"] > 0) == (wer > 0)


@pytest.mark.parametrize(
    "files", ["ref.txt hyp.txt", "ref.txt hyp_chars.txt", "hyp_chars.txt ref.txt"]
)
def test_spacing_means_nothing_in_chinese(report, files):
    found = report("chinese-spacing", f"wer {files}")
    assert (found["wer"], found["cer"], found["label"]) == (0.04, 0.04, "mixed error rate")


def test_a_formatted_first_hypothesis_is_no_gain(report, tmp_path):
    lmtrain.build(CASES / "formatted-top-alternative/train_words.txt", tmp_path / "lm.arpa")
    lists = "test.jsonl --ref test.ref --dev dev.jsonl --dev-ref dev.ref"
    found = report(
        "formatted-top-alternative", f"run {lists} --lm {tmp_path}/lm.arpa -o {tmp_path}"
    )
    assert (found["first_pass_wer"], found["wer"], found["p_value"]) == (0, 0, 1)
    assert "Our friends should buy some flour." in (tmp_path / "best.txt").read_text()


@pytest.mark.parametrize("ref", ["test_raw.ref", "test.ref"])
def test_cer_is_reported_where_it_is_the_metric(report, tmp_path, capsys, ref):
    case, lm = "metric-cer-reports-wer", tmp_path / "lm.arpa"
    lmtrain.build(CASES / case / "train_raw.txt", lm, policy=TextPolicy(units="chars"))
    options = f"test_raw.jsonl --ref {ref} --dev dev_raw.jsonl --dev-ref dev.ref --metric cer"
    options += f" --lm {lm} -o {tmp_path}"
    found = report(case, f"run {options}")
    assert found["first_pass_cer"] == pytest.approx(0.0694, abs=1e-4)
    assert (found["cer"], found["oracle_cer"], found["better"], found["warnings"]) == (0, 0, 12, [])
    assert "first-pass CER  6.94%" in cli(capsys, "run", *options.split())[1]
    compared = report(case, f"compare {options}")
    assert compared["systems"][0]["p_value"] == found["p_value"] < 0.05
    assert "CER of 0.00% against 6.94%" in compared["verdict"]


def test_lower_case_makes_one_word_of_a_dotted_capital():
    assert TextPolicy("lower").tokens("İzmir izmir") == ["izmir", "izmir"]


@pytest.mark.parametrize(
    ("trained", "written"),
    [
        ("l’hôtel n’est", "l'hôtel N'EST"),
        ("l'hôtel n'est", "l’hôtel nʼest,"),
        ("izmir ırmak", "İzmir Irmak"),
        ("red fox", "<eng><asr><notimestamps> red fox"),
        ("red fox", "<|en|><|0.00|>red fox<|1.20|>"),
    ],
)
def test_the_model_knows_its_words_however_they_are_typed(tmp_path, trained, written):
    scorer = load_scorer(write_arpa(tmp_path / "lm.arpa", [trained]))
    columns = scorer.columns([written, trained])
    assert columns["_oov"].tolist() == [0, 0] and columns[""][0] == columns[""][1]
