"""WER against CPU time: our CTC search beside pyctcdecode's and Flashlight's, on one core.

    python benchmarks/ctc_search.py compare DATA LM.bin [--pyctcdecode PYTHON]
    python benchmarks/ctc_search.py hour DATA LM.bin
    python benchmarks/ctc_search.py make LIBRISPEECH_AUDIO DATA [--snr 15]

DATA holds `logits/`, `text` and wav2vec2's `vocab.json`. `make` writes such a folder from audio
with white noise added. Flashlight is in the `peers` extra. pyctcdecode needs numpy 1, so PYTHON is
that of an environment with it and kenlm.

Each side climbs to its best weights on the even utterances, one step in one weight at a time, with
a beam of 100. The odd ones are held out. The sides then take turns, each in its own process, and
the fastest turn counts. Times are for the best text alone, and leave out loading.
"""

import argparse
import json
import math
import os
import subprocess
import sys
import time
import tracemalloc
from itertools import groupby
from pathlib import Path

import numpy as np
from timing import header, row

WEIGHTS = {
    # Each weight's start and step.
    "rescore": {"lm": (1, 0.2), "word_count": (1, 1), "lm_oov": (-5, 3), "lm_unigram": (0, 0.2)},
    "flashlight": {"lm_weight": (2.3, 0.46), "word_score": (1, 1), "log_add": (1, 1)},
    "pyctcdecode": {"alpha": (0.7, 0.2), "beta": (1, 1), "unk_score_offset": (-10, 4)},
}
BEAMS = {
    "rescore": [{"beam": beam} for beam in (10, 30, 100, 300, 1000)],
    "flashlight": [{"beam": 100}, {"beam": 500}, {"beam": 500, "threshold": 15}],
    "pyctcdecode": [{"beam": 100}, {"beam": 100, "beam_prune_logp": -20, "token_min_logp": -8}],
}


def open_rescore(tokens, lm, words):
    from rescore.scorers.ngram import NgramScorer
    from rescore.search.ctc import CtcSearch
    from rescore.search.ctc.alphabet import Alphabet
    from rescore.search.space import SearchWeights

    alphabet, scorer = Alphabet(tokens), NgramScorer(lm)

    def make(weights, beam):
        search = CtcSearch(
            alphabet, scorer, SearchWeights(**weights) if weights else None, beam=beam
        )
        search(np.zeros((1, len(tokens))))  # Loads the kernels.
        return lambda log_p: search(log_p)[0].text

    return make


def open_flashlight(tokens, lm, words):
    from flashlight.lib.text import decoder as flashlight
    from flashlight.lib.text.decoder.kenlm import KenLM
    from flashlight.lib.text.dictionary import Dictionary

    blank, gap = tokens.index("<pad>"), tokens.index("|")
    words = ["<unk>", *filter(set(tokens).issuperset, words)]
    model, trie = KenLM(lm, Dictionary(words)), flashlight.Trie(len(tokens), gap)
    for index, word in enumerate(words[1:], 1):
        trie.insert(
            [*map(tokens.index, word), gap], index, model.score(model.start(True), index)[1]
        )
    trie.smear(flashlight.SmearingMode.MAX)
    # Flashlight ends a word only at a boundary, so two more frames offer a last one.
    ending = np.full((2, len(tokens)), -1e4, np.float32)
    ending[:, blank] = ending[1, gap] = 0

    def make(weights, beam, threshold=25):
        options = flashlight.LexiconDecoderOptions(
            *(beam, 10, threshold, weights["lm_weight"], weights["word_score"], -math.inf, 0),
            *(weights["log_add"] > 0, flashlight.CriterionType.CTC),
        )
        search = flashlight.LexiconDecoder(options, trie, model, gap, blank, 0, [], False)

        def decode(log_p):
            closed = np.concatenate([log_p, ending])
            best = search.decode(closed.ctypes.data, *closed.shape)[0]
            return " ".join(words[index] for index in best.words if index >= 0)

        return decode

    return make


def open_pyctcdecode(tokens, lm, words):
    from pyctcdecode import build_ctcdecoder

    search = build_ctcdecoder(tokens, lm, words)

    def make(weights, beam, **pruning):
        search.reset_params(**{name: float(weight) for name, weight in weights.items()})
        return lambda log_p: search.decode(log_p, beam_width=beam, **pruning)

    return make


def read_data(folder):
    """The tokens, each utterance's log posteriors, and its reference."""
    columns = json.loads((folder / "vocab.json").read_text())
    references = dict(line.split(" ", 1) for line in (folder / "text").read_text().splitlines())
    logits = [np.load(folder / f"logits/{name}.npy").astype(np.float32) for name in references]
    log_p = [each - np.logaddexp.reduce(each, axis=1, keepdims=True) for each in logits]
    return sorted(columns, key=columns.get), log_p, list(references.values())


def serve(args):
    """One side: the model's words on the first line, then a request a line."""
    tokens, arrays, _ = read_data(args.data)
    words = json.loads(input())
    if 2 * sum(map(str.islower, words)) > len(words):
        tokens = [token.lower() for token in tokens]
    make = globals()[f"open_{args.side}"](tokens, args.lm, words)
    for line in sys.stdin:
        weights, beam, stride = json.loads(line)
        decode, started = make(weights, **beam), time.process_time()
        texts = list(map(decode, arrays[::stride]))
        print(json.dumps([texts, time.process_time() - started]), flush=True)


