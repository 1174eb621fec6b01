"""`lmtrain convert`."""

import argparse

import lmtrain
from lmtrain.commands import common


def add_parser(commands: common.Subparsers) -> None:
    summary = "rewrite a model as a clean ARPA file, as a KenLM binary, or as a word list"
    parser = common.add_command(commands, "convert", summary, "lm.arpa -o lm.bin --quantize 8", run)
    parser.add_argument("model", metavar="MODEL", help="an ARPA file of any dialect, or a trie")
    parser.add_argument("--normalize", action="store_true", help="make every history sum to 1")
    parser.add_argument("--encoding", default="utf-8")
    common.add_output_options(parser)


def run(args: argparse.Namespace) -> None:
    if lmtrain.is_binary(args.model) and not args.normalize:
        from lmtrain.formats.saving import check_export, only_word_lists, write_word_lists
        from lmtrain.runtime.files import check_outputs

        if only_word_lists(args.output):  # A probing binary can list these too.
            check_outputs(args.output, [args.model])
            check_export(args.output, common.export_options(args))
            write_word_lists(lmtrain.open_model(args.model).words, args.output)
            info = lmtrain.info(args.model)
            result = {"order": info.order, "ngrams": info.ngrams}
            return common.show(args, result, [common.sizes_line(info.ngrams)])
    return common.transform(
        args,
        [args.model],
        [],
        lambda models: lmtrain.normalize_model(models[0]) if args.normalize else models[0],
    )
