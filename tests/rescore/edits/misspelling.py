"""A made-up recogniser that misspells some words in every hypothesis, so reranking cannot help."""

import random

import numpy as np

from rescore import NBest
from rescore.experiment.demo import EXAMPLE

SENTENCES = (EXAMPLE / "train.txt").read_text().splitlines()
SWAPS = dict(zip("aeioubpdtmnscf", "eaeuopbtdnmzkv", strict=True))
LATIN = "abcdefghijklmnopqrstuvwxyz"
CYRILLIC = str.maketrans(LATIN, "абцдефгхийклмнопщрстувшжыз")


def misspell(word, rng):
    places = [i for i, letter in enumerate(word) if letter in SWAPS]
    at = rng.choice(places) if places else 0
    return word[:at] + SWAPS.get(word[at], "x") + word[at + 1 :]


def misspelled(start, count, rate=0.15, write=str):
    rng = random.Random(start)
    ids = [f"speaker{number // 20}-talk-{number}" for number in range(start, start + count)]
    texts, scores = [], []
    for sentence in SENTENCES[start : start + count]:
        said = sentence.split()
        heard = [misspell(w, rng) if len(w) > 4 and rng.random() < rate else w for w in said]
        for rank in range(4):
            at = rng.randrange(len(heard))
            words = [*heard[:at], misspell(heard[at], rng), *heard[at + 1 :]] if rank else heard
            texts.append(write(" ".join(words)))
            scores.append(-rank - rng.random())
    references = dict(zip(ids, map(write, SENTENCES[start : start + count]), strict=True))
    columns = {"acoustic": np.array(scores)}
    return NBest(ids, 4 * np.arange(count + 1), texts, columns, references=references)


def one_list(nbest, utterance):
    rows = slice(*nbest.offsets[utterance : utterance + 2])
    return nbest.texts[rows], nbest.scores["acoustic"][rows]
