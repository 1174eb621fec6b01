"""The options for going beyond the lists."""

import argparse


def add_edit_options(parser: argparse.ArgumentParser, saved: bool = False) -> None:
    """With `saved`, the command takes weights, which may hold edits to turn off."""
    group = parser.add_argument_group("correcting words")
    group.add_argument(
        "--expand",
        action=argparse.BooleanOptionalAction if saved else "store_true",
        help="also edit the best hypothesis, where that pays on the dev lists"
        + " (default: as the weights were tuned)" * saved,
    )
    group.add_argument("--hotwords", metavar="FILE", help="names or phrases to expect, one a line")


def given_hotwords(args: argparse.Namespace) -> list[str]:
    if not args.hotwords:
        return []
    from rescore.edits.hotwords import read_hotwords

    return read_hotwords(args.hotwords, args.encoding)
