"""`lmtrain project`."""

import argparse
from typing import TYPE_CHECKING

import lmtrain
from lmtrain.commands import common
from lmtrain.options import PROJECTIONS
from lmtrain.text.arguments import add_text_options, text_policy

if TYPE_CHECKING:
    from lmtrain.formats.backoff_model import BackoffModel


def add_parser(commands: common.Subparsers) -> None:
    summary = "move a model into the likelihood set of a text's counts"
    parser = common.add_command(
        commands, "project", summary, "general.arpa domain.txt -o lm.arpa", run
    )
    parser.add_argument("model", metavar="MODEL", help="the reference: an ARPA file or a trie")
    parser.add_argument("texts", nargs="+", metavar="TEXT")
    parser.add_argument("--onto", choices=PROJECTIONS, default="hls", help="default: hls")
    parser.add_argument("--alpha", default="auto", help="0 to 1, sqrt, or auto (default)")
    parser.add_argument("--dev", metavar="TEXT", help="choose α on this text")
    common.add_output_options(parser)
    add_text_options(parser)


def run(args: argparse.Namespace) -> None:
    def projected(models: list["BackoffModel"]) -> "BackoffModel":
        return lmtrain.project(
            models[0], args.texts, args.onto, alpha=args.alpha, dev=args.dev,
            policy=text_policy(args), encoding=args.encoding,
        )  # fmt: skip

    common.transform(args, [args.model], [*args.texts, args.dev], projected)
