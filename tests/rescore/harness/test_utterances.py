import json
import os
import random
import subprocess
import sys
from contextlib import suppress

import pytest

from lmtrain.errors import InputError
from rescore.formats import read_references
from rescore.harness.utterances import list_utterances

SCP = "u1 audio/one.wav\ncafé audio/my two.flac\n"
MANIFEST = (
    '{"id": "u1", "audio_filepath": "audio/one.wav", "duration": 1.2}\n'
    '{"id": "café", "audio_filepath": "audio/my two.flac", "duration": 100000}\n'
)
SAVED = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "tabs": lambda text: text.replace(" audio/", "\taudio/").replace(": ", ":\t"),
    "no-break space": lambda text: text.replace(" audio/", "\u00a0audio/"),
    "blank lines": lambda text: "\n" + text.replace("\n", "  \n\n"),
    "no final newline": str.rstrip,
    "decomposed": lambda text: text.replace("é", "e\u0301"),
}


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    return [folder / name for name in names]


def ids(*inputs):
    return [utterance.id for utterance in list_utterances(inputs)]


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize(("name", "text"), [("wav.scp", SCP), ("m.json", MANIFEST)])
def test_lists_as_people_save_them(tmp_path, name, text, saved):
    one, two = touch(tmp_path, "audio/one.wav", "audio/my two.flac")
    (tmp_path / name).write_bytes(SAVED[saved](text).encode())
    found = [(u.id, u.path, u.offset, u.duration) for u in list_utterances([tmp_path / name])]
    assert found == [("u1", str(one), 0, None), ("café", str(two), 0, None)]


def test_a_folder_is_searched_once_without_hidden_files(tmp_path):
    touch(tmp_path, "d/u10.WAV", "d/u2.flac", "d/sub/my u3.wav", "d/._u2.flac", "d/notes.txt")
    (tmp_path / "d/sub/loop").symlink_to(tmp_path / "d")
    assert ids(tmp_path / "d", tmp_path / "d/u2.flac") == ["my_u3", "u2", "u10"]


def test_repeated_file_names_get_longer_ids(tmp_path):
    assert ids(*touch(tmp_path, "a/x.wav", "b/x.wav")) == ["a/x", "b/x"]
    assert ids(*touch(tmp_path, "c/x.wav", "c/x.flac")) == ["x.wav", "x.flac"]


def test_names_that_the_locale_cannot_spell(tmp_path):
    assert ids(tmp_path / os.fsdecode(b"caf\xe9.wav")) == ["caf\ufffd"]
    (tmp_path / "wav.scp").write_bytes(SCP.encode())
    script = "from rescore.harness.utterances import *; print(ascii(list_utterances(['.'])[1].id))"
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=ascii_locale
    )
    assert printed.strip() == rb"'caf\xe9'"


def test_a_kaldi_folder_with_segments(tmp_path):
    (tmp_path / "wav.scp").write_text("rec /audio/rec.wav\n")
    (tmp_path / "segments").write_text("u1 rec 0 2.5\nu2 rec 2.5 -1\n")
    found = [(u.id, u.path, u.offset, u.duration) for u in list_utterances([tmp_path])]
    assert found == [("u1", "/audio/rec.wav", 0, 2.5), ("u2", "/audio/rec.wav", 2.5, None)]


@pytest.mark.parametrize(
    "paths", [["a/x.wav", "b/y.wav"], ["a/x.wav", "b/x.wav"], ["x y.wav", "x y.wav", "z.wav"]]
)
def test_a_manifest_has_the_same_ids_as_audio_and_as_references(tmp_path, paths):
    lines = [{"audio_filepath": path, "offset": n, "text": "a"} for n, path in enumerate(paths)]
    (tmp_path / "m.jsonl").write_text("\n".join(map(json.dumps, lines)))
    assert ids(tmp_path / "m.jsonl") == list(read_references(tmp_path / "m.jsonl"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("wav.scp", "\n", "lists no audio"),
        ("wav.scp", "u1 a.wav\nu2\n", "wav.scp:2: expected an id and a path"),
        ("wav.scp", "u1 a.wav\nu1 b.wav\n", "wav.scp:2: the id 'u1' is repeated"),
        ("wav.scp", "u1 sox a.sph -t wav - |\n", "wav.scp:1: .* never run"),
        ("m.json", '{"text": "a"}', 'm.json:1: .* needs "audio_filepath"'),
        ("m.json", '{"audio_filepath": "a.wav"', "not valid JSON"),
        ("m.json", '{"audio_filepath": "a.wav", "offset": -1}', "-1 is not a time"),
        ("m.json", '{"audio_filepath": "a.wav", "offset": "1,5"}', "'1,5' is not a time"),
        ("m.json", '[{"id":1,"audio_filepath":"a"},{"id":1,"audio_filepath":"b"}]', "names both"),
    ],
)
def test_bad_lists(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        list_utterances([tmp_path / name])


@pytest.mark.parametrize(("name", "text"), [("wav.scp", SCP), ("m.json", MANIFEST)])
def test_damaged_lists_raise_only_input_errors(tmp_path, name, text):
    rng = random.Random(0)
    pieces = [*'{}[]",:|~/. \n', "\\u0000", "null", "1e999", '"offset": 1,', ""]
    read = 0
    for _ in range(500):
        at = rng.randrange(len(text))
        (tmp_path / name).write_text(text[:at] + rng.choice(pieces) + text[at + rng.randrange(9) :])
        with suppress(InputError):
            names = ids(tmp_path / name)
            assert all(len(each.split()) == 1 for each in names)
            read += 1
    assert read > 50
