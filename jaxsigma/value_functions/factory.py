"""Choosing the fastest storage that is valid for a run."""

import jax
import jax.numpy as jnp

from jaxsigma.envs import Environment
from jaxsigma.envs.observations import count_entries
from jaxsigma.features import Features, OneHot, SparseFeatures
from jaxsigma.features.raw import RawObservation
from jaxsigma.networks import Network
from jaxsigma.optimizers import SGD, Optimizer
from jaxsigma.random import Noise
from jaxsigma.value_functions.base import Approximator, Parameters, ValueFunction
from jaxsigma.value_functions.bases import Basis, Dense, Gram, Sparse
from jaxsigma.value_functions.eager import EagerTrace, OneStepValueFunction
from jaxsigma.value_functions.lazy_traces import DeferredTrace, LazyTrace
from jaxsigma.value_functions.neural import NeuralApproximator
from jaxsigma.value_functions.optimized import OptimizerValueFunction

MAX_GRAM_STATES = 1024
#: A lazy trace is faster for a function with more entries than this.
MAX_EAGER_SIZE = 48
#: Above this size, a sparse function also defers the ends of epochs.
MAX_FLUSHED_SIZE = 8192


type TracedFunction = EagerTrace | LazyTrace | DeferredTrace


def create_approximator(
    env: Environment, basis: Basis | None, network: Network | None
) -> Approximator | None:
    """Return `basis`, or else `network` with the features of `basis` as its input."""
    if network is None:
        return basis
    size = count_entries(env.observation_type) if basis is None else basis.size
    return NeuralApproximator(network=network, inputs=basis, size=size, state_count=env.state_count)


def create_basis(
    env: Environment, features: Features, noise: Noise, needs_weights: bool
) -> Basis | None:
    """Create one run's basis, unless there are no features. `needs_weights` rules out Gram form."""
    if isinstance(features, RawObservation):
        return None
    size = features.size(env)
    if env.state_count is None:
        if isinstance(features, SparseFeatures):
            return Sparse(size=size, features=features)
        return Dense(size=size, features=features.sample_parameters(env, noise))
    if isinstance(features, SparseFeatures):
        return Sparse(
            size=size,
            active=None if isinstance(features, OneHot) else features.tabulate_active(env),
        )
    matrix = features.matrix(env, noise)
    # With more states than features, rounding would take Gram form's values out of the span of Φ.
    if not needs_weights and env.state_count <= min(size, MAX_GRAM_STATES):
        return Gram.from_matrix(matrix)
    return Dense(size=size, matrix=matrix)


def create_value_function(
    basis: Approximator, w: Parameters, optimizer: Optimizer, has_trace: bool, allows_laziness: bool
) -> ValueFunction:
    """Create the function with parameters `w`, and with an empty trace if `has_trace`."""
    if type(optimizer) is not SGD:
        e = jax.tree.map(jnp.zeros_like, w) if has_trace else None
        return OptimizerValueFunction(w, e, optimizer, optimizer.create_state(w))
    return (
        create_traced_function(basis, w, allows_laziness) if has_trace else OneStepValueFunction(w)
    )


def create_traced_function(
    basis: Approximator, w: Parameters, allows_laziness: bool
) -> TracedFunction:
    # On dense features, reading two arrays would cost what laziness saves.
    if not allows_laziness or not isinstance(basis, Sparse | Gram) or w.size <= MAX_EAGER_SIZE:
        return EagerTrace(w, jax.tree.map(jnp.zeros_like, w))
    if isinstance(basis, Sparse) and w.size > MAX_FLUSHED_SIZE:
        return DeferredTrace.create(LazyTrace.create(w))
    return LazyTrace.create(w)
