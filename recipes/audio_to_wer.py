"""From audio to WER: decode with each recogniser, then rescore with a trigram of your text.

    pip install '.[pocketsphinx,ctc,whisper]'
    python recipes/audio_to_wer.py LibriSpeech/dev-clean --train corpus.txt.gz -o audio-to-wer

The folder holds English audio with LibriSpeech's *.trans.txt files, or is a Kaldi data folder with
wav.scp and text. LibriSpeech (CC BY 4.0) is at openslr.org/12, and text for its language models at
openslr.org/11. The weights are cross-validated, so no dev set is needed. Run it again to resume:
finished models and utterances are kept.
"""

import argparse
import hashlib
import sys
from pathlib import Path

import lmtrain
import rescore
from lmtrain.runtime.console import run_command
from lmtrain.runtime.files import write_text
from rescore.harness import Settings, decode

DECODERS = {"pocketsphinx": Settings(), "ctc": Settings(), "whisper": Settings(language="en")}
POLICY = rescore.TextPolicy(case="upper", strip_punctuation=True)
HEADER = [
    "| Decoder | Utterances | Distinct hypotheses a list | First pass | Oracle | Rescored | p |",
    "|---|--:|--:|--:|--:|--:|--:|",
]


def trigram(text: Path, method: str, folder: Path) -> Path:
    """The model's name follows the text's content, so a changed text is trained on again."""
    with text.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()[:8]
    model = folder / f"{method}-{digest}.bin"
    if not model.exists():
        lmtrain.build(text, [model], order=3, method=method, policy=POLICY)
    return model


def table_row(
    decoder: str, references: dict[str, str], model: Path, args: argparse.Namespace
) -> str:
    path = args.output / f"{decoder}.jsonl"
    settings = DECODERS[decoder]
    decoded = decode(
        args.data, path, decoder=decoder, settings=settings, policy=POLICY, jobs=args.jobs
    )
    # An utterance that could not be decoded counts as deleted, so the rows stay comparable.
    lists = rescore.prepare(
        rescore.read_nbest(path), references, rules=rescore.TextRules(POLICY), missing="delete"
    )
    report = rescore.save(rescore.rerank(lists, [model]), args.output / decoder)
    cells = [
        decoder,
        str(decoded.utterances),
        f"{decoded.hypotheses / decoded.utterances:.1f}",
        *(f"{report[key]:.2%}" for key in ("first_pass_wer", "oracle_wer", "wer")),
        f"{report['p_value']:.2g}",
    ]
    return f"| {' | '.join(cells)} |"


def run(args: argparse.Namespace) -> None:
    references = rescore.read_references(args.data)
    model = trigram(args.train, args.method, args.output)
    rows = [table_row(decoder, references, model, args) for decoder in args.decoders]
    table = "\n".join([*HEADER, *rows, ""])
    write_text(args.output / "results.md", table)
    print(table, end="")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", type=Path, metavar="FOLDER")
    parser.add_argument("--train", type=Path, required=True, metavar="TEXT")
    parser.add_argument("-o", "--output", type=Path, default=Path("audio-to-wer"), metavar="DIR")
    parser.add_argument("--method", default="kneser-ney", help="default: kneser-ney")
    parser.add_argument("--decoders", nargs="+", choices=DECODERS, default=list(DECODERS))
    parser.add_argument("--jobs", type=int, metavar="N", help="cores to use (default: all)")
    arguments = parser.parse_args()
    sys.exit(run_command("audio_to_wer", lambda: run(arguments)))
