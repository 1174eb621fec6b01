"""`rescore wer`: pooled word and character error rates."""

import argparse
import json
from dataclasses import asdict
from typing import Any

from lmtrain.errors import InputError
from rescore.commands._options import (
    add_command,
    add_scoring_options,
    check_standard_input,
    text_rules,
)


def add_parser(subparsers: Any) -> None:
    parser = add_command(
        subparsers,
        "wer",
        "score transcripts against references",
        "rescore wer test.ref out/best.txt",
    )
    parser.add_argument("ref", metavar="REF", help="Kaldi text, trn, stm or a NeMo manifest")
    parser.add_argument("hyp", metavar="HYP", help="transcripts in any of the same formats")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_scoring_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from rescore.formats import read_references
    from rescore.metrics.wer import word_error_rate

    check_standard_input(args.ref, args.hyp)
    rules = text_rules(args)
    hypotheses = read_references(args.hyp, encoding=args.encoding)
    references = read_references(args.ref, encoding=args.encoding, ids=hypotheses)
    try:
        result = word_error_rate(references, hypotheses, rules=rules, missing=args.missing)
    except InputError as error:
        raise InputError(f"{args.hyp} against {args.ref}: {error}") from error
    if args.json:
        print(json.dumps(asdict(result) | {"text": rules.as_dict()}, indent=2))
        return
    print(
        f"WER {result.wer:.2%}  ({result.errors:,} errors in {result.words:,} words: "
        f"{result.substitutions:,} substituted, {result.deletions:,} deleted, "
        f"{result.insertions:,} inserted)\n"
        f"CER {result.cer:.2%}  ({result.character_errors:,} errors in "
        f"{result.characters:,} characters)\n"
        f"{result.utterances_with_errors:,} of {result.utterances:,} utterances have errors"
    )
