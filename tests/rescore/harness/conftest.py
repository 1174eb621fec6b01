import importlib
import os
import shutil
from pathlib import Path

import numpy as np
import pytest


@pytest.fixture(scope="session")
def needs():
    """Import an extra's module, or skip. CI installs every extra, so there it must not skip."""
    return importlib.import_module if os.environ.get("NO_SKIPS") else pytest.importorskip


@pytest.fixture
def tone(needs, tmp_path):
    soundfile = needs("soundfile")

    def write(name, pitch=400, seconds=1.0, rate=8000, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        wave = 0.5 * np.sin(2 * np.pi * pitch * np.arange(int(seconds * rate)) / rate)
        soundfile.write(path, wave, rate, **options)
        return path

    return write


@pytest.fixture
def heard(tmp_path, monkeypatch):
    """Install the `tone` decoder as a plugin. Returns what it has decoded: (pitch, process)."""
    site = tmp_path / "site"
    (site / "toy-1.dist-info").mkdir(parents=True)
    (site / "toy-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: toy\nVersion: 1\n")
    (site / "toy-1.dist-info/entry_points.txt").write_text(
        "[rescore.decoders]\ntone = toy_decoder:ToneDecoder\n"
    )
    shutil.copy(Path(__file__).with_name("toy_decoder.py"), site)
    monkeypatch.syspath_prepend(site)
    monkeypatch.setenv("PYTHONPATH", str(site))
    log = tmp_path / "tone.log"
    log.touch()
    monkeypatch.setenv("TONE_LOG", str(log))
    return lambda: [tuple(map(int, line.split())) for line in log.read_text().splitlines()]


@pytest.fixture(scope="session")
def speech():
    """One sentence, spoken by Piper's en_US-ljspeech-medium voice (public-domain recordings)."""
    path = Path(__file__).with_name("synthetic_speech.flac")
    return path, "the children walked to the station after dinner"
