"""Optimizers: how a direction of improvement changes the parameters."""

from jaxsigma.optimizers.base import SGD, OptaxOptimizer, Optimizer, TDSignal
from jaxsigma.optimizers.online import IDBD, Autostep, ObGD
from jaxsigma.optimizers.preconditioned import Adagrad, Adam, RMSProp

__all__ = [
    "IDBD",
    "SGD",
    "Adagrad",
    "Adam",
    "Autostep",
    "ObGD",
    "OptaxOptimizer",
    "Optimizer",
    "RMSProp",
    "TDSignal",
]
