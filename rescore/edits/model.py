"""What `--expand` learns from a dev set, and its form in a weights file: plain JSON data."""

from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from lmtrain.arrays import Array
from lmtrain.errors import InputError
from rescore.edits.confusions import Confusions
from rescore.edits.forest import Forest
from rescore.edits.judge import Judge
from rescore.edits.letters import SIZE, Channel


@dataclass
class EditModel:
    channel: Channel
    confusions: Confusions
    judges: list[Judge]
    """None if edits did not win on held-out lists. A second one hears the other models too."""
    held_out_gain: int
    """The errors that the edits saved on dev lists which their judges had not seen."""

    def as_dict(self) -> dict[str, Any]:
        judges = [
            {
                "features": " ".join(judge.features),
                "forests": [
                    {field.name: _text(getattr(forest, field.name)) for field in fields(forest)}
                    for forest in judge.forests
                ],
            }
            for judge in self.judges
        ]
        return {
            "held_out_gain": self.held_out_gain,
            "letter_costs": _text(self.channel.costs),
            "judges": judges,
            "confusions": asdict(self.confusions),
        }

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "EditModel":
        try:
            costs = _array(saved["letter_costs"], np.float32).reshape(2, SIZE, SIZE)
            tables = {name: dict(table) for name, table in saved["confusions"].items()}
            confusions = Confusions(**tables)
            judges = list(map(_judge, saved["judges"]))
            counts = [count for table in tables.values() for count in table.values()]
            sound = len(judges) <= 2 and costs.min() >= 0 and min(counts) >= 0
            sound &= "" in confusions.words and all(p.count("\t") == 1 for p in confusions.pairs)
            if sound:
                return cls(Channel(costs), confusions, judges, int(saved["held_out_gain"]))
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError):
            pass
        raise InputError('"edits" is damaged; restore the file, or tune again with --expand')


def _text(array: Array) -> str:
    """Numbers with the fewest digits that read back exactly, on one line."""
    return " ".join(array.ravel().astype(str).tolist())


def _array(text: str, dtype: type) -> Array:
    return np.array(text.split(), dtype)


def _judge(saved: dict[str, Any]) -> Judge:
    features = saved["features"].split()
    forests = [
        Forest(
            **{k: _array(v, np.int32 if k == "columns" else np.float32) for k, v in each.items()}
        )
        for each in saved["forests"]
    ]
    if len(forests) != 3 or not all(forest.is_sound(len(features)) for forest in forests):
        raise ValueError
    return Judge(features, forests)
