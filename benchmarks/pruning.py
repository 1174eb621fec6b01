"""Perplexity against size, beside count cut-offs and IRSTLM's prune-lm (Debian's irstlm).

python benchmarks/pruning.py TRAIN TEST

Cut-offs reach only some sizes, so every method is measured at the size of the cut-off model
nearest to each share. Of the cut-offs near that size, the best on the test text is shown.
"""

import argparse
import itertools
import math
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from timing import header, row

import lmtrain

SHARES = (0.5, 0.1, 0.02)
SMOOTHERS = ("good-turing", "kneser-ney", "leave-one-out")
THRESHOLDS = (0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 16, 20, 25, 32)


def nearest_cutoffs(counts: lmtrain.Counts, share: float, folder: Path) -> list[list[int]]:
    """The trigram cut-offs that come closest to a share of the n-grams, give or take 2%."""
    lmtrain.write_counts(counts, folder / "counts")
    listed = [line.split("\t") for line in (folder / "counts").read_text().split("\n")[:-1]]
    orders, times = np.array([(g.count(" ") + 1, int(c)) for g, c in listed]).T
    above = {(k, t): int(np.sum(times[orders == k] > t)) for k in (2, 3) for t in THRESHOLDS}
    distance = {
        (a, b): abs(math.log((len(counts.vocab) + above[2, a] + above[3, b]) / len(times) / share))
        for a, b in itertools.combinations_with_replacement(THRESHOLDS, 2)
    }
    return [[0, *pair] for pair, own in distance.items() if own <= min(distance.values()) + 0.02]


def prune_lm(model: lmtrain.BackoffModel, size: int, folder: Path) -> lmtrain.BackoffModel:
    """The smallest model that prune-lm gives with at least `size` n-grams, by bisection."""
    source, pruned = folder / "sorted.arpa", folder / "pruned.arpa"
    lines = ["\\data\\", *(f"ngram {k}={n}" for k, n in enumerate(model.sizes, 1))]
    rank = {word: i for i, word in enumerate(model.words)}
    for k in range(1, model.order + 1):  # IRSTLM needs n-grams in the order of their prefixes.
        ngrams = sorted(model.ngrams(k).items(), key=lambda item: [rank[word] for word in item[0]])
        lines += [f"\n\\{k}-grams:"]
        lines += [
            f"{p:.7f}\t{' '.join(g)}" + f"\t{b:.7f}" * (k < model.order) for g, (p, b) in ngrams
        ]
    source.write_text("\n".join([*lines, "\n\\end\\\n"]))
    low, high, best = -11.0, -3.0, model
    for _ in range(10):
        middle = (low + high) / 2
        command = ["irstlm", "prune-lm", f"--threshold={10**middle}", str(source), str(pruned)]
        subprocess.run(command, check=True, capture_output=True)
        result = lmtrain.load(pruned)
        low, high, best = (
            (middle, high, result) if sum(result.sizes) >= size else (low, middle, best)
        )
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path)
    args = parser.parse_args()

    def perplexity(model: lmtrain.BackoffModel) -> float:
        return round(lmtrain.perplexity(model, args.test).perplexity, 1)

    with tempfile.TemporaryDirectory() as name, lmtrain.count(args.train, 3) as counts:
        folder = Path(name)
        models = {smoother: lmtrain.estimate(counts, smoother) for smoother in SMOOTHERS}
        peers = SMOOTHERS[:2]
        titles = [f"{tool}, {s}" for tool in ("cut-offs", "prune-lm") for s in peers]
        header("n-grams", *(f"lmtrain prune, {s}" for s in SMOOTHERS), *titles)
        whole = sum(models["kneser-ney"].sizes)
        row(f"{whole:,}", *map(perplexity, models.values()), *[""] * len(titles))
        for share in SHARES:
            candidates = nearest_cutoffs(counts, share, folder)
            cut = [[lmtrain.estimate(counts, s, prune=own) for own in candidates] for s in peers]
            size = min(sum(model.sizes) for model in cut[0])
            row(
                f"{size:,} ({size / whole:.0%})",
                *(perplexity(lmtrain.prune(model, ngrams=size)) for model in models.values()),
                *(min(map(perplexity, own)) for own in cut),
                *(perplexity(prune_lm(models[s], size, folder)) for s in peers),
            )


if __name__ == "__main__":
    main()
