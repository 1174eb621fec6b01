"""Tuned weights, and the file in which they wait for unlabelled lists."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from numbers import Real
from typing import Any, get_args

from lmtrain.arrays import Floats
from lmtrain.errors import InputError
from lmtrain.runtime.console import notes
from lmtrain.runtime.files import StrPath, read_text, write_text
from lmtrain.text.policy import Case, TextPolicy
from rescore.metrics.truth import Metric, check_metric
from rescore.nbest import NBest, log_softmax
from rescore.reranking.lists import RANK, Duplicates, Lists, digest_of
from rescore.scorers import Scorer, load_scorer
from rescore.text.error_rule import ErrorRule
from rescore.text.rules import TextRules
from rescore.text.tokens import split_words

VERSION = 2
MAX_WEIGHT = 1e100


@dataclass
class Weights:
    columns: dict[str, float]
    """A hypothesis scores the sum of its columns times these."""
    models: dict[str, str] = field(default_factory=dict)
    """The language model behind each column that is one, as `--lm` would name it."""
    posterior_scale: float = 1.0
    """Scores times this are log posteriors, up to a constant. It matters only to MBR."""
    rules: TextRules = field(default_factory=TextRules)
    duplicates: Duplicates = "max"
    tuned_on: str | None = None
    """A hash of the tuning set, by which a figure tuned on itself is recognised."""
    metric: Metric = "wer"
    """What tuning minimised."""
    version: int = VERSION
    """Weights of version 1 keep the spelling and the MBR under which they were tuned."""

    def __post_init__(self) -> None:
        self.columns = {name: _number(name, weight) for name, weight in self.columns.items()}

    def total(self, nbest: NBest) -> Floats:
        used = {name: weight for name, weight in self.columns.items() if weight}
        if absent := sorted(used.keys() - nbest.scores.keys()):
            raise InputError(
                f"the weights need the column {absent[0]!r}, but these lists and models give "
                f"{', '.join(nbest.scores)}; tune on lists from the same decoder"
            )
        return nbest.total(used)

    def score(self, nbest: NBest) -> tuple[Floats, Floats]:
        """Each row's total, and its log posterior within its list."""
        totals = self.total(nbest)
        return totals, log_softmax(totals * self.posterior_scale, nbest.offsets)

    def keeps_first_pass(self, first_pass: Mapping[str, float]) -> bool:
        used = {name: weight for name, weight in self.columns.items() if weight}
        return used in ({name: w for name, w in first_pass.items() if w}, {RANK: 1.0})

    def were_tuned_on(self, lists: Lists) -> bool:
        if self.version > 1 or self.tuned_on in (None, lists.digest):
            return self.tuned_on == lists.digest
        # Version 1 hashed the references after fitting their case and punctuation to the lists.
        policies = product(get_args(Case), (False, True))
        fitted = (TextRules(TextPolicy(*policy)).apply(lists.references) for policy in policies)
        return any(self.tuned_on == digest_of(lists.fingerprints(each)) for each in fitted)

    def risk_tokens(self, lists: Lists, rule: ErrorRule, metric: Metric) -> Sequence[Sequence[str]]:
        """The words or characters of each row, between which MBR counts errors."""
        if self.version == 1:
            return list(map(split_words, lists.texts))
        return list(
            map(split_words if metric == "wer" else rule.characters, rule.apply(lists.nbest.texts))
        )

    def scorers(self, lms: Sequence[StrPath | Scorer] = ()) -> dict[str, Scorer]:
        """Open the models by column. `lms` replace the saved ones, matched by name or in order.

        Weights that name no models give theirs to the columns `lm1`, `lm2` and so on.
        """
        numbered = [name for name in self.columns if re.fullmatch(r"lm\d+", name)]
        columns = list(self.models) or (sorted(numbered, key=lambda c: int(c[2:])) if lms else [])
        if not lms and not all(self.models.values()):
            raise InputError("the weights were tuned with a scorer object; pass it again")
        if lms and len(lms) != len(columns):
            raise InputError(
                f"the weights are for {len(columns)} language models "
                f"({', '.join(self.models.values() or columns) or 'they have no column lm1'}) "
                f"but {len(lms)} were given; give the same number, or tune again"
            )
        scorers = [load_scorer(lm) for lm in lms or self.models.values()]
        if self.version == 1:
            scorers = [scorer.as_in_version_1() for scorer in scorers]
        if not self.models:
            return dict(zip(columns, scorers, strict=True))
        found: dict[str, Scorer] = {}
        # The same path, then the same file name, then whatever is left.
        for label in (str, os.path.basename, lambda spec: ""):
            for column, spec in self.models.items():
                alike = [scorer for scorer in scorers if label(scorer.spec) == label(spec)]
                if alike and column not in found:
                    found[column] = alike[0]
                    scorers.remove(alike[0])
        for column, spec in self.models.items():
            if os.path.basename(spec) != os.path.basename(found[column].spec):
                notes.warning(f"using {found[column].name} with the weight tuned for {spec}")
        return {column: found[column] for column in self.models}

    def save(self, path: StrPath) -> None:
        saved = {
            "version": self.version,
            "weights": self.columns,
            "models": self.models,
            "posterior_scale": self.posterior_scale,
            "text": self.rules.as_dict(),
            "duplicates": self.duplicates,
            "tuned_on": self.tuned_on,
            "metric": self.metric,
        }
        write_text(path, json.dumps(saved, indent=2) + "\n")

    @classmethod
    def load(cls, path: StrPath, *, encoding: str = "utf-8") -> "Weights":
        """Read a weights file. Only `weights` is required, so that one can be typed by hand."""
        text = read_text(path, encoding).replace("\xa0", " ")
        try:
            return _parse(json.loads(text, object_pairs_hook=_without_repeats))
        except json.JSONDecodeError as error:
            raise InputError(
                f"{path}:{error.lineno}: is not JSON ({error.msg}, column {error.colno}); "
                "give the weights.json that `rescore run` wrote"
            ) from error
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}: {error}") from error


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"the key {key!r} appears twice; keep one")
        found[key] = value
    return found


