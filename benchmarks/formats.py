"""Time reading a million hypotheses in several formats, and writing them as JSON Lines.

    python benchmarks/formats.py [--utterances 100000]

The peer is a plain script that uses the standard library's json and checks nothing.
"""

import argparse
import json
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from rescore.formats import read_nbest, write_jsonl
from rescore.nbest import NBest

DEPTH = 10


def invent(utterances: int) -> NBest:
    rng = np.random.default_rng(0)
    rows = utterances * DEPTH
    texts = [" ".join(f"w{n}" for n in row) for row in rng.integers(9999, size=(rows, 18)).tolist()]
    scores = np.sort(rng.random((utterances, DEPTH)) * 30).ravel().round(4)
    ids = [f"s{n // 100}-u{n}" for n in range(utterances)]
    return NBest(ids, np.arange(0, rows + 1, DEPTH), texts, {"acoustic": -scores})


def write_other_formats(nbest: NBest, folder: Path) -> None:
    names = [nbest.ids[owner] for owner in nbest.owners]
    rows = list(zip(names, nbest.ranks + 1, nbest.texts, nbest.scores["acoustic"], strict=True))
    files = {
        "csv": ["id,text,score", *(f"{u},{text},{score}" for u, _, text, score in rows)],
        "nemo": [f"{text}\t{score}" for _, _, text, score in rows],
        "kaldi/text": [f"{u}-{n} {text}" for u, n, text, _ in rows],
        "kaldi/ac_cost": [f"{u}-{n} {-score}" for u, n, _, score in rows],
    }
    for rank in range(DEPTH):
        job = f"espnet/{rank + 1}best_recog"
        files[f"{job}/text"] = [f"{u} {text}" for u, _, text, _ in rows[rank::DEPTH]]
        files[f"{job}/score"] = [f"{u} tensor({score})" for u, _, _, score in rows[rank::DEPTH]]
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("\n".join(lines))


def plain_read(path: Path) -> list[dict]:
    with path.open() as lines:
        return [json.loads(line) for line in lines]


def plain_write(records: list[dict], path: Path) -> None:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def report(label: str, work: Callable[[], object]) -> None:
    wall, cpu = time.perf_counter(), time.process_time()
    work()
    print(f"{label:24}{time.perf_counter() - wall:6.2f} s ({time.process_time() - cpu:.2f} s CPU)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--utterances", type=int, default=100_000)
    nbest = invent(parser.parse_args().utterances)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_other_formats(nbest, folder)
        report("write jsonl", partial(write_jsonl, nbest, folder / "jsonl"))
        for name in ("jsonl", "espnet", "kaldi", "nemo", "csv"):
            report(f"read {name}", partial(read_nbest, folder / name))
        report("plain script: read", partial(plain_read, folder / "jsonl"))
        records = plain_read(folder / "jsonl")
        report("plain script: write", partial(plain_write, records, folder / "plain"))


if __name__ == "__main__":
    main()
