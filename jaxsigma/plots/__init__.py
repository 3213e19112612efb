"""Plots of results. Each returns a Matplotlib figure, and draws on `axes` if they are given."""

from jaxsigma.plots.agent_maps import plot_policy, plot_trace, plot_values
from jaxsigma.plots.animation import animate_episode, animate_learning
from jaxsigma.plots.grid import gridworld
from jaxsigma.plots.heat_maps import heat_map
from jaxsigma.plots.layout import create_figure
from jaxsigma.plots.learning import curves
from jaxsigma.plots.output import save
from jaxsigma.plots.sweeps import sensitivity

__all__ = [
    "animate_episode",
    "animate_learning",
    "create_figure",
    "curves",
    "gridworld",
    "heat_map",
    "plot_policy",
    "plot_trace",
    "plot_values",
    "save",
    "sensitivity",
]
