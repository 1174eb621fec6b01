"""Tuned weights, and the file in which they wait for unlabelled lists."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from lmtrain.console import notes
from lmtrain.errors import InputError
from lmtrain.files import StrPath, read_text, write_text
from lmtrain.normalize import TextPolicy
from rescore.nbest import Floats, NBest
from rescore.reranking.lists import RANK, Duplicates
from rescore.scorers import Scorer, load_scorer
from rescore.text.rules import TextRules

VERSION = 1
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

    def keeps_first_pass(self, first_pass: Mapping[str, float]) -> bool:
        used = {name: weight for name, weight in self.columns.items() if weight}
        return used in ({name: w for name, w in first_pass.items() if w}, {RANK: 1.0})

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
            "version": VERSION,
            "weights": self.columns,
            "models": self.models,
            "posterior_scale": self.posterior_scale,
            "text": self.rules.as_dict(),
            "duplicates": self.duplicates,
            "tuned_on": self.tuned_on,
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
    if saved.get("version", VERSION) not in (VERSION, str(VERSION)):
        raise InputError(f"has version {saved['version']!r}, and this release reads {VERSION}")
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
    return Weights(columns, models, scale, rules, duplicates, _field(saved, "tuned_on", "") or None)


def _parse_rules(text: dict[str, Any]) -> TextRules:
    policy = TextPolicy(
        _field(text, "case", "keep"),
        _field(text, "strip_punctuation", False),
        _field(text, "units", "words"),
    )
    noise = _field(text, "noise", [])
    if not all(isinstance(token, str) for token in noise):
        raise InputError('"noise" must be a list of tokens')
    return TextRules(policy, tuple(noise), _field(text, "exact", False))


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
