"""Regenerate the bundled example: sentences from a grammar, spoken, made noisy and decoded.

    pip install '.[pocketsphinx]' piper-tts huggingface_hub
    python recipes/make_example.py -o rescore/example --work example-work

The voice is Piper's en_US-ljspeech-medium (huggingface.co/rhasspy/piper-voices), trained on the
public-domain LJ Speech recordings. Audio and lists already in the work folder are kept.
"""

import argparse
import random
import re
import sys
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lmtrain.runtime.console import progress, run_command
from lmtrain.runtime.files import atomic_output, write_text
from rescore import TextPolicy, TextRules
from rescore.formats import read_nbest, write_jsonl, write_kaldi_text
from rescore.harness import decode

GRAMMAR = Path(__file__).with_name("example_grammar.txt")
VOICE = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SEED = 1
TRAINING_SENTENCES = 8000
UTTERANCES = {"dev": 150, "test": 250}
NBEST = 10
SNR_DB = 18.0
ZIPF_EXPONENT = 0.8

Grammar = dict[str, list[str]]


def read_grammar(path: Path) -> Grammar:
    text = re.sub(r"\n +", " ", path.read_text(encoding="utf-8"))
    rules = re.findall(r"^(\w+) = (.*)", text, re.MULTILINE)
    return {name: [choice.strip() for choice in choices.split("|")] for name, choices in rules}


def expand(grammar: Grammar, rule: str, rng: random.Random) -> str:
    choices = grammar[rule]
    weights = [rank**-ZIPF_EXPONENT for rank in range(1, len(choices) + 1)]
    (choice,) = rng.choices(choices, weights)
    choice = re.sub(r"\[(.*?)\]", lambda part: part[1] if rng.random() < 0.5 else "", choice)
    return re.sub(r"\{(\w+)\}", lambda part: expand(grammar, part[1], rng), choice)


def distinct_sentences(grammar: Grammar, rng: random.Random) -> Iterator[str]:
    """No sentence comes twice, so no spoken one is in the training text."""
    seen = set()
    while True:
        sentence = " ".join(expand(grammar, "sentence", rng).split())
        sentence = re.sub(r"\ba (?=[aeio]|umbrella)", "an ", sentence)
        if sentence not in seen:
            seen.add(sentence)
            yield sentence


def make_text() -> tuple[list[str], dict[str, dict[str, str]]]:
    """The training sentences, and each spoken set's sentences by id."""
    rng = random.Random(SEED)
    source = distinct_sentences(read_grammar(GRAMMAR), rng)
    sentences = [next(source) for _ in range(TRAINING_SENTENCES + sum(UTTERANCES.values()))]
    rng.shuffle(sentences)  # the likeliest sentences are drawn first
    spoken = {
        part: {f"{part}-{number:03}": sentences.pop() for number in range(1, count + 1)}
        for part, count in UTTERANCES.items()
    }
    return sentences, spoken


def speak(sentences: dict[str, str], folder: Path) -> list[Path]:
    import soundfile
    from huggingface_hub import hf_hub_download
    from piper import PiperVoice, SynthesisConfig

    files = [hf_hub_download("rhasspy/piper-voices", name) for name in (VOICE, f"{VOICE}.json")]
    voice = PiperVoice.load(*files)
    repeatable = SynthesisConfig(noise_scale=0, noise_w_scale=0)
    paths = []
    for name, sentence in progress(sentences.items(), "speaking"):
        seed = zlib.crc32(f"{sentence} {SNR_DB}".encode())
        paths.append(path := folder / str(seed) / f"{name}.wav")
        if not path.exists():
            (speech,) = voice.synthesize(f"{sentence}.", repeatable)
            samples = add_noise(speech.audio_float_array, speech.sample_rate, seed)
            with atomic_output(path) as scratch:
                soundfile.write(scratch, samples, speech.sample_rate)
    return paths


def add_noise(speech: np.ndarray, sample_rate: int, seed: int) -> np.ndarray:
    """White noise, with a quarter of a second of it on either side."""
    level = speech.std() * 10 ** (-SNR_DB / 20)
    padded = np.pad(speech, sample_rate // 4)
    return 0.5 * (padded + np.random.default_rng(seed).normal(0, level, len(padded)))


def make_example(output: Path, work: Path, jobs: int | None) -> None:
    training, spoken = make_text()
    write_text(output / "train.txt", "".join(f"{sentence}\n" for sentence in training))
    for part, sentences in spoken.items():
        lists = work / f"{part}.jsonl"
        decoded = decode(speak(sentences, work / "audio"), lists, nbest=NBEST, jobs=jobs)
        if decoded.failed:
            sys.exit(f"{len(decoded.failed)} utterances could not be decoded")
        nbest = read_nbest(lists)
        # The dictionary writes letters as "a." and "b.", and the training text has no punctuation.
        nbest.texts = TextRules(TextPolicy(strip_punctuation=True)).apply(nbest.texts)
        nbest.scores = {name: column.round(2) for name, column in nbest.scores.items()}
        write_jsonl(nbest, output / f"{part}.jsonl")
        write_kaldi_text(sentences, output / f"{part}.ref")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="DIR")
    parser.add_argument("--work", type=Path, required=True, metavar="DIR", help="for the audio")
    parser.add_argument("--jobs", type=int, metavar="N", help="cores to use (default: all)")
    args = parser.parse_args()
    sys.exit(run_command("make_example", lambda: make_example(args.output, args.work, args.jobs)))
