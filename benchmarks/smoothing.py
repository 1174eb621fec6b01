"""Test perplexity of leave-one-out beside Kneser-Ney, and leave-one-out estimates beside the truth.

python benchmarks/smoothing.py gain TRAIN TEST [TRAIN TEST ...]
python benchmarks/smoothing.py entropy TRAIN TEST
"""

import argparse
import tempfile
from pathlib import Path

from timing import header, row

import lmtrain


def gain(pairs: list[tuple[Path, Path]], orders: list[int], dev: Path | None) -> None:
    header(
        "text", "tokens", "order", "Kneser-Ney", "leave-one-out", "change", "without unknown words"
    )
    for train, test in pairs:
        for order in orders:
            with lmtrain.count(train, order) as counts:
                base = lmtrain.perplexity(lmtrain.estimate(counts), test)
                ours = lmtrain.perplexity(lmtrain.estimate(counts, "leave-one-out", dev=dev), test)
            row(
                train.stem,
                f"{counts.tokens:,}",
                order,
                f"{base.perplexity:.2f}",
                f"{ours.perplexity:.2f}",
                f"{ours.perplexity / base.perplexity - 1:+.1%}",
                f"{ours.perplexity_without_oov / base.perplexity_without_oov - 1:+.1%}",
            )


def entropy(train: Path, test: Path, order: int) -> None:
    lines = train.read_bytes().splitlines(keepends=True)
    with lmtrain.count(train, 1) as whole:
        words = whole.vocab.words
    header("tokens", "leaving out tokens", "leaving out blocks", "test text")
    for share in (64, 16, 4, 1):
        with tempfile.NamedTemporaryFile() as part:
            part.writelines(lines[: len(lines) // share])
            part.flush()
            with lmtrain.count(part.name, order, vocab=words) as counts:
                bits = [
                    lmtrain.leave_one_out_entropy(counts, unit=unit) for unit in ("token", "block")
                ]
                bits.append(lmtrain.perplexity(lmtrain.estimate(counts), test).bits_per_word)
        row(f"{counts.tokens:,}", *(f"{own:.3f}" for own in bits))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["gain", "entropy"])
    parser.add_argument("texts", nargs="+", type=Path, metavar="TRAIN TEST")
    parser.add_argument("--orders", nargs="+", type=int, default=[3])
    parser.add_argument("--dev", type=Path)
    args = parser.parse_args()
    pairs = list(zip(args.texts[::2], args.texts[1::2], strict=True))
    if args.table == "gain":
        gain(pairs, args.orders, args.dev)
    else:
        for train, test in pairs:
            entropy(train, test, args.orders[0])


if __name__ == "__main__":
    main()
