"""A toy package, installed by pip outside the project, adds a plugin of every kind."""

import json
import os
import subprocess
import sys
import wave
import zipfile
from pathlib import Path

import pytest

ENTRY_POINTS = """
[rescore.formats]
semicolons = toy_plugin
[rescore.scorers]
avoid = toy_plugin:Avoid
broken = toy_plugin:Missing
ngram = toy_plugin:Avoid
[rescore.decoders]
parrot = toy_plugin:Parrot
[rescore.normalizers]
initials = toy_plugin:initials
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugin")
    wheel = folder / "toy_plugin-1.0-py3-none-any.whl"
    info = {
        "METADATA": "Metadata-Version: 2.1\nName: toy-plugin\nVersion: 1.0\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "entry_points.txt": ENTRY_POINTS,
        "RECORD": "",
    }
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.write(Path(__file__).with_name("toy_plugin.py"), "toy_plugin.py")
        for name, text in info.items():
            archive.writestr(f"toy_plugin-1.0.dist-info/{name}", text)
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--disable-pip-version-check"]
    subprocess.run([*pip, "--target", folder / "site", wheel], check=True, capture_output=True)
    return folder / "site"


@pytest.fixture
def run(site, tmp_path):
    (tmp_path / "lists.txt").write_text("TOY LISTS\nu1;-1;red box\nu1;-2;red fox\n")
    (tmp_path / "weights.json").write_text('{"weights": {"acoustic": 1, "lm1": 5}}')

    def command(line):
        return subprocess.run(
            [sys.executable, "-m", "rescore.cli", *line.split()],
            cwd=tmp_path,
            env=os.environ | {"PYTHONPATH": str(site)},
            capture_output=True,
            text=True,
        )

    return command


def test_a_plugins_format_and_scorer(run, tmp_path):
    result = run("run lists.txt --lm avoid:box --weights weights.json -o out --json")
    assert json.loads(result.stdout)["lists"]["format"] == "semicolons"
    assert (tmp_path / "out/best.txt").read_text() == "u1 red fox\n"


def test_a_plugins_decoder(run, tmp_path):
    pytest.importorskip("soundfile")
    with wave.open(str(tmp_path / "a.wav"), "wb") as audio:
        audio.setparams((1, 2, 16000, 0, "NONE", ""))
        audio.writeframes(b"\x10\x10\x00\x00" * 4000)
    assert run("decode a.wav --decoder parrot --jobs 1 -o a.jsonl").returncode == 0
    assert json.loads((tmp_path / "a.jsonl").read_text())["hyps"][0]["text"] == "pretty polly"


@pytest.mark.parametrize(
    ("name", "cause"), [("broken", "could not be loaded"), ("ngram", "claimed")]
)
def test_a_faulty_plugin_is_named(run, name, cause):
    result = run(f"inspect lists.txt --lm {name}:x")
    assert result.returncode == 2
    assert cause in result.stderr
    assert "toy_plugin" in result.stderr


def test_a_normalizer_is_found_by_name(run, tmp_path):
    (tmp_path / "ref").write_text("u1 red fox\n")
    (tmp_path / "hyp").write_text("u1 read box\n")
    assert json.loads(run("wer ref hyp --normalizer initials --json").stdout)["wer"] == 0.5
