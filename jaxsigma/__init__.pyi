from . import exact as exact, plots as plots, stats as stats, targets as targets
from .agent import Agent as Agent, prepare as prepare, walkthrough as walkthrough
from .analysis.tables import format_latex as format_latex, format_markdown as format_markdown
from .checks import check as check
from .components.axes import (
    Axis as Axis,
    linear_range as linear_range,
    log_range as log_range,
    log_uniform as log_uniform,
    sweep as sweep,
    uniform as uniform,
)
from .components.base import Sweep as Sweep
from .confirmation import Confirmation as Confirmation, confirm_best as confirm_best
from .envs import (
    MDP as MDP,
    Acrobot as Acrobot,
    Baird as Baird,
    CartPole as CartPole,
    CliffWalking as CliffWalking,
    Collision as Collision,
    Environment as Environment,
    FiniteTask as FiniteTask,
    Gridworld as Gridworld,
    Gymnasium as Gymnasium,
    Gymnax as Gymnax,
    MaximizationBias as MaximizationBias,
    MountainCar as MountainCar,
    MountainCliff as MountainCliff,
    Outcome as Outcome,
    PuddleWorld as PuddleWorld,
    RandomWalk as RandomWalk,
    ShortCorridor as ShortCorridor,
    Spiral as Spiral,
    TabularMDP as TabularMDP,
    WindyGridworld as WindyGridworld,
    WTo2W as WTo2W,
    tabulate as tabulate,
)
from .envs.access_control import AccessControl as AccessControl
from .envs.approximation import APresplit as APresplit, ASplit as ASplit, SquareWave as SquareWave
from .envs.bandit import Bandit as Bandit
from .envs.blackjack import Blackjack as Blackjack
from .envs.dynamic_programming import (
    CarRental as CarRental,
    Gambler as Gambler,
    TeleportGridworld as TeleportGridworld,
)
from .envs.mazes import (
    BlockingMaze as BlockingMaze,
    ChangingGridworld as ChangingGridworld,
    DynaMaze as DynaMaze,
    ShortcutMaze as ShortcutMaze,
)
from .errors import (
    BackendWarning as BackendWarning,
    DivergenceWarning as DivergenceWarning,
    EdgeWarning as EdgeWarning,
    InputError as InputError,
    TieWarning as TieWarning,
)
from .experiment import Experiment as Experiment
from .features import (
    Aggregation as Aggregation,
    Features as Features,
    Fourier as Fourier,
    Matrix as Matrix,
    Native as Native,
    OneHot as OneHot,
    Polynomial as Polynomial,
    RadialBasis as RadialBasis,
    RandomFourier as RandomFourier,
    SparseFeatures as SparseFeatures,
    TileCoding as TileCoding,
)
from .learners.actor_critic import ActorCritic as ActorCritic
from .learners.bandits import (
    UCB as UCB,
    ActionValueBandit as ActionValueBandit,
    GradientBandit as GradientBandit,
)
from .learners.base import Incremental as Incremental, Learner as Learner, Visit as Visit
from .learners.batch import BatchMonteCarlo as BatchMonteCarlo, BatchTD as BatchTD
from .learners.centering import CenteredQSigma as CenteredQSigma
from .learners.deep import DQN as DQN, DeepQSigma as DeepQSigma
from .learners.differential import (
    DifferentialQSigma as DifferentialQSigma,
    DifferentialSarsa as DifferentialSarsa,
)
from .learners.double import DoubleQSigma as DoubleQSigma
from .learners.expected import ExpectedUpdates as ExpectedUpdates
from .learners.gradient import GTD2 as GTD2, TDC as TDC, TDRC as TDRC
from .learners.lambda_return import (
    LambdaReturn as LambdaReturn,
    LambdaReturnControl as LambdaReturnControl,
)
from .learners.lstd import LSTD as LSTD
from .learners.monte_carlo import (
    MonteCarloControl as MonteCarloControl,
    MonteCarloPrediction as MonteCarloPrediction,
)
from .learners.n_step import (
    NStepExpectedSarsa as NStepExpectedSarsa,
    NStepQSigma as NStepQSigma,
    NStepSarsa as NStepSarsa,
    NStepTD as NStepTD,
)
from .learners.planning import DynaQ as DynaQ, PrioritizedSweeping as PrioritizedSweeping
from .learners.presets import (
    ExpectedSarsa as ExpectedSarsa,
    QLearning as QLearning,
    Retrace as Retrace,
    Sarsa as Sarsa,
    TreeBackup as TreeBackup,
)
from .learners.q_sigma import QSigma as QSigma
from .learners.reinforce import Reinforce as Reinforce
from .learners.residual_gradient import (
    NaiveResidualGradient as NaiveResidualGradient,
    ResidualGradient as ResidualGradient,
)
from .learners.semi_gradient import SemiGradient as SemiGradient
from .learners.td import TD as TD, EmphaticTD as EmphaticTD
from .learners.td_actor_critic import TDActorCritic as TDActorCritic
from .learners.true_online import TrueOnlineSarsa as TrueOnlineSarsa, TrueOnlineTD as TrueOnlineTD
from .metrics import (
    BellmanError as BellmanError,
    DiscountedReturn as DiscountedReturn,
    EpisodeLength as EpisodeLength,
    EpisodeReturn as EpisodeReturn,
    Error as Error,
    EvaluationReturn as EvaluationReturn,
    FirstAction as FirstAction,
    GreedyReturn as GreedyReturn,
    Info as Info,
    Metric as Metric,
    MetricContext as MetricContext,
    OptimalAction as OptimalAction,
    ProjectedBellmanError as ProjectedBellmanError,
    Reward as Reward,
    SigmaByState as SigmaByState,
    SigmaUsed as SigmaUsed,
    StartValue as StartValue,
    TDError as TDError,
    UpdatesToSolution as UpdatesToSolution,
    Values as Values,
    WeightHistory as WeightHistory,
    Weights as Weights,
)
from .networks import MLP as MLP, Network as Network, SpiralNetwork as SpiralNetwork
from .numerics import dot as dot, largest as largest, pick as pick, softmax as softmax
from .optimizers import (
    IDBD as IDBD,
    SGD as SGD,
    Adagrad as Adagrad,
    Adam as Adam,
    Autostep as Autostep,
    ObGD as ObGD,
    Optimizer as Optimizer,
    RMSProp as RMSProp,
)
from .policies import (
    Boltzmann as Boltzmann,
    EpsilonGreedy as EpsilonGreedy,
    Fixed as Fixed,
    Greedy as Greedy,
    Policy as Policy,
    Uniform as Uniform,
)
from .random import Noise as Noise
from .results import Results as Results
from .schedules import (
    Constant as Constant,
    Count as Count,
    Decay as Decay,
    ErrorRatio as ErrorRatio,
    Explore as Explore,
    Linear as Linear,
    Random as Random,
    Schedule as Schedule,
    ScheduleContext as ScheduleContext,
)
from .simulation import Record as Record, Simulation as Simulation, stack as stack
from .step import Decision as Decision, RunContext as RunContext, Step as Step
from .types import (
    DecayRate as DecayRate,
    NonNegative as NonNegative,
    Positive as Positive,
    Probability as Probability,
    Size as Size,
)
from .value_functions.base import TDUpdate as TDUpdate, ValueFunction as ValueFunction
from .value_functions.bases import Basis as Basis

__version__: str
