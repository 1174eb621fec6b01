"""A Hugging Face character CTC model with Flashlight's beam search.

Its acoustic scores are posteriors, log P(W|A), summed over all alignments.
"""

from typing import Any

import numpy as np

from lmtrain.errors import require
from rescore.decoders import Hypothesis, Samples
from rescore.decoders.ctc_alphabet import Alphabet, Emissions, Spelling
from rescore.decoders.ctc_search import Lexicon, open_search
from rescore.decoders.pretrained import load_pretrained

torch = require("torch", "ctc")

_MIN_SECONDS = 0.1  # the convolutions need this much to give a frame


class CtcDecoder:
    max_seconds = 40.0

    def __init__(
        self,
        nbest: int,
        model: str = "facebook/wav2vec2-base-960h",
        lm: str | None = None,
        lm_weight: float = 0.5,
        word_bonus: float = 1.0,
        beam: int = 0,
        device: str = "cpu",
    ) -> None:
        self._model, self._extractor, tokenizer = load_pretrained(
            "AutoModelForCTC", model, device, "ctc"
        )
        self.sample_rate = self._extractor.sampling_rate
        self._alphabet = Alphabet(tokenizer, model)
        self._nbest = nbest
        beam = beam or max(50, 3 * nbest)
        self._searches = [open_search(self._alphabet, beam)]
        self.weights = {"acoustic": 1.0}
        self._lexicon = Lexicon(lm, self._alphabet) if lm else None
        if self._lexicon:
            self.weights |= {"first_pass_lm": lm_weight, "words": word_bonus}
            self._searches.append(self._lexicon.search(beam, lm_weight, word_bonus))

    def decode(self, samples: Samples) -> list[Hypothesis]:
        emissions = self._alphabet.close(self.emissions(samples))
        # The open search runs beside the lexicon's, so that words outside the LM can appear.
        found = [each for search in self._searches for each in self._spellings(search, emissions)]
        spellings = list(dict.fromkeys(found))
        scores = forward_scores(emissions, spellings, self._alphabet.blank)
        hypotheses = [self._hypothesis(*pair) for pair in zip(spellings, scores, strict=True)]
        return sorted(hypotheses, key=lambda hypothesis: -hypothesis.total(self.weights))

    def emissions(self, samples: Samples) -> Emissions:
        shortfall = max(0, int(_MIN_SECONDS * self.sample_rate) - len(samples))
        inputs = self._extractor(
            np.pad(samples, (0, shortfall)), sampling_rate=self.sample_rate, return_tensors="pt"
        )
        logits = self._model(**inputs.to(self._model.device)).logits[0]
        return logits.log_softmax(-1).cpu().numpy()

    def _spellings(self, search: Any, emissions: Emissions) -> list[Spelling]:
        spellings: dict[Spelling, None] = {}
        for result in search.decode(emissions.ctypes.data, *emissions.shape):
            spellings.setdefault(self._alphabet.collapse(result.tokens))
            if len(spellings) == self._nbest:
                break
        return list(spellings)

    def _hypothesis(self, spelling: Spelling, acoustic: float) -> Hypothesis:
        words = self._alphabet.words(spelling)
        if self._lexicon is None:
            return Hypothesis(" ".join(words), {"acoustic": acoustic})
        words = self._lexicon.respell(words)
        scores = {"acoustic": acoustic, "first_pass_lm": self._lexicon.score(words)}
        return Hypothesis(" ".join(words), scores)


def forward_scores(emissions: Emissions, spellings: list[Spelling], blank: int) -> list[float]:
    """The log probability of each spelling. The search's own scores omit pruned alignments."""
    losses = torch.nn.functional.ctc_loss(
        torch.from_numpy(emissions).unsqueeze(1).expand(-1, len(spellings), -1),
        torch.tensor([token for spelling in spellings for token in spelling], dtype=torch.long),
        [len(emissions)] * len(spellings),
        [len(spelling) for spelling in spellings],
        blank=blank,
        reduction="none",
    )
    return (-losses).tolist()
