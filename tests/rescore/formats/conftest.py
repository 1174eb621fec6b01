"""The same two lists, written by hand as each tool would write them."""

import gzip
import json
import math
import os
import re

import pytest

IDS = ["ann-7", "bob-8"]
LISTS = [
    [("red fox", -10.0, -2.0), ("read fox", -9.0, -4.0), ("red café", -15.0, -3.0)],
    [("blue dog", -20.0, -1.0), ("blew dog", -21.0, -5.0), ("blue", -30.0, -2.0)],
]
"""Text, acoustic score and LM score, in nats. An LM weight of 1 or more gives this order."""
ROWS = [(u, n, *hyp) for u, hyps in zip(IDS, LISTS, strict=True) for n, hyp in enumerate(hyps, 1)]
LN10, BYTELOG, SPHINX = math.log(10), 1024 / 10000.5, 1024 * math.log(1.0001)
WORDS = ["<eps>", "red", "read", "fox", "café", "blue", "blew", "dog"]


def lines(template):
    return "".join(template(*row) + "\n" for row in ROWS)


def per_utterance(suffix, template, header=""):
    return {
        name + suffix: header + "".join(template(*hyp) + "\n" for hyp in hyps)
        for name, hyps in zip(IDS, LISTS, strict=True)
    }


def espnet():
    files = {}
    for name, rank, text, ac, lm in ROWS:
        folder = f"logdir/output.{IDS.index(name) + 1}/{rank}best_recog"
        files[f"{folder}/text"] = f"{name} {text}\n"
        files[f"{folder}/score"] = f"{name} tensor({ac + lm}, device='cuda:0')\n"
    return files


def kaldi():
    def word_ids(text):
        return " ".join(str(WORDS.index(word)) for word in text.split())

    return {
        "words.txt": "".join(f"{word} {i}\n" for i, word in enumerate(WORDS)),
        "archives.1/words": lines(lambda u, n, text, ac, lm: f"{u}-{n} {word_ids(text)} "),
        "archives.1/acwt": lines(lambda u, n, text, ac, lm: f"{u}-{n} {-ac} "),
        "archives.1/lmwt.withlm": lines(lambda u, n, text, ac, lm: f"{u}-{n} {-lm} "),
    }


def srilm_2(text, ac, lm):
    tokens = [f"({(ac + lm) / BYTELOG})"]
    for i, word in enumerate(text.split()):
        grammar = lm / BYTELOG / len(text.split())
        tokens.append(f"{word} ( st: {i}.00 et: {i}.90 g: {grammar} a: -7 )")
        tokens.append(f"#[r]eh ( st: {i}.00 et: {i}.40 g: -5 a: -3 )")
        tokens.append(f"r-0 ( st: {i}.00 et: 99 g: -5 a: -3 )")
    return " ".join(tokens)


def htk():
    def labels(text, ac, lm):
        words = ["!ENTER", *text.replace("é", r"\303\251").split()]
        return "".join(f"0 100 {word} {(ac + lm) / len(words)}\n" for word in words)

    return "#!MLF!#\n" + "".join(
        f'"*/{name}.rec"\n' + "///\n".join(labels(*hyp) for hyp in hyps) + ".\n"
        for name, hyps in zip(IDS, LISTS, strict=True)
    )


def dump(value, **options):
    return json.dumps(value, ensure_ascii=False, **options) + "\n"


def jsonl():
    return "".join(
        dump({"id": u, "hyps": [{"text": t, "scores": {"acoustic": a + m}} for t, a, m in hyps]})
        for u, hyps in zip(IDS, LISTS, strict=True)
    )


def mlm_scoring():
    def entry(hyps):
        return {
            f"hyp_{n}": {"score": a + m, "text": f" {t}"} for n, (t, a, m) in enumerate(hyps, 1)
        }

    return dump(dict(zip(IDS, map(entry, LISTS), strict=True)), indent=2)


def vosk(hyps):
    return dump({"alternatives": [{"confidence": a + m, "text": t} for t, a, m in hyps]}, indent=1)


def each_utterance(record):
    return "".join(dump(record(u, hyps)) for u, hyps in zip(IDS, LISTS, strict=True))


def answers(result):
    """A cloud service's answer for each utterance, whose confidences are exp(score / 10)."""
    return {
        f"{u}.json": dump(result([(t, math.exp((a + m) / 10)) for t, a, m in hyps]), indent=1)
        for u, hyps in zip(IDS, LISTS, strict=True)
    }


def alternatives(hyps):
    return [{"alternatives": [{"transcript": text, "confidence": p} for text, p in hyps]}]


def aws(hyps):
    stop = {"type": "punctuation", "confidence": "0.0", "content": "."}
    choices = [
        {
            "transcript": t,
            "items": [*[{"type": "pronunciation", "confidence": f"{p**0.5}"}] * 2, stop],
        }
        for t, p in hyps
    ]
    whole = [{"transcript": hyps[0][0]}]
    return {
        "jobName": "j",
        "results": {"transcripts": whole, "segments": [{"alternatives": choices}]},
    }


