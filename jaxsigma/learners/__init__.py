"""Learners. Section numbers refer to Sutton & Barto, 2nd edition."""

from jaxsigma.learners.actor_critic import ActorCritic
from jaxsigma.learners.base import Incremental, Learner, Visit
from jaxsigma.learners.deep import DQN, DeepQSigma
from jaxsigma.learners.double import DoubleQSigma
from jaxsigma.learners.expected import ExpectedUpdates
from jaxsigma.learners.gradient import GTD2, TDC, TDRC
from jaxsigma.learners.lambda_return import LambdaReturn
from jaxsigma.learners.lstd import LSTD
from jaxsigma.learners.n_step import NStepExpectedSarsa, NStepQSigma, NStepSarsa, NStepTD
from jaxsigma.learners.presets import ExpectedSarsa, QLearning, Retrace, Sarsa, TreeBackup
from jaxsigma.learners.q_sigma import QSigma
from jaxsigma.learners.semi_gradient import SemiGradient
from jaxsigma.learners.td import TD, EmphaticTD
from jaxsigma.learners.true_online import TrueOnlineSarsa, TrueOnlineTD

__all__ = [
    "DQN",
    "GTD2",
    "LSTD",
    "TD",
    "TDC",
    "TDRC",
    "ActorCritic",
    "DeepQSigma",
    "DoubleQSigma",
    "EmphaticTD",
    "ExpectedSarsa",
    "ExpectedUpdates",
    "Incremental",
    "LambdaReturn",
    "Learner",
    "NStepExpectedSarsa",
    "NStepQSigma",
    "NStepSarsa",
    "NStepTD",
    "QLearning",
    "QSigma",
    "Retrace",
    "Sarsa",
    "SemiGradient",
    "TreeBackup",
    "TrueOnlineSarsa",
    "TrueOnlineTD",
    "Visit",
]
