"""The decoding harness: audio to N-best lists, through any registered recogniser."""

from rescore.harness.job import Settings
from rescore.harness.run import Decoded, decode

__all__ = ["Decoded", "Settings", "decode"]
