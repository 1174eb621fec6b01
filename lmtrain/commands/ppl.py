"""`lmtrain ppl`."""

import argparse

import lmtrain
from lmtrain.commands import common
from lmtrain.text.arguments import add_text_options, text_policy


def add_parser(commands: common.Subparsers) -> None:
    parser = common.add_command(commands, "ppl", "measure perplexity", "lm.bin test.txt", run)
    parser.add_argument("model", metavar="MODEL", help="an ARPA file or a KenLM binary")
    parser.add_argument("text", metavar="TEXT")
    add_text_options(parser)


def run(args: argparse.Namespace) -> None:
    result = lmtrain.perplexity(
        args.model, args.text, policy=text_policy(args), encoding=args.encoding
    )
    rows = [
        ("perplexity", result.perplexity, result.tokens),
        ("  without unknown words", result.perplexity_without_oov, result.tokens - result.oov),
        ("  on seen n-grams", result.perplexity_seen, result.seen),
        ("  on unseen n-grams", result.perplexity_unseen, result.tokens - result.seen),
    ]
    lines = [
        f"{name:<24}{'-' if value is None else f'{value:.6g}':>12}  over {tokens:,} tokens"
        for name, value, tokens in rows
    ]
    lines.append(f"{'bits per word':<24}{result.bits_per_word:>12.4f}")
    lines.append(f"{'unknown words':<24}{result.oov:>12,}  in {result.sentences:,} sentences")
    common.show(args, result, lines)
