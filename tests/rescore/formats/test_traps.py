"""Each format's own traps, and the checks that they share."""

import json
import math

import numpy as np
import pytest

from lmtrain.errors import InputError
from rescore.formats import assemble, read_nbest


def record(name, *scores):
    hyps = [{"text": f"w{i}", "scores": {"acoustic": score}} for i, score in enumerate(scores)]
    return json.dumps({"id": name, "hyps": hyps}) + "\n"


def test_scores_that_rise_down_the_lists_need_a_sign(save):
    path = save("".join(record(f"u{i}", 1, 2, 3) for i in range(5)))
    with pytest.raises(InputError, match="--sign cost"):
        read_nbest(path)
    nbest = read_nbest(path, sign="cost", log_base="10")
    assert nbest.scores["acoustic"][:3] == pytest.approx(np.log([0.1, 0.01, 0.001]))
    assert "negated" in nbest.assumptions["sign"]
    assert read_nbest(path, sign="score").scores["acoustic"][0] == 1


def test_empty_and_impossible_lists_keep_their_utterance(save):
    inf = math.inf
    nbest = read_nbest(save(record("a") + record("b", -1, -inf, -2) + record("c", -inf, -inf)))
    assert nbest.offsets.tolist() == [0, 1, 3, 4]
    assert nbest.texts == ["", "w0", "w2", "w0"]
    assert nbest.scores["acoustic"].tolist() == [0, -1, -2, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("just some prose\n", "no N-best format matches"),
        (record("a", -1) + record("a", -2), ":2: the id 'a' is also on line 1"),
        (record("a", -1) + record("b", "-2"), ":2: found the scores"),
        (record("a", -1) + record("b", True), ":2: found the scores"),
        (record("a", -1) + record("b", math.nan), "'b' has the score nan"),
        (record("a", -1) + record("b", -2)[:-9], ":2: this is not valid JSON"),
        (record("a", -1) + '{"id": "b", "hyps": [3]}', ":2: expected a line like"),
        (record("a", -1).replace("w0", r"w\u0000"), "'a' holds a NUL"),
        ("id,text,score\nu,red, fox,-1\n", ":2: has 4 cells"),
        ("id,text,score\nu,red,-1,5\n", ":2: has 4 cells"),
        ("id,text,score\nu,red,\n", ":2: '' is not a score"),
        ('id,text,score\nu,red,"-1,234"\n', "decimals or thousands"),
        ("id,text,score\nu,a,3\nu,b,4\n", "--sign cost"),
        ("id,text,value\nu,a,3\n", "--column HEADER=acoustic"),
        ("id,text,hyp,score\nu,a,b,3\n", "both 'text' and 'hyp'"),
        ("id,rank,text,score\nu,1,a,3\nu,1,b,2\n", "two hypotheses of rank 1"),
        ('#!MLF!#\n"*/u.rec"\nred -1\n', "truncated"),
        ('#!MLF!#\n"*/u.rec"\n0 1 r -1 red\n.\n', ":3: .*without -m"),
        ({"text": "u-1 5 6\n", "ac_cost": "u-1 1\n"}, "--words"),
        ({"text": "u-1 a\nu-2 b\n", "ac_cost": "u-1 1\n"}, "ac_cost: 'u-2' has no score"),
        ({"text": "u-1 a\n", "ac_cost": "u-1 1\nu-2 2\n"}, "'u-2' has a score but no text"),
        ({"1best_recog/text": "u a\n", "1best_recog/score": "u tensor(nan)\n"}, "score:1: 'nan'"),
        ({"2best_recog/text": "u a\n", "2best_recog/score": "u -1\n"}, "missing from 1best"),
        ({"a": "NBestList1.0\n(-1) x\n", "b": "-1 -1 1 x\n"}, "another SRILM format"),
    ],
)
def test_faults_are_named(save, content, message):
    with pytest.raises(InputError, match=message):
        read_nbest(save(content))


@pytest.mark.parametrize("limit", ["MAX_LIST", "MAX_CHARACTERS"])
def test_limits(save, monkeypatch, limit):
    monkeypatch.setattr(assemble, limit, 1)
    with pytest.raises(InputError, match="the limit is 1"):
        read_nbest(save(record("a", -1, -2)))


