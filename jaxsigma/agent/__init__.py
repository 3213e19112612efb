"""One run outside a sweep: as an `Agent`, as a pure function, or as a table of its steps."""

from jaxsigma.agent.agent import Agent
from jaxsigma.agent.preparation import prepare
from jaxsigma.agent.walkthrough_table import walkthrough

__all__ = ["Agent", "prepare", "walkthrough"]
