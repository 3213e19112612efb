"""The paper's task and features in NumPy, and its variants as plain numbers, for the peers."""

from typing import NamedTuple

import numpy as np

START, GOAL, STATES, TIME_LIMIT = 30, 37, 70, 2000
WIND = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0)
MOVES = ((-1, 0), (0, 1), (1, 0), (0, -1))
SUCCESSOR = np.array(
    [
        [
            10 * np.clip(row + down - WIND[column], 0, 6) + np.clip(column + right, 0, 9)
            for down, right in MOVES
        ]
        for row in range(7)
        for column in range(10)
    ],
    np.int32,
)
FREQUENCY_SDS = np.repeat(np.sqrt(2 * np.array([5, 2, 1, 0.5])), 100)
DECAY, COUNT, RANDOM, EXPLORE, ZERO, ONE = range(6)


class Variant(NamedTuple):
    """Whether μ acts, samples and gives the expectation; the schedule; and the first ε."""

    mu_acts: int
    mu_samples: int
    mu_expects: int
    schedule: int
    epsilon: float = 0.1


def parse_label(label: str) -> Variant:
    """Return the variant that one of the paper's labels names."""
    if "naive" in label:
        return Variant(0, 0, 0, ONE) if "on_policy" in label else Variant(0, 1, 1, ZERO, 0.0)
    _, backup, schedule = label.split("/")
    roles = {
        "on_policy": (0, 0, 0),
        "off_policy_backup": (0, 1, 1),
        "unified": (0, 0, 1),
        "off_policy_acting": (1, 1, 0),
    }
    return Variant(*roles[backup], ("decay", "count", "random", "explore").index(schedule))


def sample_feature_parameters(runs: int) -> np.ndarray:
    """Return each run's frequencies and phases, as [runs, 2, 400]."""
    rng = np.random.default_rng(0)
    parameters = [
        FREQUENCY_SDS * rng.normal(size=(runs, 400)),
        rng.uniform(0, 2 * np.pi, (runs, 400)),
    ]
    return np.stack(parameters, 1).astype(np.float32)


def compute_features(parameters: np.ndarray) -> np.ndarray:
    """Return Φ [70, 400] for one run's frequencies and phases."""
    return np.float32(0.02**0.5) * np.cos(
        np.arange(STATES, dtype="f4")[:, None] * parameters[0] + parameters[1]
    )
