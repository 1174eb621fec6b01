"""The `lmtrain` command."""

import argparse
from collections.abc import Sequence

from lmtrain.commands import (
    build,
    check,
    convert,
    count,
    info,
    mix,
    ppl,
    project,
    prune,
    score,
    stats,
)
from lmtrain.runtime.console import run_command


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="lmtrain",
        description="Train, check, prune, mix and export n-gram language models.",
        epilog="example: lmtrain build text.txt -o lm.bin --order 3",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (build, ppl, score, stats, count, info, check, convert, prune, mix, project):
        command.add_parser(commands)
    args = parser.parse_args(argv)
    return run_command("lmtrain", lambda: args.run(args))
