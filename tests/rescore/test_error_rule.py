"""What is an error, and what is not."""

import random
import unicodedata

import jiwer
import pytest
from whisper_normalizer.english import EnglishTextNormalizer

from rescore import (
    InputError,
    TextPolicy,
    TextRules,
    analyse,
    prepare,
    read_word_map,
    rerank,
    word_error_rate,
)
from tests.rescore.toys import GrammarScorer, make_nbest


def wer(reference, hypothesis, **rules):
    return word_error_rate({"u": reference}, {"u": hypothesis}, rules=TextRules(**rules))


@pytest.mark.parametrize(
    ("reference", "hypothesis", "exact_errors"),
    [
        ("RED FOX", "red fox", 2),
        ("Red Fox", "Red fox", 1),
        ("Straße ΟΔΟΣ", "STRASSE οδος", 2),
        ("Yes, it's red.", "yes it’s red", 3),
        ("'red' well-known", "red well known", 3),
        ("¿Qué? «sí»", "qué sí", 2),
        ("كيف حالك؟", "كيف، حالك", 2),
        ("ինչո՞ւ col·legi", "ինչու collegi", 2),
        ("\u200fred ex\u00adample", "red example", 2),
        ("ＡＢＣ１２", "abc12", 1),
        ("red fox", "<sil> red [NOISE] fox !SIL ++BREATH++ {cough}", 5),
        ("red [door slams] fox <unk>", "red fox", 3),
        ("the fox", "the(2) fox", 1),
        ("red fox", "<eng><asr><notimestamps> red fox", 1),
        ("red fox", "<|en|><|0.00|>red fox<|1.20|>", 2),
        ("red fox", "▁red ▁f ox", 3),
        ("red fox", "<sos/eos> ▁ r ed <noise> ▁fox", 6),
        ("red fox", "red f@@ ox", 2),
        ("red fox", "red f ##ox", 2),
        ("我 love 你", "我▁LOVE你", 3),
        ("สวัสดี ครับ", "สวัสดีครับ", 2),
        ("コーヒー を", "コー ヒーを。", 2),
    ],
)
def test_what_cannot_be_heard_is_no_error(reference, hypothesis, exact_errors):
    for pair in [(reference, hypothesis), (hypothesis, reference)]:
        assert wer(*pair).errors == wer(*pair).character_errors == 0
    assert wer(reference, hypothesis, exact=True).errors == exact_errors


@pytest.mark.parametrize(
    ("reference", "hypothesis"),
    [
        ("we're", "were"),
        ("café", "cafe"),
        ("3.5", "35"),
        ("$5", "5"),
        ("काम", "कम"),
        ("كَتَبَ", "كُتُب"),
        ("ไม้", "ไม่"),
        ("が", "か"),
        ("sık", "sik"),
        ("a < b", "a b"),
        ("나는 간다", "나는 온다"),
    ],
)
def test_accents_vowel_signs_and_symbols_count(reference, hypothesis):
    assert wer(reference, hypothesis).errors == 1


def test_a_mixed_text_counts_characters_and_words():
    result = wer("我喜欢 machine learning", "我喜machine earning")
    assert (result.errors, result.words, result.mixed_error_rate) == (2, 5, True)
    assert (result.character_errors, result.characters) == (2, 19)
    assert not wer("red", "红").mixed_error_rate


def test_turkish_casing_follows_the_language_or_the_references_only():
    assert wer("KAPI", "kapı", language="tr-TR").errors == 0
    assert wer("KAPI", "kapi", language="tr").errors == 1
    assert wer("It is İzmir", "it is izmir", language="en").errors == 0
    assert wer("It is", "it is ılık").errors == 1
    assert wer("İzmir", "İzmir".lower()).errors == 0


def test_dev_and_test_are_scored_alike():
    dev = prepare(make_nbest([[("ırmak", 0), ("irmak", -1)]], ["d"]), {"d": "ırmak"})
    test = prepare(make_nbest([[("irak", 0), ("ırak", -1)]], ["t"]), {"t": "Irak"})
    result = rerank(test, [GrammarScorer()], dev=dev)
    assert result.lists.truth.errors.tolist() == [1, 0] and result.weights.rules.language == "tr"


def test_one_label_in_the_references_changes_nothing():
    references = {f"u{n}": "the red fox runs" for n in range(200)}
    hypotheses = dict.fromkeys(references, "<sil> the red fox runs")
    assert word_error_rate(references, hypotheses).wer == 0
    assert word_error_rate(references | {"u0": "the red [laughter] fox runs"}, hypotheses).wer == 0


WORDS = ["red", "Fox", "it's", "naïve", "straße", "3.5", "λόγος", "मौसम", "كيف", "天", "気", "ก"]
MARKS = [chr(c) for c in range(0x10000) if unicodedata.category(chr(c))[0] == "P"]
# Some marks make labels when they come in pairs, and Armenian's stand inside words.
MARKS = [mark for mark in MARKS if mark not in "[]{}@#"]


def random_texts(rng, count=40):
    return {f"s{n % 7}-{n}": " ".join(rng.choices(WORDS, k=rng.randrange(9))) for n in range(count)}


def recase(text, rng):
    return " ".join(rng.choice([str.upper, str.lower, str.title])(word) for word in text.split())


def punctuate(text, rng):
    return " ".join(rng.choice(MARKS) + word + rng.choice(MARKS) for word in text.split())


def respace(text, rng):
    gaps = ["  ", "\t", "\xa0", "\u3000", "\n"]
    for unspaced in "天気ก":
        text = text.replace(f"{unspaced} ", unspaced + rng.choice(["", " "]))
    return rng.choice(gaps) + "".join(rng.choice(gaps) if c == " " else c for c in text)


