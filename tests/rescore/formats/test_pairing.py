"""Pairing two files of transcripts: rightly, or not at all."""

import json

import pytest

from rescore import InputError, read_nbest, read_transcripts, word_error_rate

LISTS = "".join(
    json.dumps({"id": name, "hyps": [{"text": text}, {"text": "no"}]}) + "\n"
    for name, text in [("ann", "red box"), ("bob", "blue dog")]
)


@pytest.fixture
def counts(save):
    def count(ref, hyp=None, **options):
        paired = read_transcripts(save(ref, "ref"), [save(hyp, "hyp")] if hyp else [], **options)
        (system,) = paired.systems.values()
        result = word_error_rate(paired.references, system)
        return result.errors, result.words

    return count


@pytest.mark.parametrize(
    ("ref", "hyp"),
    [
        ("red fox\nblue dog\n", "red box\nblue dog"),
        ("red fox\n\nblue dog\n\n", "red box\nblue dog\n"),
        ("\nred fox\n\nblue dog\n", "\nred box\n\nblue dog\n"),
        ("red fox blue\ndog\n", "red fox blue\n\n"),
        ("red\nfox blue dog\n", "\nfox blue dog\n"),
        ("2 foxes\nblue dog\n", "two foxes\nblue dog\n"),
        ("我有3\n狗\n", "我有三\n狗\n"),
        ("1 red fox\n2 blue dog\n", "2 blue dog\n1 red box\n"),
        ("talk-a red fox\ntalk-b blue dog\n", "talk-b blue dog\ntalk-a red box\n"),
        ("ann\tred fox\nbob\tblue dog\n", "bob blue dog\nann red box\n"),
        ("ann red fox\nbob blue dog\n", "red box (ann)\nblue dog (bob)\n"),
        ("ann red fox\nbob blue dog\n", LISTS),
        ("clip one\tred fox\nclip two\tblue dog\n", "clip two\tblue dog\nclip one\tred box\n"),
        ("c1|red fox\nc2|blue dog\n", "c1|red box\nc2|blue dog\n"),
        ("id|text\nc1|red fox\nc2|blue dog\n", "clips/c1.wav red box\nclips/c2.wav blue dog\n"),
        (
            'path\tsentence\nc1.mp3\t"Red fox\nc2.mp3\tblue dog."\n',
            "path,prediction\nc1.wav,red box\nc2.wav,blue dog",
        ),
        ("id,audio,text\n7,c1.wav,red fox\n8,c2.wav,blue dog\n", "c1 red box\nc2 blue dog\n"),
        ("reference,prediction\nred fox,red box\nblue dog,blue dog\n", None),
        ('{"id": 1, "text": "red fox blue dog", "pred_text_big": "red box blue dog"}', None),
        (
            "t 1 s 1.00 2.00 <F0_M> red fox\nu 1 s 0.0 1.0 <o> blue dog (u-0.0-F0)\n",
            "t red box\nu blue dog\n".replace("t ", "t\t").replace("u b", "u\tb"),
        ),
        (
            "u1 red fox\nu2 blue dog\n",
            "u2 1 0.0 0.1 blue\nu1 1 0.5 0.1 box 0.9\nu1 1 0.1 0.1 red\nu2 1 1.0 0.1 dog",
        ),
        (
            "r A s 0 1.0 red fox\nr A s 1 2.0 blue dog\n",
            "R 1 0.1 .1 red\nR 1 0.8 .3 box\nR 1 0.9 .3 blue\nR 1 5 .1 dog",
        ),
    ],
)
def test_one_error_in_four_words(counts, ref, hyp):
    assert counts(ref, hyp) == (1, 4)


@pytest.mark.parametrize("ending", ["", " (name)", " (talk-1.00-2.00-F0_M-S1)"])
def test_a_ted_lium_label_is_no_word(counts, ending):
    assert counts(f"talk 1 spk 1.00 2.00 <F0_M> red fox{ending}", "talk red fox")[0] == 0


@pytest.mark.parametrize(
    ("ref", "hyp", "message", "options"),
    [
        (
            "ann red fox\nbob blue dog",
            "bob blue dog\nann red box",
            "--ref-format kaldi",
            {"ref_format": "kaldi"},
        ),
        ("2 fox\nblue dog", "2 box\nblue dog", "--ref-format lines", {"ref_format": "lines"}),
        (
            "1 2\n3 4",
            "1 5\n3 4",
            "--ref-format lines",
            {"ref_format": "lines", "hyp_format": "lines"},
        ),
        (
            "u1 red fox\nu2 blue dog",
            "red box\nblue dog",
            "--hyp-format lines",
            {"hyp_format": "lines"},
        ),
        (
            "u1 red (x1)\nu2 dog (x2)",
            "u1 box (x1)\nu2 dog (x2)",
            "--ref-format trn",
            {"ref_format": "trn"},
        ),
        (
            "id,text,sentence\n1,a,red fox blue dog",
            "1 red box blue dog",
            "--ref-column",
            {"ref_column": "sentence"},
        ),
        (
            "c1|a|red fox\nc2|b|blue dog",
            "c1 red box\nc2 blue dog",
            "--ref-column",
            {"ref_column": "3"},
        ),
        (
            "clip,said\nc1,red fox\nc2,blue dog",
            "c1 red box\nc2 blue dog",
            "-format",
            {"ref_column": "said"},
        ),
        (
            '{"text": "red fox blue dog", "pred_text_a": "", "pred_text_b": "red box blue dog"}',
            None,
            "--hyp-column",
            {"hyp_columns": ["pred_text_b"]},
        ),
    ],
)
def test_two_readings_are_refused_until_an_option_settles_them(counts, ref, hyp, message, options):
    with pytest.raises(InputError, match=message):
        counts(ref, hyp)
    assert counts(ref, hyp, **options) == (1, 4)


@pytest.mark.parametrize(
    ("ref", "hyp", "message"),
    [
        ("red fox\nblue dog\n", "red fox\n", "have 2 and 1 lines"),
        ("red\n\nfox\n", "red\nfox\n\n", "blank lines in different places"),
        ("u1 red fox\n", None, "only one side"),
        ('{"audio_filepath": "a.wav", "text": "red"}', None, "only one side"),
        ("id,text\nu1,red\nTotal,one line\n", "u1 red", ":3: .*row of totals"),
        ("r A s 0 1.0 red\n", "q A 0.1 0.1 red\nr A 0.1 0.1 red", "no reference .q-A"),
    ],
)
def test_faults_are_named(counts, ref, hyp, message):
    with pytest.raises(InputError, match=message):
        counts(ref, hyp)


def test_lists_with_ids_take_plain_lines_only_when_told(save):
    lists, ref = save(LISTS), save("red fox\n\n", "ref")
    with pytest.raises(InputError, match="--ref-format lines"):
        read_nbest(lists, ref=ref)
    assert read_nbest(lists, ref=ref, ref_format="lines").references == {
        "ann": "red fox",
        "bob": "",
    }


def test_an_stm_names_the_speakers(save):
    nbest = read_nbest(save(LISTS), ref=save("ANN A x 0 1 red\nBOB A y 0 1 dog\n", "ref"))
    assert (nbest.references, nbest.speakers) == (
        {"ann": "red", "bob": "dog"},
        {"ann": "x", "bob": "y"},
    )
