"""Earnings calls, from audio to a report: greedy CTC, rescored lists and search, by smoother.

    python recipes/earnings.py DATA -o exp/earnings

DATA holds `text` (lines of `id reference`), `train.txt` (other sentences of the domain) and
`audio/`. The acoustic model, which needs `pip install '.[ctc]'`, runs once and its logits are kept.
It is skipped if DATA also holds `logits/` with `vocab.json`. The audio is from Earnings-22 (Del Rio
and others, Rev.com, CC BY-SA 4.0), as cut and normalised in
github.com/AntonOkhotnikov/ai-talent-hub-itmo-speech-course.

The weights are cross-validated, so no utterance is searched or ranked with weights that saw its
reference. Run it again to resume: finished logits, models and comparisons are kept.
"""

import argparse
import sys
from functools import partial
from pathlib import Path
from typing import Any

from stages import require_files, stage

import lmtrain
import rescore
from lmtrain.runtime.console import run_command
from lmtrain.runtime.files import write_text
from rescore.harness import Settings, decode

ACOUSTIC_MODEL = "facebook/wav2vec2-base-960h"
HEADER = ["| Model | Perplexity | Rescored lists | Search |", "|---|--:|--:|--:|"]


def logits_of(data: Path, output: Path, from_audio: bool) -> tuple[Path, Path]:
    """The folder of logits, and their tokens."""
    if (data / "logits").is_dir() and not from_audio:
        return data / "logits", data / "vocab.json"
    settings = Settings(model=ACOUSTIC_MODEL, save_logits=output / "logits")
    decode(data / "audio", output / "first-pass.jsonl", decoder="ctc", nbest=1, settings=settings)
    return output / "logits", output / "logits/tokens.json"


def run(args: argparse.Namespace) -> None:
    text, train = args.data / "text", args.data / "train.txt"
    require_files(text, train)
    logits, tokens = logits_of(args.data, args.output, args.from_audio)
    require_files(tokens)

    def compare(name: str) -> dict[str, Any]:
        space = rescore.read_logits(logits, tokens)
        given = space if name == "search" else space.first_pass(50)
        result = rescore.compare(
            rescore.prepare(given, rescore.read_references(text)),
            train=train,
            methods=args.methods,
            models=args.output / "models",
            output=args.output / name,
            sources={"logits": logits, "tokens": tokens, "references": text},
        )
        return {
            "greedy": result.first_pass,
            "oracle": result.oracle,
            "verdict": result.verdict,
            "rates": {system.name: system.wer for system in result.systems},
            "perplexities": {each.name: each.perplexity_without_oov for each in result.systems},
        }

    # A change of methods must repeat the comparisons too, so they are an input file.
    methods, named = args.output / "methods.txt", "\n".join(args.methods)
    if not methods.exists() or methods.read_text() != named:
        write_text(methods, named)
    inputs = [text, train, tokens, methods, *sorted(logits.glob("*.npy"))]
    lists, search = (
        stage(args.output / f"{name}.json", inputs, partial(compare, name))
        for name in ("lists", "search")
    )
    rows = [f"| greedy | | {lists['greedy']:.1%} | {search['greedy']:.1%} |"]
    rows += [
        f"| `{name}` | {value:.1f} | {lists['rates'][name]:.1%} | {search['rates'][name]:.1%} |"
        for name, value in search["perplexities"].items()
    ]
    rows.append(f"| oracle | | {lists['oracle']:.1%} | {search['oracle']:.1%} |")
    verdicts = [f"\nRescored lists: {lists['verdict']}", f"\nSearch: {search['verdict']}"]
    report = "\n".join([*HEADER, *rows, *verdicts, ""])
    write_text(args.output / "results.md", report)
    print(report, end="")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="DATA")
    parser.add_argument("-o", "--output", type=Path, default=Path("exp/earnings"), metavar="DIR")
    parser.add_argument("--methods", nargs="+", default=list(lmtrain.DEFAULT_METHODS), metavar="M")
    parser.add_argument("--from-audio", action="store_true", help="ignore DATA's own logits")
    arguments = parser.parse_args()
    sys.exit(run_command("earnings", lambda: run(arguments)))
