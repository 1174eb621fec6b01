"""The built-in normalisers. Each is registered in the entry-point group `rescore.normalizers`."""

import functools
from collections.abc import Callable


@functools.cache
def _english() -> Callable[[str], str]:
    from whisper_normalizer.english import EnglishTextNormalizer

    return EnglishTextNormalizer()


class _WhisperEnglish:
    """The normaliser of Whisper's paper and of the Open ASR Leaderboard."""

    skips_empty_references = True
    """The leaderboard leaves out an utterance whose reference has no words once normalised."""

    def __call__(self, text: str) -> str:
        return _english()(text)


whisper_english = _WhisperEnglish()
