"""`lmtrain build`."""

import argparse

import lmtrain
from lmtrain.commands import common
from lmtrain.options import PROJECTIONS, SMOOTHERS


def add_parser(commands: common.Subparsers) -> None:
    example = "text.txt -o lm.arpa -o lm.bin --order 4 --method leave-one-out"
    parser = common.add_command(commands, "build", "train a model on text", example, run)
    parser.add_argument(
        "--method",
        default="kneser-ney",
        help=f"{', '.join(SMOOTHERS)}; may end in +{', +'.join(PROJECTIONS)} (default: kneser-ney)",
    )
    parser.add_argument("--alpha", default="auto", help="for +hls: 0 to 1, sqrt, or auto (default)")
    parser.add_argument("--delta", type=float, default=1.0, help="for additive (default: 1)")
    parser.add_argument("--dev", metavar="TEXT", help="fit leave-one-out and α to this text")
    parser.add_argument(
        "--prune",
        type=int,
        nargs="+",
        metavar="N",
        help="for each order, drop n-grams seen N times or fewer; the last N repeats",
    )
    common.add_output_options(parser)
    common.add_corpus_options(parser)


def run(args: argparse.Namespace) -> None:
    summary = lmtrain.build(
        args.texts,
        args.output,
        method=args.method,
        alpha=args.alpha,
        delta=args.delta,
        dev=args.dev,
        prune=args.prune,
        export=common.export_options(args),
        **common.corpus_options(args),
    )
    lines = [
        f"{summary.method}, order {summary.order}: "
        f"{summary.tokens:,} tokens in {summary.seconds:.1f} s",
        common.sizes_line(summary.ngrams),
    ]
    if summary.alpha is not None:
        growth = sum(summary.ngrams[1:]) / max(sum(summary.counted_ngrams[1:]), 1) - 1
        lines.append(
            f"α = {summary.alpha}: {summary.moved:,} of {summary.histories:,} histories moved, "
            f"{summary.capped:,} words capped"
            + (f", size {growth:+.1%}" if summary.order > 1 else "")
        )
    common.show(args, summary, lines)
