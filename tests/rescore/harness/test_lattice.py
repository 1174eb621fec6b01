import random

import pytest

from rescore.decoders.lattice import Lattice

WEIGHTS = {"acoustic": 1.0, "first_pass_lm": 2.0, "words": -0.5}


def trigram(words):
    return -3 * random.Random(" ".join(words)).random()


def lm_score(text):
    words = ["<s>", *text.split(), "</s>"]
    return sum(trigram(words[max(0, end - 3) : end]) for end in range(2, len(words) + 1))


@pytest.mark.parametrize("seed", range(20))
def test_against_listing_every_path(seed):
    rng = random.Random(seed)
    words = ["!SENT_START", *rng.choices(["a", "b", "c", "!NULL"], k=7), "!SENT_END"]
    links = {(s, e): -9 * rng.random() for s in range(8) for e in range(s + 1, min(s + 4, 9))}
    htk = "start=0\nend=8\n"
    htk += "".join(f"I={n}\tt={n}.00\tW={word}\tv=1\n" for n, word in enumerate(words))
    htk += "".join(f"J=0\tS={s}\tE={e}\ta={a}\tp=0.5\n" for (s, e), a in links.items())

    def paths(node):
        if node == 8:
            yield [], 0.0
        for (start, end), score in links.items():
            if start == node:
                yield from (([words[node], *rest], score + more) for rest, more in paths(end))

    acoustic = {}
    for path, score in sorted(paths(0), key=lambda path: path[1]):
        acoustic[" ".join(word for word in path if word[0] != "!")] = score
    ranked = sorted(acoustic, key=lambda t: -acoustic[t] - 2 * lm_score(t) + 0.5 * len(t.split()))

    lattice = Lattice(htk, trigram, WEIGHTS)
    found = lattice.best_strings(ranked[-1], 5)
    assert [each.text for each in found] == [ranked[-1], *ranked[:4]]
    for each in found:
        expected = {"acoustic": acoustic[each.text], "first_pass_lm": lm_score(each.text)}
        assert each.scores == pytest.approx(expected)
    assert lattice.best_strings("d", 5) == lattice.best_strings(ranked[0], 5, 0.9) == []
