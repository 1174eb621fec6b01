"""Time `rescore decode` beside a bare loop that asks the same recogniser for as many hypotheses.

    python benchmarks/harness.py AUDIO_FOLDER [--files 20] [--decoders ctc] [--repeats 3]

The audio must be mono at 16 kHz. Both sides are fresh processes on one core, start-up included,
and they take turns. The bare loop uses none of our code: it separates no scores, removes no
duplicates and writes nothing. For CTC it is greedy, so our whole search counts as added.
A last column shows the harness on all cores.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path

import soundfile


def bare_pocketsphinx(files: list[str], nbest: int) -> None:
    from pocketsphinx import Decoder

    decoder = Decoder(loglevel="FATAL")
    for file in files:
        decoder.reinit_feat()
        decoder.start_utt()
        decoder.process_raw(soundfile.read(file, dtype="int16")[0].tobytes(), full_utt=True)
        decoder.end_utt()
        decoder.hyp()
        list(islice(decoder.nbest(), nbest))


def bare_ctc(files: list[str], nbest: int) -> None:
    import transformers

    name = "facebook/wav2vec2-base-960h"
    model = transformers.AutoModelForCTC.from_pretrained(name).requires_grad_(False)
    processor = transformers.AutoProcessor.from_pretrained(name)
    for file in files:
        inputs = processor(soundfile.read(file)[0], sampling_rate=16000, return_tensors="pt")
        processor.batch_decode(model(**inputs).logits.argmax(-1))


def bare_whisper(files: list[str], nbest: int) -> None:
    import transformers

    name = "openai/whisper-tiny"
    model = transformers.AutoModelForSpeechSeq2Seq.from_pretrained(name)
    processor = transformers.AutoProcessor.from_pretrained(name)
    for file in files:
        inputs = processor(soundfile.read(file)[0], sampling_rate=16000, return_tensors="pt")
        # One sequence: asked for more, Whisper's `generate` repeats the whole search for each.
        processor.batch_decode(model.generate(**inputs, num_beams=nbest, language="en"))


BARE = {"pocketsphinx": bare_pocketsphinx, "ctc": bare_ctc, "whisper": bare_whisper}


def timed(command: list[str]) -> tuple[float, float]:
    """Wall and CPU seconds."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, *command], check=True, capture_output=True, env=environment)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def harness(decoder: str, files: list[str], nbest: int, *options: str) -> tuple[float, float]:
    language = ["--language", "en"] if decoder == "whisper" else []
    with tempfile.TemporaryDirectory() as scratch:
        command = ["-m", "rescore.cli", "decode", *files, "-o", f"{scratch}/nbest.jsonl"]
        return timed([*command, "--decoder", decoder, "--nbest", str(nbest), *language, *options])


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("audio", type=Path)
    parser.add_argument("--files", type=int, default=20)
    parser.add_argument("--nbest", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=1, help="the fastest run counts")
    parser.add_argument("--decoders", nargs="+", choices=BARE, default=list(BARE))
    parser.add_argument("--bare", choices=BARE, help=argparse.SUPPRESS)
    args = parser.parse_args()
    found = sorted(str(p) for p in args.audio.rglob("*") if p.suffix in (".wav", ".flac"))
    files = found[:: max(1, len(found) // args.files)][: args.files]
    if args.bare:
        BARE[args.bare](files, args.nbest)
        return

    seconds = sum(soundfile.info(file).duration for file in files)
    print(f"{len(files)} files, {seconds:.0f} s of audio, {args.nbest}-best\n")
    print("| Decoder | Bare (s) | Harness (s) | Added | Added CPU time | All cores (s) |")
    print("|---|--:|--:|--:|--:|--:|")
    for decoder in args.decoders:
        bare_command = [*sys.argv, "--bare", decoder]
        turns = [
            (timed(bare_command), harness(decoder, files, args.nbest, "--jobs", "1"))
            for _ in range(args.repeats)
        ]
        bare, ours = map(min, zip(*turns, strict=True))
        parallel, _ = harness(decoder, files, args.nbest)
        print(
            f"| {decoder} | {bare[0]:.1f} | {ours[0]:.1f} | {ours[0] / bare[0] - 1:+.1%} "
            f"| {ours[1] / bare[1] - 1:+.1%} | {parallel:.1f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
