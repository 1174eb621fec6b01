"""`rescore compare`, on lists whose errors any language model can mend."""

import hashlib
import json
import lzma
import random
import re
import runpy
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import lmtrain
from rescore.cli import main
from rescore.experiment.evidence import fit_bounds
from rescore.experiment.verdict import verdict
from rescore.report.comparison import System
from rescore.report.markdown import escape

RECIPE = Path(__file__).parents[2] / "recipes" / "librispeech_nbest.py"
NOUNS = ["<script>x</script>", "a|b", "<unk>", *(f"thing{n}" for n in range(60))]
METHODS = ["kneser-ney", "kneser-ney+mls", "witten-bell"]


def sentence(rng):
    first, second = rng.choices(NOUNS, [1 / n for n in range(1, len(NOUNS) + 1)], k=2)
    return f"the {first} {rng.choice(['sees', 'likes'])} the {second}"


def write_lists(path, rng):
    """The truth is first in half the lists. Last comes a fluent sentence that was not said."""
    lists, references = [], []
    for index in range(64):
        name, said = f"s{index % 8}-{path.stem}{index}", sentence(rng)
        texts = [said, said.replace("the ", "", 1) + " the"][:: 1 if index % 16 < 8 else -1]
        scores = [-rng.random(), -1 - rng.random(), -30]
        hyps = zip([*texts, "the thing0 sees"], scores, strict=True)
        lists.append(
            {"id": name, "hyps": [{"text": t, "scores": {"acoustic": s}} for t, s in hyps]}
        )
        references.append(f"{name} {said}\n")
    path.write_text("".join(json.dumps(each) + "\n" for each in lists))
    path.with_suffix(".ref").write_text("".join(references))


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("my data"), random.Random(0)
    (folder / "train.txt").write_text("".join(sentence(rng) + "\n" for _ in range(300)))
    for name in ("test", "dev"):
        write_lists(folder / f"{name}.jsonl", rng)
    return folder


def run(data, output, *options, command="compare"):
    lists = [data / "test.jsonl", "--ref", data / "test.ref"]
    lists += ["--dev", data / "dev.jsonl", "--dev-ref", data / "dev.ref", "--exact-text"]
    return main([command, *map(str, [*lists, "-o", output, *options])])


def training(data):
    return "--train", data / "train.txt", "--methods", ",".join(METHODS), "--models", data / "lms"


def read_report(folder):
    return json.loads((folder / "report.json").read_text())


@pytest.fixture(scope="module")
def report(data):
    assert run(data, data / "out", *training(data)) == 0
    return read_report(data / "out")


def test_figures_equal_those_of_the_separate_commands(data, report, tmp_path):
    assert [system["name"] for system in report["systems"]] == METHODS
    assert report["first_pass_wer"] == pytest.approx(0.2) and report["oracle_wer"] == 0
    said = [line.split(" ", 1)[1] for line in (data / "test.ref").read_text().splitlines()]
    for system in report["systems"]:
        model = tmp_path / "model.arpa"
        lmtrain.build([data / "train.txt"], [model], method=system["name"])
        assert run(data, tmp_path, "--lm", model, command="run") == 0
        for key in ("wer", "wer_interval", "p_value"):
            assert system[key] == read_report(tmp_path)[key]
        assert system["wer"] < 0.05 and system["p_value"] < system["p_value_holm"] < 0.05
        assert system["perplexity"] == pytest.approx(lmtrain.perplexity(model, said).perplexity)
        assert system["perplexity_seen"] < system["perplexity"] < system["perplexity_unseen"]
        assert system["wer_by_lm_weight"][10] == pytest.approx([system["lm_weight"], system["wer"]])
    assert report["oracle_by_depth"] == [[1, 0.2], [2, 0], [3, 0]]
    assert report["perplexity_comparable"]
    hashes = {each["role"]: each["sha256"] for each in report["inputs"]}
    assert hashes["training text"] == hashlib.sha256((data / "train.txt").read_bytes()).hexdigest()


def test_only_the_projected_model_is_faithful_to_the_counts(data, report):
    evidence = report["evidence"]
    text = "".join(f" <s> {line} </s>" for line in (data / "train.txt").read_text().splitlines())
    for word, count in zip(evidence["words"], evidence["counts"], strict=True):
        assert count == (text + " ").count(f" {' '.join(evidence['history'])} {word} ")
    outside = {model["system"]: sum(model["outside"]) for model in evidence["models"]}
    assert outside["kneser-ney+mls"] == 0 < outside["kneser-ney"]


