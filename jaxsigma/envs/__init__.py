"""Environments: the dynamics of a task."""

from jaxsigma.components.registry import import_modules
from jaxsigma.envs.acrobot import Acrobot
from jaxsigma.envs.base import Environment, Outcome, get_state_count, require_bounds
from jaxsigma.envs.cartpole import CartPole
from jaxsigma.envs.conversion import convert_environment
from jaxsigma.envs.finite import FiniteTask, TabulatedTask
from jaxsigma.envs.gridworld import CliffWalking, Gridworld, WindyGridworld
from jaxsigma.envs.gymnasium_task import Gymnasium
from jaxsigma.envs.gymnax import Gymnax
from jaxsigma.envs.mdp import MDP
from jaxsigma.envs.mountain import MountainCar, MountainCliff
from jaxsigma.envs.puddle_world import PuddleWorld
from jaxsigma.envs.spiral import Spiral
from jaxsigma.envs.tables import TabularMDP, find_tables, get_tables
from jaxsigma.envs.tabulation import tabulate
from jaxsigma.envs.textbook import (
    Baird,
    Collision,
    MaximizationBias,
    RandomWalk,
    ShortCorridor,
    WTo2W,
)

import_modules(__name__)  # which registers their tasks' names

__all__ = [
    "MDP",
    "Acrobot",
    "Baird",
    "CartPole",
    "CliffWalking",
    "Collision",
    "Environment",
    "FiniteTask",
    "Gridworld",
    "Gymnasium",
    "Gymnax",
    "MaximizationBias",
    "MountainCar",
    "MountainCliff",
    "Outcome",
    "PuddleWorld",
    "RandomWalk",
    "ShortCorridor",
    "Spiral",
    "TabularMDP",
    "TabulatedTask",
    "WTo2W",
    "WindyGridworld",
    "convert_environment",
    "find_tables",
    "get_state_count",
    "get_tables",
    "require_bounds",
    "tabulate",
]
