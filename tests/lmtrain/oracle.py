"""Slow, obvious versions of what the kernels compute, written with dictionaries."""

import itertools
import math
import random
from collections import Counter, defaultdict

import numpy as np

BOS, EOS, UNK = "<s>", "</s>", "<unk>"


def random_text(seed, sentences=300, words=40, longest=9):
    """Zipfian text in which a word depends on the one before it."""
    rng = random.Random(seed)
    names = [f"w{i}" + "long" * (i % 7 == 3) * 2 for i in range(words)]
    weights = list(itertools.accumulate(1 / (i + 1) ** 1.2 for i in range(words)))
    lines = []
    for _ in range(sentences):
        line, previous = [], 0
        for _ in range(rng.randint(1, longest)):
            step = rng.choices(range(words), cum_weights=weights)[0]
            previous = (step + 3 * previous) % words if rng.random() < 0.5 else step
            line.append(names[previous])
        lines.append(" ".join(line))
    return lines


def events(lines, order):
    """The longest n-gram that ends at each predicted token."""
    for line in lines:
        tokens = [BOS, *line.split(), EOS]
        for i in range(1, len(tokens)):
            yield tuple(tokens[max(0, i - order + 1) : i + 1])


def count(ngrams):
    return Counter(ngram[k:] for ngram in ngrams for k in range(len(ngram)))


def alphabet(lines):
    return sorted({word for line in lines for word in line.split()} | {EOS, UNK})


class Smoothed:
    """Any of the closed-form smoothers, straight from its formula."""

    def __init__(self, method, ngrams, order, words, delta=1.0, discounts_of=None):
        self.method, self.order, self.words, self.delta = method, order, words, delta
        self.raw = count(ngrams)
        left = Counter(ngram[1:] for ngram in self.raw)
        self.after = defaultdict(dict)
        for ngram, raw in self.raw.items():
            adjusted = left[ngram] or raw
            self.after[ngram[:-1]][ngram[-1]] = adjusted if method == "kneser-ney" else raw
        self.t = [Counter() for _ in range(order)]
        for history, own in self.after.items():
            self.t[len(history)].update(own.values())
        if discounts_of:
            self.t = discounts_of.t
        self.cache = {}

    def __call__(self, history):
        history = tuple(history)[max(0, len(history) - self.order + 1) :]
        if history not in self.cache:
            self.cache[history] = self.distribution(history)
        return self.cache[history]

    def distribution(self, history):
        size = len(self.words)
        c = np.array([self.after.get(history, {}).get(word, 0) for word in self.words], float)
        n, z, t = c.sum(), np.count_nonzero(c), self.t[len(history)]
        if self.method == "additive":
            full = len(history) == self.order - 1 or history[:1] == (BOS,)
            return (c + self.delta) / (n + self.delta * size) if full else np.full(size, 1 / size)
        lower = self(history[1:]) if history else np.full(size, 1 / size)
        if n == 0:
            return lower
        if self.method == "witten-bell":
            return (c + z * lower) / (n + z)
        if self.method == "missing-mass":
            missing = (np.sum(c == 1) + 0.5) / (n + 1)
            return (1 - missing) * c / n + missing * lower
        if self.method == "good-turing":
            kept = np.array([k * katz_ratio(t, int(k)) for k in c])
            if z == size:
                return kept / kept.sum()
            p = kept / (n + (kept.sum() == n))
            return np.where(c > 0, p, (1 - p.sum()) * lower / lower[c == 0].sum())
        if self.method == "absolute":
            d = [t[1] / (t[1] + 2 * t[2]) if t[1] and t[2] else 0.5] * 3
        else:
            d = kneser_ney_discounts(t)
        taken = np.array([0, *d])[np.minimum(c, 3).astype(int)]
        return (c - taken + taken.sum() * lower) / n


def kneser_ney_discounts(t):
    if t[1] and t[2] and t[3]:
        y = t[1] / (t[1] + 2 * t[2])
        discounts = [k - (k + 1) * y * t[k + 1] / t[k] for k in (1, 2, 3)]
        if min(discounts) > 1e-9:
            return discounts
    return [0.5, 1, 1.5]


def katz_ratio(t, r):
    for limit in range(7, 1, -1):
        if all(t[k] for k in range(1, limit + 2)) and (a := (limit + 1) * t[limit + 1] / t[1]) < 1:
            ratios = {
                k: ((k + 1) * t[k + 1] / (k * t[k]) - a) / (1 - a) for k in range(1, limit + 1)
            }
            if all(0 < ratio <= 1 for ratio in ratios.values()):
                return ratios.get(r, 1)
    return 1 - 0.5 / r if 1 <= r <= 7 else 1


def distribution(model, history, words):
    """A `BackoffModel`'s probabilities, in the order of `words`."""
    own = dict(zip(model.words, model.distribution(history), strict=True))
    return np.array([own.get(word, 0) for word in words])


def read_arpa(path):
    """{n-gram: (log10 probability, back-off)}."""
    table, order = {}, 0
    for line in path.read_text().split("\n"):
        if line.startswith("\\"):
            order = int(line[1:].split("-")[0]) if "-grams" in line else 0
        elif order and (fields := line.split()):
            backoff = float(fields[order + 1]) if len(fields) > order + 1 else 0.0
            table[tuple(fields[1 : order + 1])] = (float(fields[0]), backoff)
    return table


def backed_off(table, ngram):
    """The log10 probability of an n-gram's last word, by the definition of ARPA."""
    if ngram in table:
        return table[ngram][0]
    return table.get(ngram[:-1], (0, 0))[1] + backed_off(table, ngram[1:])


def count_vectors(total, size):
    for cuts in itertools.combinations(range(total + size - 1), size - 1):
        yield np.diff([-1, *cuts, total + size - 1]) - 1


def log_multinomial(counts, p):
    return sum(c * math.log(q) - math.lgamma(c + 1) for c, q in zip(counts, p, strict=True))


def likelihood_gap(p, counts):
    """ln max P(c′|p) - ln P(c|p), over every count vector."""
    best = max(log_multinomial(c, p) for c in count_vectors(int(sum(counts)), len(p)))
    return best - log_multinomial(counts, p)
