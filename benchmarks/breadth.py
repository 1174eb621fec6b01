"""Time each command and its API call at three sizes: python benchmarks/breadth.py TEXT

The sizes are a hundredth of the text, a tenth, and all of it. API times leave out start-up.
The N-best lists are the text's sentences, each with ten randomly damaged copies.
"""

import argparse
import json
import random
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from timing import LMTRAIN, header, measure, row

import lmtrain
import rescore

RESCORE = [Path(sys.executable).with_name("rescore")]

Jobs = dict[str, tuple[list[object], Callable[[], object]]]


def jobs(text: Path, test: Path, folder: Path) -> Jobs:
    arpa, other, out, binary = (folder / name for name in ("a.arpa", "b.arpa", "c.arpa", "d.bin"))
    lmtrain.build(test, other)

    def stats() -> object:
        with lmtrain.count(text) as counts:
            return lmtrain.order_estimates(counts), lmtrain.coverage_curve(counts)

    def count() -> None:
        with lmtrain.count(text, hold_out=False) as counts:
            lmtrain.write_counts(counts, folder / "counts")

    def build(method: str) -> tuple[list[object], Callable[[], object]]:
        command = ["build", text, "-o", binary, "--method", method]
        return command, lambda: lmtrain.build(text, binary, method=method)

    return {
        "build": (["build", text, "-o", arpa], lambda: lmtrain.build(text, arpa)),
        "build, +hls": build("kneser-ney+hls"),
        "build, +hls-full": build("kneser-ney+hls-full"),
        "build, leave-one-out": build("leave-one-out"),
        "count": (["count", text, "-o", folder / "counts"], count),
        "build --from-counts": (
            ["build", folder / "counts", "--from-counts", "-o", binary],
            lambda: lmtrain.build(folder / "counts", binary, from_counts=True),
        ),
        "stats": (["stats", text], stats),
        "ppl, ARPA": (["ppl", arpa, text], lambda: lmtrain.perplexity(arpa, text)),
        "ppl, binary": (["ppl", binary, text], lambda: lmtrain.perplexity(binary, text)),
        "check": (["check", arpa], lambda: lmtrain.check(arpa)),
        "convert": (["convert", arpa, "-o", binary], lambda: lmtrain.load(arpa).save(binary)),
        "prune": (
            ["prune", arpa, "-o", out, "--threshold", 1e-8],
            lambda: lmtrain.prune(lmtrain.load(arpa), threshold=1e-8).save(out),
        ),
        "mix": (
            ["mix", arpa, other, "-o", out, "--weights", "1,1"],
            lambda: lmtrain.mix([lmtrain.load(arpa), lmtrain.load(other)], [1, 1]).save(out),
        ),
        "project": (
            ["project", arpa, test, "-o", out],
            lambda: lmtrain.project(lmtrain.load(arpa), test).save(out),
        ),
    }


def write_lists(sentences: list[bytes], nbest: Path, ref: Path) -> None:
    rng, lists, references = random.Random(0), [], []
    for i, words in enumerate(sentence.decode().split() for sentence in sentences):
        texts = [[rng.choice(words) if rng.random() < 0.1 else w for w in words] for _ in range(10)]
        hyps = [{"text": " ".join(own), "scores": {"acoustic": -k}} for k, own in enumerate(texts)]
        lists.append(json.dumps({"id": f"s{i % 40}-{nbest.stem}{i}", "hyps": hyps}) + "\n")
        references.append(f"s{i % 40}-{nbest.stem}{i} {' '.join(words)}\n")
    nbest.write_text("".join(lists))
    ref.write_text("".join(references))


def rescore_jobs(sentences: list[bytes], text: Path, folder: Path) -> Jobs:
    names = ("test.jsonl", "test.ref", "dev.jsonl", "dev.ref", "d.bin", "out")
    nbest, ref, dev, dev_ref, lm, out = (folder / name for name in names)
    write_lists(sentences, nbest, ref)
    write_lists(sentences[:1000], dev, dev_ref)
    tuned, best = (
        [nbest, "--ref", ref, "--dev", dev, "--dev-ref", dev_ref, "-o", out],
        out / "best.txt",
    )

    def lists(path: Path = nbest, references: Path = ref) -> rescore.Lists:
        return rescore.prepare(rescore.read_nbest(path, ref=references))

    return {
        "rescore run": (
            ["run", *tuned, "--lm", lm],
            lambda: rescore.save(rescore.rerank(lists(), [lm], dev=lists(dev, dev_ref)), out),
        ),
        "rescore wer": (
            ["wer", ref, best],
            lambda: rescore.word_error_rate(*map(rescore.read_references, (ref, best))),
        ),
        "rescore inspect": (["inspect", nbest, "--ref", ref], lambda: rescore.inspect(lists())),
        "rescore convert": (
            ["convert", nbest, "-o", out / "copy.jsonl"],
            lambda: rescore.write_jsonl(rescore.read_nbest(nbest), out / "copy.jsonl"),
        ),
        "rescore compare, one method": (
            ["compare", *tuned, "--train", text, "--methods", "kneser-ney"],
            lambda: rescore.compare(
                lists(), lists(dev, dev_ref), train=text, methods=["kneser-ney"], output=out
            ),
        ),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    lines = parser.parse_args().text.read_bytes().splitlines(keepends=True)
    table: dict[str, list[str]] = {}
    titles = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        text, test = folder / "text.txt", folder / "test.txt"
        for share in (100, 10, 1):
            text.write_bytes(b"".join(lines[: len(lines) // share]))
            test.write_bytes(b"".join(lines[-len(lines) // share // 20 :]))
            words = len(text.read_bytes().split())
            titles.append(f"{words:,} words, {1_000_000 // share:,} hypotheses")
            every = jobs(text, test, folder) | rescore_jobs(
                lines[-100_000 // share :], text, folder
            )
            for job, (command, call) in every.items():
                if share == 100:
                    call()  # Compiles and loads the kernels.
                seconds = measure(
                    [*(RESCORE if job.startswith("rescore") else LMTRAIN), *command]
                ).seconds
                started = time.perf_counter()
                call()
                table.setdefault(job, []).append(
                    f"{seconds:.1f} / {time.perf_counter() - started:.2f}"
                )
    header("seconds: command / API", *titles)
    for job, cells in table.items():
        row(job, *cells)


if __name__ == "__main__":
    main()
