"""Deciding whether a hotword was said, with or without a dev set.

    log odds = weights · features + bias + min(1, ln(400 / hotwords))

The last term is the prior: the longer the list, the less likely each of its phrases is. The
weights start as `DEFAULT_WEIGHTS`, and a dev set moves them as far as its evidence warrants.
"""

import math
import zlib
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from lmtrain.arrays import Floats, Mask
from rescore.edits.candidates import Candidates
from rescore.edits.features import Described, against_rivals
from rescore.edits.forest import fit_logistic, sigmoid
from rescore.edits.hotwords import CHANNEL, Hotwords
from rescore.edits.lexicon import Lexicon
from rescore.edits.scene import Scene
from rescore.metrics.truth import Metric
from rescore.scorers.ngram import NATS_PER_LOG10

DEFAULT_WEIGHTS = {
    "cost": (0.30, 0.31),
    "nearest_cost": (-0.37, -0.31),
    "cost_a_letter": (-1.95, -2.64),
    "same_letters": (1.19, 1.32),
    "sound_distance": (-0.49, -0.85),
    "same_sound": (0.52, 0.30),
    "log_letters": (0.19, 3.36),
    "words_lost": (-0.52, -0.14),
    "lm_change": (0.54, 0.00),
    "fit_off_best": (0.17, 0.22),
    "old_unknown": (-0.05, 0.00),
    "old_rarest": (-0.04, 0.00),
    "new_unigram": (-1.98, 0.00),
    "new_words": (-0.07, 0.22),
    "with_others": (-4.71, -5.13),
    "commonest_word": (-0.08, 0.00),
    "most_doubt_votes": (1.52, 2.36),
    "least_doubt_votes": (0.16, 1.07),
    "held": (0.91, 0.01),
    "held_share": (6.03, 6.98),
    "most_doubt_decoder": (0.00, 0.00),
    "most_doubt_reranked": (0.00, 0.00),
    "share_of_score": (0.00, 0.00),
    "support": (0.00, 0.00),
    "bias": (-13.45, -7.84),
}
"""By feature: with an n-gram model, and without. `benchmarks/edits.py weights` fits them."""
NEED_A_DEV_SET = ("most_doubt_decoder", "most_doubt_reranked", "share_of_score", "support")
"""These depend on the scale of the decoder's scores, so their weights start at 0."""
LEAST_CHANCE = 0.18
"""Under a half, because where the hotword is wrong the old words are often wrong too."""
_USUAL_COUNT, _HOTWORD_LOG10 = 400, -4.7
"""In a list of the usual size, each hotword is about one word in 50,000."""
_PENALTY = 5.0
_RARE_SHARE, _PHRASE_ONE_IN, _COMMON_ONE_IN = 0.01, 4, 100


def hotword_candidates(scene: Scene, hotwords: Hotwords, metric: Metric) -> Candidates:
    pivots, proposed = scene.pivots, hotwords.propose(scene)
    described = Described(scene, list(proposed))
    keys, owners = list(proposed.values()), described.owners.tolist()
    held = {}
    for owner in set(owners):
        already, others = hotwords.count(pivots.sentences[owner]), pivots.others[owner]
        gained = Counter(key for other in others for key in hotwords.count(other) - already)
        held[owner] = {key: times / len(others) for key, times in gained.items()}
    found = described.doubt() | described.model() | described.spelling(CHANNEL)
    found["held_share"] = np.array(
        [held[o].get(key, 0) for o, key in zip(owners, keys, strict=True)]
    )
    found["held"] = found["held_share"] > 0
    listed = np.logaddexp(0, NATS_PER_LOG10 * (_HOTWORD_LOG10 - found["new_lm"])) / NATS_PER_LOG10
    found["lm_change"] = (found["lm_change"] + listed).clip(-12, 6)
    found["new_unigram"] = found["new_unigram"].clip(-6)
    found["with_others"] = np.array([edit[2] != key for edit, key in proposed.items()])
    found["same_letters"], found["same_sound"] = found["cost"] == 0, found["sound_distance"] == 0
    found["log_letters"] = np.log1p(found["old_letters"])
    found["words_lost"] = found["old_words"] - found["new_words"]
    found["share_of_score"] = found["share_of_score"].clip(-10, 10)
    found["fit"] = found["lm_change"] - found["cost"]
    found |= against_rivals({"fit": found["fit"]}, described.spans)
    found["prior"] = np.full(len(keys), math.log(_USUAL_COUNT / max(1, len(hotwords))))
    written = [
        hotwords.written[key] if edit[2] == key else pivots.written[pivots.edits[edit]]
        for edit, key in proposed.items()
    ]
    return Candidates.of(described, written, ["hotword"] * len(keys), found, metric)