@pytest.mark.parametrize("weight", [0.3, 10, 14])
def test_the_first_pass_lm_weight_is_recovered_from_the_order(save, weight):
    rng = np.random.default_rng(0)
    files = {"nbest.tra": "", "nbest.ac_cost": "", "nbest.lm_cost": ""}
    for utterance in range(100):
        costs = sorted(rng.random((12, 2)) * [10 * weight, 10], key=lambda c: c @ [1, weight])
        for rank, (acoustic, lm) in sorted(enumerate(costs, 1), key=str):
            for name, value in zip(files, [f"w{rank}", acoustic, lm], strict=True):
                files[name] += f"a-b{utterance}-{rank} {value}\n"
    nbest = read_nbest(save(files) / "nbest.tra")
    assert nbest.ids[0] == "a-b0"
    assert nbest.texts[:12] == [f"w{rank}" for rank in range(1, 13)]
    assert nbest.first_pass["first_pass_lm"] == pytest.approx(weight, rel=0.02)


def test_neighbouring_files_and_extra_keys_do_not_confuse_recognition(save):
    kaldi = {"nbest.txt": "u-1 a\n", "nbest.ac": "u-1 8\n", "text": "u b\n", "lat.1": "\0"}
    assert read_nbest(save(kaldi, "kaldi")).texts == ["a"]
    srilm = {"u.nbest": "-1 -1 1 a\n", "v.nbest": "", "README": "Lists.\n", ".DS_Store": "\0"}
    assert read_nbest(save(srilm, "srilm")).texts == ["a", ""]
    assert read_nbest(save(record("u", -1).replace("{", '{"input": "u.wav", ', 1))).texts == ["w0"]


def test_kaldi_keeps_graph_costs_when_the_old_lm_is_known(save):
    files = {"words_text": "u-1 a\n", "acwt": "u-1 80\n", "lmwt.withlm": "u-1 14\n"}
    nbest = read_nbest(save(files | {"lmwt.nolm": "u-1 4\n", "lmwt.rnn": "u-1 9\n"}))
    assert {name: column[0] for name, column in nbest.scores.items()} == {
        "acoustic": -80,
        "first_pass_lm": -10,
        "first_pass_graph": -4,
    }
    assert nbest.first_pass == {"acoustic": 1, "first_pass_lm": 10, "first_pass_graph": 10}


@pytest.mark.parametrize(
    "template",
    [
        "{{'decoder': tensor({}, device='cuda:0'), 'ctc': tensor({}), 'lm': tensor({})}}",
        '{{"decoder": "tensor({})", "ctc": "tensor({})", "lm": "tensor({})"}}',
    ],
)
def test_espnet_parts_take_the_fused_lm_out(save, template):
    parts = -np.random.default_rng(0).random((8, 3)).round(4) * 20
    files = {
        "text": ["red fox"] * 8,
        "score": parts @ [0.7, 0.3, 0.6],
        "scores": [template.format(*row) for row in parts],
    }
    folder = {
        f"1best_recog/{name}": "".join(f"u{i} {value}\n" for i, value in enumerate(values))
        for name, values in files.items()
    }
    nbest = read_nbest(save(folder))
    assert nbest.first_pass == {"acoustic": 1, "first_pass_lm": 0.6}
    assert nbest.scores["acoustic"] == pytest.approx(parts @ [0.7, 0.3, 0])
    assert nbest.scores["first_pass_ctc"] == pytest.approx(parts[:, 1])


def test_espnet_prefers_jobs_to_the_merged_first_rank(save):
    job = {"1best_recog/text": "u a\nv\n", "1best_recog/score": "u tensor(-1.)\nv 0.0\n"}
    files = {f"logdir/output.1/{name}": text for name, text in job.items()} | job
    files |= {
        "logdir/output.1/2best_recog/text": "u b",
        "logdir/output.1/2best_recog/score": "u -2",
    }
    assert read_nbest(save(files)).texts == ["a", "b", ""]


