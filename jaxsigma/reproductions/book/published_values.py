"""The published values that `jaxsigma book` compares its results with."""

import numpy as np

from jaxsigma import exact
from jaxsigma.envs import ShortCorridor
from jaxsigma.reproductions.book.agreement import PublishedValue, ResultsLoader

OPTIMAL_RIGHT_PROBABILITY = 2 - 2**0.5


def compute_corridor_value(right_probability: float) -> float:
    """Return the short corridor's start value under a policy that ignores the state."""
    return exact.policy_values(ShortCorridor(), [1 - right_probability, right_probability])[0]


def _define_scores(
    figure: str, score: str, tolerance: float, values: dict[str, float], experiment: str = ""
) -> list[PublishedValue]:
    """A score of several variants, by label. `experiment` defaults to the figure's name."""

    def define_score(label: str, value: float) -> PublishedValue:
        def measure(load_results: ResultsLoader) -> np.ndarray:
            return load_results(experiment or figure)[label][score].values

        quantity = f"{label}: {score.replace('_', ' ')}"
        return PublishedValue(figure, quantity, value, tolerance, measure)

    return [define_score(*item) for item in values.items()]


def _define_point(
    figure: str, label: str, curve: str, time: int, value: float, tolerance: float
) -> PublishedValue:
    """A curve's value after `time` episodes or steps. Of the weights, the last one is used."""

    def measure(load_results: ResultsLoader) -> np.ndarray:
        results = load_results(figure)
        values = results[label][curve].sel({results.dataset.attrs["unit"]: time}).values
        return values.reshape(len(values), -1)[:, -1]

    quantity = "last weight" if curve == "weight_history" else curve.replace("_", " ")
    return PublishedValue(figure, f"{label}: {quantity} at {time:,}", value, tolerance, measure)


def _define_gain(first: str, second: str, value: float) -> PublishedValue:
    def measure(load_results: ResultsLoader) -> np.ndarray:
        results = load_results("fig12_11")
        return results[first].mean_return.values - results[second].mean_return.values

    quantity = f"{first} beats {second}: gain in return"
    return PublishedValue("fig12_11", quantity, value, None, measure)


def _define_step_quantile(quantile: float, value: float) -> PublishedValue:
    def measure(load_results: ResultsLoader) -> float:
        return float(np.quantile(load_results("example6_5")["sarsa"].steps, quantile))

    quantity = f"steps for 170 episodes: {quantile:.1%} of runs"
    return PublishedValue("example6_5", quantity, value, 100, measure)


def _define_dumke_scores(
    lambda_: float, sigma: str, tolerance: float, values: tuple[float, ...]
) -> list[PublishedValue]:
    labels = [f"Q(σ, λ)/lambda={lambda_}/{sigma}/alpha={alpha}" for alpha in (0.3, 0.5, 0.7)]
    return _define_scores("dumke", "mean_return", tolerance, dict(zip(labels, values, strict=True)))


def _define_de_asis_points(sigma: str, values: tuple[float, ...]) -> list[PublishedValue]:
    points = zip((6, 21, 51), values, strict=True)
    return [_define_point("de_asis", f"Q(σ)/{sigma}", "error", *point, 0.008) for point in points]


