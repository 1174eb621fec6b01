"""Reading tokens and logits, and `rescore decode` on them."""

import json
import pickle
import subprocess
import sys

import numpy as np
import pytest

import lmtrain
from lmtrain.errors import InputError
from rescore.cli import main
from rescore.formats import read_nbest
from rescore.search.ctc import CtcSearch, is_logits, read_logits
from rescore.search.ctc.tokens import read_tokens

TOKENS = ["<pad>", "|", "A", "C", "K", "T", "S"]


def heard(*frames):
    """Each frame names its tokens, likeliest first. `_` is the blank."""
    logits = np.full((len(frames), len(TOKENS)), -15, np.float32)
    for row, frame in zip(logits, frames, strict=True):
        row[["_|ACKTS".index(letter) for letter in frame]] = 5 - np.arange(len(frame))
    return logits


KAT_SAT = heard("KC", *"A_T|SAT_")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "logits").mkdir()
    np.save("logits/one.npy", KAT_SAT)
    np.save("logits/two.npy", heard(*"SAT").astype(np.float16))
    (tmp_path / "vocab.json").write_text(json.dumps({t: i for i, t in enumerate(TOKENS)}))
    (tmp_path / "text").write_text("cat sat\na cat\ncats sat\ncat sat\n")
    lmtrain.build("text", ["lm.bin"], order=2)
    return tmp_path


def decode(*options, source="logits"):
    command = ["decode", source, "--decoder", "ctc", "--tokens", "vocab.json", "-o", "out.jsonl"]
    return main([*command, "--jobs", "1", *options])


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("vocab.json", '{"b": 2, "<pad>": 0, "|": 1}', ["<pad>", "|", "b"]),
        ("labels", '[" ", "a"]', [" ", "a"]),
        ("tokens.txt", "<blk> 0\r\n▁a 1\r\n#0 2\r\n#1 3\r\n\r\n", ["<blk>", "▁a"]),
        ("tokens.txt", "  0\na 1\n7\t2\n<blk> 3\n", [" ", "a", "7", "<blk>"]),
        ("vocab.txt", "[PAD]\n \n##b\n1\n", ["[PAD]", " ", "##b", "1"]),
        ("spm.vocab", "<unk>\t0\n▁a\t-1.5\nb\t-2\n", ["<unk>", "▁a", "b"]),
    ],
)
def test_token_files(tmp_path, name, content, expected):
    (tmp_path / name).write_bytes(content.encode())
    assert read_tokens(tmp_path / name) == expected


def test_added_tokens_beside_a_vocabulary_are_read(tmp_path):
    (tmp_path / "vocab.json").write_text('{"a": 0, "[PAD]": 1}')
    (tmp_path / "added_tokens.json").write_text('{"</s>": 3, "<s>": 2}')
    search = CtcSearch(tmp_path / "vocab.json")
    for width in (2, 4):  # Some models have columns for them, and some do not.
        assert search(20 * np.eye(2, width))[0].text == "a"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 1\nb 2\n", "no token for column 0"),
        ("a 0\nb 0\n", "gives column 0 to 'a' and 'b'"),
        ("a 0\nb\nc 2\n", "tokens:2: give every line"),
        ('{"eng": {"a": 0}}', "one language's part"),
        ('{"a": 0', "not valid JSON"),
        ("\n", "has no tokens"),
    ],
)
def test_bad_token_files(tmp_path, content, message):
    (tmp_path / "tokens").write_text(content)
    with pytest.raises(InputError, match=message):
        read_tokens(tmp_path / "tokens")


def test_logits_and_log_probabilities_in_any_layout_agree():
    search = CtcSearch(TOKENS)
    log_p = KAT_SAT - np.logaddexp.reduce(KAT_SAT, axis=1, keepdims=True)
    for same in (log_p, KAT_SAT[None], np.asfortranarray(KAT_SAT), KAT_SAT.astype(">f8").tolist()):
        assert [(each.text, each.total) for each in search(same, 2)] == [
            ("KAT SAT", pytest.approx(-0.3133, abs=1e-4)),
            ("CAT SAT", pytest.approx(-1.3133, abs=1e-4)),
        ]


@pytest.mark.parametrize(
    ("logits", "message"),
    [
        (np.where(np.arange(9)[:, None] == 4, np.nan, KAT_SAT), "frame 4 .* NaN"),
        (np.r_[KAT_SAT, np.full((1, 7), -np.inf)], "frame 9 .* only -inf"),
        (KAT_SAT.T, "7 by 9.*transpose"),
        (KAT_SAT[:, :5], "5 columns, and there are 7 tokens"),
        (np.c_[KAT_SAT, KAT_SAT[:, 0]], "--blank first or --blank last"),
        (np.stack([KAT_SAT] * 2), "of one utterance"),
        (KAT_SAT.argmax(1), "must be floats"),
        (np.eye(7), "give their logarithms"),
    ],
)
def test_bad_arrays(logits, message):
    with pytest.raises(InputError, match=message):
        CtcSearch(TOKENS)(logits)


