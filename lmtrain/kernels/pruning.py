"""A back-off model as a Markov chain whose states are its histories."""

import numpy as np

from lmtrain.arrays import Floats, Ints, Singles
from lmtrain.kernels.jit import kernel


@kernel
def flow_down(
    parent: Ints, offsets: Ints, suffix: Ints, next_state: Ints, prob: Singles, backoff: Floats,
    visits: Floats, blocked: Floats, lower_visits: Floats, lower_blocked: Floats, flow: Floats,
    next_mass: Floats,
) -> None:  # fmt: skip
    """One step of the chain at one level, which must follow the level above.

    `visits` is the mass in each history plus what backed off into it, and `blocked` is the part
    of that which cannot take each entry, because the longer history lists the word itself.
    The top level has no `blocked`.
    """
    for history in range(len(parent)):
        passed = visits[history] * backoff[history]
        lower_visits[np.uint32(parent[history])] += passed
        for entry in range(offsets[history], offsets[history + 1]):
            e = np.uint64(entry)
            lower_blocked[np.uint32(suffix[e])] += passed
            mass = visits[history]
            if len(blocked):
                mass, blocked[e] = max(mass - blocked[e], 0.0), 0
            flow[e] = prob[e] * mass
            next_mass[np.uint32(next_state[e])] += flow[e]


@kernel
def pruning_losses(
    parent: Ints, offsets: Ints, suffix: Ints, joint: Floats, mass: Floats, lower_joint: Floats,
    lower_mass: Floats, loss: Singles,
) -> None:  # fmt: skip
    """Stolcke's rise in relative entropy if each entry alone were removed.

    `joint` is P(h, w) and `mass` is P(h), so that a conditional probability is their ratio.
    """
    tiny = 1e-12
    for history in range(len(parent)):
        start, end = offsets[history], offsets[history + 1]
        per_visit, shorter = 1 / mass[history], 1 / lower_mass[parent[history]]
        left = lower_left = 1.0
        for entry in range(start, end):
            left -= joint[entry] * per_visit
            lower_left -= lower_joint[suffix[entry]] * shorter
        left, lower_left = max(left, tiny), max(lower_left, tiny)
        old = np.log(left / lower_left)
        for entry in range(start, end):
            p, q = (
                max(joint[entry] * per_visit, 1e-99),
                max(lower_joint[suffix[entry]] * shorter, 1e-99),
            )
            new = (left + p) / (lower_left + q)
            loss[entry] = mass[history] * (p * np.log(p / (q * new)) + left * (old - np.log(new)))


@kernel
def raise_to(index: Ints, values: Singles, out: Singles) -> None:
    """`np.maximum.at`."""
    for i in range(len(index)):
        out[np.uint32(index[i])] = max(out[np.uint32(index[i])], values[i])


@kernel
def refit_level(
    offsets: Ints, taken: Floats, escaped: Floats, direct: Floats, upper_parent: Ints,
    upper_offsets: Ints, upper_suffix: Ints, upper_escaped: Floats, offered: Floats,
    withheld: Floats, prob: Floats,
) -> None:  # fmt: skip
    """One minorise-maximise step towards the probabilities that best explain a level's traffic.

    Each entry is `taken` with some mass and each history is `escaped` with some. Mass arrives
    either `direct`, or from a longer history that rules out the words it lists: the likelihood
    is a conditional logit's, and this is Hunter's (2004) update for it.
    """
    for history in range(len(direct)):
        offered[history] = direct[history]
    for entry in range(len(prob)):
        withheld[entry] = 0
    for child in range(len(upper_parent)):
        start, end = upper_offsets[child], upper_offsets[child + 1]
        left = 1.0
        for entry in range(start, end):
            left -= prob[upper_suffix[entry]]
        weight = upper_escaped[child] / max(left, 1e-9)
        offered[upper_parent[child]] += weight
        for entry in range(start, end):
            withheld[upper_suffix[entry]] += weight
    for history in range(len(direct)):
        start, end = offsets[history], offsets[history + 1]
        total = escaped[history] / offered[history]
        for entry in range(start, end):
            chances = offered[history] - withheld[entry]
            # A word that is hardly ever on offer says nothing about its probability.
            if chances > 1e-9 * offered[history] and taken[entry] > 0:
                prob[entry] = taken[entry] / chances
            total += prob[entry]
        for entry in range(start, end):
            prob[entry] /= total
