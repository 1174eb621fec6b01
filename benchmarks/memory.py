"""Build 5-grams within a budget: python benchmarks/memory.py TEXT --copies 9 --memory 4G

A larger corpus is made of copies of the text. In each further copy, every word but the 30 most
frequent is swapped with one of about the same frequency. Word frequencies therefore stay as they
were, and most longer n-grams are new, as they would be in more real text.
"""

import argparse
import random
import struct
import tempfile
from collections import Counter
from pathlib import Path

from timing import LMTRAIN, header, measure, row

FIXED_WORDS = 30


def enlarge(text: Path, copies: int, path: Path) -> int:
    with open(text, "rb") as lines:
        counts = Counter(word for line in lines for word in line.split())
    ranked = [word for word, _ in counts.most_common()]
    with open(path, "wb") as out:
        for copy in range(copies):
            rng = random.Random(copy)
            jitter = {
                w: rank * rng.uniform(1, 2) for rank, w in enumerate(ranked) if rank >= FIXED_WORDS
            }
            swapped = ranked[:FIXED_WORDS] + sorted(jitter, key=jitter.__getitem__)
            swap = dict(zip(ranked, swapped if copy else ranked, strict=True)).__getitem__
            with open(text, "rb") as lines:
                out.writelines(b" ".join(map(swap, line.split())) + b"\n" for line in lines)
    return copies * counts.total()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("--copies", type=int, default=1)
    parser.add_argument("--memory", default="1G")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        text, binary = Path(name) / "text.txt", Path(name) / "lm.bin"
        words = enlarge(args.text, args.copies, text)
        header("words", "method", "n-grams", "budget", "time and peak memory")
        for method in ("kneser-ney", "kneser-ney+hls"):
            options = [
                "--order",
                5,
                "--method",
                method,
                "--memory",
                args.memory,
                "--temp-dir",
                name,
            ]
            usage = measure([*LMTRAIN, "build", text, "-o", binary, *options], fresh=binary)
            with open(binary, "rb") as stream:
                ngrams = sum(struct.unpack("<108x5Q", stream.read(148)))
            row(f"{words:,}", method, f"{ngrams:,}", args.memory, usage)


if __name__ == "__main__":
    main()