PUBLISHED_VALUES = [
    *_define_scores("fig6_3", "mean_return", 1.5, {
        "expected_sarsa/alpha=0.1": -134, "expected_sarsa/alpha=1": -44,
        "sarsa/alpha=0.1": -140, "sarsa/alpha=1": -72.5,
        "q_learning/alpha=0.1": -150, "q_learning/alpha=1": -74.5,
    }),
    *_define_scores("fig6_3", "mean_return", 1.5, {
        "expected_sarsa/alpha=1": -20.6, "q_learning/alpha=1": -50.7,
    }, experiment="fig6_3_long"),
    _define_step_quantile(0.025, 7850),
    _define_step_quantile(0.5, 8200),
    _define_step_quantile(0.975, 8710),
    _define_point("fig6_5", "Q-learning", "first_action", 21, 0.94, 0.015),
    _define_point("fig6_5", "Q-learning", "first_action", 300, 0.12, 0.015),
    _define_point("fig6_5", "Double Q-learning", "first_action", 300, 0.065, 0.015),
    *_define_scores("fig7_2", "mean_error", 0.012, {
        "n_step_td/n=1/alpha=0.8": 0.347, "n_step_td/n=4/alpha=0.4": 0.267,
    }),
    _define_point("fig9_5", "Fourier/features.order=10", "error", 5000, 0.06, 0.015),
    _define_point("fig9_5", "polynomial/features.order=10", "error", 5000, 0.13, 0.015),
    _define_point("fig9_10", "one tiling", "error", 5000, 0.115, 0.015),
    _define_point("fig9_10", "50 tilings", "error", 5000, 0.075, 0.015),
    *_define_scores("fig10_4", "mean_episode_length", 4, {
        "n = 1/alpha=0.175": 230, "n = 4/alpha=0.10875": 222,
    }),
    # The sweeps are deterministic, so these tolerances are those of the digits given.
    _define_point("fig11_2", "expected", "weight_history", 1000, 335, 0.5),
    _define_point("fig11_5", "expected", "weight_history", 1000, -2.34, 0.005),
    _define_point("fig11_5", "expected", "error", 1000, 1.93, 0.005),
    _define_point("fig11_5", "expected", "projected_bellman_error", 1000, 0, 0.05),
    _define_point("fig11_6", "expected", "weight_history", 1000, -3.4, 0.05),
    _define_point("fig11_6", "expected", "error", 1000, 0, 0.05),
    _define_point("w_to_2w", "td/gamma=0.9", "weight_history", 1, 10.8, 0.0005),
    _define_point("w_to_2w", "td/gamma=0.9", "weight_history", 2, 11.664, 0.0005),
    *_define_scores("fig12_3", "mean_error", 0.012, {
        "lambda_return/lambda=0/alpha=0.8": 0.346, "lambda_return/lambda=0.8/alpha=0.35": 0.262,
    }),
    *_define_scores("fig12_6", "mean_error", 0.012, {"td/lambda=0.8/alpha=0.35": 0.261}),
    *_define_scores("fig12_8", "mean_error", 0.012, {
        "true_online_td/lambda=0.8/alpha=0.35": 0.255,
    }),
    *_define_scores("fig12_10", "mean_episode_length", 5, {"sarsa/lambda=0.92/alpha=0.125": 180}),
    _define_gain("true online/alpha=0.15", "replacing/alpha=0.15", 7),
    _define_gain("replacing/alpha=0.15", "accumulating/alpha=0.0375", np.nan),
    PublishedValue(
        "example13_1", "start value", -11.657, 0.0005,
        lambda _: compute_corridor_value(OPTIMAL_RIGHT_PROBABILITY),
    ),
    *_define_de_asis_points("sigma=0", (0.151, 0.032, 0.002)),
    *_define_de_asis_points("sigma=0.5", (0.134, 0.039, 0.041)),
    *_define_de_asis_points("sigma=1", (0.124, 0.094, 0.096)),
    *_define_de_asis_points("decay(rate=0.9)", (0.122, 0.019, 0.001)),
    *_define_dumke_scores(0, "sigma=0", 1.5, (-93.0, -77.0, -72.3)),
    *_define_dumke_scores(0, "sigma=1", 1.5, (-93.3, -78.7, -76.7)),
    *_define_dumke_scores(0.7, "sigma=0", 2.5, (-62.3, -54.9, -55.2)),
    *_define_dumke_scores(0.7, "sigma=1", 1.5, (-58.3, -55.3, -60.0)),
    *_define_dumke_scores(0.7, "decay(rate=0.99)", 1.5, (-57.3, -51.5, -53.5)),
    *_define_scores("collision", "mean_error", 0.04, {"td/lambda=0/alpha=0.03125": 0.32}),
    *_define_scores("collision", "mean_error", 0.01, {
        "emphatic_td/alpha=0.00195312": 0.125, "td/lambda=1/alpha=0.00195312": 0.10,
    }),
]  # fmt: skip
