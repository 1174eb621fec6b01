"""Learning to judge edits from labelled lists, and finding out on held-out folds if it helps."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from lmtrain.arrays import Array, Longs, Mask
from rescore.context import Context
from rescore.edits.candidates import Candidates, true_gains
from rescore.edits.confusions import Confusions, tally
from rescore.edits.corrector import Corrector, Judged, blocks_of, each_block
from rescore.edits.hotword_judge import (
    default_weights,
    fit_weights,
    hotword_candidates,
    practice_hotwords,
)
from rescore.edits.hotwords import CHANNEL, Hotwords
from rescore.edits.judge import expected_gains, fit_judge
from rescore.edits.letters import Channel, letters_of
from rescore.edits.model import EditModel
from rescore.edits.pivots import Pivots, Ranked
from rescore.edits.recording import Recording
from rescore.edits.scene import Scene
from rescore.metrics.truth import Truth

SIGMAS = 1.5
"""The held-out gain must be this many standard deviations of the same gains with random signs."""
_ALONE_ONE_IN = 8
"""Some lists are shown without their recording, so that the judge also suits a single list."""


@dataclass
class Labelled:
    """Lists to learn from. Arrays and `truth` have one entry for each list."""

    ranked: Ranked
    context: Context
    truth: Truth
    folds: Longs
    use: Mask


def fit_edits(corrector: Corrector, dev: Labelled) -> tuple[EditModel, Judged]:
    """The model, and the lists' own edits as judged without their fold's references."""
    blocks = blocks_of(dev.context)
    pivots = [Pivots(dev.ranked.take(block.utterances), corrector.splitter) for block in blocks]
    counts = tally(
        (each, dev.folds[b.utterances].tolist()) for each, b in zip(pivots, blocks, strict=True)
    )
    pairs, words = (sum((each[side] for each in counts.values()), Counter()) for side in (0, 1))
    confusions = Confusions.count(pairs, words)
    # New lists meet a table of other people's words, so each fold is shown the others' table.
    tables = {
        fold: Confusions.count(pairs - own[0], words - own[1]) for fold, own in counts.items()
    }
    channel = Channel.learn(map(letters_of, pair.split("\t")) for pair in pairs)

    def work(number: int) -> Candidates:
        block, scene = blocks[number], Scene(pivots[number], corrector.lexicon, channel)
        recordings = block.new_recordings()
        for at in range(0, len(recordings), _ALONE_ONE_IN):
            recordings[at] = Recording([])
        scene.listen(recordings)
        found = corrector.candidates(
            scene, [tables[f] for f in dev.folds[block.utterances].tolist()]
        )
        found.features = {
            name: values.astype(np.float32) for name, values in found.features.items()
        }
        return _with_gains(replace(found, owners=block.utterances[found.owners]), corrector, dev)

    candidates = Candidates.join(each_block(work, len(blocks), "proposing edits"))
    model = EditModel(channel, confusions, [], 0)
    judged = Judged(candidates, np.zeros(len(candidates.sizes)))
    if len(candidates.sizes):
        features = {name: values for name, values in candidates.features.items() if name != "gain"}
        judge, opinions = fit_judge(features, *_labels(candidates, dev))
        model.judges, judged = [judge], corrector.likeliest(candidates, opinions)
    if corrector.others and len(judged.gains):
        candidates = judged.candidates
        features, earlier = corrector.ask_others(candidates, dev.ranked, dev.context)
        judge, opinions = fit_judge(features, *_labels(candidates, dev), earlier)
        model.judges.append(judge)
        judged = Judged(candidates, expected_gains(opinions, candidates.sizes))

    chosen = judged.candidates.take(judged.candidates.choose(judged.gains))
    saved = np.bincount(chosen.owners, chosen.features["gain"], len(dev.use)) * dev.use
    model.held_out_gain = int(saved.sum())
    if not _wins(saved):
        model.judges = []
    winners = [fold for fold in np.unique(dev.folds) if _wins(saved[dev.folds != fold])]
    return model, judged.take(np.isin(dev.folds[judged.candidates.owners], winners).nonzero()[0])


def _wins(saved: Array) -> bool:
    from rescore.tuning.tune import deviations  # It brings SciPy, which only fitting needs.

    return deviations(saved) > SIGMAS


def _with_gains(candidates: Candidates, corrector: Corrector, dev: Labelled) -> Candidates:
    given = (dev.ranked.pivots, dev.truth, corrector.splitter, corrector.metric)
    candidates.features["gain"] = true_gains(candidates, *given)
    return candidates


def _labels(candidates: Candidates, dev: Labelled) -> tuple[Longs, Longs, Longs, Mask]:
    owners = candidates.owners
    return candidates.sizes, candidates.features["gain"], dev.folds[owners], dev.use[owners]


def hotword_examples(
    corrector: Corrector, dev: Labelled, given: Hotwords | None
) -> tuple[Candidates, Mask]:
    """Edits that bring practice hotwords into the lists in use, and whether each is right."""
    splitter, blocks = corrector.splitter, blocks_of(dev.context)
    said = [
        splitter.keys(text) * use
        for text, use in zip(dev.truth.references, dev.use.tolist(), strict=True)
    ]
    hotwords = practice_hotwords(said, given, corrector.lexicon)

    def work(number: int) -> Candidates:
        utterances = blocks[number].utterances
        scene = Scene(Pivots(dev.ranked.take(utterances), splitter), corrector.lexicon, CHANNEL)
        found = hotword_candidates(scene, hotwords, corrector.metric)
        found.owners = utterances[found.owners]
        # Most are plainly wrong, since the hotword is not in the reference at all.
        keys = [set(hotwords.count(splitter.keys(change.written))) for change in found.changes]
        spoken = {owner: hotwords.count(said[owner]) for owner in set(found.owners.tolist())}
        in_reference = map(spoken.__getitem__, found.owners.tolist())
        rows = ~np.array(list(map(set.isdisjoint, keys, in_reference)), bool)
        found.features["right"] = rows.copy()
        checked = _with_gains(found.take(rows.nonzero()[0]), corrector, dev)
        found.features["right"][rows] = checked.features["gain"] >= checked.sizes
        return found.take(dev.use[found.owners].nonzero()[0])

    candidates = Candidates.join(each_block(work, len(blocks), "practising hotwords"))
    return candidates, candidates.features["right"]


def fit_hotwords(corrector: Corrector, dev: Labelled, given: Hotwords) -> dict[str, float]:
    return fit_weights(*hotword_examples(corrector, dev, given), default_weights(corrector.lexicon))
