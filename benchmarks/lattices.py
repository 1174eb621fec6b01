"""CPU time and peak memory of reading and searching one lattice, as it grows to a million links.

    python benchmarks/lattices.py LATTICES MODEL

The given lattices are joined end to end, again and again, and written in each format. Each size
and format is measured in a process of its own.
"""

import argparse
import itertools
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

from rescore.scorers.ngram import NgramScorer
from rescore.search.lattices import Lattices, read_lattices

NBEST = 100
Link = tuple[int, int, int, float, float]


def joined(lattices: Lattices, size: int) -> Iterator[Link]:
    """Source, target, word, acoustic score and LM score of `size` links or a few more."""
    start = 0
    for each in itertools.cycle(lattices.lattices):
        target = np.repeat(np.arange(len(each.entering) - 1), np.diff(each.entering))
        columns = start + each.source, start + target, each.word, each.acoustic, each.lm
        yield from zip(*(column.tolist() for column in columns), strict=True)
        start, size = start + int(target[-1]), size - len(target)
        if size <= 0:
            return


def write(source: str, size: int, folder: Path) -> int:
    lattices = read_lattices(source)
    links = list(joined(lattices, size))
    words, end = [word.replace(" ", "_") for word in lattices.words], links[-1][1]
    with open(folder / "slf", "w", encoding="utf-8") as slf:
        slf.write(f"lmscale={lattices.scales.first_pass_lm}\nN={end + 1} L={len(links)}\n")
        slf.writelines(f"I={node}\n" for node in range(end + 1))
        for number, (s, e, word, a, lm) in enumerate(links):
            slf.write(f'J={number} S={s} E={e} W="{words[word] or "!NULL"}" a={a:.2f} l={lm:.3f}\n')
    with open(folder / "kaldi", "w", encoding="utf-8") as kaldi:
        kaldi.write("u\n")
        for s, e, word, a, lm in links:
            kaldi.write(f"{s} {e} {words[word] or '<eps>'} {-lm:.3f},{-a:.2f},\n")
        kaldi.write(f"{end}\n\n")
    return len(links)


def measure(path: Path, model: str, warm_up: str) -> str:
    scorer, small = NgramScorer(model), read_lattices(warm_up)
    small.search(scorer, small.starting_weights(scorer), 1)  # Loads the kernels.
    before = psutil.Process().memory_info().rss / 2**20
    times = [time.process_time()]
    lattices = read_lattices(path)
    times.append(time.process_time())
    lattices.first_pass(NBEST)
    times.append(time.process_time())
    lattices.search(scorer, lattices.starting_weights(scorer), NBEST)
    times.append(time.process_time())
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024 - before
    beam = f"beam {min(lattices.pruned.values())}" if lattices.pruned else "exact"
    return " | ".join([*(f"{t:.2f} s" for t in np.diff(times)), beam, f"{megabytes:,.0f} MB"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lattices")
    parser.add_argument("model")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10_000, 100_000, 1_000_000])
    args = parser.parse_args()
    print("| links | format | read | first pass | search | search was | memory added |")
    print("|---" * 7 + "|")
    spawn = multiprocessing.get_context("spawn")
    with (
        tempfile.TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, spawn, max_tasks_per_child=1) as pool,
    ):
        for size in args.sizes:
            links = pool.submit(write, args.lattices, size, Path(folder)).result()
            for name in ("slf", "kaldi"):
                row = pool.submit(measure, Path(folder, name), args.model, args.lattices).result()
                print(f"| {links:,} | {name} | {row} |", flush=True)


if __name__ == "__main__":
    main()