def _parse(saved: Any) -> Weights:
    if not isinstance(saved, dict) or not isinstance(saved.get("weights"), dict):
        raise InputError('expected an object like {"weights": {"acoustic": 1, "lm1": 0.4}}')
    version = saved.get("version", VERSION)
    if version not in (1, 2, "1", "2"):
        raise InputError(f"has version {version!r}, and this release reads up to {VERSION}")
    columns = saved["weights"]
    if all(weight == 0 for weight in columns.values()):
        raise InputError("gives no column a weight; set one, or tune again")
    scale = _number("posterior_scale", saved.get("posterior_scale", 1.0))
    if scale <= 0:
        raise InputError("posterior_scale must be positive")
    models = _field(saved, "models", {})
    if not all(isinstance(spec, str) and "\0" not in spec for spec in models.values()):
        raise InputError('"models" must give a path or PLUGIN:ARGUMENT for each column')
    if unweighted := sorted(models.keys() - columns.keys()):
        raise InputError(f"the model column {unweighted[0]!r} has no weight; give it one")
    duplicates = _field(saved, "duplicates", "max")
    if duplicates not in ("max", "sum"):
        raise InputError('"duplicates" must be "max" or "sum"')
    rules = _parse_rules(_field(saved, "text", {}))
    tuned_on, metric = _field(saved, "tuned_on", "") or None, _field(saved, "metric", "wer")
    check_metric(metric)
    return Weights(columns, models, scale, rules, duplicates, tuned_on, metric, int(version))


def _parse_rules(text: dict[str, Any]) -> TextRules:
    policy = TextPolicy(
        _field(text, "case", "keep"),
        _field(text, "strip_punctuation", False),
        _field(text, "units", "words"),
    )
    noise = _field(text, "noise", [])
    if not all(isinstance(token, str) for token in noise):
        raise InputError('"noise" must be a list of tokens')
    word_map = _field(text, "word_map", {})
    if not all(isinstance(replacement, str) for replacement in word_map.values()):
        raise InputError('"word_map" must give a text for each word')
    # A normalizer's name is only ever looked up among the installed plugins.
    normalizer, language = (_field(text, key, "") or None for key in ("normalizer", "language"))
    exact = _field(text, "exact", False)
    return TextRules(policy, tuple(noise), exact, normalizer, word_map, language)


def _field(saved: dict[str, Any], key: str, default: Any) -> Any:
    value = default if saved.get(key) is None else saved[key]
    if type(value) is not type(default):
        raise InputError(f'"{key}" must be like {json.dumps(default)}, not {str(value)[:60]!r}')
    return value


def _number(name: str, value: Any) -> float:
    numeric = isinstance(value, Real) and not isinstance(value, bool)
    if not (numeric and abs(value) <= MAX_WEIGHT):
        raise InputError(
            f"{name!r} is {str(value)[:60]!r}; it must be a finite number, unquoted, like 0.4"
        )
    return float(value)