def test_moses_leaves_the_lm_in_when_its_weight_cannot_be_known(save):
    nbest = read_nbest(save("0 ||| red fox ||| lm: -11.7 w: -2 ||| -3.9\n"))
    assert nbest.scores["acoustic"] == [-3.9] and nbest.scores["first_pass_lm"] == [-11.7]
    assert nbest.first_pass == {"acoustic": 1}


def test_nemo_short_beams_are_realigned_or_refused(save):
    ref = save("".join(f'{{"audio_filepath": "a/{u}.wav", "text": "x"}}\n' for u in "uv"), "ref")
    nbest = read_nbest(save("a\t-1\nb\t-2\nc\t-3\n\t-1\n"), ref=ref)
    assert (nbest.ids, nbest.offsets.tolist(), nbest.texts[3]) == (["u", "v"], [0, 3, 4], "")
    with pytest.raises(InputError, match="some may be short"):
        read_nbest(save("a\t-1\nb\t-2\nc\t-3\n"), ref=ref)
    assert read_nbest(save("a\t-1\nb\t-2\nc\t-3\nd\t-4\n"), beam_size=2).ids == ["0", "1"]


def test_plain_sentences_are_not_taken_for_ids_and_words(save):
    nbest = read_nbest(save("a\t-1\nb\t-2\nc\t-1\nd\t-2\n"), ref=save("red fox\nblue dog", "ref"))
    assert nbest.references == {"0": "red fox", "1": "blue dog"}


def test_vosk_confidences_are_log_scores_although_positive(save):
    hyps = [{"confidence": 312.5, "text": "red fox"}, {"confidence": 310.1, "text": "read fox"}]
    nbest = read_nbest(save('{"partial": "re"}\n' + json.dumps({"alternatives": hyps}), "u7.json"))
    assert nbest.ids == ["u7"]
    assert nbest.scores["acoustic"].tolist() == [312.5, 310.1]


def test_vosk_segments_of_one_recording_are_joined(save):
    segments = [{"a": 9, "b": 8, "c": 1}, {"d": 5, "e": 3}, {"": 2}]
    results = [
        {"alternatives": [{"text": text, "confidence": score} for text, score in segment.items()]}
        for segment in segments
    ]
    nbest = read_nbest(save({"u.json": json.dumps(results)}))
    assert nbest.texts == ["a d", "b d", "a e"]
    assert nbest.scores["acoustic"].tolist() == [16, 15, 14]


def test_mlm_scoring_keys_are_ordered_as_numbers(save):
    entry = {f"hyp_{n}": {"score": -n, "text": str(n)} for n in range(1, 12)} | {"ref": "1"}
    nbest = read_nbest(save(json.dumps({"u": entry}, sort_keys=True)))
    assert nbest.texts == [str(n) for n in range(1, 12)]
    assert nbest.references == {"u": "1"}


def test_hyporadise_padding_and_variants(save):
    entries = [
        {"input": ["a", "<UNK>", "a"], "output": "<UNK>"},
        {"input1": "b c.", "input2": "d e. f.", "output": "b"},
    ]
    nbest = read_nbest(save(json.dumps(entries)))
    assert nbest.texts == ["a", "", "b c", "d e", "f"]
    assert nbest.references == {"0": "", "1": "b"}


@pytest.mark.parametrize(
    "content",
    [
        'id,text,score\nu,"red, fox",-1234.5\nu,b,-2000\n',
        "id;text;score\nu;red, fox;-1\u00a0234,5\nu;b;-2000\n",
        'id\ttext\tscore\nu\t"red, fox\n\t"\t-1234.5\nu\tb\t-2000\n',
        "id;text;score\nu;red, fox;-1234,5\nu;b;-2000\n",
        "sep=;\nResults;;\n\nUtterance ID;Text;Score;\nu;red, fox;-1.234,5;\n;;\nu;b;-2.000;\n",
        'id,text,score\nu,"red, fox","-1,234.5"\nid,text,score\nu,b,"-2,000"\n',
        '"id"\t"text"\t"score"\n"u"\t"red, fox"\t"−1234,5"\nu\tb\t-2e3\n',
        ',id,text,score,wer,wer_score\n0,u,b,-2000,0,0\n1,u,"red, fox",-1234.5,1,1\n'
        "2,v,c,-1,0,0\n3,v,d,-2,0,0\n",
    ],
)
def test_tables_as_spreadsheets_save_them(save, content):
    nbest = read_nbest(save(content))
    assert nbest.texts[:2] == ["red, fox", "b"]
    assert list(nbest.scores) == ["acoustic"]
    assert nbest.scores["acoustic"][:2].tolist() == [-1234.5, -2000]


