"""What may be claimed: the luck of tuning, the speakers, and references in the training text."""

import io
import json
import random
import sys

import numpy as np
import pytest

from rescore import NBest, Scorer, compare, prepare, read_nbest, read_references
from rescore.experiment.demo import EXAMPLE
from rescore.experiment.leakage import LEAK, find_copies
from rescore.metrics.significance import Variance
from tests.rescore.toys import cli, noisy_lists, sentence, write_arpa, write_set

TRAINING = (EXAMPLE / "train.txt").read_text().splitlines()
SAID = {name: [*read_references(EXAMPLE / f"{name}.ref").values()] for name in ("dev", "test")}


class NoisyJudge(Scorer):
    """Knows which hypotheses are right, up to a noise of its own."""

    def __init__(self, seed, noise):
        self.seed, self.noise, self.spec = seed, noise, f"judge{seed}"

    def score(self, texts):
        noise = np.random.default_rng([self.seed, len(texts)]).normal(0, self.noise, len(texts))
        return noise + [text == "a" for text in texts]


def guesses(seed, size):
    rng = np.random.default_rng([seed, size, 1])
    scores = rng.normal(0, 1, (size, 4)) + np.eye(4)[0]
    order = np.argsort(-scores)
    texts = np.array(list("abcd"))[order].ravel().tolist()
    columns = {"acoustic": np.take_along_axis(scores, order, 1).ravel()}
    ids = [f"{seed}x{size}x{number}" for number in range(size)]
    return prepare(NBest(ids, 4 * np.arange(size + 1), texts, columns), dict.fromkeys(ids, "a"))


def wins(draws, size, noises):
    test, count = guesses(0, 3000), 0
    for draw in range(draws):
        judges = [NoisyJudge(2 * draw + n, noise) for n, noise in enumerate(noises)]
        result = compare(test, guesses(draw, size), lms=judges)
        count += "significantly better" in result.verdict
    return count


def test_the_luck_of_tuning_is_no_evidence(monkeypatch):
    assert wins(8, 15, [1, 1]) <= 1
    monkeypatch.setattr("rescore.experiment.judging.tuning_variance", lambda *_: Variance())
    assert wins(8, 15, [1, 1]) >= 4


def test_a_better_model_still_wins():
    assert wins(2, 200, [0.7, 2]) == 2


@pytest.mark.parametrize("pattern", ["s{s}_{n}", "F_s{s}_{n}", "{sex}_s{s}_{n}", "BAC009S{s}W{n}"])
def test_one_speakers_gain_is_never_claimed_for_others(pattern, tmp_path, capsys):
    rows = [(pattern.format(s=s, n=n, sex="FM"[s % 2]), s) for s in range(20) for n in range(20)]
    for name, fixed in ("ref", range(20)), ("old", ()), ("new", [0]):
        lines = (f"{key} red {'fox' if s in fixed else 'box'}\n" for key, s in rows)
        (tmp_path / name).write_text("".join(lines))
    printed = cli(capsys, "wer", *(tmp_path / name for name in ("ref", "old", "new")))[1]
    assert "these speakers only" in printed and "--utt2spk" in printed


@pytest.mark.parametrize("speakers", [1, 2, 8])
def test_run_and_compare_say_whom_the_claim_is_about(speakers, tmp_path, capsys):
    lists, ref = write_set(tmp_path, "test", noisy_lists(2, speakers=speakers))
    about = f"new speakers like these {speakers}" if speakers > 1 else "these speakers only"
    for command in "run", "compare":
        options = ["--ref", ref, "--lm", write_arpa(tmp_path / "lm.arpa"), "-o", tmp_path / command]
        assert about in cli(capsys, command, lists, *options)[1]
        assert about in json.loads((tmp_path / command / "report.json").read_text())["scope"]


def write_lines(folder, lines):
    (folder / "train.txt").write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    return folder / "train.txt"


def compare_example(folder, added):
    test, dev = (
        prepare(read_nbest(EXAMPLE / f"{name}.jsonl", ref=EXAMPLE / f"{name}.ref"))
        for name in ("test", "dev")
    )
    return compare(test, dev, train=write_lines(folder, TRAINING + added), methods=["witten-bell"])


@pytest.mark.parametrize("roles", [["test", "dev"], ["test"], ["dev"]])
def test_references_in_the_training_text_claim_nothing(roles, tmp_path):
    result = compare_example(tmp_path, [text for role in roles for text in SAID[role]])
    assert [each.role for each in result.overlap if each.leaked] == roles
    assert result.verdict.startswith("Nothing is claimed") and "significant" not in result.verdict
    assert all(f"of the {len(SAID[role])} {role}" in result.verdict for role in roles)
    assert result.systems[0].p_value_holm == 1


def test_a_few_copies_are_named_and_the_rest_still_counts(tmp_path):
    result = compare_example(tmp_path, SAID["test"][:10])
    assert "is significant" in result.verdict
    assert f"at least {result.overlap[0].copied} of the 250 test" in result.verdict


def test_piped_text_is_searched_too(tmp_path, monkeypatch):
    text = "\n".join(TRAINING + SAID["test"]).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(text)))
    test = prepare(read_nbest(EXAMPLE / "test.jsonl", ref=EXAMPLE / "test.ref"))
    assert compare(test, train="-", methods=["witten-bell"], order=1).overlap[0].leaked


def prose(rng, count, length=20):
    return [" ".join(f"w{rng.randrange(500)}" for _ in range(length)) for _ in range(count)]


@pytest.mark.parametrize(
    "disguise",
    [
        lambda texts: texts * 3,
        lambda texts: [f"utt-{n} {text.upper()}." for n, text in enumerate(texts)],
        lambda texts: [text.replace(" ", "-", 3) for text in texts],
        lambda texts: " ".join(texts).replace("0 ", "0\n").splitlines(),
    ],
    ids=["repeated", "ids, case and punctuation", "hyphens", "other line ends"],
)
def test_copies_are_found_however_they_are_written(disguise, tmp_path, monkeypatch):
    monkeypatch.setattr("lmtrain.text.reading.BLOCK_BYTES", 700)
    rng = random.Random(0)
    copied, fresh = prose(rng, 30) + prose(rng, 1, 900), [*prose(rng, 30), ""]
    text = write_lines(tmp_path, prose(rng, 500) + disguise(copied))
    assert find_copies(copied + fresh, [text], "utf-8").tolist() == [True] * 31 + [False] * 31


def test_stock_phrases_are_no_leak(tmp_path):
    rng = random.Random(0)
    commands = TRAINING[:30]
    slots = [f"please send a message to n{a} m{b} now" for a in range(30) for b in range(30)]
    cases = [
        (rng.choices(commands, k=200), rng.choices(commands, k=300)),
        (rng.choices(commands, k=200), commands),
        (commands, commands * 10 + prose(rng, 2000)),
        (rng.sample(slots, 100), slots),
        ([sentence(rng) for _ in range(100)], [sentence(rng) for _ in range(300)]),
    ]
    for references, lines in cases:
        assert find_copies(references, [write_lines(tmp_path, lines)], "utf-8").mean() < LEAK / 2
