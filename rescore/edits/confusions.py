"""What the recogniser confuses, counted from its own lists. No references are needed."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from rapidfuzz.distance import Postfix, Prefix

from rescore.edits.pivots import Pivots

MAX_PAIRS = 20_000
"""The commonest pairs of each kind are kept."""
_PROPOSED_SHARE = 0.02


def pair_of(old: str, new: str) -> str:
    return f"{old}\t{new}" if old < new else f"{new}\t{old}"


def difference_of(old: str, new: str) -> str:
    """What is left without the letters that both start and end with. `*` stands for those."""
    start = Prefix.similarity(old, new)
    end = Postfix.similarity(old[start:], new[start:])
    pair = pair_of(old[start : len(old) - end], new[start : len(new) - end])
    return f"{'*' if start else ''}{pair}{'*' if end else ''}"


@dataclass
class Confusions:
    pairs: dict[str, int]
    """By `pair_of`: the lists that have one phrase in their pivot, and the other in its place."""
    differences: dict[str, int]
    """By `difference_of`: the distinct pairs that differ so."""
    words: dict[str, int]
    """How often the words of `pairs` are in pivots. The empty word has the total."""

    @classmethod
    def count(cls, pairs: Counter[str], words: Counter[str]) -> "Confusions":
        differences = Counter(difference_of(*pair.split("\t")) for pair in pairs)
        kept, common = (
            {key: times for key, times in each.most_common(MAX_PAIRS) if times > 1}
            for each in (pairs, differences)
        )
        used = {word: words[word] for pair in kept for word in pair.split("\t") if word in words}
        return cls(kept, common, used | {"": words.total()})

    @cached_property
    def alternatives(self) -> dict[str, list[str]]:
        """For a phrase, those that are often in its place."""
        found = defaultdict(list)
        for pair, times in self.pairs.items():
            first, second = pair.split("\t")
            for old, new in ((first, second), (second, first)):
                if old and times > _PROPOSED_SHARE * self.words.get(old, 0):
                    found[old].append(new)
        return dict(found)

    def rates(self, old: str, new: str) -> tuple[float, float, float]:
        """The pair's count for 50,000 words and for each use of its words; its difference's."""
        scale = 50_000 / max(1, self.words[""])
        times, uses = self.pairs.get(pair_of(old, new), 0), self.words.get
        share = times and times / (uses(old, 0) + uses(new, 0) + 5)
        return times * scale, share, self.differences.get(difference_of(old, new), 0) * scale


def tally(blocks: Iterable[tuple[Pivots, list[int]]]) -> dict[int, tuple[Counter, Counter]]:
    """By fold, the counts of pairs and of words. Each block comes with its utterances' folds."""
    found: dict[int, tuple[Counter, Counter]] = defaultdict(lambda: (Counter(), Counter()))
    for pivots, folds in blocks:
        for sentence, fold in zip(pivots.sentences, folds, strict=True):
            found[fold][1].update(sentence)
        owners = pivots.owners[pivots.spans[:, 0]].tolist()
        for (start, end, new), owner in zip(pivots.edits, owners, strict=True):
            found[folds[owner]][0][pair_of(pivots.phrase(start, end), new)] += 1
    return found
