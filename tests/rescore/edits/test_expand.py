import json
import pickle
from dataclasses import replace

import numpy as np
import pytest

import lmtrain
import rescore
from rescore import InputError
from rescore.cli import main
from tests.rescore.edits.misspelling import CYRILLIC, SENTENCES, misspelled, one_list


def wer(result):
    references = result.lists.nbest.references
    return rescore.word_error_rate(references, result.best).wer


def test_edits_pass_the_lists_oracle_and_the_report_adds_up(expanded, lists):
    report = rescore.summarise(expanded)
    assert report["wer"] == wer(expanded) < lists.truth.oracle_wer / 3
    assert report["oracle_wer"] == lists.truth.oracle_wer
    edits = report["edits"]
    saved = (edits["rate_before"] - report["wer"]) * report["words"]
    assert sum(edit["gain"] for edit in edits["applied"]) == round(saved)
    edit = next(edit for edit in edits["applied"] if edit["source"] == "near word")
    assert edit["effect"] == "helped"
    assert lists.nbest.references[edit["id"]].split()[edit["position"]] == edit["new"]


def test_the_reranked_lists_lead_with_the_edited_text_and_lose_nothing(expanded, lists):
    reranked = expanded.reranked()
    assert reranked.transcripts(reranked.starts) == expanded.best
    for utterance in range(len(reranked.ids)):
        before, after = (one_list(each, utterance)[0] for each in (lists.nbest, reranked))
        assert {*before, after[0]} == set(after) and len(set(after)) == len(after)


@pytest.mark.parametrize(
    ("write", "metric"),
    [(lambda text: text.translate(CYRILLIC), "wer"), (lambda text: text.capitalize() + ".", "cer")],
    ids=["cyrillic", "cased"],
)
def test_other_alphabets_and_formatted_text(tmp_path, write, metric):
    (tmp_path / "train.txt").write_text("\n".join(write(s).lower().rstrip(".") for s in SENTENCES))
    lmtrain.build(tmp_path / "train.txt", tmp_path / "lm.bin")
    dev, lists = (rescore.prepare(misspelled(at, 300, write=write)) for at in (0, 300))
    result = rescore.rerank(lists, [tmp_path / "lm.bin"], dev=dev, expand=True, metric=metric)
    assert wer(result) < lists.truth.oracle_wer / 3
    exact = [result.best[name] == text for name, text in lists.nbest.references.items()]
    assert np.mean(exact) > 0.8


def test_without_a_dev_set_no_list_is_judged_by_its_own_references(lm, dev):
    honest = rescore.rerank(dev, [lm], expand=True)
    assert wer(honest) < dev.truth.oracle_wer / 3
    # One fold's references now say that its misspellings are right.
    ours = [name for name, fold in zip(dev.nbest.ids, dev.folds, strict=True) if fold == 0]
    first = dev.nbest.transcripts(dev.nbest.starts)
    lying = rescore.prepare(dev.nbest, dev.nbest.references | {name: first[name] for name in ours})
    found = rescore.rerank(lying, [lm], expand=True)
    assert [found.best[name] for name in ours] == [honest.best[name] for name in ours]


@pytest.mark.parametrize(("count", "rate"), [(200, 0.0), (4, 0.15), (2, 0.0)])
def test_a_perfect_recogniser_or_a_tiny_dev_set_gets_no_edits(lm, lists, count, rate):
    dev = rescore.prepare(misspelled(1000, count, rate))
    result = rescore.rerank(lists, [lm], dev=dev, expand=True)
    assert result.best == rescore.rerank(lists, [lm], dev=dev).best
    assert rescore.summarise(result)["edits"]["expand"] == "no gain"


def test_saved_weights_make_the_same_edits_without_references(expanded, lists, tmp_path):
    rescore.save(expanded, tmp_path / "tuned")
    rescore.write_jsonl(replace(misspelled(400, 200), references={}), tmp_path / "new.jsonl")
    command = [
        "run",
        str(tmp_path / "new.jsonl"),
        "--weights",
        str(tmp_path / "tuned/weights.json"),
    ]
    assert main([*command, "-o", str(tmp_path / "on")]) == 0
    assert (tmp_path / "on/best.txt").read_text() == (tmp_path / "tuned/best.txt").read_text()
    applied = json.loads((tmp_path / "on/report.json").read_text())["edits"]["applied"]
    assert applied and {edit["effect"] for edit in applied} == {None}
    assert main([*command, "--no-expand", "-o", str(tmp_path / "off")]) == 0
    plain = rescore.read_references(tmp_path / "off/best.txt")
    assert plain == lists.nbest.transcripts(expanded.picks) != expanded.best


def test_expand_needs_something_to_learn_from(lm, lists):
    with pytest.raises(InputError, match="--dev"):
        rescore.rerank(rescore.prepare(replace(lists.nbest, references={})), [lm], expand=True)
    with pytest.raises(InputError, match="tuned with --expand"):
        rescore.Rescorer({"acoustic": 1, "lm1": 1}, [lm], expand=True)


