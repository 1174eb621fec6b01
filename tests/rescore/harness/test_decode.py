import json
import logging
import re
import signal
import subprocess
import sys
import time

import psutil
import pytest

from lmtrain.errors import InputError
from lmtrain.text.policy import TextPolicy
from rescore.cli import main
from rescore.formats import read_nbest
from rescore.harness import Settings, decode


def best(path):
    nbest = read_nbest(path)
    return {name: nbest.texts[row] for name, row in zip(nbest.ids, nbest.offsets, strict=False)}


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_lists_come_in_input_order_with_distinct_texts(heard, tone, tmp_path, caplog):
    files = [tone("b.flac", 500, rate=44100), tone("a.wav", 300), tone("c.wav", 700, 2)]
    output = tmp_path / "new folder/out.jsonl"
    with caplog.at_level(logging.INFO, "lmtrain"):
        decoded = decode(files, output, decoder="tone", policy=TextPolicy("upper"), jobs=2)
    assert list(best(output).items()) == [
        ("b", "500 HZ 1.0"),
        ("a", "300 HZ 1.0"),
        ("c", "700 HZ 2.0"),
    ]
    assert read_nbest(output).scores["acoustic"].tolist() == [-1, -3] * 3
    assert (decoded.utterances, decoded.hypotheses, decoded.failed) == (3, 6, {})
    assert len({process for _, process in heard()}) == 2
    assert caplog.messages.count("tuned up") == 1
    assert [path.name for path in output.parent.iterdir()] == ["out.jsonl"]


def test_bad_files_and_crashes_are_reported_and_the_rest_finish(heard, tone, tmp_path, capfd):
    for name, pitch in {"a": 300, "crash": 1100, "d": 400, "raise": 1200, "z": 500}.items():
        tone(f"audio/{name}.wav", pitch)
    (tmp_path / "audio/junk.wav").write_text("not audio")
    output = tmp_path / "out.jsonl"
    command = ["decode", str(tmp_path / "audio"), "--decoder", "tone", "-o", str(output)]
    assert main([*command, "--jobs", "1", "--json"]) == 1
    out, err = capfd.readouterr()
    failed = json.loads(out)["failed"]
    assert list(best(output)) == ["a", "d", "z"]
    assert "died with status 9" in failed["crash"]
    assert "ZeroDivisionError" in failed["raise"]
    assert "junk.wav: is damaged or not audio" in err
    assert "decoding: 6/6" in err and "Traceback" not in err


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_resuming_repeats_and_loses_nothing(heard, tone, tmp_path, stop):
    for name, pitch in {"a": 300, "b": 400, "c": 1300, "d": 500}.items():
        tone(f"audio/{name}.wav", pitch)
    output, journal = tmp_path / "out.jsonl", tmp_path / "out.jsonl.partial"
    command = ["decode", tmp_path / "audio", "--decoder", "tone", "-o", output, "--jobs", "1"]
    process = subprocess.Popen([sys.executable, "-m", "rescore.cli", *command])
    try:
        wait_for(lambda: len(heard()) == 3 and journal.exists())
        wait_for(lambda: journal.read_text().count('"id"') == 2)
        worker = psutil.Process(heard()[0][1])
        process.send_signal(stop)
        assert process.wait(60) == (130 if stop == signal.SIGINT else -stop)
    finally:
        (tmp_path / "go").touch()
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert not output.exists()
    with journal.open("a") as stream:
        stream.write('\n{"id": "c", "hyps": [{"te')

    assert decode(tmp_path / "audio", output, decoder="tone", jobs=1).resumed == 2
    assert [pitch for pitch, _ in heard()] == [300, 400, 1300, 1300, 500]
    decode(tmp_path / "audio", tmp_path / "whole.jsonl", decoder="tone")
    assert output.read_bytes() == (tmp_path / "whole.jsonl").read_bytes()


def test_only_the_same_audio_and_settings_are_reused(heard, tone, tmp_path):
    files, output = [tone("a.wav", 300), tone("b.wav", 400)], tmp_path / "out.jsonl.gz"

    def resumed(**options):
        return decode(files, output, decoder="tone", jobs=1, **options).resumed

    assert (resumed(), resumed()) == (0, 2)
    tone("b.wav", 600)
    assert resumed() == 1
    assert best(output) == {"a": "300 hz 1.0", "b": "600 hz 1.0"}
    assert resumed(settings=Settings(language="fr")) == 0
    assert resumed(settings=Settings(language="fr"), nbest=2) == 0
    assert read_nbest(output).offsets.tolist() == [0, 2, 4]


