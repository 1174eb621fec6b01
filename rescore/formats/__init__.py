"""Reading and writing N-best lists and transcripts.

A format is an object, usually a module, with `detect(source) -> bool` and
`read(source) -> NBest`, registered in the entry-point group `rescore.formats`.
"""

from rescore.formats.assemble import Convention, from_lists, from_rows
from rescore.formats.jsonl import write_jsonl
from rescore.formats.reader import read_nbest
from rescore.formats.references import match_ids, read_references, write_kaldi_text, write_trn
from rescore.formats.source import Source

__all__ = [
    "Convention",
    "Source",
    "from_lists",
    "from_rows",
    "match_ids",
    "read_nbest",
    "read_references",
    "write_jsonl",
    "write_kaldi_text",
    "write_trn",
]
