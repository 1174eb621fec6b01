"""The main job on the bundled example: train models, rescore with each, and compare them."""

from pathlib import Path

from lmtrain.runtime.console import notes
from lmtrain.runtime.files import StrPath, read_text, write_text
from rescore.experiment.stages import compare
from rescore.formats import read_nbest
from rescore.report.comparison import Comparison
from rescore.reranking.lists import prepare

EXAMPLE = Path(__file__).parents[1] / "example"
"""The folder of `FILES`."""
FILES = ("README.md", "train.txt", "dev.jsonl", "dev.ref", "test.jsonl", "test.ref")


def copy_example(folder: StrPath) -> None:
    """Copy the example's files into `folder`, leaving alone any that are already there."""
    for name in FILES:
        if not Path(folder, name).exists():
            write_text(Path(folder, name), read_text(EXAMPLE / name))


def demo(output: StrPath = "demo-output") -> Comparison:
    """Write the reports to `output`, and a copy of the inputs to its `example` folder."""
    notes.info(
        "the example is synthetic: sentences from a model-written grammar, "
        "spoken by a synthesiser and decoded by PocketSphinx"
    )
    copy_example(Path(output, "example"))
    sources = {
        "lists": EXAMPLE / "test.jsonl",
        "references": EXAMPLE / "test.ref",
        "dev lists": EXAMPLE / "dev.jsonl",
        "dev references": EXAMPLE / "dev.ref",
    }
    test = prepare(read_nbest(sources["lists"], ref=sources["references"]))
    dev = prepare(read_nbest(sources["dev lists"], ref=sources["dev references"]))
    return compare(test, dev, train=EXAMPLE / "train.txt", output=output, sources=sources)
