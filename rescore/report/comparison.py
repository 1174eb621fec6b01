"""What a comparison found. `report.json` is this, field for field. Error rates are fractions."""

from dataclasses import dataclass, field
from typing import Any

from rescore.metrics.significance import Interval

VERSION = 1


@dataclass
class ModelFacts:
    """What is known of an n-gram model. Perplexities are on the test references."""

    perplexity: float | None = None
    perplexity_without_oov: float | None = None
    perplexity_seen: float | None = None
    perplexity_unseen: float | None = None
    perplexity_seen_without_oov: float | None = None
    perplexity_unseen_without_oov: float | None = None
    tokens: int | None = None
    oov: int | None = None
    oov_rate: float | None = None
    """The share of the words that are unknown. Unlike `tokens`, it leaves out sentence ends."""
    vocabulary: int | None = None
    vocabulary_sha256: str | None = None
    ngrams: int | None = None
    bytes: int | None = None
    training_seconds: float | None = None
    alpha: float | str | None = None
    notes: list[str] = field(default_factory=list)


@dataclass
class AppliedEdit:
    """`gain` is the errors that it saved. Like `effect`, it is None without a reference."""

    id: str
    position: int
    old: str
    new: str
    source: str
    expected_gain: float
    gain: int | None
    effect: str | None
    """`helped`, `hurt` or `even`."""


@dataclass
class EditSummary:
    expand: str
    """`on`, `off`, or `no gain` if edits did not win on held-out lists and were left off."""
    held_out_gain: int | None
    rate_before: float | None
    """The error rate after reranking alone."""
    applied: list[AppliedEdit]


@dataclass
class HotwordCounts:
    in_references: int
    found: int
    recall: float | None
    false_alarms: int


@dataclass
class HotwordSummary(HotwordCounts):
    phrases: int
    first_pass: HotwordCounts


@dataclass
class SearchSummary:
    """How logits or lattices were searched."""

    list_size: int
    beam: float | None
    rounds: int
    """The searches of the dev set that tuning took, or 0."""
    rounds_by_fold: list[int]
    dev_rates: list[float]
    """The error rate on the tuning set in each round. It is not a held-out result."""
    outcome: str | None
    """What won on the tuning set: `tuned`, `starting weights` or `first pass`."""
    weights: dict[str, float]
    pyctcdecode: dict[str, float] | None
    flashlight: dict[str, float] | None
    """The weights in that decoder's names and units, for logits."""


@dataclass(kw_only=True)
class System(ModelFacts):
    """Language models, with weights that never saw the references they are judged on."""

    name: str
    wer: float
    wer_interval: Interval
    cer: float
    cer_interval: Interval | None
    difference: float
    """The metric less the first pass's. The next fields compare with the first pass too."""
    difference_interval: Interval
    better: int
    worse: int
    tied: int
    p_value: float
    p_value_these_speakers: float = 1.0
    p_value_holm: float = 1.0
    p_value_against_best: float | None = None
    """Holm-adjusted over all pairs of systems, because the best is chosen after the fact.
    It counts the luck of the dev set too."""
    weights: dict[str, float]
    lm_weight: float
    wer_by_lm_weight: list[tuple[float, float]]
    """Test WER as the LM's weight moves and the others stay. Nothing is chosen from it."""
    cer_by_lm_weight: list[tuple[float, float]] | None
    edits: EditSummary | None = None
    hotwords: HotwordSummary | None = None
    search: SearchSummary | None = None

    @property
    def rate(self) -> float:
        """WER, or CER where that is the metric. So too for `interval` and `curve`."""
        return self.cer if self.cer_interval else self.wer

    @property
    def interval(self) -> Interval:
        return self.cer_interval or self.wer_interval

    @property
    def curve(self) -> list[tuple[float, float]]:
        return self.cer_by_lm_weight or self.wer_by_lm_weight


@dataclass
class Faithfulness:
    """One model's probabilities for the words of an `Evidence`."""

    system: str
    probabilities: list[float]
    scale: float
    """The s for which the MLS bounds, count * s <= p <= (count + 1) * s, fit best."""
    outside: list[bool]


@dataclass
class Evidence:
    """The words after one history, with their counts in the training text."""

    history: list[str]
    occurrences: int
    words: list[str]
    counts: list[int]
    models: list[Faithfulness] = field(default_factory=list)


@dataclass
class Word:
    text: str
    correct: bool
    log_prob: float | None = None
    oov: bool = False


@dataclass
class Slot:
    """A column of the alignment. Runs that rescoring did not affect are one slot."""

    reference: str | None
    before: Word | None
    after: Word | None
    settled: bool = False


@dataclass
class Change:
    id: str
    effect: str
    """`helped`, `hurt` or `even`."""
    errors_before: int
    errors_after: int
    pulls: dict[str, float]
    """Each column's weighted score for the new hypothesis, less the old one's."""
    slots: list[Slot]


@dataclass
class Overlap:
    """How many of one set's references are copied in the training text."""

    role: str
    """`test` or `dev`."""
    copied: int
    references: int
    leaked: bool
    """Whether they are so many that nothing is claimed."""
    examples: list[str]
    """The ids of the first few."""


@dataclass
class Input:
    role: str
    path: str
    sha256: str | None


@dataclass(kw_only=True)
class Comparison:
    version: int = VERSION
    verdict: str
    best: str
    metric: str
    """`wer` or `cer`: what was tuned, tested and ranked. Intervals of CER are None for `wer`."""
    label: str
    """What the metric is called: `WER`, `CER` or `mixed error rate`."""
    first_pass_wer: float
    first_pass_interval: Interval
    oracle_wer: float
    first_pass_cer: float
    first_pass_cer_interval: Interval | None
    oracle_cer: float | None
    utterances: int
    words: int
    tuning: str
    resampled: str
    """The unit of the intervals and tests, as in `40 speakers`."""
    scope: str
    """A sentence on which speakers they are about."""
    overlap: list[Overlap]
    """Empty without training text, since a ready model's is not known."""
    perplexity_comparable: bool
    perplexity_note: str
    systems: list[System]
    oracle_by_depth: list[tuple[int, float]]
    evidence: Evidence | None
    changed: int
    changes: list[Change]
    """The best system's changes, the largest first. There may be fewer than `changed`."""
    settings: dict[str, Any]
    inputs: list[Input]
    versions: dict[str, str]

    @property
    def first_pass(self) -> float:
        """WER, or CER where that is the metric. So too for `interval` and `oracle`."""
        return self.first_pass_cer if self.metric == "cer" else self.first_pass_wer

    @property
    def interval(self) -> Interval:
        return self.first_pass_cer_interval or self.first_pass_interval

    @property
    def oracle(self) -> float:
        return self.oracle_wer if self.oracle_cer is None else self.oracle_cer

    @property
    def title(self) -> str:
        return {"WER": "Word error rate", "CER": "Character error rate"}.get(
            self.label, self.label.capitalize()
        )
