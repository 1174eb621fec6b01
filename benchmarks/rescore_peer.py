"""The script that `rescore run` replaces: kenlm and jiwer once a hypothesis, and a numpy grid.

python benchmarks/rescore_peer.py LM.bin DEV.jsonl DEV.ref TEST.jsonl TEST.ref BEST.txt
"""

import json
import math
import sys
from pathlib import Path

import jiwer
import kenlm
import numpy as np
import orjson


def load(model, nbest, ref):
    """Padded matrices of acoustic scores, LM scores, lengths and errors."""
    references = dict(line.partition(" ")[::2] for line in Path(ref).read_text().splitlines())
    records = [orjson.loads(line) for line in Path(nbest).read_bytes().splitlines()]
    table = np.zeros((4, len(records), max(len(record["hyps"]) for record in records)))
    table[0], table[3] = -np.inf, np.inf
    for row, record in enumerate(records):
        values = []
        for hyp in record["hyps"]:
            text = hyp["text"]
            out = jiwer.process_words(references[record["id"]], text)
            errors = out.substitutions + out.deletions + out.insertions
            lm = model.score(text) * math.log(10)
            values.append((hyp["scores"]["acoustic"], lm, len(text.split()), errors))
        table[:, row, : len(values)] = np.array(values).T
    return records, table, sum(len(text.split()) for text in references.values())


def choose(table, weight, bonus):
    picks = (table[0] + weight * table[1] + bonus * table[2]).argmax(axis=1)
    return picks, table[3, np.arange(len(picks)), picks].sum()


def main(lm, dev, dev_ref, test, test_ref, best):
    model = kenlm.Model(lm)
    _, table, _ = load(model, dev, dev_ref)
    grid = [(weight, bonus) for weight in np.linspace(0, 1, 21) for bonus in np.linspace(-2, 2, 17)]
    weights = min(grid, key=lambda pair: choose(table, *pair)[1])
    records, table, words = load(model, test, test_ref)
    picks, errors = choose(table, *weights)
    lines = (f"{r['id']} {r['hyps'][k]['text']}\n" for r, k in zip(records, picks, strict=True))
    Path(best).write_text("".join(lines))
    print(json.dumps({"wer": errors / words, "oracle_wer": table[3].min(axis=1).sum() / words}))


if __name__ == "__main__":
    main(*sys.argv[1:])