@pytest.mark.parametrize(
    "change", [recase, punctuate, respace, lambda t, _: unicodedata.normalize("NFD", t)]
)
@pytest.mark.parametrize("seed", range(10))
def test_rewriting_a_hypothesis_never_changes_its_errors(change, seed):
    rng = random.Random(seed)
    references, hypotheses = random_texts(rng), random_texts(rng)
    changed = {name: change(text, rng) for name, text in hypotheses.items()}
    assert changed != hypotheses
    assert word_error_rate(references, changed) == word_error_rate(references, hypotheses)


@pytest.mark.parametrize("missing", ["skip", "delete"])
def test_adding_a_system_never_changes_another(missing):
    rng = random.Random(0)
    references, first, second = (random_texts(rng) for _ in range(3))
    odd = {
        name: f"<sil> İ {punctuate(text.upper(), rng)}"
        for name, text in random_texts(rng, 25).items()
    }
    systems = {"first": first, "second": second}
    before = analyse(references, systems, missing=missing).systems
    after = analyse(
        references, {"first": first, "odd": odd, "second": second}, missing=missing
    ).systems
    assert before[0] == after[0]
    assert vars(before[1]) | {"p_value_holm": 0} == vars(after[2]) | {"p_value_holm": 0}


def test_a_text_is_compared_the_same_alone_and_among_others():
    rng = random.Random(0)
    pieces = [*"ab'`.,3 <>[]▁é天\n\t", "@@ ", " ##", "<x>"]
    texts = ["".join(rng.choices(pieces[: rng.choice([8, 12, 30])], k=8)) for _ in range(2000)]
    rule = prepare(make_nbest([[("a", 0)]]), {"u0": "a"}).truth.rule
    assert rule.apply(texts) == [rule.apply([text])[0] for text in texts]


def test_whisper_english_gives_the_figure_of_its_own_package():
    pairs = [
        (
            "ON THE TWENTY NINTH OF JUNE MISTER FOX PAID FIVE DOLLARS",
            "On 29 June, Mr. Fox paid $5.",
        ),
        ("UH WE'RE GONNA COLOUR IT", "We are going to color it [music] in."),
        ("um", "Thank you."),
    ]
    rules = TextRules(normalizer="whisper-english")
    found = word_error_rate(
        *({f"u{n}": pair[side] for n, pair in enumerate(pairs)} for side in (0, 1)), rules=rules
    )
    # The leaderboard leaves out the last pair, whose reference has no word left.
    expected = jiwer.process_words(
        *(list(map(EnglishTextNormalizer(), side)) for side in zip(*pairs[:2], strict=True))
    )
    assert (found.wer, found.errors, found.utterances) == (expected.wer, 5, 2)
    assert (
        wer("mister fox has twenty nine", "Mr. Fox has 29.", normalizer="whisper-english").wer == 0
    )


def test_any_function_replaces_the_default_rule():
    assert wer("Red, fox", "red fox", normalizer=str.lower).errors == 1
    for rules, cause in [
        ({"normalizer": len}, "must return a string"),
        ({"normalizer": int}, "normalizer failed on"),
        ({"normalizer": "os:system"}, "no normalizer 'os:system'"),
        ({"normalizer": str.lower, "exact": True}, "--exact-text"),
    ]:
        with pytest.raises(InputError, match=cause):
            wer("a", "b", **rules)


def test_the_word_map_rewrites_both_sides_once(tmp_path):
    path = tmp_path / "map"
    lines = (
        "\ufeff# spellings\r\nUh\r\n\r\ncolour color\r\nall right\talright\r\ngonna => going to\r\n"
    )
    path.write_bytes(f"{lines}a b\nb c\n嗯".encode())
    words = read_word_map(path)
    assert wer("Uh, all right: gonna COLOUR", "alright going to uh color", word_map=words).wer == 0
    assert wer("all of 嗯好", "all of 好", word_map=words).words == 3
    assert wer("a", "b", word_map=words).errors == 1
    assert wer("Uh uh", "", word_map=words, exact=True).errors == 1


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        ("colour,color", ":1: .*comma"),
        ("a b\na c", ":2: .*twice"),
        ("a b\nA c", "two ways"),
        ("& and", "ignored before"),
        ("\n", "no words"),
    ],
)
def test_a_doubtful_word_map_is_refused(tmp_path, lines, cause):
    (tmp_path / "map").write_text(lines)
    with pytest.raises(InputError, match=cause):
        wer("a", "a", word_map=read_word_map(tmp_path / "map"))


def test_noise_tokens_go_from_both_sides():
    result = wer("UH, he laughs (laughs)", "he laughs uh", noise=("uh", "(laughs)"))
    assert (result.errors, result.words) == (0, 2)
    assert wer("<noise> red fox", "red fox", exact=True).words == 3
    assert wer("UH red", "red", noise=("uh",), exact=True, policy=TextPolicy("upper")).wer == 0
    assert wer("<s> red fox </s>", "red fox", exact=True).errors == 0


def test_tuning_minimises_the_errors_that_are_reported():
    # Only literally is the second hypothesis better, and only the grammar prefers it.
    lists = [[("The Red Fox", 0), ("the red fox", -1)]] * 20
    references = {f"u{number}": "the red fox" for number in range(20)}
    for exact, text in [(False, "The Red Fox"), (True, "the red fox")]:
        prepared = prepare(make_nbest(lists), references, rules=TextRules(exact=exact))
        assert set(rerank(prepared, [GrammarScorer()]).best.values()) == {text}


def test_mbr_weighs_the_same_errors():
    lists = prepare(make_nbest([[("天气很好", 0), ("天汽狠好", -0.1), ("天汽狠号", -0.1)]]))
    assert rerank(lists, mbr=True).best == {"u0": "天汽狠好"}
