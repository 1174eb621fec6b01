"""`lmtrain mix`."""

import argparse
from typing import TYPE_CHECKING

import lmtrain
from lmtrain.commands import common
from lmtrain.text.arguments import add_text_options, text_policy

if TYPE_CHECKING:
    from lmtrain.formats.backoff_model import BackoffModel


def add_parser(commands: common.Subparsers) -> None:
    example = "general.arpa domain.arpa -o mixed.arpa --dev domain-dev.txt"
    parser = common.add_command(commands, "mix", "interpolate models linearly", example, run)
    parser.add_argument("models", nargs="+", metavar="MODEL", help="ARPA files or tries")
    source = parser.add_mutually_exclusive_group(required=True)
    source.add_argument("--weights", type=numbers, metavar="W,W", help="one for each model")
    source.add_argument("--dev", metavar="TEXT", help="fit the weights to this text")
    common.add_output_options(parser)
    add_text_options(parser)


def numbers(text: str) -> list[float]:
    return [float(part) for part in text.split(",")]


def run(args: argparse.Namespace) -> None:
    from lmtrain.toolbox.mixing import check_weights

    weights = check_weights(args.weights, len(args.models)) if args.weights else []

    def mixed(models: list["BackoffModel"]) -> "BackoffModel":
        if args.dev:
            policy = text_policy(args)
            weights.extend(
                lmtrain.fit_mixture(models, args.dev, policy=policy, encoding=args.encoding)
            )
        return lmtrain.mix(models, weights)

    common.transform(args, args.models, [args.dev], mixed, {"weights": weights})
