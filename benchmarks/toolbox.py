"""Time the model toolbox beside KenLM: python benchmarks/toolbox.py MODEL.arpa TEST_TEXT"""

import argparse
import tempfile
from pathlib import Path

from timing import LMTRAIN, header, kenlm, measure, medians, ratio, row

import lmtrain


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("test", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    model, build_binary = args.model, kenlm("build_binary")
    with tempfile.TemporaryDirectory() as name:
        ours, theirs, arpa, small = (Path(name) / n for n in ("a.bin", "b.bin", "c.arpa", "d.arpa"))
        lmtrain.build(args.test, small)
        convert, rewrite = (
            [*LMTRAIN, "convert", model, "-o", ours],
            [*LMTRAIN, "convert", model, "-o", arpa],
        )
        jobs = {
            "ppl, beside query": (
                [kenlm("query"), "-v", "summary", model],
                [*LMTRAIN, "ppl", model, args.test],
            ),
            "prune, beside rewriting": (
                rewrite,
                [*LMTRAIN, "prune", model, "-o", arpa, "--threshold", 1e-9],
            ),
            "mix, beside rewriting": (
                rewrite,
                [*LMTRAIN, "mix", model, small, "-o", arpa, "--weights", "1,1"],
            ),
            "to probing": ([build_binary, model, theirs], convert),
            "to trie": ([build_binary, "trie", model, theirs], [*convert, "--layout", "trie"]),
            "to 8-bit trie": (
                [build_binary, "-q", 8, "-b", 8, "trie", model, theirs],
                [*convert, "--quantize", 8],
            ),
        }
        header("job", "peer", "lmtrain", "ratio")
        for job, (peer, own) in jobs.items():
            rounds = []
            for _ in range(args.rounds):
                for path in (ours, theirs, arpa):
                    path.unlink(missing_ok=True)
                rounds.append({"peer": measure(peer, args.test), "own": measure(own, fresh=arpa)})
            usage = medians(rounds)
            row(job, usage["peer"], usage["own"], ratio(usage["peer"], usage["own"]))
        print()
        header("model", "bytes", "perplexity")
        for label, path in (
            ("unquantised", model),
            ("build_binary, 8 bits", theirs),
            ("lmtrain, 8 bits", ours),
        ):
            row(
                label,
                f"{path.stat().st_size:,}",
                f"{lmtrain.perplexity(path, args.test).perplexity:.3f}",
            )


if __name__ == "__main__":
    main()
