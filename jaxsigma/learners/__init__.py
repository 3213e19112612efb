"""Learners, one family to a module. Section numbers refer to Sutton & Barto, 2nd edition."""

from jaxsigma.components.registry import import_modules
from jaxsigma.learners.base import Learner

import_modules(__name__)  # which registers their learners' names

__all__ = ["Learner"]
