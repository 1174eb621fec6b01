"""`rescore convert`: any N-best format to JSON Lines, or its first pass to transcripts."""

import argparse
from typing import Any

from lmtrain.errors import InputError
from lmtrain.runtime.console import notes
from rescore.commands._nbest_options import INPUT_HELP, add_nbest_options, read_lists
from rescore.commands._options import add_command, check_standard_input


def add_parser(subparsers: Any) -> None:
    parser = add_command(
        subparsers,
        "convert",
        "write N-best lists as JSON Lines, or their first hypotheses as transcripts",
        "rescore convert exp/decode_test -o test.jsonl\n"
        "  rescore convert out/nbest.jsonl -o best.trn",
    )
    parser.add_argument("nbest", metavar="NBEST", help=INPUT_HELP)
    parser.add_argument(
        "-o",
        "--output",
        required=True,
        metavar="FILE",
        help=".jsonl for the lists; .txt (Kaldi text) or .trn for their first hypotheses",
    )
    parser.add_argument("--ref", help="references to keep in the file; they name id-less lists")
    parser.add_argument("--encoding", default="utf-8", help="of the inputs (default: utf-8)")
    add_nbest_options(parser)
    parser.set_defaults(run=run)


def run(args: argparse.Namespace) -> None:
    from lmtrain.runtime.files import check_outputs
    from rescore.formats import Source, write_jsonl, write_kaldi_text, write_trn
    from rescore.metrics.pairing import match_utterances

    name = Source(args.output).name
    if not name.endswith((".jsonl", ".json", ".txt", ".trn")):
        raise InputError(f"{args.output}: the name must end in .jsonl, .txt or .trn")
    check_standard_input(args.nbest, args.ref)
    folder = [file.path for file in Source(args.nbest).files]
    check_outputs([args.output], [*folder, args.ref, args.words, args.tokens])
    nbest, _ = read_lists(args, args.nbest, args.ref)
    if args.ref:
        match_utterances(nbest.references, nbest.ids, "skip")
    if name.endswith((".jsonl", ".json")):
        write_jsonl(nbest, args.output)
    else:
        write = write_trn if name.endswith(".trn") else write_kaldi_text
        write(nbest.transcripts(nbest.starts), args.output)
    assumed = "; ".join(f"{key.replace('_', ' ')}: {how}" for key, how in nbest.assumptions.items())
    notes.info(f"wrote {len(nbest.ids):,} utterances to {args.output} ({assumed})")