def test_changes_spell_out_both_hypotheses(data, report):
    lists = map(json.loads, (data / "test.jsonl").read_text().splitlines())
    texts = {each["id"]: [hyp["text"] for hyp in each["hyps"]] for each in lists}
    best = next(system for system in report["systems"] if system["name"] == report["best"])
    assert sum(change["effect"] == "helped" for change in report["changes"]) == best["better"] > 0
    for change in report["changes"]:
        before, after = (
            " ".join(slot[side]["text"] for slot in change["slots"] if slot[side])
            for side in ("before", "after")
        )
        assert before.removesuffix(" </s>") == texts[change["id"]][0]
        assert after.removesuffix(" </s>") in texts[change["id"]][1:]
        assert sum(change["pulls"].values()) > 0
        shown = sum(
            sign * (slot[side]["log_prob"] or 0)
            for slot in change["slots"]
            for sign, side in ((-1, "before"), (1, "after"))
            if slot[side]
        )
        assert shown * best["lm_weight"] == pytest.approx(change["pulls"]["lm1"], rel=0.05)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.links += [value for name, value in attrs if name in ("href", "src")]

    def handle_data(self, data):
        self.text += data


def test_the_page_is_self_contained_and_transcripts_stay_text(data, report):
    page = Page((data / "out" / "report.html").read_text())
    assert not {"script", "unk", "s", "link", "img"} & set(page.tags)
    assert all(link.startswith("#") for link in page.links)
    assert page.tags.count("figure") == 5 + len(METHODS)
    for text in (report["verdict"], "<script>x</script>", "a|b"):
        assert text in page.text


def test_markdown_tables_keep_their_shape(data, report):
    markdown = (data / "out" / "report.md").read_text()
    assert "<" not in markdown and "&lt;script&gt;" in markdown
    for table in re.findall(r"(?m)(?:^\|.*\n)+", markdown):
        assert len({len(re.findall(r"(?<!\\)\|", row)) for row in table.splitlines()}) == 1
    assert escape("a|b *c* [d](e) `f` _g_ h_i\n") == r"a\|b \*c\* \[d\](e) \`f\` \_g\_ h_i"


def test_kept_models_are_reused_until_their_settings_change(data, report, tmp_path, capsys):
    assert run(data, tmp_path, *training(data)) == 0
    assert capsys.readouterr().err.count("reusing") == len(METHODS)
    assert read_report(tmp_path) == report
    assert run(data, tmp_path, *training(data), "--case", "upper") == 0
    assert "reusing" not in capsys.readouterr().err


def test_perplexities_over_different_vocabularies_are_not_ranked(data, tmp_path, capsys):
    (tmp_path / "small.txt").write_text("the thing0 sees the thing1\nthe a|b likes the thing0\n")
    lmtrain.build([tmp_path / "small.txt"], [tmp_path / "a" / "lm.arpa"])
    lmtrain.build([data / "train.txt"], [tmp_path / "b" / "lm.arpa"])
    models = ["--lm", tmp_path / "a" / "lm.arpa", "--lm", tmp_path / "b" / "lm.arpa"]
    assert run(data, tmp_path, *models) == 0
    result = read_report(tmp_path)
    small, large = result["systems"]
    assert small["name"] != large["name"] and small["oov"] > large["oov"]
    assert not result["perplexity_comparable"]
    page = (tmp_path / "report.html").read_text()
    assert "Perplexity against WER" not in page
    for text in (page, (tmp_path / "report.md").read_text(), capsys.readouterr().out):
        assert "cannot be compared" in text


def test_empty_and_absent_references_leave_the_seen_split_alone(data, tmp_path):
    lines = (data / "test.ref").read_text().splitlines()
    (tmp_path / "absent").write_text("\n".join(lines[1:]))
    (tmp_path / "empty").write_text("\n".join([lines[0].split()[0], *lines[1:]]))
    systems = []
    for name in ("absent", "empty"):
        options = ["--train", data / "train.txt", "--methods", "absolute", "--missing", "skip"]
        assert run(data, tmp_path, *options, "--ref", tmp_path / name) == 0
        systems += read_report(tmp_path)["systems"]
    assert systems[0]["perplexity_seen"] == systems[1]["perplexity_seen"]
    assert systems[0]["wer"] < systems[1]["wer"]


@pytest.mark.parametrize("order", [1, 7])
def test_orders_that_kenlm_cannot_load(data, tmp_path, order):
    options = ["--train", data / "train.txt", "--methods", "witten-bell+mls", "--order", order]
    assert run(data, tmp_path, *options) == 0
    assert not any(read_report(tmp_path)["evidence"]["models"][0]["outside"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "nothing to compare"),
        (["--train", "train.txt", "--methods", "nonesuch"], "nonesuch"),
        (["--train", "train.txt", "--alpha", "much"], "alpha"),
        (["--train", "train.txt", "--history", "sees sees"], "--history"),
        (["--train", "absent.txt"], "absent.txt"),
        (["--lm", "absent.arpa"], "absent.arpa"),
        (["--train", "train.txt", "-o", "train.txt"], "is a file"),
        (["--train", "out/report.md", "-o", "out"], "also an input"),
    ],
)
def test_bad_requests(data, report, tmp_path, monkeypatch, capsys, options, message):
    monkeypatch.chdir(data)
    assert run(data, tmp_path / "none", *options) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "none").exists()


