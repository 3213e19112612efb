"""One variant as a pure function."""

from typing import Any

from jaxsigma.config.specification import Table
from jaxsigma.errors import InputError
from jaxsigma.experiment import Experiment
from jaxsigma.features import Features
from jaxsigma.learners import Learner
from jaxsigma.simulation import Simulation

#: A component's name, or a table of its name and settings.
type Choice = str | Table


def prepare(
    learner: Learner | Choice,
    env: object,
    features: Features | Choice | None = None,
    **settings: object,
) -> Simulation:
    """Return one variant as a pytree whose `run` method is pure.

    Args:
        learner: A learner, its name, or a table of settings. Its numbers may be JAX tracers, so
            this function can be called under `jit`, `vmap` and `grad`.
        env: The task, in any form that `Experiment` accepts.
        features: The features. The default is the task's.
        **settings: Other arguments of `Experiment`. One of `episodes` and `steps` is required.

    Raises:
        InputError: If a setting is invalid, or is an axis.
    """
    return create_single_experiment(learner, env, features, **settings).simulations()[0]


def create_single_experiment(learner: Any, env: Any, features: Any, **settings: Any) -> Experiment:
    """Create an experiment, and raise `InputError` unless it has exactly one variant."""
    experiment = Experiment(learners=[learner], env=env, features=features, **settings)
    if (count := len(experiment.variants)) > 1:
        raise InputError(
            f"prepare and Agent take no axes, but these settings have {count:,} variants: use"
            " Experiment.simulations for a sweep"
        )
    return experiment
