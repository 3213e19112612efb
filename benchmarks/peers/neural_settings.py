"""The hyperparameters that the neural peers share.

Each peer returns an array [runs] of mean returns on CartPole. As with jaxsigma's `mean_return`
under a budget of steps, every step is scored with the return of its episode.
"""

GAMMA = 0.99

# DQN, with CleanRL's defaults.
DQN_LAYER_SIZES = (4, 120, 84, 2)
LEARNING_RATE, BATCH_SIZE, BUFFER_SIZE = 2.5e-4, 128, 10_000
LEARNING_STARTS, UPDATE_PERIOD, TARGET_UPDATE_PERIOD = 10_000, 10, 500
DQN_FINAL_EPSILON, DQN_ANNEAL_STEPS = 0.05, 250_000

# Streaming Q(λ) (Elsayed, Vasan & Mahmood 2024).
STREAMING_LAYER_SIZES = (4, 32, 32, 2)
LAMBDA, ALPHA, KAPPA, SPARSITY = 0.8, 1.0, 2.0, 0.9
STREAMING_FINAL_EPSILON, STREAMING_ANNEAL_STEPS = 0.01, 25_000


def count_nonzero_inputs(fan_in):
    """Return how many of a unit's input weights sparse initialization keeps: at least one."""
    return max(1, int(fan_in * (1 - SPARSITY)))
