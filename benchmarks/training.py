"""Time training beside lmplz and build_binary: python benchmarks/training.py TEXT..."""

import argparse
import tempfile
from pathlib import Path

from timing import LMTRAIN, Usage, header, kenlm, measure, medians, ratio, row

METHODS = ["kneser-ney+mls", "kneser-ney+hls"]


def one_round(text: Path, order: int, args: argparse.Namespace, folder: Path) -> dict[str, Usage]:
    arpa, binary = folder / "lm.arpa", folder / "lm.bin"
    lmplz = [kenlm("lmplz"), "-o", order, "-S", args.memory, "-T", folder, "--discount_fallback"]
    build = [
        *LMTRAIN,
        "build",
        text,
        "--order",
        order,
        "--memory",
        args.memory,
        "--temp-dir",
        folder,
    ]
    usage = {"lmplz": measure([*lmplz, "--arpa", arpa], text, arpa)}
    usage["pair"] = usage["lmplz"] + measure([kenlm("build_binary"), arpa, binary], fresh=binary)
    usage["arpa"] = measure([*build, "-o", arpa], fresh=arpa)
    for method in ["kneser-ney", *args.methods]:
        usage[method] = measure(
            [*build, "-o", binary, "--method", method, "--alpha", 0.25], fresh=binary
        )
    return usage


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("texts", nargs="+", type=Path, help="uncompressed, without <unk>")
    parser.add_argument("--orders", nargs="+", type=int, default=[3, 5])
    parser.add_argument("--methods", nargs="*", default=METHODS, help="timed beside Kneser-Ney")
    parser.add_argument("--memory", default="4G", help="given to both sides")
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        warm = [*LMTRAIN, "build", __file__, "-o", folder / "warm.bin", "-o", folder / "warm.arpa"]
        for method in ["kneser-ney", *args.methods]:
            measure([*warm, "--method", method])
        binary, arpa = (
            ["KenLM to binary", "lmtrain", "ratio"],
            ["lmplz to ARPA", "lmtrain", "ratio"],
        )
        header("text", "order", *binary, *arpa, *args.methods)
        for text in args.texts:
            for order in args.orders:
                usage = medians([one_round(text, order, args, folder) for _ in range(args.rounds)])
                pairs = (usage["pair"], usage["kneser-ney"]), (usage["lmplz"], usage["arpa"])
                cells = [cell for pair in pairs for cell in (*pair, ratio(*pair))]
                row(text.stem, order, *cells, *(f"{usage[m].seconds:.1f} s" for m in args.methods))


if __name__ == "__main__":
    main()
