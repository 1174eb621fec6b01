"""Reading and writing N-best lists and transcripts.

A format is an object, usually a module, with `detect(source) -> bool` and
`read(source) -> NBest`, registered in the entry-point group `rescore.formats`.
"""

from rescore.formats.assemble import Convention, from_lists, from_rows
from rescore.formats.jsonl import write_jsonl
from rescore.formats.reader import read_nbest
from rescore.formats.source import Source
from rescore.formats.transcripts.ids import match_ids
from rescore.formats.transcripts.pairs import read_references, read_transcripts
from rescore.formats.transcripts.writers import write_kaldi_text, write_trn

__all__ = [
    "Convention",
    "Source",
    "from_lists",
    "from_rows",
    "match_ids",
    "read_nbest",
    "read_references",
    "read_transcripts",
    "write_jsonl",
    "write_kaldi_text",
    "write_trn",
]
