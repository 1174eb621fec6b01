"""A format, a scorer and a decoder, written as a third party would write them."""

from rescore import Scorer
from rescore.decoders import Hypothesis
from rescore.formats import Convention, from_rows


def detect(source):
    return source.first_line == "TOY LISTS"


def read(source):
    ids, scores, texts = zip(
        *(line.split(";") for _, line in list(source.lines())[1:]), strict=True
    )
    columns = {"acoustic": [source.number(score) for score in scores]}
    return from_rows(source, Convention(included_lm="none"), ids, texts, columns)


class Avoid(Scorer):
    def __init__(self, word):
        self.word = word

    def score(self, texts):
        return [-text.split().count(self.word) for text in texts]


class Parrot:
    sample_rate = 16000
    max_seconds = 30.0

    def __init__(self, nbest):
        self.weights = {"acoustic": 1.0}

    def decode(self, samples):
        return [Hypothesis("pretty polly", {"acoustic": -1.0})]


def initials(text):
    return " ".join(word[0] for word in text.split())
