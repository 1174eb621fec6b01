"""What must hold for every N-best format."""

import random
import unicodedata

import numpy as np
import pytest

from lmtrain.errors import InputError
from rescore.formats import read_nbest, write_jsonl
from rescore.runtime import plugins

VARIANTS = {
    "clean": lambda text: text,
    "bom": lambda text: "\ufeff" + text,
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "blank lines": lambda text: "\n" + text.replace("\n", "\n \n"),
    "no final newline": lambda text: text.rstrip("\n"),
    "trailing spaces": lambda text: text.replace("\n", "  \n"),
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "no-break spaces": lambda text: text.replace("red f", "red\u00a0f"),
}


def words(texts):
    return [unicodedata.normalize("NFC", text).split() for text in texts]


@pytest.mark.parametrize("variant", VARIANTS)
def test_is_recognised_and_read_in_nats(sample, variant, save, rows):
    name, content = sample
    path = save(content, change=lambda text: VARIANTS[variant](text).encode())
    nbest = read_nbest(path, ref=save("ann-7 red fox\nbob-8 blue dog\n", "ref"))
    assert nbest.assumptions["format"] == name
    assert nbest.assumptions.keys() == {"format", "sign", "log_base", "included_lm"}
    assert nbest.ids == ["ann-7", "bob-8"] == list(nbest.references)
    assert nbest.offsets.tolist() == [0, 3, 6]
    assert words(nbest.texts) == words(row[2] for row in rows)
    acoustic, lm = np.array([row[3:] for row in rows]).T
    if name == "hyporadise":
        assert nbest.scores["acoustic"].tolist() == [0, -1, -2] * 2
    elif name in ("aws", "azure", "deepgram", "google"):
        assert nbest.scores["acoustic"] == pytest.approx((acoustic + lm) / 10)
    elif "first_pass_lm" in nbest.scores:
        assert nbest.scores["acoustic"] == pytest.approx(acoustic)
        assert nbest.scores["first_pass_lm"] == pytest.approx(lm)
    else:
        assert nbest.scores["acoustic"] == pytest.approx(acoustic + lm, abs=0.06)
    total = sum(weight * nbest.scores[column] for column, weight in nbest.first_pass.items())
    assert (np.diff(total.reshape(2, 3)) < 0).all()


def test_survives_conversion_to_json_lines(sample, save, tmp_path):
    nbest = read_nbest(save(sample[1]))
    write_jsonl(nbest, tmp_path / "out.jsonl.gz")
    again = read_nbest(tmp_path / "out.jsonl.gz")
    for field in ("ids", "texts", "first_pass", "references", "speakers"):
        assert getattr(again, field) == getattr(nbest, field)
    np.testing.assert_equal(again.scores, nbest.scores)


def test_other_encodings_are_refused_or_named(sample, save):
    path = save(sample[1], change=lambda text: text.replace(r"\303\251", "é").encode("latin-1"))
    with pytest.raises(InputError, match=r":\d+: byte .*--encoding"):
        read_nbest(path)
    assert read_nbest(path, encoding="latin-1").texts[2] == "red café"


def test_any_other_format_name_is_refused_or_read_without_a_crash(sample, save):
    path = save(sample[1])
    refused = [name for name in plugins.names("formats") if not is_read(path, name)]
    assert sample[0] not in refused
    assert len(refused) >= 8


def is_read(path, format=None):
    """Whether the lists are accepted, in which case they must be well formed."""
    try:
        nbest = read_nbest(path, format)
    except InputError:
        return False
    assert len(set(nbest.ids)) == len(nbest.ids) == len(nbest.offsets) - 1 > 0
    assert (np.diff(nbest.offsets) > 0).all() and nbest.offsets[-1] == len(nbest.texts)
    assert nbest.scores and nbest.first_pass.keys() <= nbest.scores.keys()
    for column in nbest.scores.values():
        assert column.shape == (len(nbest.texts),) and np.isfinite(column).all()
    "".join(nbest.texts + nbest.ids).encode()
    return True


@pytest.mark.filterwarnings("error")
def test_damaged_input_is_refused_or_well_formed(sample, save, damage, fuzz_rounds):
    name, content = sample
    rng = random.Random(name)
    outcomes = set()
    for _ in range(fuzz_rounds):
        if isinstance(content, dict):
            victim = rng.choice(sorted(content))
            path = save(content | {victim: damage(content[victim], rng)})
        else:
            path = save(damage(content, rng))
        outcomes.add(is_read(path, rng.choice([name, None])))
    assert outcomes == {True, False}