class Side:
    def __init__(self, name, python, args, words):
        self.name = name
        self.process = subprocess.Popen(
            [python, __file__, "serve", args.data, args.lm, "--side", name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},
        )
        print(json.dumps(words), file=self.process.stdin, flush=True)

    def decode(self, weights, beam, stride=1):
        """The texts, and the CPU seconds."""
        print(json.dumps([weights, beam, stride]), file=self.process.stdin, flush=True)
        return json.loads(self.process.stdout.readline())

    def tune(self, references):
        steps, tried = WEIGHTS[self.name], {}

        def errors(weights):
            if (key := tuple(weights.values())) not in tried:
                tried[key] = wer(references[::2], self.decode(weights, {"beam": 100}, 2)[0])
            return tried[key]

        best, before = {name: start for name, (start, _) in steps.items()}, None
        while best != before:
            before = best
            for name, (_, step) in steps.items():
                near = (best | {name: round(best[name] + way * step, 3)} for way in (0, -1, 1))
                best = min(near, key=errors)
        return best


def wer(references, texts):
    from rapidfuzz.distance import Levenshtein

    pairs = [(a.lower().split(), b.lower().split()) for a, b in zip(references, texts, strict=True)]
    return sum(Levenshtein.distance(*pair) for pair in pairs) / sum(len(a) for a, _ in pairs)


def compare(args):
    import lmtrain

    tokens, arrays, references = read_data(args.data)
    pythons = {"rescore": sys.executable, "flashlight": sys.executable}
    pythons |= {"pyctcdecode": args.pyctcdecode} if args.pyctcdecode else {}
    sides = [Side(*each, args, lmtrain.word_list(args.lm)) for each in pythons.items()]
    runs = [(sides[0], {}, {"beam": beam}) for beam in (100, 300)]
    for side in sides:
        weights = side.tune(references)
        print(f"{side.name}: {weights}", flush=True)
        runs += [(side, weights, beam) for beam in BEAMS[side.name]]
    turns = [[side.decode(*options) for side, *options in runs] for _ in range(args.repeats)]

    def rates(texts):
        parts = (slice(0, None, 2), slice(1, None, 2), slice(None))
        return [f"{wer(references[part], texts[part]):.2%}" for part in parts]

    header("Search", "Settings", "Even", "Odd", "All", "CPU (s)")
    pieces = ["" if token.startswith("<") else token.replace("|", " ") for token in tokens]
    greedy = ["".join(pieces[c] for c, _ in groupby(each.argmax(axis=1))) for each in arrays]
    row("greedy", "", *rates(greedy), "")
    for (side, weights, beam), results in zip(runs, zip(*turns, strict=True), strict=True):
        name = side.name if weights else f"{side.name}, untuned"
        settings = ", ".join(f"{option} {value}" for option, value in beam.items())
        row(name, settings, *rates(results[0][0]), f"{min(t for _, t in results):.2f}")


def hour(args):
    """The utterances end to end, over and over, at 50 frames a second."""
    from rescore.search.ctc import CtcSearch

    tokens, arrays, _ = read_data(args.data)
    search = CtcSearch(tokens, args.lm)
    search(arrays[0])
    header("Minutes", "Logits (MB)", "CPU (s)", "Peak allocated (MB)")
    for minutes in (15, 30, 60):
        logits = np.resize(np.concatenate(arrays), (minutes * 3000, len(tokens)))
        started = time.process_time()
        search(logits, 20)
        seconds = time.process_time() - started
        tracemalloc.start()
        search(logits, 20)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row(minutes, f"{logits.nbytes / 1e6:.0f}", f"{seconds:.1f}", f"{peak / 1e6:.0f}")


def make(args):
    import soundfile
    import transformers

    name = "facebook/wav2vec2-base-960h"
    model = transformers.AutoModelForCTC.from_pretrained(name).requires_grad_(False)
    processor = transformers.AutoProcessor.from_pretrained(name)
    transcripts = (path.read_text().splitlines() for path in args.audio.rglob("*.trans.txt"))
    lines = {line.split()[0]: line for each in transcripts for line in each}
    found, rng = sorted(args.audio.rglob("*.flac")), np.random.default_rng(0)
    files = [found[i * len(found) // args.files] for i in range(args.files)]
    (args.data / "logits").mkdir(parents=True)
    (args.data / "text").write_text("".join(lines[file.stem] + "\n" for file in files))
    (args.data / "vocab.json").write_text(json.dumps(processor.tokenizer.get_vocab()))
    for file in files:
        samples, rate = soundfile.read(file, dtype="float32")
        noise = rng.normal(0, samples.std() * 10 ** (-args.snr / 20), len(samples))
        inputs = processor(
            samples + noise.astype("float32"), sampling_rate=rate, return_tensors="pt"
        )
        np.save(args.data / "logits" / file.stem, model(**inputs).logits[0].numpy())


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    commands, add = parser.add_subparsers(required=True), {}
    for run in (compare, hour, make, serve):
        command = commands.add_parser(run.__name__)
        command.set_defaults(run=run)
        add[run] = command.add_argument
    add[make]("audio", type=Path)
    for run in add:
        add[run]("data", type=Path)
    for run in (compare, hour, serve):
        add[run]("lm", help="a KenLM binary")
    add[compare]("--pyctcdecode", metavar="PYTHON")
    add[compare]("--repeats", type=int, default=3)
    add[make]("--snr", type=float, default=15, help="in decibels")
    add[make]("--files", type=int, default=40)
    add[serve]("--side", choices=WEIGHTS)
    args = parser.parse_args()
    args.run(args)


if __name__ == "__main__":
    main()
