"""`rescore wer`: error rates of one system or several, and where the errors are."""

import argparse
import json
from pathlib import Path
from typing import Any

from lmtrain.errors import InputError
from rescore.commands._nbest_options import add_transcript_options
from rescore.commands._options import (
    add_command,
    add_scoring_options,
    check_standard_input,
    read_speakers,
    text_rules,
)


def add_parser(subparsers: Any) -> None:
    parser = add_command(
        subparsers,
        "wer",
        "score and compare transcripts, and explain their errors",
        "rescore wer test.ref out/best.txt\n  rescore wer test.ref old.txt new.txt -o errors",
    )
    parser.add_argument(
        "ref", metavar="REF", help="Kaldi text, plain lines, trn, stm, a table or a manifest"
    )
    parser.add_argument(
        "hyp",
        metavar="HYP",
        nargs="*",
        help="the same, CTM or N-best lists; none if REF holds both sides. "
        "Several are tested against the first",
    )
    parser.add_argument("-o", "--output", metavar="DIR", help="write the error analysis here")
    parser.add_argument("--seed", type=int, default=0, help="for the p-values")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_scoring_options(parser)
    group = add_transcript_options(parser)
    group.add_argument("--hyp-format", metavar="NAME", help="as --ref-format, or nbest")
    group.add_argument(
        "--hyp-column",
        action="append",
        default=[],
        metavar="NAME",
        help="the hypotheses' column or key (repeatable: each is a system)",
    )
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from lmtrain.runtime.console import notes
    from lmtrain.runtime.files import check_outputs
    from rescore.formats import read_transcripts
    from rescore.formats.recognition import paused_collector
    from rescore.metrics.analysis import analyse
    from rescore.report.analysis import ANALYSIS_FILES, render_analysis, write_analysis

    inputs = [args.ref, *args.hyp, args.word_map, *args.utt2spk]
    check_standard_input(*inputs)
    if args.seed < 0:
        raise InputError("--seed must not be negative")
    if args.output:
        check_outputs([Path(args.output, name) for name in ANALYSIS_FILES], inputs)
    rules = text_rules(args)
    with paused_collector():
        paired = read_transcripts(
            args.ref,
            args.hyp,
            encoding=args.encoding,
            ref_format=args.ref_format,
            hyp_format=args.hyp_format,
            ref_column=args.ref_column,
            hyp_columns=args.hyp_column,
            id_column=args.id_column,
        )
        if args.utt2spk:
            paired.speakers = read_speakers(args.utt2spk, args.encoding, list(paired.references))
        analysis = analyse(
            paired.references,
            paired.systems,
            rules=rules,
            metric=args.metric or "wer",
            missing=args.missing,
            speakers=paired.speakers,
            seed=args.seed,
        )
        if args.output:
            write_analysis(analysis, args.output)
            notes.info(f"the error analysis is in {Path(args.output, 'analysis.html')}")
    print(json.dumps(analysis.as_dict(), indent=2) if args.json else render_analysis(analysis))