def test_table_roles_probabilities_and_bare_quotes(save):
    path = save('clip\tsaid\tprob\tspeaker\tref\nu 1\t"a\t0.5\tann\tb\nu 1\tb"\t0.25\t\t\n')
    nbest = read_nbest(path, columns={"clip": "id", "said": "text"})
    assert nbest.texts == ['"a', 'b"']
    assert nbest.scores["acoustic"] == pytest.approx(np.log([0.5, 0.25]))
    assert (nbest.speakers, nbest.references) == ({"u_1": "ann"}, {"u_1": "b"})


def test_google_gives_only_its_first_choice_a_confidence(save):
    def result(first, second):
        return {"alternatives": [{"transcript": first, "confidence": 0.9}, {"transcript": second}]}

    answer = {"results": [result("red fox", "read fox"), result(" runs", " ruins")]}
    nbest = read_nbest(save({"a.json": json.dumps(answer), "silence.json": "{}"}))
    assert (nbest.ids, nbest.texts) == (["a", "silence"], ["red fox runs", "read fox runs", ""])
    assert nbest.scores["acoustic"].tolist() == [0, -1, 0]
    assert "rank" in nbest.assumptions["sign"]


def test_azure_starts_with_the_text_that_it_displayed(save):
    hyps = [
        {"Confidence": p, "Lexical": t, "Display": t}
        for t, p in zip("abc", [0.1, 0.5, 0.9], strict=True)
    ]
    assert read_nbest(save(json.dumps({"DisplayText": "b", "NBest": hyps}))).texts == [
        "b",
        "c",
        "a",
    ]


def test_channels_are_not_joined_into_one_utterance(save):
    results = [{"alternatives": [{"transcript": "a"}], "channelTag": tag} for tag in (1, 2)]
    with pytest.raises(InputError, match="2 audio channels"):
        read_nbest(save(json.dumps({"results": results})))


def test_transducer_beams_are_ordered_by_score_per_token(save):
    beams = {
        "u": [["turn the lamp on now", -5.0], ["turn the lamp on", -4.4], ["turn lamp on", -3.6]],
        "v": [["we walk by a river", -6.0], ["we walk by river", -5.2], ["we walk river", -4.2]],
    }
    beams = {f"{name}{n}": hyps for n in range(6) for name, hyps in beams.items()}
    lines = [
        {"audio_filepath": f"{name}.wav", "text": "x", "beams": b} for name, b in beams.items()
    ]
    manifest = save("\n".join(map(json.dumps, lines)), "manifest")
    rows = "".join(f"{text}\t{score}\n" for hyps in beams.values() for text, score in hyps)
    for nbest in (read_nbest(manifest), read_nbest(save(rows), ref=manifest)):
        assert nbest.references == dict.fromkeys(beams, "x") and nbest.ids == list(beams)
        assert nbest.sizes.tolist() == [3] * 12
        assert nbest.scores["acoustic"][:3].tolist() == [-5, -4.4, -3.6]


@pytest.mark.parametrize("last", ["Total,,-3", "TOTAL,2,-3", ",Total,-3", "Total"])
def test_a_row_of_totals_is_not_an_utterance(save, last):
    assert read_nbest(save(f"id,text,score\nu,a,-1\nu,b,-2\n{last}\n")).ids == ["u"]


def test_texts_and_scores_side_by_side_must_be_equally_many(save):
    with pytest.raises(InputError, match=r":1: .*each of the 2 texts"):
        read_nbest(save('{"id": "u", "hyps": ["a", "b"], "scores": [-1]}'))
