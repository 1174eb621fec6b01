"""`lmtrain stats`."""

import argparse
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import lmtrain
from lmtrain.commands import common
from lmtrain.options import INTERPOLATED
from lmtrain.text.arguments import text_policy

if TYPE_CHECKING:
    from lmtrain.counting.counts import Counts


def add_parser(commands: common.Subparsers) -> None:
    summary = "estimate how much of new text a corpus will not cover"
    parser = common.add_command(commands, "stats", summary, "text.txt --history 'of the'", run)
    parser.add_argument("--history", metavar="WORDS", help="also estimate for what follows these")
    parser.add_argument("--confidence", type=float, default=0.95, help="of the bound (0.95)")
    parser.add_argument("--plot", metavar="FILE", help="draw the coverage curve: .png, .svg, .pdf")
    parser.add_argument(
        "--cross-entropy",
        nargs="?",
        const="kneser-ney",
        choices=INTERPOLATED,
        help="also estimate this smoother's cross-entropy by leaving out tokens and blocks",
    )
    common.add_corpus_options(parser)


def run(args: argparse.Namespace) -> None:
    from lmtrain.runtime.files import check_outputs
    from lmtrain.stats.cross_entropy import cross_entropy
    from lmtrain.stats.distinct import distinct_counts
    from lmtrain.stats.plotting import check_plot

    if args.plot:
        check_plot(args.plot)
        check_outputs([args.plot], [*args.texts, args.vocab])
    history = text_policy(args).tokens(args.history or "")
    if history:
        args.order = max(args.order, len(history) + 1)
    with lmtrain.count(args.texts, projections=False, **common.corpus_options(args)) as counts:
        curve, distinct = lmtrain.coverage_curve(counts), distinct_counts(counts)
        held_out = curve[-1].unseen
        result = _estimates(counts, held_out, history, args.confidence) | {"coverage": curve}
        once = result["distinct_lines"] = _estimates(distinct, held_out, history, args.confidence)
        if method := args.cross_entropy:
            token = cross_entropy(distinct, method, "token")
            block = cross_entropy(counts, method, "block")
            once["cross_entropy"] = {
                "method": method,
                "token": asdict(token),
                "block": asdict(block),
            }
            if distinct is not counts:
                token = cross_entropy(counts, method, "token")
            result["cross_entropy"] = {
                "method": method,
                "token": token.bits_per_word,
                "block": block.bits_per_word,
            }
    if args.plot:
        lmtrain.plot_coverage(curve, lmtrain.order_estimates(distinct, args.confidence), args.plot)
    lines = _describe(once, args.confidence) + _describe_entropy(once) + _describe_copies(result)
    if args.from_counts:
        lines.append("\nCount files hold no lines, so 'held out' and blocks are random tokens.")
    common.show(args, result, lines)


def _estimates(
    counts: "Counts", held_out: list[float | None], history: list[str], confidence: float
) -> dict[str, Any]:
    orders = [
        {"order": depth + 1, **asdict(estimate), "held_out_missing_mass": held_out[depth]}
        for depth, estimate in enumerate(lmtrain.order_estimates(counts, confidence))
    ]
    result: dict[str, Any] = {"tokens": counts.tokens, "orders": orders}
    if history:
        estimate = lmtrain.good_turing(list(counts.successors(history).values()), confidence)
        result["history"] = {"words": history, **asdict(estimate)}
    return result


def _describe(result: dict[str, Any], confidence: float) -> list[str]:
    rows = [(f"{row['order']}-grams", row) for row in result["orders"]]
    if history := result.get("history"):
        rows.append((f"after {' '.join(history['words'])}", history))
    width = max(len(name) for name, _ in rows)

    def table(titles: list[str], cells: list[list[str]]) -> list[str]:
        named = zip(["", *(name for name, _ in rows)], [titles, *cells], strict=True)
        return [
            name.ljust(width) + "".join(f"{cell:>13}" for cell in texts) for name, texts in named
        ]

    shares = (
        "missing_mass",
        "missing_mass_bound",
        "held_out_missing_mass",
        "missing_mass_if_doubled",
    )
    lines = ["Share of new text that this corpus will not cover"]
    lines += table(
        ["tokens", "types", "Good-Turing", f"{confidence:.0%} bound", "held out", "with 2x text"],
        [
            [f"{row['tokens']:,}", f"{row['types']:,}"]
            + ["-" if row.get(key) is None else f"{row[key]:.2%}" for key in shares]
            for _, row in rows
        ],
    )
    lines += [
        "The bound assumes independent draws, which running text is not; 'held out' is measured.",
        "",
        "Types seen k times, and G_k, their estimated share of new text",
    ]
    lines += table(
        [title for k in (1, 2, 3) for title in (f"k = {k}", f"G_{k}")],
        [
            [
                cell
                for k in (1, 2, 3)
                for cell in (f"{row['counts_of_counts'][k]:,}", f"{row['mass'][k]:.2%}")
            ]
            for _, row in rows
        ],
    )
    return lines


def _describe_entropy(result: dict[str, Any]) -> list[str]:
    if not (entropy := result.get("cross_entropy")):
        return []
    lines = ["", f"{entropy['method']:<20}{'perplexity on known words':>27}{'unknown words':>15}"]
    lines[-1] += f"{'bits per word, with <unk>':>27}"
    for unit in ("block", "token"):
        own = entropy[unit]
        known = "-" if (value := own["perplexity_without_oov"]) is None else f"{value:.6g}"
        lines.append(
            f"{f'leaving out {unit}s':<20}{known:>27}{own['oov_rate']:>15.2%}"
            f"{own['bits_per_word']:>27.3f}"
        )
    return lines


def _describe_copies(result: dict[str, Any]) -> list[str]:
    if not (copied := result["tokens"] - result["distinct_lines"]["tokens"]):
        return []
    rates = ", ".join(f"{row['missing_mass']:.2%}" for row in result["orders"])
    return [
        "",
        f"Each line counts once above: {copied:,} of {result['tokens']:,} tokens are in copies.",
        f"If new text repeats these lines as often, Good-Turing gives {rates}.",
    ]
