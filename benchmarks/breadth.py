"""Time each lmtrain command and its API call at three sizes: python benchmarks/breadth.py TEXT

The sizes are a hundredth of the text, a tenth, and all of it. API times leave out start-up.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from timing import LMTRAIN, header, measure, row

import lmtrain


def jobs(
    text: Path, test: Path, folder: Path
) -> dict[str, tuple[list[object], Callable[[], object]]]:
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
            titles.append(f"{text.read_bytes().count(b' ') + len(lines) // share:,} words")
            for job, (command, call) in jobs(text, test, folder).items():
                if share == 100:
                    call()  # Compiles and loads the kernels.
                seconds = measure([*LMTRAIN, *command]).seconds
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