@pytest.mark.parametrize(
    "damage",
    [
        lambda edits: edits["judges"][0]["forests"][0].update(columns="0"),
        lambda edits: edits["judges"][0].update(features="cost"),
        lambda edits: edits["judges"][0]["forests"][1].update(leaves=3),
        lambda edits: edits["judges"].append(edits["judges"][0]),
        lambda edits: edits["confusions"].update(pairs={"a": 2}),
        lambda edits: edits.update(letter_costs="1 2"),
        lambda edits: edits.pop("confusions"),
    ],
)
def test_damaged_edits_in_a_weights_file_are_refused(expanded, lists, tmp_path, damage):
    expanded.weights.save(tmp_path / "weights.json")
    saved = json.loads((tmp_path / "weights.json").read_text())
    damage(saved["edits"])
    (tmp_path / "weights.json").write_text(json.dumps(saved))
    with pytest.raises(InputError, match='"edits"'):
        rescore.rerank(lists, weights=rescore.Weights.load(tmp_path / "weights.json"))


def test_one_list_at_a_time_is_edited_as_a_file_of_unrelated_lists_is(expanded, lists):
    unrelated = replace(lists.nbest, ids=list(map(str, range(200))), references={})
    expected = rescore.rerank(rescore.prepare(unrelated), weights=expanded.weights).best
    rescorer = pickle.loads(pickle.dumps(rescore.Rescorer(expanded.weights)))
    found = [rescorer.rerank(*one_list(lists.nbest, i)) for i in range(200)]
    assert [each[0].text for each in found] == list(expected.values())
    assert sum(bool(each[0].edits) for each in found) > 50
    assert [sum(h.posterior for h in each) for each in found] == pytest.approx([1] * 200)


@pytest.mark.parametrize("texts", [[""], ["", "a"], ["?"], ["x" * 5000], ["word " * 3000, "a"]])
def test_odd_lists(expanded, texts):
    rescorer = rescore.Rescorer(expanded.weights, hotwords=["Zanzibar"], force=True)
    found = rescorer.conversation().rerank(texts, [0.0, -1e30][: len(texts)])
    assert found[0].index == 0 and "zanzibar" not in found[0].text


class Spy(rescore.Scorer):
    """Likes short texts, and notes what it is told."""

    def __init__(self):
        self.contexts = []

    def score(self, texts):
        return [-len(text) for text in texts]

    def columns_in_context(self, texts, context):
        self.contexts.append((texts, context))
        return self.columns(texts)


def test_other_models_judge_a_short_list_and_hear_no_reference(lm, dev, lists):
    spy = Spy()
    result = rescore.rerank(lists, [lm, spy], dev=dev, expand=True)
    assert len(result.weights.edits["judges"]) == 2
    assert wer(result) < lists.truth.oracle_wer / 3
    texts, context = spy.contexts[-1]
    assert context.heard == [lists.texts[row] for row in lists.nbest.starts]
    assert 0 < len(texts) == len(context.owners) < 20 * 200


def test_a_conversation_is_kept_only_when_asked_for_and_never_shared():
    spy = Spy()
    rescorer = rescore.Rescorer({"acoustic": 1, "lm1": 1}, [spy])
    ann, bob = rescorer.conversation(), rescorer.conversation()
    for caller, text in [(ann, "a"), (bob, "b"), (rescorer, "c"), (ann, "d"), (rescorer, "e")]:
        caller.rerank([text], [0])
    before = [
        context.heard[at] if (at := context.previous[context.owners[0]]) >= 0 else None
        for _, context in spy.contexts
    ]
    assert before == [None, None, None, "a", None]


def test_the_cache_favours_a_name_heard_elsewhere_in_the_recording(lm):
    scorer, heard = rescore.load_scorer(f"cache:{lm}"), ["the Quilter", "Kwilter", "Kwilter"]
    context = rescore.Context(["a-1", "a-2", "b-1"], heard, np.array([1, 1, 2]))
    found = scorer.columns_in_context(["Quilter", "Kwilter", "Quilter"], context)["_cache"]
    assert found == pytest.approx([np.log1p(0.1 / 202 / 1e-8), 0, 0])
    rescorer = rescore.Rescorer({"acoustic": 1, "lm1": 0, "lm1_cache": 1}, [scorer], force=True)
    talk, second = rescorer.conversation(), (["Kwilter", "Quilter"], [0, -0.1])
    talk.rerank(["the Quilter"], [0])
    assert [each.rerank(*second)[0].text for each in (talk, rescorer)] == ["Quilter", "Kwilter"]


def test_compare_ranks_combinations_with_and_without_edits(lm, dev, lists, expanded, tmp_path):
    spy, script = Spy(), "<script>x"
    named = rescore.prepare(
        replace(lists.nbest, ids=[name + script for name in lists.nbest.ids], references={}),
        {name + script: text for name, text in lists.nbest.references.items()},
    )
    found = rescore.compare(
        named, dev, lms=[lm, lm], together_with=[spy], expand=True, output=tmp_path
    )
    endings = [system.name.partition(")")[2] for system in found.systems]
    assert endings == ["", " + edits", " + Spy", " + Spy + edits"] * 2
    plain, edited = found.systems[:2]
    assert plain.edits is None and plain.p_value_against_best < 0.05
    assert edited.wer == pytest.approx(wer(expanded), abs=0.003) and edited.wer < found.oracle_wer
    assert sum(texts is named.texts for texts, _ in spy.contexts) == 1
    page = (tmp_path / "report.html").read_text()
    assert "near word" in page and script not in page
    saved = json.loads((tmp_path / "report.json").read_text())["systems"][1]["edits"]["applied"]
    assert len(saved) == len(edited.edits.applied) > 50
