"""`rescore demo`: the main job on a bundled example, offline."""

import argparse
import os
from typing import Any

from rescore.commands._options import add_command


def add_parser(subparsers: Any) -> None:
    parser = add_command(
        subparsers,
        "demo",
        "train and compare language models on a bundled, synthetic example",
        "rescore demo -o demo-output",
    )
    parser.add_argument(
        "-o",
        "--output",
        default="demo-output",
        metavar="DIR",
        help="for the reports and a copy of the example (default: demo-output)",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from rescore.experiment.demo import demo
    from rescore.report.files import render_text

    table = render_text(demo(args.output))
    print(f"{table}\n\nReport: {os.path.join(args.output, 'report.html')}")
