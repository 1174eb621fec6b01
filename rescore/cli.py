"""The `rescore` command. Each subcommand imports its machinery only when it runs."""

import argparse
import importlib
import sys
from collections.abc import Sequence

from lmtrain.runtime.console import run_command

COMMANDS = ("run", "compare", "wer", "inspect", "convert", "decode", "demo")

EXAMPLE = """example:
  rescore run test.jsonl --ref test.ref --dev dev.jsonl --dev-ref dev.ref --lm lm.bin -o out

`rescore demo` runs on a bundled example. `rescore COMMAND --help` shows more."""


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="rescore",
        description="Rerank N-best lists with language models and measure whether it helped.",
        epilog=EXAMPLE,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)
    for name in COMMANDS:
        importlib.import_module(f"rescore.commands.{name}").add_parser(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = build_parser().parse_args(argv)
    return run_command("rescore", lambda: args.run(args))


if __name__ == "__main__":
    sys.exit(main())
