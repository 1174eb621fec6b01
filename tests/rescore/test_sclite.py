"""Alternatives, optional words and CTM files, against brute force and against sclite."""

import itertools
import random
import re
import shutil
import subprocess

import pytest

import rescore
from rescore.text.alternatives import parse_markup
from tests.rescore.toys import edit_distance, make_nbest

needs_sclite = pytest.mark.skipif(not shutil.which("sctk"), reason="needs Debian's sctk")


def words(rng, most):
    return rng.choices(["a", "b", "cc", "dd", "é"], k=rng.randrange(most))


def marked_up(rng, depth=2):
    """A reference, and every way to say it."""
    parts, ways = [], [[]]
    for word in words(rng, 2 + 2 * depth):
        kind = rng.random()
        if kind < 0.3 and depth:
            branches = [marked_up(rng, depth - 1) for _ in range(2)]
            parts.append("{ " + " / ".join(text or "@" for text, _ in branches) + " }")
            options = [way for _, each in branches for way in each]
        else:
            parts.append(f"({word})" if kind > 0.8 else word)
            options = [[word], []] if kind > 0.8 else [[word]]
        ways = [way + option for way, option in itertools.product(ways, options)]
    return " ".join(parts), ways


def wer(reference, hypothesis):
    return rescore.word_error_rate({"u": parse_markup(reference)}, {"u": hypothesis})


def test_the_closest_way_to_say_a_reference_is_scored():
    rng = random.Random(0)
    for _ in range(300):
        (reference, ways), heard = marked_up(rng), words(rng, 7)
        fewest = min(edit_distance(way, heard) for way in ways)
        assert wer(reference, " ".join(heard)).errors == fewest, (reference, heard)


@pytest.mark.parametrize(
    ("reference", "hypothesis", "counts"),
    [
        ("uh { um / uh / @ } okay (%hesitation) so", "uh okay so", (0, 0, 0, 4)),
        ("a { b / { c / d e } f } g", "A d e f g.", (0, 0, 0, 5)),
        ("a (b) c", "a x c", (1, 0, 0, 3)),
        ("a { b / @ } e", "a x e", (0, 0, 1, 2)),
        ("a { b c / d } e", "a b e", (0, 1, 0, 4)),
        ("a {b/c} and/or {cough}", "a c and or", (0, 0, 0, 4)),
    ],
)
def test_ties_and_lengths_are_sclites(reference, hypothesis, counts):
    found = wer(reference, hypothesis)
    assert (found.substitutions, found.deletions, found.insertions, found.words) == counts


def test_lists_keep_their_alternatives_through_json_lines(tmp_path):
    (tmp_path / "ref.trn").write_text("{ red / read } (uh) fox (u0)\n")
    rescore.write_jsonl(make_nbest([[("box", 0), ("read fox", -1)]]), tmp_path / "a.jsonl")
    nbest = rescore.read_nbest(tmp_path / "a.jsonl", ref=tmp_path / "ref.trn")
    rescore.write_jsonl(nbest, tmp_path / "b.jsonl")
    truth = rescore.prepare(rescore.read_nbest(tmp_path / "b.jsonl")).truth
    assert (truth.errors.tolist(), truth.first_pass_wer) == ([2, 0], 2 / 3)


def sclite(folder, arguments):
    """Each utterance's correct, substituted, deleted and inserted words."""
    command = f"sctk sclite {arguments} -D -e utf-8 -o pralign stdout"
    output = subprocess.check_output(command.split(), cwd=folder, text=True)
    found = re.findall(r"Scores: \(#C #S #D #I\) (\d+) (\d+) (\d+) (\d+)", output)
    return [tuple(map(int, counts)) for counts in found]


def our_tallies(ref, hyp):
    paired = rescore.read_transcripts(ref, [hyp])
    parts = rescore.break_down(rescore.analyse(paired.references, paired.systems))
    return [utterance.tally for utterance in parts.utterances]


@needs_sclite
def test_sclite_differs_only_where_its_weights_prefer_more_errors(tmp_path):
    rng = random.Random(0)
    pairs = [("a b c d e", "x y z a b")]
    pairs += [
        (f"z {marked_up(rng, n % 3)[0]}", " ".join(["z", *words(rng, 7)])) for n in range(300)
    ]
    for name, side in (("ref", 0), ("hyp", 1)):
        rescore.write_trn(
            {f"s_{i:03}": pair[side] for i, pair in enumerate(pairs)}, tmp_path / name
        )
    theirs = sclite(tmp_path, "-r ref trn -h hyp trn -i rm")
    ours = our_tallies(tmp_path / "ref", tmp_path / "hyp")
    gaps = [sum(counts[1:]) - tally.errors for counts, tally in zip(theirs, ours, strict=True)]
    assert gaps[0] == 1 and min(gaps) == 0 and gaps.count(0) > 290


@needs_sclite
def test_a_ctm_is_cut_into_segments_as_sclite_cuts_it(tmp_path):
    rng = random.Random(0)
    stm, ctm = [], []
    for recording, channel in itertools.product(["rec1", "rec2"], "AB"):
        for start in range(1, 60, 4):
            times = [start + 0.5 * n for n in range(-1, 7)]
            said = {time: f"w{rng.randrange(1000)}" for time in times[1:6]}
            text = (
                "IGNORE_TIME_SEGMENT_IN_SCORING" if rng.random() < 0.2 else " ".join(said.values())
            )
            stm.append(
                f"{recording} {channel} {recording}{channel} {start} {start + 2.6} <o> {text}\n"
            )
            heard = [time for time in times if rng.random() < 0.8]
            ctm += [
                f"{recording} {channel} {t} {rng.choice([0.1, 0.4])} {said.get(t, 'x')}\n"
                for t in heard
            ]
    (tmp_path / "ref").write_text("".join(stm))
    (tmp_path / "hyp").write_text("".join(ctm))
    theirs = [
        (sum(counts[:3]), sum(counts[1:])) for counts in sclite(tmp_path, "-r ref stm -h hyp ctm")
    ]
    ours = our_tallies(tmp_path / "ref", tmp_path / "hyp")
    assert [(tally.length, tally.errors) for tally in ours] == theirs
    assert len(theirs) > 40 and sum(errors for _, errors in theirs) > 80
