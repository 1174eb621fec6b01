"""Adapt a general model to a domain: linear mixing against likelihood-set projection.

    python recipes/adaptation.py DATA -o exp/adaptation

DATA holds general.txt, and train.txt, dev.txt and test.txt from the domain, a sentence a line.
The published table takes as general text the Project Gutenberg novels of the Microsoft Research
Sentence Completion Challenge, and as the domain Mikolov's split of the Penn Treebank (derived
from LDC99T42), with its validation text as dev.txt. All text is put in lower case.
"""

import argparse
import sys
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

from stages import require_files, stage

import lmtrain
from lmtrain.runtime.console import run_command

POLICY = lmtrain.TextPolicy(case="lower")


def main(args: argparse.Namespace) -> None:
    files = [args.data / f"{name}.txt" for name in ("general", "train", "dev", "test")]
    require_files(*files)
    general, train, dev, test = files

    @cache
    def words() -> list[str]:
        """Perplexities compare only over one vocabulary."""
        with lmtrain.count([general, train], 1, policy=POLICY, hold_out=False) as counts:
            return counts.vocab.words

    @cache
    def trained(*texts: Path) -> lmtrain.BackoffModel:
        with lmtrain.count(texts, vocab=words(), policy=POLICY, hold_out=False) as counts:
            return lmtrain.estimate(counts)

    def mixed() -> lmtrain.BackoffModel:
        models = [trained(general), trained(train)]
        return lmtrain.mix(models, lmtrain.fit_mixture(models, dev, policy=POLICY))

    def projected(onto: str) -> lmtrain.BackoffModel:
        return lmtrain.project(trained(general), train, onto, dev=dev, policy=POLICY)

    def evaluate(name: str, make: Callable[[], lmtrain.BackoffModel]) -> list[float]:
        model = make()
        model.save(args.output / f"{name}.bin")
        return [sum(model.sizes), lmtrain.perplexity(model, test, policy=POLICY).perplexity]

    print("| model | n-grams | test perplexity |\n|---|--:|--:|")
    for name, make in {
        "general": partial(trained, general),
        "domain": partial(trained, train),
        "pooled": partial(trained, general, train),
        "mls": partial(projected, "mls"),
        "hls": partial(projected, "hls"),
        "mixed": mixed,
    }.items():
        size, perplexity = stage(args.output / f"{name}.json", files, partial(evaluate, name, make))
        print(f"| {name} | {size:,} | {perplexity:.1f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=Path("exp/adaptation"))
    sys.exit(run_command("adaptation", partial(main, parser.parse_args())))
