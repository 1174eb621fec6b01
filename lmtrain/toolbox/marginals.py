"""How often a model's own text would use each of its histories and n-grams.

Multiplying along the lower orders, as Stolcke's pruning does, is wrong for Kneser-Ney, whose
lower orders count contexts and not occurrences. The stationary distribution of the model's
Markov chain is right for any smoother.

A state is the longest history that the model knows. With π(s) the mass of each state, one step is

    π′(t) = Σ π(s) · p(w|s)    over the states s and words w that lead to t

and `</s>` leads back to `<s>`. Mass that backs off is passed down level by level, the top first,
so that a step costs one pass over the n-grams. The marginals then add up the states:

    P(h) = Σ π(s),    P(h, w) = Σ π(s) · p(w|s)    over the states s that end in h

States are numbered by history, on from level to level.
"""

from dataclasses import dataclass

import numpy as np

from lmtrain.arrays import Floats, Ints, offsets_of
from lmtrain.formats.backoff_model import BackoffModel
from lmtrain.kernels.pruning import flow_down
from lmtrain.models.sharded import linear
from lmtrain.models.tree_model import per_history

_EXTRA_STEPS = 3
"""Steps of the chain beyond the model's order, after which it has all but forgotten its start."""
_FLOOR = 1e-9
"""Mass spread over all states, so that an unreachable one still has a distribution."""


@dataclass
class Marginals:
    """For one level."""

    joint: Floats
    """For each entry, P(the history so far ends in h, and w comes next)."""
    mass: Floats
    """For each history, P(the history so far ends in h)."""


def stationary_marginals(model: BackoffModel) -> list[Marginals]:
    levels, vocab = model.levels, model.vocab
    bounds = offsets_of([len(level.parent) for level in levels]).tolist()
    prob = [np.exp(level.log10_prob * np.float32(np.log(10))) for level in levels]
    for level, of_level in zip(levels, prob, strict=True):
        of_level[level.word == vocab.bos] = 0
    backoff = [np.zeros(1)] + [
        linear(per_history(level.backoff, link, len(upper.parent)))
        for level, link, upper in zip(levels, model.links, levels[1:], strict=False)
    ]
    next_state = _next_states(model, bounds)
    # The unigrams back off into the spare last cell of `blocked`, with no mass.
    blocked = [np.zeros(len(level)) for level in levels[:-1]] + [np.zeros(0), np.zeros(len(vocab))]
    flow = [np.empty(len(level)) for level in levels]
    mass, next_mass = np.zeros(bounds[-1]), np.zeros(bounds[-1])
    next_mass[0] = 1
    steps = model.order + _EXTRA_STEPS
    for step in range(steps):
        np.multiply(next_mass, 1 / next_mass.sum(), out=mass)
        if step == steps - 1:
            mass += _FLOOR / len(mass)
            held = np.split(mass.copy(), bounds[1:-1])
        next_mass.fill(0)
        visits = np.split(mass, bounds[1:-1])
        for depth, level in reversed(list(enumerate(levels))):
            flow_down(
                level.parent, level.offsets, level.suffix, next_state[depth], prob[depth],
                backoff[depth], visits[depth], blocked[depth], visits[depth - 1],
                blocked[depth - 1], flow[depth], next_mass,
            )  # fmt: skip
    for depth in range(len(levels) - 1, 0, -1):
        np.add.at(flow[depth - 1], levels[depth].suffix, flow[depth])
        np.add.at(held[depth - 1], levels[depth].parent, held[depth])
    return [Marginals(*pair) for pair in zip(flow, held, strict=True)]


def _next_states(model: BackoffModel, bounds: list[int]) -> list[Ints]:
    """The longest history that each n-gram leads to, numbered on from level to level."""
    states: list[Ints] = []
    for depth, level in enumerate(model.levels):
        state = states[-1].take(level.suffix) if depth else np.zeros(len(level), np.int32)
        if depth < len(model.links):
            state = np.where(model.links[depth] >= 0, model.links[depth] + bounds[depth + 1], state)
        start = states[0][model.vocab.bos] if depth else state[model.vocab.bos]
        state[level.word == model.vocab.eos] = start
        states.append(state)
    return states
