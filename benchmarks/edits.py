"""Measure --expand and --hotwords. DATA holds dev_clean, test_clean and their .ref files.

python benchmarks/edits.py accuracy DATA LM.bin TEXT [--neural hf:openai-community/gpt2]
python benchmarks/edits.py small DATA LM.bin     small dev sets, scored on the rest of dev_clean
python benchmarks/edits.py speed DATA LM.bin
python benchmarks/edits.py weights DATA LM.bin   refit the hotwords' default weights on dev_clean
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import numpy as np
from timing import header, measure, medians, row

import lmtrain
import rescore
from rescore.edits import fitting, hotword_judge
from rescore.edits.corrector import Corrector
from rescore.reranking.correction import labelled_dev


def read(data, name):
    return rescore.prepare(rescore.read_nbest(data / name, ref=data / f"{name}.ref"))


def rare_words(lists, text):
    """The reference words of four letters or more that the training text has under five times."""
    said = {word for line in lists.nbest.references.values() for word in line.split()}
    counts = Counter(w for line in lmtrain.read_sentences(text) for w in line.split() if w in said)
    return sorted(word for word in said if len(word) >= 4 and counts[word] < 5)


def accuracy(args):
    dev, test = read(args.data, "dev_clean"), read(args.data, "test_clean")
    hotwords, lm = rare_words(test, args.text), rescore.load_scorer(args.lm)
    saved = rescore.rerank(test, [lm], dev=dev).weights
    runs = {
        "n-gram": {"lms": [lm], "dev": dev},
        "with the cache": {"lms": [f"cache:{args.lm}"], "dev": dev},
        "with edits": {"lms": [lm], "dev": dev, "expand": True},
        "with edits, no dev set": {"lms": [lm], "expand": True},
        "hotwords alone": {"weights": rescore.Weights({"acoustic": 1}), "hotwords": hotwords},
        "hotwords on saved weights": {"weights": saved, "hotwords": hotwords},
        "hotwords": {"lms": [lm], "dev": dev, "hotwords": hotwords},
        "hotwords and edits": {"lms": [lm], "dev": dev, "hotwords": hotwords, "expand": True},
    }
    if args.neural:
        runs["neural model and edits"] = {"lms": [lm, args.neural], "dev": dev, "expand": True}
    header("run", "reranked", "WER", "edits", "helped", "hurt", "recall", "false alarms")
    for name, options in runs.items():
        report = rescore.summarise(rescore.rerank(test, **options))
        edits, found = report.get("edits", {}), report.get("hotwords")
        effects = Counter(edit["effect"] for edit in edits.get("applied", ()))
        rates = (f"{rate:.2%}" for rate in (edits.get("rate_before", report["wer"]), report["wer"]))
        hot = (f"{found['recall']:.1%}", found["false_alarms"]) if found else ("", "")
        row(name, *rates, effects.total(), effects["helped"], effects["hurt"], *hot)


def part(lists, chosen):
    nbest = lists.nbest
    rows = np.flatnonzero(np.repeat(chosen, nbest.sizes))
    ids = [name for name, kept in zip(nbest.ids, chosen, strict=True) if kept]
    offsets = np.concatenate([[0], np.cumsum(nbest.sizes[chosen])])
    references = {name: nbest.references[name] for name in ids}
    texts, scores = [nbest.texts[r] for r in rows], {"acoustic": nbest.scores["acoustic"][rows]}
    cut = replace(
        nbest, ids=ids, offsets=offsets, texts=texts, scores=scores, references=references
    )
    return rescore.prepare(cut)


def small(args):
    """Each draw tunes on a run of neighbouring utterances, and is scored on other speakers."""
    lists, lm = read(args.data, "dev_clean"), rescore.load_scorer(args.lm)
    count, rng = len(lists.nbest.ids), np.random.default_rng(0)
    header("dev utterances", "draws with edits on", "mean change in errors", "worst")
    for size in (30, 100, 300, 1000):
        changes = []
        for start in rng.integers(count, size=args.draws):
            tuned = (np.arange(count) - start) % count < size
            others = ~np.isin(lists.groups.index, lists.groups.index[tuned])
            result = rescore.rerank(part(lists, others), [lm], dev=part(lists, tuned), expand=True)
            before, after = (each.lists.truth.wer(each.picks) for each in (result, result.final))
            changes.append((bool(result.weights.edits["judges"]), after / before - 1))
        on, relative = np.array(changes).T
        row(
            size,
            f"{on.sum():.0f} of {args.draws}",
            f"{relative.mean():+.1%}",
            f"{max(relative):+.1%}",
        )


def speed(args):
    test, dev = (args.data / name for name in ("test_clean", "dev_clean"))
    with tempfile.TemporaryDirectory() as folder:
        plain = [sys.executable, "-m", "rescore.cli", "run", test, "--ref", f"{test}.ref"]
        plain += ["--dev", dev, "--dev-ref", f"{dev}.ref", "--lm", args.lm, "-o", folder]
        commands = {"plain": plain, "--expand": [*plain, "--expand"]}
        rounds = [{name: measure(each) for name, each in commands.items()} for _ in range(3)]
        started = time.perf_counter()
        rescorer = rescore.Rescorer(Path(folder, "weights.json"))
        print(f"loading Rescorer: {time.perf_counter() - started:.2f} s")
    for name, usage in medians(rounds).items():
        print(f"{name}: {usage}")
    nbest = rescore.read_nbest(test)
    lists = [(nbest.texts[a:b], nbest.scores["acoustic"][a:b]) for a, b in pairwise(nbest.offsets)]
    for name, caller, some in (
        ("alone", rescorer, lists[::2]),
        ("in a conversation", rescorer.conversation(), lists[1::2]),
    ):
        ends = np.array([time.perf_counter() for one in some if caller.rerank(*one)])
        mean, most = 1e3 * np.diff(ends).mean(), 1e3 * np.percentile(np.diff(ends), 95)
        print(f"one list {name}: {mean:.1f} ms, and {most:.1f} ms at the 95th percentile")


def weights(args):
    """Both columns learn on the same hotwords, which the model chooses."""
    dev, names, columns = read(args.data, "dev_clean"), list(hotword_judge.DEFAULT_WEIGHTS), []
    practice = None
    for result in (rescore.rerank(dev, [args.lm]), rescore.rerank(dev)):
        corrector = Corrector(result.scorers, dev.rules, "wer")
        said = [text.split() for text in dev.truth.references]
        practice = practice or hotword_judge.practice_hotwords(said, None, corrector.lexicon)
        examples, right = fitting.hotword_examples(corrector, labelled_dev(result), practice)
        for name in hotword_judge.NEED_A_DEV_SET:
            examples.features[name] = np.zeros(len(right))
        columns.append(hotword_judge.fit_weights(examples, right, dict.fromkeys(names, 0.0), 1.0))
    for name in names:
        print(f'    "{name}": ({columns[0][name]:z.2f}, {columns[1][name]:z.2f}),')


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("job", choices=["accuracy", "small", "speed", "weights"])
    parser.add_argument("data", type=Path)
    parser.add_argument("lm")
    parser.add_argument("text", nargs="?", help="the model's training text")
    parser.add_argument("--neural", metavar="MODEL")
    parser.add_argument("--draws", type=int, default=10)
    args = parser.parse_args()
    {"accuracy": accuracy, "small": small, "speed": speed, "weights": weights}[args.job](args)


if __name__ == "__main__":
    main()