def test_a_blank_without_a_usual_name_must_be_named():
    tokens = ["-", *TOKENS[1:]]
    with pytest.raises(InputError, match="name it with --blank"):
        CtcSearch(tokens)(KAT_SAT)
    with pytest.raises(InputError, match="--blank must be"):
        CtcSearch(tokens, blank="~")
    assert {CtcSearch(tokens, blank=b)(KAT_SAT)[0].text for b in ("-", 0, "0")} == {"KAT SAT"}


def test_an_unlisted_blank_is_not_taken_for_last_where_it_is_plainly_first():
    logits = heard(*"___C___A___T___", *"_" * 15)
    with pytest.raises(InputError, match="give --blank first"):
        CtcSearch(TOKENS[1:])(logits)
    assert CtcSearch(TOKENS[1:], blank="first")(logits)[0].text == "CAT"
    assert CtcSearch(TOKENS[1:])(np.roll(logits, -1, axis=1))[0].text == "CAT"


def test_folders_and_archives_give_the_same_lists(folder):
    np.savez_compressed(
        "all.npz", **{name: np.load(f"logits/{name}.npy") for name in ("one", "two")}
    )
    (folder / "logits/._one.npy").write_bytes(b"\0")
    for path in ("logits", "all.npz"):
        space = pickle.loads(pickle.dumps(read_logits(path, "vocab.json")))
        lists = space.first_pass(1)
        assert is_logits(path) and (lists.ids, lists.texts) == (["one", "two"], ["KAT SAT", "SAT"])
    assert not is_logits(folder) and not is_logits("text")


def test_damaged_files_are_named_and_objects_are_not_loaded(folder):
    np.savez("objects.npz", one=np.array([{}]))
    (folder / "cut.npy").write_bytes((folder / "logits/one.npy").read_bytes()[:-9])
    (folder / "text.npz").write_text("no archive")
    np.save("wide.npy", np.zeros((3, 30)))
    for path, message in {
        "objects.npz": r"objects.npz\[one\]: .*never loaded",
        "cut.npy": "cut.npy: cannot read it",
        "text.npz": "text.npz: cannot read it",
        "wide.npy": "wide.npy: the logits have 30 columns",
        "gone": "no such file",
    }.items():
        with pytest.raises(InputError, match=message):
            read_logits(path, TOKENS).first_pass(1)


def test_decode_stores_the_columns_and_weights_that_order_its_lists(folder):
    assert decode("--lm", "lm.bin", "--lm-weight", "2", "--oov-penalty", "1") == 0
    lists = read_nbest("out.jsonl")
    assert lists.texts[:2] == ["cat sat", "kat sat"]
    assert (lists.first_pass["first_pass_lm"], lists.first_pass["first_pass_oov"]) == (2, -1)
    assert np.diff(lists.total(lists.first_pass)[: lists.sizes[0]]).max() < 1e-3
    expected = lmtrain.open_model("lm.bin").totals(lists.texts) * np.log(10)
    assert lists.scores["first_pass_lm"] == pytest.approx(expected, abs=1e-3)


def test_decode_with_saved_weights_and_hotwords(folder):
    columns = {"acoustic": 2, "lm1": 0.5, "lm1_oov": -9, "lm1_unigram": -0.1, "char_count": 0.2}
    (folder / "weights.json").write_text(
        json.dumps({"weights": columns, "models": {"lm1": "lm.bin"}})
    )
    assert decode("--weights", "weights.json") == 0
    lists = read_nbest("out.jsonl")
    assert lists.texts[0] == "cat sat" and lists.first_pass["first_pass_unigram"] == -0.1
    for hotword, expected in (("Kat", "kat sat"), ("Tack", "cat sat")):
        (folder / "hot").write_text(hotword)
        assert decode("--weights", "weights.json", "--hotwords", "hot") == 0
        lists = read_nbest("out.jsonl")
        assert lists.texts[0] == expected
        assert lists.best(lists.total(lists.first_pass))[0] == 0


def test_decode_skips_a_bad_array_and_needs_no_torch(folder):
    np.savez("all.npz", one=KAT_SAT, bad=KAT_SAT * np.nan)
    for module in ("torch", "transformers", "soundfile"):
        (folder / f"{module}.py").write_text("raise ImportError")
    command = "-m rescore.cli decode all.npz --decoder ctc --tokens vocab.json -o out.jsonl"
    result = subprocess.run([sys.executable, *command.split()], capture_output=True, text=True)
    assert result.returncode == 1 and "skipped bad" in result.stderr
    assert read_nbest("out.jsonl").texts[0] == "KAT SAT"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--model x", "takes no --model with saved logits"),
        ("--save-logits x", "takes no --save-logits with saved logits"),
        ("--hotword-weight 2", "needs --hotwords"),
        ("--oov-penalty 2", "need --lm"),
        ("-o vocab.json", "is also an input"),
    ],
)
def test_bad_usage(folder, capfd, options, message):
    assert decode(*options.split()) == 2
    assert message in capfd.readouterr().err


def test_logits_and_audio_are_not_taken_for_each_other(folder, capfd):
    assert main(["decode", "logits", "--decoder", "ctc", "-o", "out.jsonl"]) == 2
    assert "give --decoder ctc and their --tokens" in capfd.readouterr().err
    assert decode(source="text") == 2
    assert "leave it out to decode audio" in capfd.readouterr().err