@pytest.fixture
def finished(heard, tone, tmp_path):
    """Five decoded files, four of them now out of reach. Returns a call that restores them."""
    tone("audio/a.wav", 300)
    for pitch, name in enumerate("bcde", 4):
        tone(f"audio/mount/{name}.wav", 100 * pitch)
    paths = sorted((tmp_path / "audio").rglob("*.wav"))
    (tmp_path / "wav.scp").write_text("".join(f"{path.stem} {path}\n" for path in paths))
    decode(tmp_path / "wav.scp", tmp_path / "out.jsonl", decoder="tone", jobs=1)
    (tmp_path / "audio/mount").rename(tmp_path / "away")
    return lambda: (tmp_path / "away").rename(tmp_path / "audio/mount")


def test_unreachable_audio_keeps_its_list_in_the_output(finished, tone, tmp_path, caplog):
    scp, output = tmp_path / "wav.scp", tmp_path / "out.jsonl"
    before = output.read_bytes()
    decoded = decode(scp, output, decoder="tone")
    assert (decoded.resumed, decoded.failed, output.read_bytes()) == (5, {}, before)
    assert "the audio of 4 utterances cannot be read" in caplog.text
    finished()
    tone("audio/mount/b.wav", 900)
    assert decode(scp, output, decoder="tone").resumed == 4
    assert best(output)["b"] == "900 hz 1.0"


@pytest.mark.parametrize("change", ["not listed", "other settings", "other files", "old version"])
def test_lists_that_leave_the_output_come_back_undecoded(finished, tmp_path, caplog, change):
    scp, output = tmp_path / "wav.scp", tmp_path / "out.jsonl"
    before, audio = output.read_text(), tmp_path / "audio" if change == "not listed" else scp
    if change == "other files":
        (audio := tmp_path / "other.scp").write_text(scp.read_text().replace("mount/", "mount/x"))
    if change == "old version":
        output.write_text(re.sub(r',"request":"\w+"', "", before))
    output.chmod(0o600)
    for _ in range(2):
        decode(audio, output, decoder="tone", nbest=2 if change == "other settings" else 20)
    journal = tmp_path / "out.jsonl.partial"
    assert list(best(output)) == ["a"] and list(best(journal)) == list("bcde")
    assert "4 earlier lists" in caplog.text and journal.stat().st_mode == output.stat().st_mode
    finished()
    assert decode(scp, output, decoder="tone").resumed >= 4
    assert output.read_text() == before and not journal.exists()


def test_a_dash_writes_the_lists_to_standard_output(heard, tone, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tone("audio/a.wav").parent)
    assert main(["decode", "a.wav", "--decoder", "tone", "-o", "-"]) == 0
    out, err = capfd.readouterr()
    assert json.loads(out)["id"] == "a" and "1 utterances" in err
    assert [path.name for path in (tmp_path / "audio").iterdir()] == ["a.wav"]


def test_audio_whose_text_does_not_fit_is_cut_again(heard, tone, tmp_path):
    files = [tone("dense.wav", 1400, 2.9), tone("endless.wav", 1500, 2.9)]
    decoded = decode(files, tmp_path / "out.jsonl", decoder="tone", jobs=1)
    seconds = [float(each) for each in best(tmp_path / "out.jsonl")["dense"].split()[2::3]]
    assert max(seconds) <= 1 and sum(seconds) == pytest.approx(2.9, abs=0.05 * len(seconds))
    assert "too many tokens" in decoded.failed["endless"]


