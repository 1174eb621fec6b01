"""`lmtrain prune`."""

import argparse

import lmtrain
from lmtrain.commands import common


def add_parser(commands: common.Subparsers) -> None:
    summary, example = (
        "shrink a model by relative entropy",
        "lm.arpa -o small.arpa --ngrams 1000000",
    )
    parser = common.add_command(commands, "prune", summary, example, run)
    parser.add_argument("model", metavar="MODEL", help="an ARPA file or a trie")
    goal = parser.add_mutually_exclusive_group(required=True)
    goal.add_argument("--threshold", type=float, metavar="T", help="as in SRILM, such as 1e-8")
    goal.add_argument("--ngrams", type=int, metavar="N", help="keep at most N, over all orders")
    parser.add_argument("--encoding", default="utf-8")
    common.add_output_options(parser)


def run(args: argparse.Namespace) -> None:
    common.transform(
        args,
        [args.model],
        [],
        lambda models: lmtrain.prune(models[0], threshold=args.threshold, ngrams=args.ngrams),
    )
