import random

import pytest

from lmtrain.errors import InputError
from rescore.formats import read_references, write_kaldi_text, write_trn

EXPECTED = {"u7": "red fox", "u8": "", "u9": "blue dog"}
SAMPLES = [
    "u7\tred\u00a0fox\nu8\nu9 blue  dog\n",
    ";; comment\nred fox\t(u7)\n (u8)\nblue dog (u9)\n",
    ';; LABEL "all" "A" "B"\nu7 A ann 0 1.2 <o,f0> red fox\nu8 A b 0 1 <all>\nu9 1 b 0 2 blue dog\n'
    "u9 1 gap 2 3 ignore_time_segment_in_scoring\n",
    '#!MLF!#\n"*/u7.lab"\nred\nfox\n.\n"*/u8.lab"\n.\n"*/u9.lab"\nblue\ndog\n.\n',
    "".join(f'{{"audio_filepath": "/a b/{u}.wav", "text": "{t}"}}\n' for u, t in EXPECTED.items()),
    "".join(f'{{"key": "{u}", "wav": "x{u}.wav", "txt": "{t}"}}\n' for u, t in EXPECTED.items()),
    "id,text\nu7,red fox\nu8,\nu9,blue dog\nTotal,\n",
    'Results;;\nFile;Length;Transcript\na/u7.wav;1,5;"red fox"\nu8.wav;2;\nu9.mp3;3;blue dog\n',
    "client_id\tpath\tsentence_id\tsentence\nc\tu7.mp3\t1\tred fox\nc\tu8.mp3\t2\t\n"
    "d\tu9.mp3\t3\tblue dog\n",
    "u7|red fox\nu8|\nu9|blue dog\n",
    "u7.wav,red fox\nu8.wav,\nu9.wav,blue dog\n",
    {"1/2/1-2.trans.txt": "u7 red fox\nu8\n", "3/4/3-4.trans.txt": "u9 blue dog\n"},
]


@pytest.mark.parametrize("content", SAMPLES)
@pytest.mark.parametrize("windows", [False, True])
def test_every_format_gives_the_same_transcripts(save, content, windows):
    def as_saved(text):
        return ("\ufeff" + text.replace("\n", "\r\n\r\n").rstrip() if windows else text).encode()

    assert read_references(save(content, change=as_saved)) == EXPECTED


@pytest.mark.parametrize("write", [write_kaldi_text, write_trn])
def test_writers_round_trip(tmp_path, write):
    write(EXPECTED | {"u9": " blue\ndog"}, tmp_path / "out")
    assert read_references(tmp_path / "out") == EXPECTED


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("f A s 0 2 <noise> red fox", "red fox"),
        ("{ uh / @ } { @ / a } (red) fox (f)", "uh red fox"),
        ("f1 { a / b } (red) fox", "{ a / b } (red) fox"),
        ("f1 1 2 3 4 5", "1 2 3 4 5"),
        ("u7 red fox (laughs)", "red fox (laughs)"),
    ],
)
def test_markup_is_interpreted_only_in_trn_and_stm(save, content, words):
    assert list(read_references(save(content)).values()) == [words]


def test_speaker_prefixes_are_matched_either_way(save):
    prefixed, bare = ["1-2-1-2-0", "1-2-1-2-1"], ["1-2-0", "1-2-1"]
    for written, wanted in [(prefixed, bare), (bare, prefixed)]:
        path = save("".join(f"a ({name})\n" for name in written))
        assert list(read_references(path, ids=wanted)) == wanted
    assert list(read_references(save("a-1 x\nb-1 y\n"), ids=["1"])) == ["a-1", "b-1"]


def test_manifest_files_with_one_name_stay_apart(save):
    lines = (f'{{"audio_filepath": "{folder}/1.wav", "text": "x"}}\n' for folder in "ab")
    assert list(read_references(save("".join(lines)))) == ["a/1", "b/1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("\n", "no transcripts"),
        ("u1 a\nu1 b\n", ":2: the id 'u1'"),
        ("a (u1)\nb (u2)\nc\n", ":3: a trn line"),
        ('{"audio_filepath": "a.wav"}', "--ref-column"),
        ('{"key": "a", "txt": "b"}\n{"key": "c"}', ':2: .*"txt"'),
        ("{ a / b (u1)", ":1: the braces"),
        ("a } b (u1)", ":1: the braces"),
        ("{ " * 60 + "a" + " }" * 60 + " (u1)", "nested"),
    ],
)
def test_faults_are_named(save, content, message):
    with pytest.raises(InputError, match=message):
        read_references(save(content))


@pytest.mark.parametrize("content", SAMPLES[:-1])
def test_damaged_input_is_refused_or_well_formed(save, damage, fuzz_rounds, content):
    rng = random.Random(0)
    refused = 0
    for _ in range(fuzz_rounds):
        try:
            references = read_references(save(damage(content, rng)))
        except InputError:
            refused += 1
        else:
            assert all(name.split() == [name] for name in references)
    assert 0 < refused < fuzz_rounds