def test_the_word_bonus_is_stored_also_beside_lists_without_it(heard, tone, tmp_path, capfd):
    toy, output = tmp_path / "site/toy_decoder.py", tmp_path / "out.jsonl"
    decode(tone("a.wav"), output, decoder="tone")
    # The scores now rise down each list, and only the bonus puts "400 hz 1.0" before "hum".
    source = toy.read_text().replace('{"acoustic": 1.0}', '{"acoustic": 1.0, "words": 2.0}')
    toy.write_text(source.replace("-1.0 - rank", "-9.0 + (text == 'hum')"))
    assert decode([tone("a.wav"), tone("b.wav")], output, decoder="tone").resumed == 1
    capfd.readouterr()
    assert main(["inspect", str(output), "--json"]) == 0
    facts = json.loads(capfd.readouterr().out)
    assert facts["first_pass_weights"] == {"acoustic": 1.0, "word_count": 2.0}
    assert (facts["order_agreement"], facts["warnings"]) == (1, [])


def test_a_command_in_wav_scp_is_never_run(heard, tone, tmp_path):
    scp, witness = tmp_path / "wav.scp", tmp_path / "witness"
    scp.write_text(f"u1 touch {witness} |\nu2 {tone('a.wav')}\nu3 $(touch {witness})\n")
    decoded = decode(scp, tmp_path / "out.jsonl", decoder="tone")
    assert not witness.exists()
    assert list(best(tmp_path / "out.jsonl")) == ["u2"]
    assert "wav.scp:1:" in decoded.failed["u1"] and "never run" in decoded.failed["u1"]


def test_a_manifest_gives_segments_and_references(heard, tone, tmp_path):
    tone("long.wav", 300, 6)
    lines = [
        {"audio_filepath": "long.wav", "duration": 1.5, "text": "one"},
        {"audio_filepath": "long.wav", "offset": 1.5, "duration": 4.5, "text": "two"},
    ]
    (tmp_path / "m.json").write_text("\n".join(map(json.dumps, lines)))
    decode(tmp_path / "m.json", tmp_path / "out.jsonl", decoder="tone")
    first, second = best(tmp_path / "out.jsonl").values()
    assert first == "300 hz 1.5"
    assert sum(map(float, second.split()[2::3])) == pytest.approx(4.5, abs=0.11)
    assert second.count("hz") > 1
    assert read_nbest(tmp_path / "out.jsonl").references == {"long-0": "one", "long-1.5": "two"}


def test_lists_that_cannot_be_reranked_draw_a_warning(heard, tone, tmp_path, caplog):
    toy = tmp_path / "site/toy_decoder.py"
    toy.write_text(toy.read_text().replace("enumerate(texts)", "enumerate(['red fox'] * 5)"))
    assert decode(tone("a.wav"), tmp_path / "out.jsonl", decoder="tone").hypotheses == 1
    assert "can gain nothing" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("a.wav -o out.jsonl --decoder nope", "installed: ctc, pocketsphinx, tone, whisper"),
        ("a.wav -o out.jsonl --beam 5", "the tone decoder takes no --beam"),
        ("a.wav -o out.jsonl --lm-weight 1", "need --lm"),
        ("a.wav -o out.jsonl --nbest 0", "from 1 to 1000"),
        ("a.wav -o out.jsonl --nbest 1000000000", "from 1 to 1000"),
        ("a.wav -o out.jsonl --jobs 0", "1 or more"),
        ("a.wav -o a.wav", "also an input"),
        ("b.wav -o a.wav", "name it like nbest.jsonl"),
        ("a.wav -o a.wav/out.jsonl", "needs a folder"),
        ("missing.wav -o out.jsonl", "no utterance could be decoded"),
    ],
)
def test_bad_usage(heard, tone, tmp_path, monkeypatch, capfd, arguments, message):
    before = tone("a.wav").read_bytes()
    monkeypatch.chdir(tmp_path)
    assert main(["decode", "--decoder", "tone", *arguments.split()]) == 2
    assert message in capfd.readouterr().err
    assert (tmp_path / "a.wav").read_bytes() == before
    assert not list(tmp_path.glob("out*"))


@pytest.mark.parametrize(
    ("decoder", "module"),
    [("pocketsphinx", "pocketsphinx"), ("ctc", "torch"), ("whisper", "torch")],
)
def test_a_missing_extra_gives_an_install_hint(tmp_path, monkeypatch, decoder, module):
    (tmp_path / f"{module}.py").write_text("raise ImportError('not installed')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(InputError, match=rf"pip install '\.\[{decoder}\]'"):
        decode(tmp_path / "a.wav", tmp_path / "out.jsonl", decoder=decoder)
