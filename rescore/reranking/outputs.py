"""The files that `rescore run` leaves, and the report among them."""

import json
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any

from lmtrain.files import StrPath, atomic_output, write_text
from rescore.formats import write_jsonl, write_kaldi_text
from rescore.formats.reader import paused_collector
from rescore.metrics.wer import count_errors
from rescore.reranking.diagnosis import inspect
from rescore.reranking.evaluation import evaluate
from rescore.reranking.lists import decoder_weights
from rescore.reranking.stages import Reranking

REPORT_VERSION = 1
FILES = ("best.txt", "nbest.jsonl", "weights.json", "report.json")


def summarise(result: Reranking, *, seed: int = 0) -> dict[str, Any]:
    """The contents of `report.json`."""
    lists, picks = result.lists, result.picks
    report: dict[str, Any] = {"version": REPORT_VERSION}
    if truth := lists.labels:
        heard = [truth.hypotheses[row] for row in picks[truth.scored].tolist()]
        said = [text for text, scored in zip(truth.references, truth.scored, strict=True) if scored]
        report |= asdict(count_errors(said, heard))
        report |= {"first_pass_wer": truth.first_pass_wer, "oracle_wer": truth.oracle_wer}
        if result.tuning.held_out:
            judged = evaluate(lists, picks, seed=seed)
            report |= {"wer_interval": judged.wer_interval, **asdict(judged.paired)}
            report |= {"resampled": judged.resampled, "groups": judged.groups, "seed": seed}
    models = [
        {
            "column": column,
            "name": scorer.name,
            "lm": scorer.spec,
            **asdict(result.coverage[column]),
        }
        for column, scorer in result.scorers.items()
    ]
    described = inspect(lists)
    del described["models"]
    return report | {
        "changed": int((picks != result.nbest.starts).sum()),
        "weights": result.weights.columns,
        "first_pass_kept": result.weights.keeps_first_pass(decoder_weights(lists.nbest)),
        "tuning": asdict(result.tuning),
        "selection": "mbr" if result.mbr else "best score",
        "duplicates": lists.duplicates,
        "text": described.pop("text"),
        "warnings": described.pop("warnings"),
        "models": models,
        "lists": described,
    }


@paused_collector()
def save(result: Reranking, folder: StrPath, *, seed: int = 0) -> dict[str, Any]:
    """Write `FILES`, none of which appears until all are whole. Returns the report."""
    report = summarise(result, seed=seed)
    with ExitStack() as stack:
        best, nbest, weights, summary = [
            stack.enter_context(atomic_output(Path(folder, name))) for name in FILES
        ]
        write_kaldi_text(result.best, best)
        write_jsonl(result.reranked(), nbest)
        result.weights.save(weights)
        write_text(summary, json.dumps(report, indent=2) + "\n")
    return report
