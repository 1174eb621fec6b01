"""Feed damaged files to every reader. Run with NUMBA_BOUNDSCHECK=1 and a cache of its own.

python tests/lmtrain/fuzz.py CASES [SEED]
"""

import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import oracle

import lmtrain
from lmtrain.options import PROJECTIONS, SMOOTHERS
from lmtrain.runtime import partition
from lmtrain.text import reading as text_format
from lmtrain.toolbox.checking import history_sums

PIECES = [
    *(
        b" ",
        b"\n",
        b"\t",
        b"\r",
        b"\0",
        b"\\",
        b"-",
        b".",
        b"e",
        b"0",
        b"9" * 30,
        b"\xff",
        b"\xc2\xa0",
    ),
    *(b"<s>", b"</s>", b"<unk>", b"<UNK>", b"inf", b"nan", b"e999", b"\\end\\", b"x" * 300),
]


def damage(data, rng):
    for _ in range(rng.choice([1, 1, 1, 2, 5])):
        lines, at = data.split(b"\n"), rng.randrange(len(data) + 1)
        i, j = rng.randrange(len(lines)), rng.randrange(len(lines))
        words = data.split() or [b"a"]
        data = rng.choice(
            [
                data[:at] + rng.choice(PIECES) + data[at:],
                data[:at] + data[at + rng.randint(1, 9) :],
                data[:at] + bytes([rng.randrange(256)]) + data[at + 1 :],
                data[:at] + data[at:].replace(rng.choice(words), rng.choice(words + PIECES), 1),
                b"\n".join([*lines[:i], lines[j], *lines[i + 1 :]]),
                data[:at] if rng.random() < 0.2 else data,
            ]
        )
    return data


def assert_sound(model):
    assert all(np.nanmax(np.abs(sums - 1), initial=0) < 1e-4 for sums in history_sums(model))


def use_text(path, folder, rng, **options):
    method = rng.choice(SMOOTHERS) + rng.choice(["", *(f"+{name}" for name in PROJECTIONS)])
    order = rng.randint(1, 4)
    prune = rng.choice([None, None, [0, 1][:order], [1]])
    with lmtrain.count(options.pop("text", path), order, **options) as counts:
        lmtrain.train(counts, [folder / "out.arpa", folder / "out.bin"], method, prune=prune)
        lmtrain.write_counts(counts, folder / "out.counts")
    assert_sound(lmtrain.load(folder / "out.arpa"))


def use_model(path, folder, rng):
    lmtrain.check(path)
    model, lines = lmtrain.load(path), oracle.random_text(0, 10, words=7)
    expected = model.score(lines).log10_prob
    assert np.isfinite(expected).all()
    model.save(
        [folder / "out.arpa", folder / "out.bin"], lmtrain.Export(rng.choice(["trie", "probing"]))
    )
    for name in ("out.arpa", "out.bin"):
        assert np.allclose(lmtrain.open_model(folder / name).score(lines).log10_prob, expected)
    assert_sound(lmtrain.mix([model, lmtrain.load(folder / "clean.arpa")], [1, 1]))
    assert_sound(lmtrain.prune(lmtrain.normalize_model(model), threshold=1e-3))


def main(cases, seed=0):
    partition.MIN_SHARD_SIZE, partition.SHARD_SIZE_FACTOR, text_format.BLOCK_BYTES = 1, 3, 400
    outcomes = Counter()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        text, path = folder / "clean.txt", folder / "damaged"
        text.write_text("\n".join(oracle.random_text(0, 16, words=6, longest=5)))
        with lmtrain.count(text, 3) as counts:
            lmtrain.train(counts, [folder / "clean.arpa", folder / "clean.vocab"])
            lmtrain.write_counts(counts, folder / "clean.counts")
        readers = {
            "arpa": use_model,
            "txt": use_text,
            "counts": lambda *own: use_text(*own, from_counts=True),
            "vocab": lambda *own: use_text(*own, text=text, vocab=path),
        }
        for case in range(seed, seed + cases):
            rng = random.Random(case)
            kind = rng.choice(["arpa", "arpa", *readers])
            path.write_bytes(damage((folder / f"clean.{kind}").read_bytes(), rng))
            try:
                readers[kind](path, folder, rng)
                outcomes[kind, "read"] += 1
            except lmtrain.InputError:
                outcomes[kind, "refused"] += 1
            except Exception as error:
                error.add_note(f"case {case}, a damaged {kind} file: {path.read_bytes()!r}")
                raise
    print(sorted(outcomes.items()))
    return outcomes


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
