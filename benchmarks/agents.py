"""The time of an agent's calls, its pictures, evaluation and gradients."""

import functools
import tempfile
from pathlib import Path

import jax
import numpy as np

import jaxsigma as js
from benchmarks.timing import format_table, measure_median_time, time_call

LEARNER = js.Sarsa(alpha=0.06, lambda_=0.9, trace="replacing")
GRIDWORLD_WIDTHS = (10, 100)


def run_car(steps, runs=1, record=("episode_return",)):
    """Run `LEARNER` on mountain car, with ten points on each curve."""
    settings = {"steps": steps, "runs": runs, "record": record, "record_every": steps // 10}
    return js.Experiment(env="mountain_car", learners=[LEARNER], **settings).run(progress=False)


def create_log(agent, row_count):
    """Return the arguments of `learn_transitions`, from episodes of `agent`."""
    # An episode of mountain car takes more than 80 steps.
    table = agent.run_episodes(row_count // 80 + 1, greedy=False).head(row_count)
    return {
        "observations": table.filter(regex="^observation").to_numpy(),
        "actions": table.action,
        "rewards": table.reward,
        "next_observations": table.filter(regex="^next_observation").to_numpy(),
        "terminals": table.terminal,
        "truncations": table.truncated,
        "probabilities": table.probability,
    }


def list_cases(directory):
    """Return each call's name, unit, two sizes, and a function from a size to the call."""
    agent, plots = js.Agent.from_results(run_car(30_000), "sarsa"), js.plots
    gif_path, bind = directory / "animation.gif", functools.partial

    def create_agent():
        return js.Agent(LEARNER, "mountain_car")

    def sample_observations(count):
        return np.random.default_rng(0).uniform(agent.env.low, agent.env.high, (count, 2))

    def restore(steps, record):
        return bind(js.Agent.from_results, run_car(steps, record=[record]), "sarsa")

    def draw(plot, agent, **options):
        return lambda: plot(agent, **options).savefig(directory / "plot.png")

    def draw_trace(width):
        rows = ["S" + "." * (width - 1), *["." * width] * (width - 2), "." * (width - 1) + "G"]
        walker = js.Agent(LEARNER, js.Gridworld(map=rows))
        walker.train(steps=100)
        return draw(plots.plot_trace, walker)

    def differentiate(steps, transform):
        def compute_error(alpha):
            simulation = js.prepare(js.TD(alpha=alpha, lambda_=0.5), "random_walk", steps=steps)
            return simulation.run().get_score("mean_error")

        function = jax.jit(transform(compute_error))
        return lambda: function(0.1).block_until_ready()

    steps, rows = (1000, 1_000_000), (100, 1_000_000)
    evaluated = ("episode_return", "evaluation_return")
    return [
        ("`from_results`, repeating", "steps", steps, bind(restore, record="episode_return")),
        ("`from_results`, from weights", "steps", steps, bind(restore, record="weights")),
        (
            "`predict_values`",
            "rows",
            rows,
            lambda n: bind(agent.predict_values, sample_observations(n)),
        ),
        (
            "`predict_policy`",
            "rows",
            rows,
            lambda n: bind(agent.predict_policy, sample_observations(n)),
        ),
        ("`run_episodes`", "episodes", (1, 10_000), lambda n: bind(agent.run_episodes, n)),
        ("`train`", "steps", steps, lambda n: bind(create_agent().train, steps=n)),
        (
            "`learn_transitions`",
            "rows",
            rows,
            lambda n: bind(create_agent().learn_transitions, **create_log(agent, n)),
        ),
        ("A sweep of 50,000 steps", "runs", (1, 256), lambda n: bind(run_car, 50_000, n)),
        (
            "The same with `evaluation_return`",
            "runs",
            (1, 256),
            lambda n: bind(run_car, 50_000, n, evaluated),
        ),
        ("`Simulation.run`", "steps", steps, bind(differentiate, transform=lambda f: f)),
        ("Its gradient", "steps", steps, bind(differentiate, transform=jax.grad)),
        (
            "`plot_values`",
            "points a side",
            (20, 500),
            lambda n: draw(plots.plot_values, agent, resolution=n),
        ),
        (
            "`plot_policy`",
            "points a side",
            (20, 500),
            lambda n: draw(plots.plot_policy, agent, resolution=n),
        ),
        ("`plot_trace`", "cells a side", GRIDWORLD_WIDTHS, draw_trace),
        (
            "`animate_episode`",
            "frames",
            (5, 60),
            lambda n: bind(plots.animate_episode, agent, gif_path, frames=n),
        ),
        (
            "`animate_learning`",
            "frames",
            (5, 60),
            lambda n: bind(
                plots.animate_learning, create_agent(), gif_path, episodes=100, frames=n
            ),
        ),
    ]


def generate_report():
    """Yield a table of seconds. A first call includes any compilation that it needs."""
    rows = []
    with tempfile.TemporaryDirectory() as directory:
        for name, unit, sizes, create_call in list_cases(Path(directory)):
            for size in sizes:
                call = create_call(size)
                seconds = time_call(call)[0], measure_median_time(call)[0]
                rows.append([name, f"{size:,} {unit}", *(f"{each:.3f}" for each in seconds)])
    yield format_table(["Call", "Size", "First call (s)", "Later calls (s)"], rows)