def default_weights(lexicon: Lexicon) -> dict[str, float]:
    return {name: pair[lexicon.scorer is None] for name, pair in DEFAULT_WEIGHTS.items()}


def hotword_gains(candidates: Candidates, weights: Mapping[str, float]) -> Floats:
    """Each one's chance of being right, and so of saving an error; 0 under `LEAST_CHANCE`."""
    odds = _table(candidates) @ [weights[name] for name in DEFAULT_WEIGHTS if name != "bias"]
    odds += weights["bias"] + candidates.features["prior"].clip(max=1)
    chances = sigmoid(odds)
    return np.where(chances > LEAST_CHANCE, chances, 0.0)


def fit_weights(
    candidates: Candidates, right: Mask, start: Mapping[str, float], penalty: float = _PENALTY
) -> dict[str, float]:
    prior = np.array([start[name] for name in DEFAULT_WEIGHTS])
    table = _table(candidates)
    # The optimiser needs columns of like size, and the penalty then treats them alike.
    mean, scale = table.sum(axis=0) / max(1, len(table)), _scales(table)
    prior = np.append(prior[:-1] * scale, prior[-1] + prior[:-1] @ mean)
    standard, offset = (table - mean) / scale, candidates.features["prior"]
    found = fit_logistic(standard, right.astype(float), prior, penalty, offset, steps=300)
    weights = np.append(found[:-1] / scale, found[-1] - (found[:-1] / scale) @ mean)
    return dict(zip(DEFAULT_WEIGHTS, weights.round(4).tolist(), strict=True))


def _scales(table: Floats) -> Floats:
    return table.std(axis=0).clip(0.1) if len(table) else np.ones(table.shape[1])


def _table(candidates: Candidates) -> Floats:
    return np.array([candidates.features[n] for n in DEFAULT_WEIGHTS if n != "bias"], float).T


def practice_hotwords(
    references: Sequence[list[str]], given: Hotwords | None, lexicon: Lexicon
) -> Hotwords:
    """Hotwords to learn on: the user's own that the references hold, and others to stand in.

    Those are the words that the model finds rarest, up to 1% of the text. Users also list phrases
    and common words, so some take the word before them along, and a few common ones join them.
    """
    own = [key for words in references for key in given.count(words)] if given else []
    counts = Counter(word for words in references for word in words)
    phrases = lexicon.phrases
    words = [word for word in counts if lexicon.scorer and len(phrases[word].letters) >= 4]
    words.sort(key=lambda word: (phrases[word].unigram, _lot(word)))
    rare = int(np.searchsorted(np.cumsum([counts[w] for w in words]), _RARE_SHARE * counts.total()))
    chosen = words[:rare] + [word for word in words[rare:] if not _lot(word) % _COMMON_ONE_IN]
    before = {word: earlier for words in references for earlier, word in pairwise(words)}
    for at in range(0, len(chosen), _PHRASE_ONE_IN):
        chosen[at] = f"{before.get(chosen[at], '')} {chosen[at]}"
    return Hotwords(chosen + own, lexicon.splitter)


def _lot(word: str) -> int:
    return zlib.crc32(word.encode(errors="replace"))
