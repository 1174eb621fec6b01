import json
import random

import pytest

from rescore import InputError, TextPolicy, TextRules, Weights
from tests.rescore.toys import GrammarScorer

WEIGHTS = Weights(
    {"acoustic": 1.0, "lm1": 0.4, "lm2": 1e-7},
    {"lm1": "grammar:1", "lm2": "grammar:2"},
    0.5,
    TextRules(TextPolicy("lower", True), ("<é>",), False, "whisper-english", {"uh": ""}, "tr"),
    "sum",
    "abc",
    fingerprints={"lm1": "12-0000abcd"},
    reading={"format": "csv", "log_base": "10", "first_pass_lm_weight": 0, "columns": {"a": "id"}},
    tuning_marks="ab cd",
)


@pytest.fixture
def saved(tmp_path):
    WEIGHTS.save(tmp_path / "my weights.json")
    return tmp_path / "my weights.json"


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text,
        lambda text: "\ufeff" + text,
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("  ", "\t").rstrip(),
        lambda text: text.replace("  ", "\xa0\xa0").replace("\n", "\n\n"),
        lambda text: text.replace("{", '{"from_a_later_release": 1,', 1),
    ],
)
def test_weights_survive_editors(saved, resave):
    saved.write_bytes(resave(saved.read_text()).encode())
    assert Weights.load(saved) == WEIGHTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is not JSON"),
        ('{"weights":\n{"acoustic": 0,4}}', ":2: is not JSON"),
        ('{"weights": {"acoustic": "0.4"}}', "unquoted"),
        ('{"weights": {"acoustic": NaN}}', "finite"),
        ('{"weights": {"acoustic": true}}', "number"),
        ('{"weights": {"acoustic": 1, "acoustic": 2}}', "twice"),
        ('{"weights": {"acoustic": 0}}', "no column"),
        ('{"version": 3, "weights": {"acoustic": 1}}', "version 3"),
        ('{"weights": {"acoustic": 1}, "models": {"lm1": "a.bin"}}', "has no weight"),
        ("[" * 100_000, "my weights.json"),
    ],
    ids=lambda value: value[:30],
)
def test_faults_are_named(saved, text, cause):
    saved.write_text(text)
    with pytest.raises(InputError, match=cause):
        Weights.load(saved)


def test_damaged_files_load_or_are_refused(saved):
    rng = random.Random(0)
    good = saved.read_text()
    values = [None, True, -1, 1e999, 10**400, "", "x", [], [1], {}, {"a": []}]
    refused = 0
    for _ in range(600):
        document = json.loads(good)
        part = rng.choice(
            [
                document,
                document["weights"],
                document["text"],
                document["models"],
                document["reading"],
            ]
        )
        part[rng.choice(list(part))] = rng.choice(values)
        data = bytearray(json.dumps(document).encode())
        if rng.random() < 0.4:
            data[rng.randrange(len(data))] = rng.randrange(256)
        saved.write_bytes(data)
        try:
            weights = Weights.load(saved)
        except InputError as error:
            assert str(saved) in str(error)
            refused += 1
        else:
            assert all(abs(weight) < 1e200 for weight in weights.columns.values())
            assert weights.rules.apply(["red"]) == ["red"]
    assert 300 < refused < 600


def test_models_find_their_columns_in_any_order(caplog):
    one, two, three = GrammarScorer(1), GrammarScorer(2), GrammarScorer(3)
    assert WEIGHTS.scorers([two, one]) == {"lm1": one, "lm2": two}
    assert not caplog.text
    assert WEIGHTS.scorers([one, three]) == {"lm1": one, "lm2": three}
    assert WEIGHTS.scorers([three, one]) == {"lm1": one, "lm2": three}
    assert "tuned for grammar:2" in caplog.text
    with pytest.raises(InputError, match="2 language models"):
        WEIGHTS.scorers([one])