def azure(hyps):
    choices = [{"Confidence": p, "Lexical": t, "Display": f"{t}."} for t, p in reversed(hyps)]
    return {"RecognitionStatus": "Success", "NBest": choices}


def azure_batch(hyps):
    choices = [{"confidence": p, "lexical": text} for text, p in hyps]
    return {"recognizedPhrases": [{"channel": 0, "nBest": choices}]}


SAMPLES = {
    "aws": answers(aws),
    "azure": answers(azure),
    "azure/batch": answers(azure_batch),
    "deepgram": answers(lambda hyps: {"results": {"channels": alternatives(hyps)}}),
    "google": answers(lambda hyps: {"results": alternatives(hyps)}),
    "jsonl/arrays": each_utterance(
        lambda u, hyps: {
            "id": u,
            "hyps": [h[0] for h in hyps],
            "scores": [sum(h[1:]) for h in hyps],
        }
    ),
    "nemo/beams": each_utterance(
        lambda u, hyps: {"audio_filepath": f"a/{u}.wav", "beams": [[t, a + m] for t, a, m in hyps]}
    ),
    "wenet": lines(lambda u, n, t, ac, lm: f"wav {u}\n" * (n == 1) + f"candidate {ac + lm} {t}"),
    "csv": "utt_id,rank,hypothesis,am_score,lm_score\n"
    + lines(lambda *row: ",".join(map(str, row))),
    "csv/tabs": "id\ttext\tcost\n" + lines(lambda u, n, t, ac, lm: f"{u}\t{t}\t{-ac - lm}"),
    "espnet": espnet(),
    "htk": htk(),
    "hyporadise": dump([{"input": [t for t, _, _ in hyps], "output": "x"} for hyps in LISTS]),
    "jsonl": jsonl(),
    "kaldi": kaldi(),
    "mlm-scoring": mlm_scoring(),
    "moses": lines(
        lambda u, n, t, ac, lm: f"{IDS.index(u)} ||| {t} ||| LM0= {lm} tm: {ac} 0 ||| {ac + lm}"
    ),
    "nemo": lines(lambda u, n, t, ac, lm: f"{t}\t{ac + lm}"),
    "pocketsphinx": per_utterance(".hyp", lambda t, ac, lm: f"{t} {round((ac + lm) / SPHINX)}"),
    "srilm": per_utterance(
        ".gz", lambda t, ac, lm: f"{ac / LN10} {lm / LN10} 2 <s> {t} -pau- </s>"
    ),
    "srilm/1.0": per_utterance(
        ".nbest", lambda t, ac, lm: f"({round((ac + lm) / BYTELOG)}) {t}", "NBestList1.0\n"
    ),
    "srilm/2.0": per_utterance(".score.gz", srilm_2, "NBestList2.0\n"),
    "vosk": "".join(map(vosk, LISTS)),
    "vosk/folder": {f"{u}.json": vosk(hyps) for u, hyps in zip(IDS, LISTS, strict=True)},
}


@pytest.fixture(params=SAMPLES)
def sample(request):
    """A format's name and its content: a file's text, or a folder's files."""
    return request.param.split("/")[0], SAMPLES[request.param]


@pytest.fixture
def rows():
    return ROWS


@pytest.fixture
def save(tmp_path):
    """Write a text as a file or a dictionary as a folder, passing each text through `change`."""

    def save(content, name="my lists", change=str.encode):
        files = content if isinstance(content, dict) else {"": content}
        for relative, text in files.items():
            path = tmp_path / name / relative
            path.parent.mkdir(parents=True, exist_ok=True)
            data = change(text)
            path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
        return tmp_path / name

    return save


SPLINTERS = [
    *"\n\t ,;\"'(){}[]-.:=\\/0é\0²",
    *["nan", "inf", "-inf", "1e999", "-1e999", "1e-320", "9" * 400, "null", "true", "[]", "{}"],
    *['""', "|||", "///", r"\ud800", r"\377", "NaN", "-Infinity", "tensor(", "[" * 2000],
]


@pytest.fixture
def damage():
    """Cut, repeat or replace a few pieces of a text."""

    def damage(text, rng):
        pieces = re.findall(r'"[^"\n]*"|[\w.-]+|[\s\S]', text)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(pieces) + 1)
            end = at + rng.choice([0, 1, 1, 1, 2, 8, len(pieces)])
            pieces[at:end] = rng.choice([[], pieces[at:end] * 2, *[[rng.choice(SPLINTERS)]] * 2])
        return "".join(pieces)

    return damage


@pytest.fixture
def fuzz_rounds():
    return int(os.environ.get("FUZZ_ROUNDS", 60))
