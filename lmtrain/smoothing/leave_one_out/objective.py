"""The log probability of left-out tokens under the leave-one-out smoother, and its gradient."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lmtrain.arrays import Floats, Longs, Singles
from lmtrain.smoothing.leave_one_out.examples import Part
from lmtrain.smoothing.leave_one_out.network import Network


@dataclass
class _Step:
    """One order of the recursion p = (target + escape · lower) / total, for a batch of tokens."""

    network: Network
    activations: list[Singles]
    masses: Singles
    token: Longs
    lower: Floats
    escape: Floats
    total: Floats
    prob: Floats


@dataclass
class Objective:
    uniform: float
    anchor: float = 5e-4
    """The weight of a penalty on the squared log factors, which pulls towards Kneser-Ney."""

    def log_probs(self, networks: Sequence[Network], batch: Sequence[Part]) -> Floats:
        return np.log(self._forward(networks, batch)[-1].prob)

    def gradient(self, networks: Sequence[Network], batch: Sequence[Part]) -> Singles:
        """Of the mean log probability less the penalty, with one row for each order."""
        steps = self._forward(networks, batch)
        tokens, gradients = len(steps[-1].prob), []
        of_prob = 1 / (steps[-1].prob * tokens)
        for step in reversed(steps):
            of_target = of_prob / step.total
            of_sums = [-step.prob * of_target, (step.lower - step.prob) * of_target, of_target]
            terms = step.masses * np.array(of_sums, np.float32).take(step.token, axis=1)
            terms[0] += terms[2]  # The target is kept mass too.
            of_log_factors = terms[:2] - self.anchor / tokens * step.activations[-1][:2]
            gradients.append(step.network.gradient(step.activations, of_log_factors))
            of_prob = of_target * step.escape
        return np.stack(gradients[::-1])

    def _forward(self, networks: Sequence[Network], batch: Sequence[Part]) -> list[_Step]:
        tokens = int(batch[0].token.max()) + 1
        lower, steps = np.full(tokens, self.uniform), []
        for network, part in zip(networks, batch, strict=True):
            activations, token = network.forward(part.codes), part.token.astype(np.intp)
            masses = part.masses * network.factors(activations)[[0, 1, 0]]
            kept, escape, target = (np.bincount(token, mass, tokens) for mass in masses)
            escape = escape + (escape == 0)  # An unseen history passes everything down.
            total = kept + escape
            prob = (target + escape * lower) / total
            steps.append(_Step(network, activations, masses, token, lower, escape, total, prob))
            lower = prob
        return steps