def test_the_librispeech_recipe_skips_finished_models(data, report, tmp_path, monkeypatch, capsys):
    (tmp_path / "librispeech-espnet").mkdir()
    for name in ("dev", "test"):
        shutil.copy(data / f"{name}.jsonl", tmp_path / f"librispeech-espnet/{name}_clean")
        shutil.copy(data / f"{name}.ref", tmp_path / f"librispeech-espnet/{name}_clean.ref")
    (tmp_path / "gutenberg.txt.xz").write_bytes(lzma.compress((data / "train.txt").read_bytes()))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.argv", ["recipe", ".", "-o", "out", "--methods", METHODS[0]])
    for finished in (False, True):
        with pytest.raises(SystemExit, match="0"):
            runpy.run_path(str(RECIPE), run_name="__main__")
        assert ("reusing" in capsys.readouterr().err) == finished
    assert read_report(tmp_path / "out")["systems"][0]["wer"] == report["systems"][0]["wer"]


def test_bounds_fit_exactly_when_the_pairwise_constraints_hold():
    rng = np.random.default_rng(0)
    outcomes = set()
    for _ in range(300):
        counts = np.append(rng.integers(0, 4, 4), 1)
        p = counts + rng.random(5) * 1.5
        inside = (np.outer(p, counts) <= np.outer(counts + 1, p) * (1 + 1e-9)).all()
        assert fit_bounds(counts, np.log(p / p.sum()))[1].any() != inside
        outcomes.add(inside)
    assert len(outcomes) == 2


@pytest.mark.parametrize(
    ("wer", "p", "p_here", "p_rival", "words"),
    [
        (0.1, 0.01, 0.01, 0.01, "gain is significant (p = 0.010), and this model is significantly"),
        (0.1, 0.01, 0.01, 0.5, "but the data cannot tell this model from b."),
        (0.1, 0.2, 0.01, 0.5, "these speakers only (p = 0.020), as there are too few speakers"),
        (0.1, 0.2, 0.04, 0.5, "that gain from chance (p = 0.200), nor this model from b."),
        (0.2, 1, 1, 1, "No model improves"),
    ],
)
def test_the_verdict_claims_no_more_than_the_tests_show(wer, p, p_here, p_rival, words):
    best, rival = object.__new__(System), object.__new__(System)
    vars(best).update(name="a", wer=wer, cer_interval=None, p_value_holm=p)
    best.p_value_these_speakers = p_here
    vars(rival).update(name="b", wer=0.3, cer_interval=None, p_value_against_best=p_rival)
    assert words in verdict([best, rival], best, 0.2, "WER")


def test_perplexity_is_shown_on_known_words_beside_the_unknown_rate(data, tmp_path, capsys):
    words = {
        word for line in (data / "train.txt").read_text().splitlines() for word in line.split()
    }
    (tmp_path / "vocab").write_text("\n".join(words - {"thing0", "thing1"}))
    options = ["--train", data / "train.txt", "--methods", "witten-bell"]
    assert run(data, tmp_path, *options, "--vocab", tmp_path / "vocab") == 0
    (system,) = read_report(tmp_path)["systems"]
    assert system["oov_rate"] == system["oov"] / (64 * 5) > 0.03
    known, whole = (f"{system[key]:.1f}" for key in ("perplexity_without_oov", "perplexity"))
    assert known != whole
    row = next(line for line in capsys.readouterr().out.splitlines() if line.startswith("witten"))
    assert row.split()[1:3] == [known, f"{system['oov_rate']:.1%}"]
    assert f"| {known} | {system['oov_rate']:.1%} |" in (tmp_path / "report.md").read_text()
    assert f"witten-bell: {known}, " in (tmp_path / "report.html").read_text()


def test_a_model_that_knows_under_half_of_the_references_is_refused(data, tmp_path, capsys):
    lines = (data / "test.ref").read_text().splitlines()
    (tmp_path / "ref").write_text("".join(f"{line} q r s t u v\n" for line in lines))
    options = ["--train", data / "train.txt", "--methods", "absolute", "--ref", tmp_path / "ref"]
    assert run(data, tmp_path, *options) == 2
    assert "absolute knows only" in capsys.readouterr().err
    assert run(data, tmp_path, *options, "--force-lm") == 0
