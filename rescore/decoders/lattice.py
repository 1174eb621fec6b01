"""The best distinct word strings of a lattice that PocketSphinx wrote in HTK format.

PocketSphinx's own N-best search mixes the LM into its scores and, on long utterances, prunes
away most of the runners-up.
"""

import functools
import math
import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import accumulate

from lmtrain.text.policy import BOS, EOS
from rescore.decoders import Hypothesis

_NODE = re.compile(r"^I=(\d+)\tt=(\S+)\tW=([^\t]+)", re.MULTILINE)
_LINK = re.compile(r"^J=\d+\tS=(\d+)\tE=(\d+)\ta=(\S+)\tp=(\S+)", re.MULTILINE)
_ENDS = re.compile(r"^start=(\d+)\nend=(\d+)", re.MULTILINE)
_PAUSES = ("!NULL", "!SENT_START", "!SENT_END")

Trigram = Callable[[tuple[str, ...]], float]
"""The natural log probability of the last of up to three words, given those before it."""


@dataclass(eq=False, slots=True)
class _Prefix:
    """A word string. Equal strings are one object, so paths that spell it recombine."""

    parent: "_Prefix | None"
    ngram: tuple[str, ...]
    lm: float
    weighted: float
    children: dict[str, "_Prefix"] = field(default_factory=dict)

    def text(self) -> str:
        words, prefix = [], self
        while prefix.parent is not None:
            words.append(prefix.ngram[-1])
            prefix = prefix.parent
        return " ".join(word for word in reversed(words) if word != EOS)


Paths = dict[_Prefix, float]
"""The best acoustic score of each word string that reaches a node."""


class Lattice:
    """Words are on nodes, and a link carries the acoustic score of the node that it leaves.

    The last node's own score is not in the file, but every path shares it.
    """

    def __init__(self, htk: str, trigram: Trigram, weights: dict[str, float]) -> None:
        ((self._start, self._end),) = _ENDS.findall(htk)
        self._nodes = sorted(_NODE.findall(htk), key=lambda node: float(node[1]))
        self._links = _LINK.findall(htk)
        self._trigram = functools.cache(trigram)
        self._weights = weights
        self._root = _Prefix(None, (BOS,), 0.0, 0.0)

    def best_strings(self, first: str, nbest: int, min_posterior: float = 0.0) -> list[Hypothesis]:
        """`first`, then the best other strings; nothing if no path spells `first`.

        Links less likely than `min_posterior` are not followed.
        """
        kept = list(accumulate([*first.split(), EOS], self._extend, initial=self._root))
        # A later word's LM score can reorder the paths at a node, so keep more than are wanted.
        final = self._search(nbest + 10, set(kept), min_posterior)
        if kept[-1] not in final:
            return []
        paths = [(kept[-1], final.pop(kept[-1])), *_best(final, nbest - 1)]
        return [
            Hypothesis(prefix.text(), {"acoustic": score, "first_pass_lm": prefix.lm})
            for prefix, score in paths
        ]

    def _search(self, width: int, kept: set[_Prefix], min_posterior: float) -> Paths:
        """Pass word strings along the links in time order, keeping the best at each node."""
        links = defaultdict(list)
        for source, target, score, posterior in self._links:
            if float(posterior) >= min_posterior:
                links[source].append((target, float(score)))
        arrived: dict[str, Paths] = defaultdict(dict, {self._start: {self._root: 0.0}})
        for node, _, word in self._nodes:
            if node not in arrived or not (node in links or node == self._end):
                continue
            paths = arrived.pop(node)
            if word not in _PAUSES:
                paths = self._extend_all(paths, word)
            if node == self._end:
                return self._extend_all(paths, EOS)
            survivors = _best(paths, width) + [path for path in paths.items() if path[0] in kept]
            for target, link_score in links[node]:
                _merge(arrived[target], survivors, link_score)
        return {}

    def _extend_all(self, paths: Paths, word: str) -> Paths:
        return {self._extend(prefix, word): score for prefix, score in paths.items()}

    def _extend(self, prefix: _Prefix, word: str) -> _Prefix:
        if word not in prefix.children:
            ngram = (*prefix.ngram[-2:], word)
            lm = self._trigram(ngram)
            gain = self._weights["first_pass_lm"] * lm + self._weights["words"]
            prefix.children[word] = _Prefix(prefix, ngram, prefix.lm + lm, prefix.weighted + gain)
        return prefix.children[word]


def _best(paths: Paths, count: int) -> list[tuple[_Prefix, float]]:
    return sorted(paths.items(), key=lambda path: -path[0].weighted - path[1])[:count]


def _merge(paths: Paths, arriving: list[tuple[_Prefix, float]], link_score: float) -> None:
    for prefix, score in arriving:
        if score + link_score > paths.get(prefix, -math.inf):
            paths[prefix] = score + link_score
