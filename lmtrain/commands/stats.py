"""`lmtrain stats`."""

import argparse
from dataclasses import asdict
from typing import Any

import lmtrain
from lmtrain.commands import common
from lmtrain.options import INTERPOLATED
from lmtrain.text.arguments import text_policy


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
    from lmtrain.stats.plotting import check_plot

    if args.plot:
        check_plot(args.plot)
        check_outputs([args.plot], [*args.texts, args.vocab])
    history = text_policy(args).tokens(args.history or "")
    if history:
        args.order = max(args.order, len(history) + 1)
    with lmtrain.count(args.texts, **common.corpus_options(args)) as counts:
        estimates, curve = (
            lmtrain.order_estimates(counts, args.confidence),
            lmtrain.coverage_curve(counts),
        )
        orders = [
            {
                "order": depth + 1,
                **asdict(estimate),
                "held_out_missing_mass": curve[-1].unseen[depth],
            }
            for depth, estimate in enumerate(estimates)
        ]
        result: dict[str, Any] = {"tokens": counts.tokens, "orders": orders, "coverage": curve}
        if history:
            estimate = lmtrain.good_turing(
                list(counts.successors(history).values()), args.confidence
            )
            result["history"] = {"words": history, **asdict(estimate)}
        if method := args.cross_entropy:
            result["cross_entropy"] = {
                "method": method,
                "token": lmtrain.leave_one_out_entropy(counts, method, "token"),
                "block": lmtrain.leave_one_out_entropy(counts, method, "block"),
            }
    if args.plot:
        lmtrain.plot_coverage(curve, estimates, args.plot)
    common.show(args, result, _describe(result, args.confidence))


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
    if entropy := result.get("cross_entropy"):
        lines.append(
            f"\n{entropy['method']}: {entropy['token']:.3f} bits per word leaving out tokens, "
            f"{entropy['block']:.3f} leaving out blocks"
        )
    return lines
