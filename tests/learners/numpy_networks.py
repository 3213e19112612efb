"""A float64 network with hand-written backpropagation, and optimizers, as a reference."""

import jax
import numpy as np


def convert_layers(parameters):
    """Return an MLP's parameters as a flat list: weights [inputs, units], then a bias, by layer."""
    leaves = [np.asarray(leaf, float) for leaf in jax.tree.leaves(parameters)]
    leaves[-2] = leaves[-2].T
    return leaves


def evaluate(w, x, layer_norm=False):
    """Return a tanh network's outputs, and a function from their weights to the gradient."""
    inputs, scales, normalized = [x], [], []
    for weights, bias in zip(w[:-2:2], w[1:-2:2], strict=True):
        z = inputs[-1] @ weights + bias
        scales.append(1 / np.sqrt(z.var() + 1e-5) if layer_norm else 1)
        normalized.append((z - z.mean()) * scales[-1] if layer_norm else z)
        inputs.append(np.tanh(normalized[-1]))

    def backpropagate(d):
        gradient = []
        for k in reversed(range(len(inputs))):
            gradient[:0] = np.outer(inputs[k], d), d
            if k:
                d, y = (w[2 * k] @ d) * (1 - inputs[k] ** 2), normalized[k - 1]
                d = scales[k - 1] * (d - d.mean() - y * (d * y).mean()) if layer_norm else d
        return gradient

    return inputs[-1] @ w[-2] + w[-1], backpropagate


def add_scaled(first, factor, second):
    return [a + factor * b for a, b in zip(first, second, strict=True)]


class Adam:
    def __init__(self):
        self.count, self.means, self.squares = 0, {}, {}

    def precondition(self, direction):
        self.count += 1
        for k, d in enumerate(direction):
            self.means[k] = 0.9 * self.means.get(k, 0) + 0.1 * d
            self.squares[k] = 0.999 * self.squares.get(k, 0) + 0.001 * d**2
            deviation = np.sqrt(self.squares[k] / (1 - 0.999**self.count))
            yield self.means[k] / (1 - 0.9**self.count) / (deviation + 1e-8)
