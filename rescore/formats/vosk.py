"""Vosk's results: `{"alternatives": [{"text", "confidence"}]}` for each segment of speech."""

from typing import Any

from rescore.formats.assemble import Convention
from rescore.formats.recordings import Segment, read_recordings
from rescore.formats.source import Source
from rescore.nbest import NBest

# "confidence" is minus the lattice cost: often in the positive hundreds, and no probability.
CONVENTION = Convention("inside the score")


def detect(source: Source) -> bool:
    # The cloud services have alternatives too, inside their "results".
    return source.most_files(
        lambda file: file.has_json_key("alternatives") and not file.has_json_key("results")
    )


def read(source: Source) -> NBest:
    return read_recordings(source, CONVENTION, _segments)


def _segments(file: Source, line: int, record: dict[str, Any]) -> list[Segment] | None:
    if isinstance(record.get("alternatives"), list):
        return [[file.hypothesis(each, "confidence", line=line) for each in record["alternatives"]]]
    if isinstance(record.get("text"), str):
        return [[(record["text"], 0.0)]]
    if "partial" not in record:
        raise file.fault('expected "alternatives"; call SetMaxAlternatives in Vosk', line)
    return None
