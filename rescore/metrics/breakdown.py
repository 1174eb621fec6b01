"""Where a system's errors are: by utterance, by speaker, and by what was confused with what."""

from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest
from typing import NamedTuple

from rescore.metrics.analysis import Analysis
from rescore.metrics.edits import Kind, Run, align_runs, error_rate
from rescore.text.alternatives import MarkedUp

UNKNOWN_SPEAKER = "(unknown)"


class Tally(NamedTuple):
    """In words, or in characters if the metric is CER."""

    length: int
    substitutions: int
    deletions: int
    insertions: int

    @property
    def errors(self) -> int:
        return self.substitutions + self.deletions + self.insertions

    @property
    def rate(self) -> float:
        return error_rate(self.errors, self.length)


class Utterance(NamedTuple):
    id: str
    speaker: str
    tally: Tally
    reference: str
    """As it was written, like `hypothesis`. The alignment is of the texts as they were compared."""
    hypothesis: str
    alignment: list[Run]


@dataclass
class Breakdown:
    """One system's errors."""

    utterances: list[Utterance]
    confusions: Counter[tuple[Kind, str, str]]
    """How often each token was substituted, deleted or inserted: kind, reference, hypothesis."""

    def by_speaker(self) -> dict[str, tuple[int, Tally]]:
        """Each speaker's number of utterances and their pooled counts."""
        tallies: dict[str, list[Tally]] = {}
        for utterance in self.utterances:
            tallies.setdefault(utterance.speaker, []).append(utterance.tally)
        return {
            speaker: (len(each), Tally(*map(sum, zip(*each, strict=True))))
            for speaker, each in sorted(tallies.items())
        }

    def commonest(self, kind: Kind, count: int | None = None) -> list[tuple[str, str, int]]:
        """The reference token, the hypothesis token and how often, the commonest first."""
        found = [
            (a, b, times) for (seen_as, a, b), times in self.confusions.items() if seen_as == kind
        ]
        return sorted(found, key=lambda row: (-row[2], row[0], row[1]))[:count]


def break_down(analysis: Analysis, system: int = 0) -> Breakdown:
    """Align every scored utterance of the system at this place in `analysis.systems`."""
    truth, picks = analysis.choices[system]
    characters = analysis.metric == "cer"
    lengths = truth.chosen(analysis.metric, picks)[1].tolist()
    speakers = analysis.speakers or [UNKNOWN_SPEAKER] * len(picks)
    utterances: list[Utterance] = []
    confusions: list[tuple[Kind, str, str]] = []
    rows = zip(picks.tolist(), truth.pairs(picks), truth.scored.tolist(), strict=True)
    for index, (row, (said, heard), scored) in enumerate(rows):
        if not scored:
            continue
        if characters:
            said, heard = truth.rule.characters(said), truth.rule.characters(heard)
        runs = align_runs(said, heard, characters)
        counts = {"substitute": 0, "delete": 0, "insert": 0}
        for kind, ours, theirs in runs:
            if kind != "equal":
                sides = (ours, theirs) if characters else (ours.split(" "), theirs.split(" "))
                pairs = [(kind, a, b) for a, b in zip_longest(*sides, fillvalue="")]
                counts[kind] += len(pairs)
                confusions += pairs
        tally = Tally(lengths[index], *counts.values())
        written = truth.written[index] or ""
        reference = written.markup.strip() if isinstance(written, MarkedUp) else written
        utterances.append(
            Utterance(
                analysis.ids[index], speakers[index], tally, reference, truth.decoded[row], runs
            )
        )
    return Breakdown(utterances, Counter(confusions))
