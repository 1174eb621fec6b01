"""Skipping the stages of a recipe that are already done."""

import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from lmtrain import InputError
from lmtrain.runtime.files import write_text


def require_files(*paths: Path) -> None:
    for path in paths:
        if not path.is_file():
            raise InputError(f"{path}: is missing; --help says where the data comes from")


def stage(record: Path, inputs: Sequence[Path], work: Callable[[], Any]) -> Any:
    """The result of `work`, from `record` if that was made from these very files."""
    made_from = [[str(p.resolve()), p.stat().st_size, p.stat().st_mtime_ns] for p in inputs]
    if record.exists() and (done := json.loads(record.read_text()))["inputs"] == made_from:
        return done["result"]
    result = work()
    write_text(record, json.dumps({"inputs": made_from, "result": result}))
    return result
