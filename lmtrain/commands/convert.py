"""`lmtrain convert`."""

import argparse

import lmtrain
from lmtrain.commands import common


def add_parser(commands: common.Subparsers) -> None:
    summary = "rewrite an ARPA file cleanly, as a KenLM binary, or as a word list"
    parser = common.add_command(commands, "convert", summary, "lm.arpa -o lm.bin --quantize 8", run)
    parser.add_argument("model", metavar="MODEL", help="an ARPA file of any dialect")
    parser.add_argument("--normalize", action="store_true", help="make every history sum to 1")
    parser.add_argument("--encoding", default="utf-8")
    common.add_output_options(parser)


def run(args: argparse.Namespace) -> None:
    common.transform(
        args,
        [args.model],
        [],
        lambda models: lmtrain.normalize_model(models[0]) if args.normalize else models[0],
    )
