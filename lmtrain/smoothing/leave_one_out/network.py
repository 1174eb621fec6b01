"""A small multilayer perceptron from an n-gram's features to two log factors."""

import itertools
from dataclasses import dataclass

import numpy as np

from lmtrain.arrays import Array, Singles, offsets_of
from lmtrain.kernels.network import add_outer, dense, unpack_codes
from lmtrain.smoothing.leave_one_out.features import FEATURES

UNITS = (FEATURES, 32, 16, 4)
"""Two of the four outputs are padding for the kernels."""
_SHAPES = [shape for a, b in itertools.pairwise(UNITS) for shape in ((b, a), (b,))]
_BOUNDS = offsets_of([int(np.prod(shape)) for shape in _SHAPES]).tolist()
_RELU, _LINEAR = np.float32(0), np.float32(-np.inf)
_MAX_OUTPUT = 8


def _layers(parameters: Singles) -> list[tuple[Singles, Singles]]:
    """Views of each layer's weights and biases."""
    bounds = itertools.pairwise(_BOUNDS)
    parts = [parameters[a:b].reshape(shape) for (a, b), shape in zip(bounds, _SHAPES, strict=True)]
    return list(zip(parts[::2], parts[1::2], strict=True))


@dataclass
class Network:
    centre: Singles
    scale: Singles
    parameters: Singles

    @staticmethod
    def start(codes: Array, random: np.random.Generator) -> "Network":
        """Random hidden layers, standardised for these features, and outputs of zero."""
        parameters = np.zeros(_BOUNDS[-1], np.float32)
        for weights, _ in _layers(parameters)[:-1]:
            weights[:] = random.normal(0, weights.shape[1] ** -0.5, weights.shape)
        sample = np.vstack([codes[:, :FEATURES], np.zeros(FEATURES)]).astype(np.float32)
        return Network(sample.mean(axis=0), 1 / np.maximum(sample.std(axis=0), 4), parameters)

    def forward(self, codes: Array) -> list[Singles]:
        """The activations of every layer, the inputs first."""
        activations = [np.empty((units, len(codes)), np.float32) for units in UNITS]
        unpack_codes(codes, self.centre, self.scale, activations[0])
        for layer, (weights, bias) in enumerate(_layers(self.parameters), 1):
            floor = _LINEAR if layer == len(UNITS) - 1 else _RELU
            dense(weights, bias, activations[layer - 1], floor, activations[layer])
        return activations

    @staticmethod
    def factors(activations: list[Singles]) -> Singles:
        """The factors on Kneser-Ney's kept and escaping mass, in two rows."""
        return np.exp(np.clip(activations[-1][:2], -_MAX_OUTPUT, _MAX_OUTPUT))

    def gradient(self, activations: list[Singles], of_log_factors: Singles) -> Singles:
        gradient = np.zeros_like(self.parameters)
        g = np.zeros_like(activations[-1])
        g[:2] = of_log_factors
        layers = list(zip(_layers(self.parameters), _layers(gradient), activations, strict=False))
        for (weights, _), (of_weights, of_bias), x in reversed(layers):
            add_outer(g, x, of_weights)
            of_bias[:] = g.sum(axis=1)
            if x is not activations[0]:
                g, above = np.empty_like(x), g
                dense(weights.T.copy(), np.zeros(len(x), np.float32), above, _LINEAR, g)
                g *= x > 0
        return gradient
