"""Results with known scores, in the layout of format 1, without simulating."""

import itertools
import json

import numpy as np
import xarray as xr

import jaxsigma as js
from jaxsigma.labels import format_label_part

METHODS = [f"m{number}" for number in range(8)]


def expand_grid(blocks, **axes):
    """The (block, swept settings) pair of each combination."""
    return [
        (block, dict(zip(axes, values, strict=True)))
        for block, *values in itertools.product(blocks, *axes.values())
    ]


def build_results(variants, scores, main_score="mean_return", curve="episode_return", **attributes):
    """`scores` maps each name to an array [variants, runs], or to [variants] true means."""
    noise = np.array([-0.01, 0, 0.01])
    scores = {name: np.asarray(values, float) for name, values in scores.items()}
    scores = {n: v if v.ndim == 2 else v[:, None] + noise for n, v in scores.items()}
    main, episodes = scores[main_score], np.arange(1, 6)
    data = {
        "episodes": np.full(main.shape, 5),
        "steps": np.full(main.shape, 50),
        "truncated": np.zeros(main.shape, int),
        "diverged": np.isnan(main),
    }
    variables = {name: (("variant", "run"), values) for name, values in (data | scores).items()}
    variables[curve] = ("variant", "run", "episode"), main[..., None] - 1 / episodes
    axes = list(dict.fromkeys(axis for _, swept in variants for axis in swept))
    texts = {
        "label": [
            "/".join([b, *(format_label_part(*item) for item in s.items())]) for b, s in variants
        ],
        "block": [block for block, _ in variants],
        "settings": [json.dumps({"learner": swept}) for _, swept in variants],
    }
    columns = {name: np.array(values, object) for name, values in texts.items()}
    for axis in axes:
        values = [swept.get(axis) for _, swept in variants]
        if any(isinstance(value, str) for value in values):
            columns[axis] = np.array(["" if v is None else str(v) for v in values], object)
        else:
            columns[axis] = np.array(values, float)
    columns["optimum"] = np.full(len(variants), np.nan)
    coordinates = {name: ("variant", column) for name, column in columns.items()}
    attributes |= dict.fromkeys(("jaxsigma", "jax", "device"), "test")
    attributes |= {"swept": json.dumps(axes), "unit": "episode", "experiment": "{}"}
    attributes["main_score"] = main_score
    return js.Results(xr.Dataset(variables, coordinates | {"episode": episodes}, attributes))


def build_method_sweep():
    """Later methods have higher returns and costs, which peak at alpha=0.2 and lambda=0.9."""
    variants = expand_grid(METHODS, **{"alpha": [0.1, 0.2, 0.4], "lambda": [0, 0.5, 0.9]})
    means = [10 + int(b[1]) + s["lambda"] - abs(s["alpha"] - 0.2) for b, s in variants]
    scores = dict.fromkeys(["mean_return", "mean_cost", "mean_other"], means)
    return build_results(variants, scores, higher_is_better=json.dumps({"cost": False}))


def build_search():
    """Twenty random samples of alpha and lambda, the last the best, beside a grid over alpha."""
    alphas, lambdas = np.geomspace(0.01, 1, 20).round(4), np.arange(20) * 7 % 20 / 25
    variants = [
        ("q", {"alpha": a, "lambda": b})
        for a, b in zip(alphas.tolist(), lambdas.tolist(), strict=True)
    ]
    variants += expand_grid(["sarsa"], alpha=[0.1, 0.2, 0.4])
    search_axes = json.dumps({"q": ["alpha", "lambda"]})
    return build_results(variants, {"mean_return": [*range(20), 1, 2, 1]}, search_axes=search_axes)


def build_step_results(rewards, points, **attributes):
    """A budget of steps in which no episode ends. `rewards` is [variants, runs, points]."""
    scores = {"mean_reward": rewards.mean(2), "mean_return": np.zeros(rewards.shape[:2])}
    dataset = build_results(expand_grid(METHODS[: len(rewards)]), scores, "mean_reward").dataset
    dimensions = ("variant", "run", "step")
    dataset = dataset.drop_dims("episode").assign(
        mean_return=dataset.mean_return * np.nan,
        final_return=dataset.mean_return * np.nan,
        reward=(dimensions, rewards),
        episode_return=(dimensions, rewards * np.nan),
    )
    return js.Results(dataset.assign_coords(step=points).assign_attrs(unit="step", **attributes))
