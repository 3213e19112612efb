"""Seeded random JAX programs over a few integer arrays, whose arithmetic is exact in any order.

A program is a list of assignments and nested control flow. Old values stay in use after updates,
and arrays swap roles, so that a wrong in-place update changes the result.
"""

import random

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

#: Sizes on both sides of each threshold between registers and memory, with and without padding.
SHAPES = [(5,), (24,), (70,), (64,), (3, 4), (7, 6), (4, 21), (30, 3), (9, 9), (2, 5, 7), (70, 1)]
MAX_DEPTH = 2


def create_inputs(seed, job_count):
    rng, generator = np.random.default_rng(seed), ProgramGenerator(seed)
    return [rng.integers(-50, 50, (job_count, *shape), np.int32) for shape in generator.shapes]


class ProgramGenerator:
    def __init__(self, seed):
        self.random = random.Random(seed)
        first, second = self.random.choices(SHAPES, k=2)
        self.shapes = [(), (), first, first, first, second, second, first[-1:]]

    def generate_block(self, length, depth=0):
        statements = [self._generate_statement(depth) for _ in range(length)]

        def run_block(state):
            for statement in statements:
                state = statement(list(state))
            return state

        return run_block

    def _choose_variable(self, shape):
        return self.random.choice([i for i, own in enumerate(self.shapes) if own == shape])

    def _generate_statement(self, depth):
        if depth < MAX_DEPTH and self.random.random() < 0.25:
            return self._generate_control_flow(depth + 1)
        shape = self.random.choice(self.shapes)
        targets = [self._choose_variable(shape) for _ in range(self.random.choice([1, 1, 2]))]
        expressions = [self._generate_expression(shape, 2) for _ in targets]

        def assign(state):
            for target, value in zip(targets, [each(state) for each in expressions], strict=True):
                state[target] = value
            return state

        return assign

    def _generate_control_flow(self, depth):
        blocks = [self.generate_block(self.random.randint(0, 3), depth) for _ in range(3)]
        scalar, outer = self._generate_expression((), 1), self.random.randrange(len(self.shapes))

        def run_while(state):
            def run_body(carry):
                inner = blocks[0](carry[1])
                inner[outer] = inner[outer] + state[outer]  # captured, and also carried
                return carry[0] - 1, inner

            return lax.while_loop(lambda c: c[0] > 0, run_body, (scalar(state) % 4, state))[1]

        def run_scan(state):
            def run_body(carry, row):
                carry = blocks[0]([carry[0] + row.sum(), *carry[1:]])
                return carry, row + carry[1]

            carry, rows = lax.scan(run_body, state, state[2][:3], reverse=outer % 2 == 0)
            carry[3] = carry[3].at[:3].set(rows)
            return carry

        return self.random.choice(
            [
                lambda state: lax.cond(scalar(state) % 3 == 0, blocks[0], list, state),
                lambda state: lax.cond(scalar(state) > 0, blocks[0], blocks[1], state),
                lambda state: lax.switch(scalar(state) % 5 - 1, blocks, state),
                run_while,
                run_scan,
            ]
        )

    def _generate_expression(self, shape, depth):
        if depth == 0 or self.random.random() < 0.15:
            if shape in self.shapes:
                index = self._choose_variable(shape)
                return lambda state: state[index]
            index = self.random.randrange(len(self.shapes))
            return lambda state: jnp.resize(state[index], shape)

        def generate(shape):
            return self._generate_expression(shape, depth - 1)

        a, b, scalar = generate(shape), generate(shape), generate(())
        source_shape = self.random.choice(self.shapes[2:])
        source, axis = generate(source_shape), self.random.randrange(max(len(shape), 1))
        options = [
            lambda s: a(s) * 3 + b(s),
            lambda s: jnp.maximum(a(s), b(s)) ^ scalar(s),
            lambda s: jnp.where(scalar(s) % 2 == 0, a(s), b(s)),
            lambda s: source(s).ravel()[a(s) % 90 - 10],  # some indices are out of bounds
            lambda s: a(s) + source(s).sum() - source(s).max(),
        ]
        if shape:
            row, rows, indices = generate(shape[1:]), generate((3, *shape[1:])), generate((3,))
            square = generate((shape[-1], shape[-1]))

            def index(state):
                return scalar(state) % (2 * shape[0] + 4) - shape[0] - 2

            options += [
                lambda s: a(s).at[index(s)].set(row(s)),
                lambda s: a(s).at[index(s)].add(row(s), mode="clip"),
                lambda s: (x := a(s)).at[index(s)].set(x[index(s)] * 2 + x[0]),
                lambda s: (x := a(s)).at[index(s)].add(x[index(s)]),
                lambda s: a(s).at[indices(s) % (shape[0] + 2)].add(rows(s)),
                lambda s: a(s).at[..., index(s)].max(scalar(s)),
                lambda s: a(s) - b(s)[index(s)],
                lambda s: lax.dynamic_update_slice_in_dim(x := a(s), x[1:], index(s), 0),
                lambda s: jnp.flip(a(s), axis) + b(s),
                lambda s: jnp.roll(a(s), 1, axis),
                lambda s: a(s).T.reshape(shape),
                lambda s: a(s) + b(s).sum(axis, keepdims=True),
                lambda s: jnp.cumsum(a(s), axis),
                lambda s: a(s) @ square(s),
                lambda s: jnp.take(
                    a(s), b(s).ravel()[: shape[0]] % (shape[0] + 2), 0, fill_value=7
                ),
                lambda s: jax.vmap(lambda x, i: x.at[i % 4].add(1))(
                    a(s).reshape(shape[0], -1), b(s).ravel()[: shape[0]]
                ).reshape(shape),
            ]
        return self.random.choice(options)
