"""HyPoradise's JSON: `[{"input": [hypotheses], "output": reference}]`, usually without scores."""

import re
from typing import Any

from rescore.formats.assemble import Convention, from_lists
from rescore.formats.source import Source
from rescore.nbest import NBest

CONVENTION = Convention("not stated")


def detect(source: Source) -> bool:
    return source.has_json_key("input1?") and not source.has_json_key("hyps|alternatives|beams")


def read(source: Source) -> NBest:
    records = list(source.json_records())
    sizes, scores = [], []
    texts: list[str] = []
    for index, (_, record) in enumerate(records, 1):
        hyps = _hypotheses(record)
        written = record.get("am_score", record.get("score"))
        if not isinstance(hyps, list) or not all(isinstance(text, str) for text in hyps):
            raise source.fault(f'entry {index} needs a list of texts in "input"')
        if isinstance(written, list):
            if len(written) != len(hyps):
                raise source.fault(f"entry {index} needs one score for each hypothesis")
            scores += [source.number(str(score)) for score in written]
        else:
            hyps = list(dict.fromkeys(hyps))  # Short lists are padded with random repeats.
        sizes.append(len(hyps))
        texts += map(_words, hyps)
    if 0 < len(scores) < len(texts):
        raise source.fault("only some entries have scores; give them to all or to none")

    ids = [str(record["id"]) for _, record in records if "id" in record]
    if len(ids) < len(records):
        ids = source.name_lists(len(records))
    columns = {"acoustic": scores} if scores else {}
    nbest = from_lists(source, CONVENTION, ids, sizes, texts, columns)
    for name, (_, record) in zip(nbest.ids, records, strict=True):
        if isinstance(record.get("output"), str):
            nbest.references[name] = _words(record["output"])
    return nbest


def _hypotheses(record: dict[str, Any]) -> Any:
    """The prompt variant has the best in `input1` and the rest, maybe as prose, in `input2`."""
    if "input1" not in record:
        return record.get("input")
    others = record.get("input2") or []
    if isinstance(others, str):
        others = [text for text in re.split(r"\n|\.(?:\s|$)", others) if text.strip()]
        if isinstance(record["input1"], str):
            return [record["input1"].removesuffix("."), *others]
    return [record["input1"], *others] if isinstance(others, list) else None


def _words(text: str) -> str:
    return "" if text.strip() == "<UNK>" else text.strip()
