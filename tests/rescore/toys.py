"""A small language, its model and noisy lists of it, for the rescoring tests."""

import json
import math
import random
from collections import Counter
from itertools import pairwise

import numpy as np

from rescore import NBest, Scorer
from rescore.cli import main

SLOTS = [
    ["the", "my", "one"],
    ["red", "blue", "small", "old"],
    ["fox", "dog", "owl", "cat"],
    ["sees", "likes", "finds"],
    ["water", "bread", "café"],
]
WORDS = [word for slot in SLOTS for word in slot]


def sentence(rng):
    return " ".join(rng.choice(slot) for slot in SLOTS)


def make_nbest(lists, ids=None):
    """From lists of (text, acoustic score) or (text, {column: score})."""
    rows = [row for each in lists for row in each]
    scores = [score if isinstance(score, dict) else {"acoustic": score} for _, score in rows]
    return NBest(
        ids or [f"u{number}" for number in range(len(lists))],
        np.cumsum([0, *map(len, lists)]),
        [text for text, _ in rows],
        {name: np.array([row[name] for row in scores], dtype=float) for name in scores[0]},
    )


def noisy_lists(seed, utterances=80, speakers=8, scale=1.0):
    """Lists whose wrong hypotheses have a word out of place, with their references."""
    rng = random.Random(seed)
    lists, references = [], {}
    for number in range(utterances):
        truth = sentence(rng)
        scores = {truth: rng.gauss(1, 1)}
        while len(scores) < 5:
            words = truth.split()
            words[rng.randrange(len(words))] = rng.choice(WORDS)
            scores.setdefault(" ".join(words), rng.gauss(0, 1))
        ranked = sorted(scores, key=scores.get, reverse=True)
        lists.append([(text, scale * scores[text]) for text in ranked])
        references[f"s{seed}x{number % speakers}-{number}"] = truth
    nbest = make_nbest(lists, list(references))
    nbest.references = references
    return nbest


def write_set(folder, name, nbest):
    """Write NAME.jsonl, without references, and NAME.ref."""
    lines = []
    for utterance, start, end in zip(nbest.ids, nbest.offsets, nbest.offsets[1:], strict=False):
        hyps = [
            {"text": nbest.texts[row], "scores": {k: v[row] for k, v in nbest.scores.items()}}
            for row in range(start, end)
        ]
        lines.append(json.dumps({"id": utterance, "hyps": hyps}) + "\n")
    lists, ref = folder / f"{name}.jsonl", folder / f"{name}.ref"
    lists.write_text("".join(lines))
    ref.write_text("".join(f"{k} {v}\n" for k, v in nbest.references.items()), encoding="utf-8")
    return lists, ref


def write_arpa(path, sentences=None, *, unk=True):
    """An absolutely discounted bigram model, written without the project's trainer."""
    rng = random.Random(99)
    sentences = sentences or [sentence(rng) for _ in range(500)]
    padded = [["<s>", *text.split(" "), "</s>"] for text in sentences]
    unigrams = Counter(word for words in padded for word in words[1:]) + Counter(["<unk>"] * unk)
    bigrams = Counter(pair for words in padded for pair in pairwise(words))
    totals = Counter(word for words in padded for word in words[:-1])
    types = Counter(first for first, _ in bigrams)
    p = {word: count / unigrams.total() for word, count in unigrams.items()}
    backoff = {word: 0.5 * types[word] / totals[word] for word in totals}
    lines = ["\\data\\", f"ngram 1={len(p) + 1}", f"ngram 2={len(bigrams)}", "", "\\1-grams:"]
    for word, value in {"<s>": 1e-99, **p}.items():
        lines.append(f"{math.log10(value):.6f}\t{word}\t{math.log10(backoff.get(word, 1)):.6f}")
    lines += ["", "\\2-grams:"]
    for (first, second), count in bigrams.items():
        value = (count - 0.5) / totals[first] + backoff[first] * p[second]
        lines.append(f"{math.log10(value):.6f}\t{first} {second}")
    path.write_text("\n".join([*lines, "", "\\end\\", ""]), encoding="utf-8")
    return path


def write_logits(folder, vocabulary, references):
    """ID.npy for each reference, in which a wrong letter now and then just beats the right one."""
    rng, tokens = np.random.default_rng(0), ["<pad>", "|", *sorted(set("".join(WORDS)))]
    vocabulary.write_text(json.dumps({token: column for column, token in enumerate(tokens)}))
    folder.mkdir()
    for name, text in references.items():
        path = [column for each in text.replace(" ", "|") for column in (tokens.index(each), 0)]
        logits = rng.normal(size=(len(path), len(tokens))) + 10 * np.eye(len(tokens))[path]
        for frame in np.flatnonzero((np.array(path) > 1) & (rng.random(len(path)) < 0.07)):
            logits[frame, rng.integers(2, len(tokens))] = logits[frame].max() + 1
        np.save(folder / f"{name}.npy", logits.astype(np.float32))


class GrammarScorer(Scorer):
    """Minus the number of words in the wrong slot."""

    def __init__(self, scale=1.0):
        self.scale, self.spec = scale, f"grammar:{scale}"

    def score(self, texts):
        pairs = (zip(text.split(), SLOTS, strict=False) for text in texts)
        return [-self.scale * sum(word not in slot for word, slot in each) for each in pairs]


def edit_distance(first, second):
    row = list(range(len(second) + 1))
    for i, a in enumerate(first, 1):
        above, row = row, [i]
        for j, b in enumerate(second, 1):
            row.append(min(above[j] + 1, row[-1] + 1, above[j - 1] + (a != b)))
    return row[-1]


def cli(capsys, *args):
    """Run `rescore` and return its status, standard output and standard error."""
    status = main([str(arg) for arg in args])
    return (status, *capsys.readouterr())
