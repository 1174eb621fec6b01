"""The command-line options that say how text is read."""

import argparse

from lmtrain.text.policy import TextPolicy


def add_text_options(parser: argparse.ArgumentParser) -> None:
    """Add `--encoding` and the options that `text_policy` reads."""
    group = parser.add_argument_group("text")
    group.add_argument("--encoding", default="utf-8", help="of the text inputs (default: utf-8)")
    group.add_argument("--case", choices=["keep", "lower", "upper"], default="keep")
    group.add_argument("--strip-punctuation", action="store_true")
    group.add_argument(
        "--units",
        choices=["words", "chars", "verbatim"],
        default="words",
        help="verbatim splits on ASCII white space only and skips Unicode normalisation",
    )


def text_policy(args: argparse.Namespace) -> TextPolicy:
    return TextPolicy(args.case, args.strip_punctuation, args.units)
